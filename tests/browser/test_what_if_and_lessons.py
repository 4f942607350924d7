import re

from browser.driving import choose, headline, visit, wait_idle

from adefgm.ui.lessons import LESSONS

FEW_STOCKS = "/what_if?stocks=By+name"


def press(page, name):
    page.get_by_role("radio", name=name, exact=True).click()
    wait_idle(page)


def enter(page, label, text):
    box = page.get_by_role("spinbutton", name=label)
    box.fill(text)
    box.press("Enter")
    wait_idle(page)


def test_a_larger_shock_has_a_larger_effect_and_an_unseen_one_is_marked(page, open_browser):
    def fall():
        return float(re.search(r"%, \w+ falls ([\d.]+)%", headline(page))[1])

    visit(page, FEW_STOCKS)
    assert headline(page).startswith("When JPM falls 8%")
    large = fall()
    enter(page, "JPM moves by", "-3")
    assert 1 < fall() < large
    assert page.locator(".st-key-effects .main-svg, .st-key-outcome .main-svg").count() > 1

    other = open_browser("dark")
    visit(other, page.url)
    assert headline(other) == headline(page)

    enter(page, "JPM moves by", "-60")
    assert fall() > large
    assert page.get_by_text("Extrapolation").is_visible()

    choose(page, "Stocks", "By sector")
    assert re.match(r"When (?!JPM)\w+ falls", headline(page))


def test_two_periods_are_tested_and_drawn(page):
    visit(page, FEW_STOCKS + "&estimator=Graphical+lasso&select=EBIC&first_to=2008-12-31")
    press(page, "Two periods")
    assert re.search(r"The links differ.*\(p [<=] ", headline(page))
    before, after, gained, lost, kept = map(
        int, re.findall(r"\d+", page.get_by_text("links go from").inner_text())
    )
    assert (before, after) == (kept + lost, kept + gained)
    assert min(gained, lost, kept) > 0
    assert f"Gained ({gained})" in page.locator(".st-key-change").text_content()
    assert "second period" in page.locator(".st-key-differences").text_content()

    press(page, "Lost")
    assert "Gained" not in page.locator(".st-key-change").text_content()
    assert "first_to=2008-12-31" in page.url


def test_every_lesson_answers_its_control_and_its_link_reopens_it(page, open_browser):
    def figures(page):
        charts = page.locator(".js-plotly-plot").evaluate_all("all => all.map(c => JSON.stringify(c.data))")
        assert len(charts) > 1
        return charts

    visit(page, "/lessons")
    for number, lesson in enumerate(LESSONS, start=1):
        press(page, f"{number} {lesson.topic}")
        assert page.get_by_role("heading", level=1).inner_text() == lesson.claim
        first = figures(page)
        if page.get_by_role("slider").count():
            page.get_by_role("slider").first.press("ArrowLeft")
        else:
            page.get_by_text("In the table", exact=True).click()
        page.wait_for_timeout(300)  # a slider waits this long for further keys
        wait_idle(page)
        assert figures(page) != first

    other = open_browser("dark")
    visit(other, page.url)
    assert figures(other) == figures(page)
