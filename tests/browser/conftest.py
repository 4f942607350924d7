"""One app server and one Chromium for all browser tests.

    def test_something(page):
        visit(page, "/what_if?data=Sachs+proteins")     # from browser.driving import visit, wait_idle
        page.get_by_role("button", name="Run").click()
        wait_idle(page)

Every page blocks requests that would leave this machine, and its test fails if there was one.
"""

import os
import shutil

import pytest
from browser.driving import new_page, start_chromium, start_server

from adefgm.root import ROOT


@pytest.fixture(scope="session")
def chromium():
    if shutil.which("chromium") is None:
        if os.environ.get("CI") == "true":
            pytest.fail("Chromium is not installed, and CI must run the browser tests.")
        pytest.skip("Chromium is not installed.")
    with start_chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def server(chromium):
    """The running app: `.url` and `.pid`."""
    with start_server(ROOT / "app.py") as running:
        yield running


@pytest.fixture
def open_browser(chromium, server):
    """Makes pages that share no cookies or storage, as different visitors would have."""
    pages, outside = [], []

    def make(theme="light", **device):
        pages.append(new_page(chromium, server.url, outside, theme, **device))
        return pages[-1]

    yield make
    for page in pages:
        page.context.close()
    assert outside == []


@pytest.fixture
def page(open_browser):
    return open_browser()
