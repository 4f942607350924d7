"""The address and the screen agree after every kind of change, and the browser's buttons follow them."""

from browser.driving import choose, go_to_page, headline, move_lambda, screen, visit, wait_idle
from playwright.sync_api import expect

FEW = "/?stocks=By+name&from=2011-09-01"


def press(page, role, name):
    page.get_by_role(role, name=name, exact=True).click()
    wait_idle(page)


def enter_date(page):
    page.keyboard.press("Escape")  # a list of tickers stays open
    page.locator(".st-key-to").get_by_role("spinbutton").nth(1).press("ArrowDown")
    page.keyboard.press("Enter")
    wait_idle(page)


def test_back_forward_reload_and_a_copy_give_the_screen_of_each_kind_of_change(page, open_browser):
    changes = [
        lambda: move_lambda(page, "ArrowRight"),
        lambda: press(page, "tab", "Download"),
        lambda: go_to_page(page, "Lessons"),
        lambda: press(page, "radio", "2 Hidden cause"),
        lambda: go_to_page(page, "Network"),
        lambda: choose(page, "Estimator", "Graphical lasso"),  # which also resets λ
        lambda: choose(page, "Tickers", "ABT"),
        lambda: enter_date(page),
    ]
    visit(page, FEW)
    other, seen = open_browser(), [(page.url, screen(page))]
    for change in changes:
        change()
        seen.append((page.url, screen(page)))
        visit(other, page.url)
        assert (other.url, screen(other)) == seen[-1]
    assert len({url for url, _ in seen}) == len(seen)
    for move, expected in [(page.go_back, each) for each in seen[-2::-1]] + [
        (page.go_forward, each) for each in seen[1:]
    ]:
        move()
        wait_idle(page)
        assert (page.url, screen(page)) == expected
    page.reload()
    wait_idle(page)
    assert (page.url, screen(page)) == seen[-1]


def test_a_choice_that_another_control_undoes_leaves_the_address(page):
    visit(page, FEW + "&select=EBIC&find=JPM&links=Sign")
    choose(page, "Estimator", "Plain correlation")
    choose(page, "Stocks", "By sector")
    assert not any(key in page.url for key in ("select=", "find="))
    assert "links=Sign" in page.url


def test_a_reload_on_another_page_keeps_the_networks_settings(page):
    visit(page, FEW + "&estimator=Graphical+lasso")
    shown = headline(page)
    go_to_page(page, "Lessons")
    page.reload()
    wait_idle(page)
    go_to_page(page, "Network")
    assert headline(page) == shown


def test_the_labs_table_is_in_the_address(page):
    visit(page, "/simulation?p=12&n=100&graph=Clusters")
    lab = page.url
    press(page, "button", "Use it on the other pages")
    page.wait_for_url(lambda url: "/simulation" not in url)
    wait_idle(page)
    shown = screen(page)
    expect(page.get_by_test_id("stMain")).to_contain_text("Cluster 2")
    go_to_page(page, "What if")
    for move in (page.go_back, page.reload):
        move()
        wait_idle(page)
        assert screen(page) == shown
    page.go_back()
    wait_idle(page)
    assert page.url == lab
