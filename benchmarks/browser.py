"""The app's waits in Chromium, beside a bare Streamlit page that draws the same figures from a file.

    python -m benchmarks.browser

Needs Chromium and the dev extra. Every server is started here, on loopback, and stopped again.
"""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import pandas as pd
import psutil
from playwright.sync_api import Browser
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

import adefgm
from adefgm.datasets import Dataset, default_tickers, load_stocks
from adefgm.layout import network_layout
from adefgm.metrics import category_curves
from adefgm.plots.curves import curves_figure
from adefgm.plots.edge_sets import plain_edges
from adefgm.plots.network import network_figure
from adefgm.root import ROOT
from adefgm.ui.network.lambda_slider import lambda_label
from adefgm.ui.slow import BACKGROUND_POLL_SECONDS
from tests.browser.driving import PATIENCE_SECONDS, new_page, start_chromium, start_server, wait_idle

STEPS = range(6, 14)
"""The places on the path that the slider is moved through."""
VISITS = (
    *[""] * 5,
    *["stocks=All+431"] * 2,
    "basis=Fourier",
    "estimator=Graphical+lasso",
    "data=Sachs+proteins",
)

_BARE_PAGE = """
from pathlib import Path

import plotly.io
import streamlit as st

st.set_page_config(layout="wide", initial_sidebar_state=300)
st.sidebar.write("Bare page")
load = st.cache_resource(lambda name: plotly.io.read_json(Path(__file__).with_name(name)))
steps = ["automatic", *map(str, range({first}, {stop}))]
step = st.select_slider("Step", steps, key="step", bind="query-params")
for column, name in zip(st.columns([2, 1]), ("network", "curves")):
    column.plotly_chart(load(f"{{name}}-{{step}}.json"), key=name)
"""
# Both figures change whenever the number of links does: in the nodes' hover text, and in the curves' dot.
_FIGURES = """() => ['network', 'curves'].map(name => {
    const chart = document.querySelector(`[class*=st-key-${name}] .js-plotly-plot`);
    const dots = chart?.querySelector('.point') && chart._fullData.filter(trace => trace.mode == 'markers');
    return dots ? dots.map(trace => trace.hovertext || trace.x).join() : null;
})"""
_REDRAWN = f"before => ({_FIGURES})().every((now, figure) => now && now != before[figure])"


def measure() -> pd.DataFrame:
    """One row for each wait: the app's seconds, the bare page's, the target and whether it is met."""
    rows = []
    with start_chromium() as browser:
        for dataset, address in (
            (load_stocks(default_tickers()), "/"),
            (load_stocks(), "/?stocks=All+431"),
        ):
            stocks = f"{dataset.table.shape[1]} stocks"
            with _bare_page(dataset) as (script, first_lambda):
                bare_first, bare_move = _time_page(browser, script, "/", f"/?step={STEPS[0]}")
            moving = f"{address}{'&' if '?' in address else '?'}lam={first_lambda}"
            first, move = _time_page(browser, ROOT / "app.py", address, moving)
            rows.append((f"Moving λ, {stocks}", move, bare_move, "1.5 times", move <= 1.5 * bare_move))
            if address == "/":
                rows.append(
                    ("First network on a cold server", first, bare_first, "2 s more", first <= bare_first + 2)
                )
    return pd.DataFrame(rows, columns=["work", "app seconds", "bare seconds", "target", "met"])


def measure_visitors() -> dict[str, float]:
    """Ten visitors open `VISITS` at once on a cold server. Raises unless each gets a finished page."""
    with start_server(ROOT / "app.py") as server, ThreadPoolExecutor(len(VISITS)) as visitors:
        waits = list(visitors.map(partial(_visit, server.url), VISITS))
        process = psutil.Process(server.pid)
        return {
            "median seconds to a network": median(waits),
            "longest seconds to a network": max(waits),
            "server CPU seconds, paths included": sum(process.cpu_times()[:2]),
            "server megabytes at the end": process.memory_info().rss / 1e6,
        }


def _visit(url: str, query: str) -> float:
    """Seconds until the network is sent. Stays until the work behind the page is done, as a browser would.

    It speaks Streamlit's protocol itself: ten Chromium pages would take the cores that are being measured.
    """
    start, drawn = perf_counter(), []
    with connect(url.replace("http", "ws") + "/_stcore/stream", max_size=None, proxy=None) as connection:
        state = ClientState(query_string=query)
        while True:
            connection.send(BackMsg(rerun_script=state).SerializeToString())
            timer, status = None, ForwardMsg.FINISHED_EARLY_FOR_RERUN
            while status == ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                message = ForwardMsg.FromString(connection.recv(PATIENCE_SECONDS, decode=False))
                if message.delta.new_element.HasField("exception"):
                    raise RuntimeError(message.delta.new_element.exception.message)
                if message.delta.new_element.bidi_component.component_name == "network_view":
                    drawn.append(perf_counter() - start)
                if message.HasField("auto_rerun"):
                    timer = message.auto_rerun
                if message.HasField("script_finished"):
                    status = message.script_finished
            if timer is not None:
                state = ClientState(query_string=query, fragment_id=timer.fragment_id, is_auto_rerun=True)
            elif status == ForwardMsg.FINISHED_SUCCESSFULLY:
                return drawn[0]
            sleep(BACKGROUND_POLL_SECONDS)


@contextmanager
def _bare_page(dataset: Dataset) -> Iterator[tuple[Path, str]]:
    """A script with the app's own figures beside it, and the slider's label at the first step."""
    automatic = adefgm.fit(dataset.table)
    path = adefgm.fit_path(dataset.table, automatic.settings)
    rival = category_curves(adefgm.fit(dataset.table, estimator="glasso"), dataset.groups)
    positions = network_layout(automatic)
    with TemporaryDirectory() as name:
        folder = Path(name)
        for step, network in (("automatic", automatic), *((step, path[step]) for step in STEPS)):
            edges = plain_edges(network)
            picture = network_figure(network.names, positions, edges, dataset.groups, dataset.labels)
            picture.write_json(folder / f"network-{step}.json")
            curves = {network.settings.estimator: category_curves(network, dataset.groups), "glasso": rival}
            curves_figure(curves).write_json(folder / f"curves-{step}.json")
        shutil.copytree(ROOT / ".streamlit", folder / ".streamlit")
        (folder / "bare.py").write_text(_BARE_PAGE.format(first=STEPS.start, stop=STEPS.stop))
        yield folder / "bare.py", lambda_label(path[STEPS[0]].lam)


def _time_page(browser: Browser, script: Path, address: str, moving: str) -> tuple[float, float]:
    """Seconds to the first figures on a server that has run nothing yet, and the median for one step of λ."""
    with start_server(script) as server:
        page = new_page(browser, server.url, [])
        start = perf_counter()
        page.goto(address, wait_until="commit")
        page.wait_for_function(_REDRAWN, arg=[None, None], polling=20)
        first = perf_counter() - start
        wait_idle(page)
        page.goto(moving)
        wait_idle(page)
        moves = []
        for key in ["ArrowRight"] * (len(STEPS) - 1) + ["ArrowLeft"] * (len(STEPS) - 1):
            before = page.evaluate(_FIGURES)
            page.get_by_role("slider").first.focus()
            start = perf_counter()
            page.keyboard.press(key)
            page.wait_for_function(_REDRAWN, arg=before)
            moves.append(perf_counter() - start)
            wait_idle(page, 200)
        page.context.close()
    return first, median(moves)


if __name__ == "__main__":
    print(measure().round(2).to_string(index=False))
    for what, amount in measure_visitors().items():
        print(f"{what}: {amount:,.1f}")
