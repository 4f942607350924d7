"""Starting the app and Chromium, and waiting for a page. Shared by the browser tests and benchmarks."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PATIENCE_SECONDS = int(os.environ.get("PATIENCE_SECONDS", "120"))
expect.set_options(timeout=PATIENCE_SECONDS * 250)  # the default of 5 s is too short on a busy machine
_OUTSIDE = re.compile(r"^(?!(https?|wss?)://127\.0\.0\.1[:/]|data:|blob:)")
_IDLE = """quiet => {
    const app = document.querySelector('[data-testid="stApp"]');
    const busy = app?.dataset.testScriptState !== 'notRunning'
        || !document.querySelector('[data-testid=stElementContainer], [data-testid=stTopNavLink]')
        || document.querySelector('[data-testid=stProgress], [data-testid=stSkeleton], [data-stale=true]')
        || document.querySelector('.network-view[aria-busy=true], [data-testid=stBidiComponentRegular]:empty')
        || [...document.querySelectorAll('[data-testid="stPlotlyChart"]')]
            .some(chart => chart.offsetParent && !chart.querySelector('.main-svg'));
    if (busy || !window.idleSince) window.idleSince = performance.now();
    return !busy && performance.now() - window.idleSince > quiet;
}"""
_DELAY = """delay => {
    const {send, addEventListener} = WebSocket.prototype;
    WebSocket.prototype.send = function (data) { setTimeout(() => send.call(this, data), delay); };
    WebSocket.prototype.addEventListener = function (type, listener) {
        const late = event => setTimeout(() => listener(event), delay);
        addEventListener.call(this, type, type === 'message' ? late : listener);
    };
}"""
_SCREEN = """() => {
    const shown = selector => [...document.querySelectorAll(selector)].filter(part => part.offsetParent);
    const digest = text => [...text].reduce((sum, letter) => (31 * sum + letter.charCodeAt(0)) | 0, 0);
    const drawn = chart => JSON.stringify(chart.data.map(trace => [trace.name, trace.x, trace.y, trace.z]));
    return {
        words: shown('h1, .st-key-headline, [data-testid=stAlert], [role=tab][aria-selected=true]')
            .map(part => part.innerText),
        controls: shown('[role=combobox], input[type=range]')
            .filter(control => !control.closest('details')).map(control => control.value),
        pressed: shown('[data-testid=stButtonGroup] :is([aria-pressed=true], [aria-checked=true])')
            .map(button => button.innerText),
        switches: shown('[data-testid=stCheckbox] input')
            .filter(control => !control.closest('details')).map(control => control.checked),
        figures: shown('.js-plotly-plot').map(chart => digest(drawn(chart))),
    };
}"""


@dataclass(frozen=True)
class Server:
    url: str
    pid: int


def start_server(script, flags=("--server.address=127.0.0.1", "--browser.gatherUsageStats=false")):
    """Serve a Streamlit script, from its own folder."""
    script = Path(script)
    return serving(
        [sys.executable, "-m", "streamlit", "run", script.name, "--server.headless=true", *flags],
        "--server.port",
        script.parent,
    )


@contextmanager
def serving(command, port_flag, folder):
    """Run a command that serves on a free loopback port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    process = subprocess.Popen([*command, f"{port_flag}={port}"], cwd=folder, stdout=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not _answers(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("The Streamlit server did not start.")
            time.sleep(0.05)
        yield Server(f"http://127.0.0.1:{port}", process.pid)
    finally:
        process.kill()
        process.wait()


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def start_chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        yield browser
        browser.close()


def new_page(browser, url, outside, theme="light", **device):
    """A fresh visitor at 1280 x 720. Requests to any other machine are blocked and go in `outside`."""

    def block(route):
        outside.append(route.request.url)
        route.abort()

    device.setdefault("viewport", {"width": 1280, "height": 720})
    context = browser.new_context(base_url=url, color_scheme=theme, **device)
    context.set_default_timeout(PATIENCE_SECONDS * 1000)
    context.route(_OUTSIDE, block)
    context.route_web_socket(_OUTSIDE, lambda connection: outside.append(connection.url))
    return context.new_page()


def add_delay(page, milliseconds=150):
    """Hold up every message between the page and the server, in both directions."""
    page.add_init_script(f"({_DELAY})({milliseconds})")


def visit(page, address="/"):
    page.goto(address)
    wait_idle(page)


def wait_idle(page, quiet_ms=500):
    """Until the script has ended, no progress bar is left and every chart is drawn. Fails on a traceback."""
    page.evaluate("window.idleSince = 0")
    page.wait_for_function(_IDLE, arg=quiet_ms, polling=50)
    tracebacks = page.get_by_test_id("stException").all_inner_texts()
    assert not tracebacks, tracebacks


def click_in_view(control):
    control.evaluate("control => control.scrollIntoView({block: 'center'})")  # clear of the top bar
    control.page.wait_for_timeout(150)  # a late scroll event would close a menu again
    control.click()


def choose(page, label, option):
    """Pick an option of the select box with this label."""
    click_in_view(page.get_by_role("combobox", name=re.compile(rf"{re.escape(label)}$")))
    page.get_by_role("option", name=option, exact=True).click()
    wait_idle(page)


def go_to_page(page, title):
    page.get_by_role("link", name=title).first.click()
    page.wait_for_function("title => document.title.startsWith(title)", arg=title)
    wait_idle(page)


def move_lambda(page, key):
    before = page.url
    page.locator(".st-key-lam").get_by_role("slider").press(key)
    page.wait_for_url(lambda url: url != before)  # a slider waits a while for further keys
    wait_idle(page)


def headline(page):
    return page.locator(".st-key-headline").inner_text()


def screen(page):
    """What two visitors at one address must both see: the words, the controls' values and the figures."""
    return page.evaluate(_SCREEN)
