"""What every command shares: its encoding, and Ctrl-C."""

import io
import signal
import subprocess
import sys

from adefgm import cli
from adefgm.cli import app, main, simulate


def test_redirected_output_is_utf8_whatever_the_code_page(monkeypatch):
    streams = {name: io.TextIOWrapper(io.BytesIO(), "cp1252") for name in ("stdout", "stderr")}
    for name, stream in streams.items():
        monkeypatch.setattr(sys, name, stream)
    monkeypatch.setattr(
        simulate, "run", lambda _: [print("λ", end="", file=s, flush=True) for s in streams.values()]
    )
    assert main(["simulate"]) == 0
    assert [stream.buffer.getvalue().decode() for stream in streams.values()] == ["λ", "λ"]


def test_ctrl_c_while_a_command_is_imported_exits_quietly(monkeypatch, capsys):
    def interrupt(name):
        raise KeyboardInterrupt

    monkeypatch.setattr(cli, "import_module", interrupt)
    assert main(["fit"]) == 130
    assert capsys.readouterr() == ("", "")


def test_ctrl_c_raises_nothing_in_a_server_that_is_starting(monkeypatch):
    handlers = [signal.getsignal(signal.SIGINT)]
    monkeypatch.setattr(app, "serve", lambda _: handlers.append(signal.getsignal(signal.SIGINT)))
    assert main(["app"]) == 0
    assert handlers == [signal.getsignal(signal.SIGINT), signal.SIG_DFL]


def test_nothing_slow_is_imported_before_ctrl_c_is_caught():
    code = "import sys, adefgm.cli; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
