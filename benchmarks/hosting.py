"""Whether a class gets its first network from a hosted server, also while somebody fits the largest table.

    python -m benchmarks.hosting

Needs Chromium and the dev extra. Every server is started here, on loopback, and stopped again.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from time import perf_counter

import numpy as np
import pandas as pd
import psutil

from adefgm.datasets import load_stocks
from adefgm.root import ROOT
from adefgm.table.capacity import HOSTED, PUBLIC_HOST
from benchmarks.browser import _visit
from tests.browser.driving import Server, new_page, start_chromium, start_server, wait_idle

N_VISITORS = 30


def measure(n_visitors: int, with_upload: bool = False) -> dict[str, float]:
    """The visitors arrive together, as the server starts or as the upload's fit does.

    The server's processor time during the longest wait stands in for that wait on a machine that is busy.
    """
    with (
        start_server(ROOT / "app.py") as server,
        _watching(server) as samples,
        _fitting_an_upload(server) if with_upload else nullcontext(),
    ):
        start = perf_counter()
        longest = max(_arrive(server, n_visitors))
    times, seconds, sizes = np.transpose(samples)
    busy = np.ptp(np.interp([start, start + longest], times, seconds))
    return {"longest wait, s": longest, "server's CPU in it, s": busy, "peak memory, MB": sizes.max() / 1e6}


def _arrive(server: Server, n_visitors: int) -> list[float]:
    with ThreadPoolExecutor(n_visitors) as visitors:
        return list(visitors.map(lambda _: _visit(server.url, ""), range(n_visitors)))


@contextmanager
def _fitting_an_upload(server: Server) -> Iterator[None]:
    """Real returns in whole basis points, so that nearly the most cells and columns fit in the most bytes."""
    returns = load_stocks(panel="2016-2021").table
    more = returns.iloc[::-1, : HOSTED.columns - returns.shape[1]].set_axis(returns.index).add_suffix(" back")
    table = (1e4 * returns.join(more)).round().astype(int)
    with TemporaryDirectory() as folder, start_chromium() as browser:
        table.to_csv(file := Path(folder) / "largest.csv")
        page = new_page(browser, server.url, [])
        page.goto("/?data=Your+own+files")
        page.get_by_role("button", name="Upload files").first.click()
        page.get_by_role("dialog").locator("input[type=file]").first.set_input_files(file)
        page.get_by_role("button", name="Use this table").click()
        page.get_by_test_id("stProgress").first.wait_for()
        yield
        wait_idle(page)


@contextmanager
def _watching(server: Server) -> Iterator[list[tuple[float, float, int]]]:
    """The time, the server's processor time and its memory, many times a second. A host starts no workers."""
    process, samples, over = psutil.Process(server.pid), [], Event()

    def watch() -> None:
        while not over.wait(0.05):
            samples.append((perf_counter(), sum(process.cpu_times()[:2]), process.memory_info().rss))

    (watcher := Thread(target=watch)).start()
    try:
        yield samples
    finally:
        over.set()
        watcher.join()


if __name__ == "__main__":
    os.environ[PUBLIC_HOST] = "class.localhost"
    rows = {
        "One visitor": measure(1),
        f"{N_VISITORS} visitors": measure(N_VISITORS),
        f"{N_VISITORS} visitors and an upload": measure(N_VISITORS, with_upload=True),
    }
    print(pd.DataFrame(rows).T.round(1).to_string())
