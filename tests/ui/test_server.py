import subprocess
import sys
from unittest.mock import Mock

import pytest
from streamlit.testing.v1 import AppTest

from adefgm.errors import DataError
from adefgm.root import ROOT
from adefgm.ui import server
from adefgm.ui.slow import Task

# A fresh process, in which the server is a mock and so is every way of looking an address up.
CHECK = """
from unittest.mock import Mock

from streamlit import config, net_util
from streamlit.web import bootstrap, cli

net_util._make_blocking_http_get = look_up = Mock(return_value=None)
net_util.get_internal_ip = Mock(return_value=None)
bootstrap.run = started = Mock()
try:
    {start}
except SystemExit:
    started.assert_called_once()

from streamlit.web.server.starlette.starlette_websocket import _is_origin_allowed as allowed

assert config.get_option("client.showErrorDetails") == "none"
assert allowed("http://localhost:8501", "localhost:8501")
assert not allowed("http://other.invalid:8501", "other.invalid:8501")
bootstrap._print_url(False)
import adefgm.ui.shell  # as every page does
assert not allowed("http://other.invalid", "localhost:8501")
look_up.assert_not_called()
"""


@pytest.mark.parametrize(
    "start",
    [
        f"cli.main(['run', {str(ROOT / 'app.py')!r}, '--server.headless=true'])",
        "from adefgm.cli import main; main(['app', '--no-browser'])",
    ],
    ids=["streamlit run", "adefgm app"],
)
def test_both_ways_of_starting_are_protected(start, tmp_path):
    subprocess.run([sys.executable, "-c", CHECK.format(start=start)], cwd=tmp_path, check=True)


def test_the_fit_that_starts_with_the_server_is_the_one_that_the_first_page_asks_for(monkeypatch):
    asked = []

    def record(task, behind=False):
        asked.append(task.key)
        return Mock(**{"result.side_effect": DataError("Not fitted in this test."), "abandoned": False})

    monkeypatch.setattr(Task, "ask", record)
    monkeypatch.setattr(server, "Thread", lambda target, daemon: Mock(start=target))
    monkeypatch.setattr(server, "cli", Mock())
    server.serve([])
    AppTest.from_file(ROOT / "app.py", default_timeout=60).run()
    early, first = asked
    assert early == first
