"""`adefgm app`: serve the Streamlit app, to this machine alone unless told otherwise."""

import signal
import sys
from argparse import ArgumentParser, Namespace

from adefgm.errors import DataError
from adefgm.table.capacity import PUBLIC_HOST, public_host
from adefgm.ui.server import serve

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, metavar="N", help="default: 8501, or the next free one")
    parser.add_argument(
        "--host",
        default=_LOOPBACK[0],
        metavar="H",
        help="the address to listen on (default: %(default)s, this machine only). With 0.0.0.0, anyone who "
        "can reach this machine can use the app, without a password or encryption. Behind a proxy, keep the "
        f"default and set {PUBLIC_HOST} to the public name",
    )
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser tab")


def run(args: Namespace) -> None:
    if args.port is not None and not 0 < args.port < 2**16:
        raise DataError(f"--port is {args.port}. Use a number from 1 to 65535.")
    if not args.host.strip():
        raise DataError("--host is empty. Give an address, or leave it out.")
    if args.host not in _LOOPBACK:
        print(f"Anyone who can reach {args.host} can use the app: it has no password.", file=sys.stderr)
    # Until the server has its own handler, Ctrl-C ends the process. A half-started server cannot shut down.
    before = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        serve(_streamlit_flags(args))
    finally:
        signal.signal(signal.SIGINT, before)


def _streamlit_flags(args: Namespace) -> list[str]:
    """Flags outrank every config file and environment variable, so the safe settings always hold."""
    flags = [
        f"--server.address={args.host}",
        # The address that is printed and opened.
        f"--browser.serverAddress={'localhost' if args.host in ('0.0.0.0', '::') else args.host}",
        "--browser.gatherUsageStats=false",
        "--server.showEmailPrompt=false",
        "--client.showErrorDetails=none",
    ]
    # The list stops a web page from reaching a private app under a name of its own. The server adds
    # the public host to it.
    names = _LOOPBACK if args.host in _LOOPBACK or public_host() else ["*"]
    flags += [f"--server.allowedHosts={name}" for name in names]
    if args.port is not None:
        flags.append(f"--server.port={args.port}")
    if args.no_browser:
        flags.append("--server.headless=true")
    return flags
