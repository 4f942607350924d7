"""The server around the pages: the names that it answers to, and what it does as it starts.

`adefgm app` and `streamlit run app.py` both come here, since app.py gives `OPTIONS` to `st.App`.
"""

import asyncio
import html
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from threading import Event, Thread
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit import cli_util, config, net_util
from streamlit.web import cli
from streamlit.web.server.starlette.starlette_websocket import is_host_allowed
from threadpoolctl import threadpool_limits

from adefgm.root import ROOT
from adefgm.table.capacity import PUBLIC_HOST, limits, public_host

# A request from an unknown origin makes Streamlit ask an outside service for this machine's public
# address, and no setting turns that off.
net_util.get_external_ip = lambda: None  # type: ignore[assignment]

_REFUSAL = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Not served under this name · adefgm</title>
<body style="font: 17px/1.5 system-ui, sans-serif; max-width: 40rem; margin: 4rem auto; padding: 0 1rem">
<h1 style="font-size: 1.5rem">adefgm is not served under the name {host}</h1>
<p>If somebody sent you this link, please tell them.</p>
<p>If this server is yours, set the environment variable <code>{variable}</code> to <code>{host}</code> and
start it again. Everybody who can reach that name can then use the app.</p>
</body></html>"""


def serve(flags: list[str]) -> None:
    """Run until interrupted, from any working directory."""
    cli.main(["run", str(ROOT / "app.py"), *flags], prog_name="streamlit")


def explain_refusals(app: ASGIApp) -> ASGIApp:
    """Streamlit refuses only the socket of an unknown name, which leaves a blank page. This says why."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        # A health check comes to a container's own address, and asks for no page.
        headers = Headers(scope=scope) if scope["type"] == "http" else Headers()
        host = headers.get("x-forwarded-host", headers.get("host", "")).split(",")[0]
        if "text/html" not in headers.get("accept", "") or is_host_allowed(host):
            return await app(scope, receive, send)
        page = _REFUSAL.format(host=html.escape(host.rsplit(":", 1)[0]), variable=PUBLIC_HOST)
        return await HTMLResponse(page, 403)(scope, receive, send)

    return answer


@asynccontextmanager
async def start_up(_: object) -> AsyncIterator[None]:
    """By now Streamlit has put its secrets in the environment, as Community Cloud needs."""
    if public_host():
        _open_to(
            [urlsplit(f"//{name.split('//')[-1].strip()}").hostname for name in public_host().split(",")]
        )
    ready = Event()
    Thread(target=_fit_examples, args=(ready,), daemon=True).start()
    if public_host():  # A class that waits inside the app would starve the very fit that it waits for.
        await asyncio.to_thread(ready.wait, limits().seconds)
    if not config.get_option("server.headless"):
        host, port, path = map(
            config.get_option, ("browser.serverAddress", "server.port", "server.baseUrlPath")
        )
        cli_util.open_browser(f"http://{f'[{host}]' if ':' in host else host}:{port}/{path.strip('/')}")
    yield


OPTIONS: dict[str, Any] = {"lifespan": start_up, "middleware": [Middleware(explain_refusals)]}


def _open_to(hosts: list[str | None]) -> None:
    # A proxy may put its own target in the Host header, and then only the origin has the public name.
    origins = [f"https://{host}" for host in hosts if host]
    for option, more in (("server.allowedHosts", hosts), ("server.corsAllowedOrigins", origins)):
        config.set_option(option, [*config.get_option(option), *filter(None, more)])
    config.set_option("server.maxUploadSize", limits().megabytes)
    threadpool_limits(1)  # so that a fit takes one core


def _fit_examples(ready: Event) -> None:
    """Fit the network that the app opens on while the browser loads. A host keeps the others ready too."""
    # Imported late, so that `adefgm app --help` stays quick.
    from adefgm.datasets import default_tickers, load_penguins, load_sachs, load_stocks, load_world_indices
    from adefgm.settings import Settings
    from adefgm.ui.fits import fit_task
    from adefgm.ui.jobs import RUNNER

    others = [load_penguins, load_sachs, load_world_indices] if public_host() else []
    for load in [lambda: load_stocks(default_tickers()), *others]:
        task = fit_task(load(), Settings())
        RUNNER.keep(task.key, task.work).wait(None)
        ready.set()
