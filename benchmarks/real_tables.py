"""The default on tables like real ones: under a background, and with published graphs.

`python -m benchmarks.accuracy` prints these after its own table.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import adefgm
from adefgm.arrays import Floats
from adefgm.datasets import load_stocks
from adefgm.metrics import category_curves, score_graph
from adefgm.parallel import parallel_map
from adefgm.simulate.backgrounds import BACKGROUNDS, remembered
from benchmarks import graphs
from benchmarks.graphs import Truth
from benchmarks.tables import REFERENCE, published

P, N = 40, 800
TIME = np.arange(N)[:, None]
Family = Callable[[np.random.Generator], Truth]

GAUSSIAN = partial(graphs.gaussian, p=P, n=N)
U_SHAPES = partial(graphs.simulated, p=P, n=N, dependence="u-shaped", probability=0.06)
COSINES = partial(graphs.simulated, p=P, n=N, probability=0.05)
SHARP = partial(graphs.tree, links=[graphs.square, graphs.spread, graphs.line], p=P, n=N)


def laid(name: str, family: Family, rng: np.random.Generator) -> Truth:
    values, truth = family(rng)
    return BACKGROUNDS[name].lay((values - values.mean(axis=0)) / values.std(axis=0), rng), truth


def unrelated(dress: Callable[[Floats], Floats], rng: np.random.Generator) -> Truth:
    return dress(rng.normal(size=(N, 20))), np.zeros((20, 20), bool)


def garch(shocks: Floats) -> Floats:
    series, variance = shocks.copy(), 1.0
    for row, shock in enumerate(shocks):
        series[row] = np.sqrt(variance) * shock
        variance = 0.02 + 0.12 * series[row] ** 2 + 0.86 * variance
    return series


def rare_chain(rng: np.random.Generator) -> Truth:
    """Each column copies the one before it in 60% of the rows, and is 1 in 5% of them."""
    events = rng.random((2000, 20)) < 0.05
    for column in range(1, 20):
        events[:, column] = np.where(rng.random(2000) < 0.6, events[:, column - 1], events[:, column])
    return events.astype(float), np.abs(np.subtract.outer(range(20), range(20))) == 1


def gappy_star(rng: np.random.Generator) -> Truth:
    values = rng.normal(size=(N, 10))
    values[:, 1:] = 0.7 * values[:, :1] + 0.7 * values[:, 1:]
    values[rng.random(N) < 0.5, 0] = np.nan
    return values, np.not_equal.outer(np.arange(10) == 0, np.arange(10) == 0)


FAMILIES: dict[str, Family] = {
    "No background": GAUSSIAN,
    **{overlay.title: partial(laid, name, GAUSSIAN) for name, overlay in BACKGROUNDS.items()},
    "Memory, on a tree of sharp curves": partial(laid, "memory", SHARP),
    "One hidden factor, on U-shaped links": partial(laid, "factor", U_SHAPES),
    "One hidden factor, on cosine links": partial(laid, "factor", COSINES),
    "One hidden factor, on a tree of sharp curves": partial(laid, "factor", SHARP),
    "A binary chain with 5% ones": rare_chain,
    "A star whose hub is half missing": gappy_star,
    "Unrelated, with memory (links)": partial(unrelated, partial(remembered, slopes=0.9)),
    "Unrelated, with trends (links)": partial(unrelated, lambda e: e + 4 * e[0] * TIME / N),
    "Unrelated, with seasons (links)": partial(unrelated, lambda e: e + 2 * np.sin(TIME / 8 + 3 * e[0])),
    "Unrelated, with GARCH (links)": partial(unrelated, garch),
    "Unrelated, rows pasted twice (links)": partial(unrelated, lambda e: np.tile(e[: N // 2], (2, 1))),
}


def backgrounds(seeds: range) -> pd.DataFrame:
    def score(task: tuple[str, int]) -> float:
        values, truth = FAMILIES[task[0]](np.random.default_rng(task[1]))
        return graphs.score(adefgm.fit(values).adjacency, truth)

    scores = list(parallel_map(score, [(name, seed) for name in FAMILIES for seed in seeds]))
    return pd.DataFrame(
        {"Data": list(FAMILIES), "adefgm": np.reshape(scores, (len(FAMILIES), -1)).mean(axis=1)}
    )


def published_graphs() -> pd.DataFrame:
    names = ["ecoli70", "magic-niab", "netsim2", "netsim3", "netsim6", "child", "alarm"] * REFERENCE.exists()
    tables = {name: published(name, text=name in ("child", "alarm")) for name in names}
    scores = {
        name: score_graph(adefgm.fit(one).adjacency, truth).f_score for name, (one, truth) in tables.items()
    }
    if scores:
        scores["Mean of the first five"] = np.mean(list(scores.values())[:5])
    return pd.DataFrame({"Table": list(scores), "adefgm": list(scores.values())})


def sectors() -> pd.DataFrame:
    """The share of same-sector pairs among the first k of all 431 stocks."""
    stocks = load_stocks()
    network = adefgm.fit(stocks.table)
    member = adefgm.fit_path(stocks.table, network.settings, n_lambdas=4, min_ratio=0.3)[-1]
    rows = [
        (name, one.n_edges, *category_curves(one, stocks.groups).precision[[499, 999, 1999]])
        for name, one in (("The default", network), ("Its path at 0.3 of the largest λ", member))
    ]
    return pd.DataFrame(rows, columns=["Network", "Links", "First 500", "First 1,000", "First 2,000"])
