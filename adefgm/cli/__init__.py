"""The `adefgm` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from adefgm.errors import DataError
from adefgm.version import __version__

COMMANDS = {
    "app": "open the app in a browser",
    "fit": "learn the network of a table and print its links as CSV",
    "simulate": "draw a table from a known graph",
    "reproduce": "rerun the paper's experiments",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return the exit status: 2 for input that cannot be used, 130 after Ctrl-C."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # Redirected on Windows, it has a code page without λ.
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        _run(sys.argv[1:] if argv is None else list(argv))
        sys.stdout.flush()
    except BrokenPipeError:  # As in `adefgm fit ... | head`. Python would flush again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (DataError, OSError) as error:
        print(f"adefgm: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _run(words: list[str]) -> None:
    from adefgm.parallel import all_cores, stop_workers  # Imported here, where Ctrl-C is caught.

    parser = ArgumentParser(
        prog="adefgm", description="See which variables depend on which, linearly or not."
    )
    parser.add_argument("--version", action="version", version=f"adefgm {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:  # Only the command that runs is imported.
            module = import_module(f"adefgm.cli.{name}")
            module.add_arguments(command)
    args = parser.parse_args(words or ["--help"])
    try:
        with all_cores():
            module.run(args)
    finally:
        stop_workers()
