"""adefgm beside its compiled peers on the 431 bundled stocks, all on one thread, then the app's waits.

    python -m benchmarks.speed

Needs the bench and dev extras, and Chromium. Prints Markdown.
"""

from collections.abc import Callable
from itertools import combinations
from time import perf_counter
from typing import Any

import pandas as pd
import pyhuge
from scipy.stats import kendalltau
from threadpoolctl import threadpool_limits

import adefgm
from adefgm.bases import Cosine
from adefgm.datasets import load_stocks
from adefgm.gaussian.correlations import kendall
from benchmarks import browser
from benchmarks.report import markdown


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The best of three runs, or the only run of something slow."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 15:
        start = perf_counter()
        result = work()
        times.append(perf_counter() - start)
    return min(times), result


def compare() -> pd.DataFrame:
    returns = load_stocks().table
    values = returns.to_numpy()
    grid = adefgm.fit_path(returns, estimator="neighborhood").lambdas

    def huge(method: str) -> float:
        return timed(lambda: pyhuge.huge(values, lambda_=grid, method=method, verbose=False))[0]

    def path(**options: Any) -> Callable[[], adefgm.Path]:
        return lambda: adefgm.fit_path(returns, **options)

    glasso = "pyhuge glasso path", huge("glasso")
    lassos = "pyhuge mb path", huge("mb")
    pairwise = timed(lambda: [kendalltau(x, y) for x, y in combinations(values.T, 2)])[0]
    work = [
        ("`glasso` path", path(estimator="glasso"), glasso),
        ("Additive path, `Cosine(degree=2)`", path(basis=Cosine(2)), glasso),
        ("Additive path, `Cosine(degree=3)`", path(basis=Cosine(3)), glasso),
        ("`adefgm.fit(returns)`, all defaults", lambda: [adefgm.fit(returns)], glasso),
        ("`joint`, 10 steps to a third", path(estimator="joint", n_lambdas=10, min_ratio=1 / 3), glasso),
        ("`neighborhood` path", path(estimator="neighborhood"), lassos),
    ]
    rows = []
    for name, run, (peer, peer_seconds) in work:
        seconds, networks = timed(run)
        converged = f"{sum(network.converged for network in networks)} of {len(networks)}"
        rows.append((name, seconds, converged, peer, peer_seconds))
    rows.append(
        ("Kendall matrix", timed(lambda: kendall(values))[0], "exact", "SciPy, pair by pair", pairwise)
    )
    table = pd.DataFrame(rows, columns=["Work", "Seconds", "Converged", "Peer", "Peer's seconds"])
    return table.assign(**{"Times faster": table["Peer's seconds"] / table["Seconds"]})


if __name__ == "__main__":
    with threadpool_limits(1):
        print(markdown(compare().round(2)), end="\n\n", flush=True)
    print(markdown(browser.measure().round(2)), end="\n\n")
    for what, amount in browser.measure_visitors().items():
        print(f"- {what}: {amount:,.1f}")
