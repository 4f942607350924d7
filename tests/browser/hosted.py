"""Open the app as a class would: through a proxy with a password, under another name and a sub-path.

`python -m tests.browser.hosted PATH/TO/python` serves the checkout with that interpreter's packages.
"""

import os
import select
import socket
import sys
from base64 import b64encode
from contextlib import contextmanager, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread
from unittest.mock import patch
from urllib.parse import urlsplit

from tests.browser.driving import PATIENCE_SECONDS, serving, start_chromium, visit, wait_idle

CHECKOUT = Path(__file__).parents[2]
NAME, PREFIX = "class.localhost", "/course/networks"  # Chromium takes every such name for loopback.
LOGIN = {"username": "student", "password": "graph"}
_AUTHORISED = b"Basic " + b64encode(":".join(LOGIN.values()).encode())


@contextmanager
def proxy(target):
    """Asks for the password, takes the prefix off and passes the rest on, a request to a connection."""

    class Forward(StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            head = []
            while (line := self.rfile.readline()).strip():
                head.append(line)
            if not any(_AUTHORISED in line for line in head):
                refusal = b"HTTP/1.1 401 \r\nWWW-Authenticate: Basic\r\nContent-Length: 0\r\n"
                return self.request.sendall(refusal + b"Connection: close\r\n\r\n")
            if f" {PREFIX}/".encode() not in head[0]:
                return self.request.sendall(
                    b"HTTP/1.1 404 \r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
                )
            passed = b"".join([head[0].replace(PREFIX.encode(), b"", 1), *head[1:], b"\r\n"])
            with socket.create_connection(("127.0.0.1", urlsplit(target).port)) as app, suppress(OSError):
                app.sendall(passed.replace(b"Connection: keep-alive", b"Connection: close"))
                other = {app: self.request, self.request: app}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(2**16):
                    other[source].sendall(data)
            return None

    ThreadingTCPServer.request_queue_size = 100
    with ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads = True
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def check(python, browser):
    command = [python, "-m", "streamlit", "run", "app.py", "--server.headless=true"]
    with (
        patch.dict(os.environ, ADEFGM_PUBLIC_HOST=NAME),
        serving(command, "--server.port", CHECKOUT) as server,
        proxy(server.url) as port,
        browser.new_context(http_credentials=LOGIN) as context,
    ):
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        page = context.new_page()
        assert page.goto(f"http://other.localhost:{port}{PREFIX}/").status == 403
        assert "not served under the name other.localhost" in page.inner_text("h1")

        visit(page, f"http://{NAME}:{port}{PREFIX}/?data=Your+own+files")
        page.get_by_role("button", name="Upload files").first.click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_text("5MB").first.wait_for()
        dialog.locator("input[type=file]").first.set_input_files(CHECKOUT / "data" / "penguins.csv")
        page.get_by_role("button", name="Use this table").click()
        page.locator(".network-view .main-svg").first.wait_for()
        wait_idle(page)
        assert urlsplit(page.url).path.rstrip("/") == PREFIX


if __name__ == "__main__":
    with start_chromium() as chromium:
        check(sys.argv[1], chromium)
    print("The app works through a proxy, under another name and a sub-path.")
