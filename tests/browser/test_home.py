"""The home page in a real browser. The fixtures fail any test whose page makes an outside request."""

import re
import tomllib

import psutil
from browser.driving import choose, headline, move_lambda, start_server, visit, wait_idle
from playwright.sync_api import expect

from adefgm.root import ROOT
from adefgm.ui.shell import PAGES

_PLACE_OF_FIRST_POINT = """name => {
    const chart = document.querySelector('[class*=st-key-network] .js-plotly-plot');
    const trace = chart._fullData.find(trace => trace.name == name && trace.customdata);
    const box = chart.getBoundingClientRect(), {xaxis, yaxis} = chart._fullLayout;
    return [box.x + xaxis._offset + xaxis.l2p(trace.x[0]), box.y + yaxis._offset + yaxis.l2p(trace.y[0]),
            trace.hovertext[0]];
}"""


def n_links(page):
    return int(headline(page).split()[0].replace(",", ""))


def picture(page):
    chart = page.locator("[class*=st-key-network] .js-plotly-plot")
    return chart.evaluate("chart => JSON.stringify(chart.data)")


def click_first_point(page, trace):
    """Returns the point's hover text."""
    x, y, text = page.evaluate(_PLACE_OF_FIRST_POINT, trace)
    page.mouse.move(x, y)
    expect(page.locator(".hovertext")).to_be_visible()
    page.mouse.click(x, y)
    page.get_by_role("dialog").wait_for()
    wait_idle(page)
    return text


def close_dialog(page):
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    wait_idle(page)
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_it_opens_on_a_whole_picture_and_lambda_changes_the_links(page):
    visit(page)
    for part in (".st-key-headline", ".st-key-lam", "[class*=st-key-network]", ".st-key-curves"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".st-key-curves")).to_contain_text("Graphical lasso")
    automatic = n_links(page)
    move_lambda(page, "ArrowLeft")
    assert n_links(page) < automatic
    page.get_by_role("button", name="Reset").first.click()
    wait_idle(page)
    assert n_links(page) == automatic
    assert "lam=" not in page.url


def test_clicking_a_link_a_node_or_a_row_opens_it(page):
    visit(page)
    dialog = page.get_by_role("dialog")
    for _ in range(2):  # the same link opens again
        source, target = re.match(r"(\S+) – (\S+)<br>", click_first_point(page, "links")).groups()
        expect(dialog).to_contain_text(f"{target} when {source} is")
        expect(dialog.get_by_test_id("stPlotlyChart")).to_have_count(3)
        close_dialog(page)
    click_first_point(page, "Energy")
    expect(dialog).to_contain_text("On held-out rows")
    close_dialog(page)
    expect(page.get_by_label("Download as CSV")).to_be_hidden()
    page.get_by_test_id("stDataFrame").click(position={"x": 60, "y": 50})
    expect(dialog).to_contain_text(f"{target} when {source} is", timeout=60_000)


def test_settings_survive_a_page_change_and_a_copied_address_gives_the_same_network(open_browser):
    teacher = open_browser()
    visit(teacher, "/?stocks=By+name")
    choose(teacher, "Basis", "Cosine")
    choose(teacher, "Links show", "Sign")
    move_lambda(teacher, "ArrowRight")
    shown = headline(teacher), picture(teacher)
    for title in ("What if", "Lessons", "Network"):
        teacher.get_by_role("link", name=title).first.click()
        wait_idle(teacher)
    assert (headline(teacher), picture(teacher)) == shown
    assert "lam=" in teacher.url

    student = open_browser()
    visit(student, teacher.url)
    assert (headline(student), picture(student)) == shown
    choose(student, "Estimator", "Graphical lasso")
    assert "lam=" not in student.url


def test_no_page_asks_another_machine_for_anything(open_browser, server):
    page, requests = open_browser("dark"), []
    page.on("request", lambda request: requests.append(request.url))
    visit(page, "/?stocks=By+name&tab=Download")
    for title in list(PAGES)[1:]:
        page.get_by_role("link", name=title).first.click()
        wait_idle(page)
        assert page.title().startswith(title)
    assert any(".woff" in url for url in requests)
    assert [url for url in requests if not url.startswith((server.url, "data:", "blob:"))] == []


def test_plain_streamlit_run_listens_on_loopback_only_and_serves_a_deep_link(page):
    # Checked first, so that a broken file fails the test before any server starts.
    config = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())
    assert config["server"]["address"] == "127.0.0.1"
    assert config["browser"]["gatherUsageStats"] is False
    with start_server(ROOT / "app.py", flags=()) as plain:
        sockets = psutil.Process(plain.pid).net_connections()
        assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        visit(page, f"{plain.url}/lessons")
        assert page.title().startswith("Lessons")
        for title in PAGES:
            expect(page.get_by_role("link", name=title).first).to_be_visible()
