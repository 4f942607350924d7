"""Seconds for each feature on tables of very different shapes, then growth with rows and columns.

    python -m benchmarks.features

One thread. Prints Markdown; a star marks a fit that did not converge.
"""

import resource
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

import adefgm
from adefgm.bases import BASES
from adefgm.datasets import default_tickers, load_sachs, load_stocks
from adefgm.estimators import ESTIMATORS
from adefgm.layout import network_layout
from adefgm.metrics import score_graph
from adefgm.settings import CHOICES
from adefgm.simulate import simulate
from benchmarks.report import markdown


def seconds(work: Callable[[], Any]) -> str:
    start = perf_counter()
    result = work()
    return f"{perf_counter() - start:.2f}" + ("" if getattr(result, "converged", True) else "*")


def features(table: pd.DataFrame) -> dict[str, str]:
    fit, network = partial(adefgm.fit, table), adefgm.fit(table)
    work = {f"`{name}`": partial(fit, estimator=name) for name in ESTIMATORS}
    work |= {f"basis `{name}`": partial(fit, basis=name) for name in list(BASES)[1:]}
    work |= {f"select `{name}`": partial(fit, select=name) for name in CHOICES["select"][1:]}
    work |= {
        "default path": lambda: adefgm.fit_path(table)[-1],
        "stability, 10 halves": partial(adefgm.edge_stability, table, network, 10),
        "nonlinearity": partial(adefgm.compare_nonlinearity, table),
        "1,000 draws": partial(network.sample, 1000),
        "layout": partial(network_layout, network),
    }
    return {name: seconds(run) for name, run in work.items()}


def main() -> None:
    returns = load_stocks(default_tickers()).table
    tables = {
        "96 stocks": returns,
        "Market removed": returns.sub(returns.mean(axis=1), axis=0),
        "Sachs, 7,466 × 11": load_sachs().table,
        "Gaussian, 71 × 160": simulate("scale-free", "gaussian", p=160, n=71).table,
        "Dense cosine, 200 × 100": simulate(p=100, probability=0.1).table,
    }
    times = pd.DataFrame({name: features(table) for name, table in tables.items()})
    print(markdown(times.rename_axis("Work").reset_index()), end="\n\n", flush=True)

    rows = simulate(p=30, n=10_000).table
    additive = [name for name, kind in ESTIMATORS.items() if "basis" in kind.options]
    growth = {
        f"{n:,} rows": {name: seconds(partial(adefgm.fit, rows[:n], estimator=name)) for name in additive}
        for n in (1000, 10_000)
    }
    print(markdown(pd.DataFrame(growth).rename_axis("Estimator").reset_index()), end="\n\n", flush=True)

    wide = simulate("chain", "gaussian", p=2000, n=1000)
    start, network = perf_counter(), adefgm.fit(wide.table)
    print(
        f"p = 2,000, n = 1,000: {perf_counter() - start:.0f} s, "
        f"F = {score_graph(network.adjacency, wide.adjacency).f_score:.3f}, "
        f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
