"""The home page in a real browser. The fixtures fail any test whose page makes an outside request."""

import tomllib

import psutil
from browser.driving import headline, move_lambda, start_server, visit, wait_idle
from playwright.sync_api import expect

from adefgm.root import ROOT
from adefgm.ui.shell import PAGES


def n_links(page):
    return int(headline(page).split()[0].replace(",", ""))


def test_it_opens_on_a_whole_picture_and_lambda_changes_the_links(page):
    visit(page)
    for part in (".st-key-headline", ".st-key-lam", ".st-key-network", ".st-key-curves"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".st-key-curves")).to_contain_text("Graphical lasso")
    expect(page.locator(".more-below")).to_be_in_viewport()
    automatic = n_links(page)
    move_lambda(page, "ArrowLeft")
    assert n_links(page) < automatic
    page.get_by_role("button", name="Reset").first.click()
    wait_idle(page)
    assert n_links(page) == automatic
    assert "lam=" not in page.url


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
