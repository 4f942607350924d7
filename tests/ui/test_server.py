"""Who may reach the server, whichever way it is started, and what it has ready."""

import asyncio
import http.client
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest
from browser.driving import serving
from streamlit import config, net_util
from streamlit.testing.v1 import AppTest
from streamlit.web.server.starlette.starlette_websocket import _is_origin_allowed

from adefgm.errors import DataError
from adefgm.root import ROOT
from adefgm.table.capacity import PUBLIC_HOST
from adefgm.ui import jobs, server
from adefgm.ui.slow import Task

STARTS = {
    "streamlit run": (["streamlit", "run", str(ROOT / "app.py"), "--server.headless=true"], "--server.port"),
    "adefgm app": (["adefgm", "app", "--no-browser"], "--port"),
}
SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def status(url, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status


@pytest.mark.parametrize(
    ("start", "public"), [("streamlit run", ""), ("adefgm app", "https://Class.test:8443/a/")]
)
def test_only_loopback_and_the_public_host_are_served(start, public, tmp_path, monkeypatch):
    monkeypatch.setenv(PUBLIC_HOST, public)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    command, port_flag = STARTS[start]
    with serving([sys.executable, "-m", *command], port_flag, tmp_path) as running:
        for host, served in {"localhost": True, "class.test": bool(public), "other.test": False}.items():
            assert status(running.url, "/", Host=host, Accept="text/html") == (200 if served else 403)
            for target in (host, "127.0.0.1"):  # Some proxies pass the name on, and some do not.
                opened = status(
                    running.url, "/_stcore/stream", Host=target, Origin=f"https://{host}", **SOCKET
                )
                assert opened == (101 if served else 403)
        assert status(running.url, "/_stcore/health", Host="other.test") == 200


def test_an_unknown_origin_makes_no_request_for_the_public_address(monkeypatch):
    monkeypatch.setattr(net_util, "_make_blocking_http_get", look_up := Mock())
    monkeypatch.setattr(net_util, "get_internal_ip", Mock(return_value=None))
    assert not _is_origin_allowed("http://other.invalid", "localhost:8501")
    look_up.assert_not_called()


def test_starting_opens_the_browser_and_the_fit_that_the_first_page_asks_for(monkeypatch):
    asked = []

    def record(task, behind=False):
        asked.append(task.key)
        return Mock(**{"result.side_effect": DataError("Not fitted in this test."), "abandoned": False})

    async def start():
        async with server.start_up(None):
            pass

    options = {"browser.serverAddress": "::1", "server.port": 9000, "server.baseUrlPath": ""}
    with monkeypatch.context() as patch:
        patch.setattr(config, "get_option", options.get)
        patch.setattr(server, "cli_util", browser := Mock())
        patch.setattr(server, "Thread", lambda target, args, daemon: Mock(start=lambda: target(*args)))
        patch.setattr(jobs, "RUNNER", runner := Mock())
        with ThreadPoolExecutor(1) as apart:  # Playwright may be running a loop in this thread.
            apart.submit(asyncio.run, start()).result()
    browser.open_browser.assert_called_once_with("http://[::1]:9000/")
    monkeypatch.setattr(Task, "ask", record)
    AppTest.from_file(ROOT / "app.py", default_timeout=60).run()
    assert [call.args[0] for call in runner.keep.call_args_list] == asked[:1]
