"""Mean F-score of each tool's own choice of graph with no options set, then the default on harder tables.

    python -m benchmarks.accuracy [FIRST_SEED]

Needs the bench extra. Prints Markdown.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product

import joblib
import numpy as np
import pandas as pd
import pyhuge
from scipy.stats import zscore
from sklearn.covariance import GraphicalLassoCV

import adefgm
from adefgm.arrays import Bools, Floats
from adefgm.parallel import parallel_map
from adefgm.ranks import normal_scores
from benchmarks import graphs, real_tables
from benchmarks.graphs import (
    Truth,
    exponentiated,
    gaussian,
    independent,
    line,
    rounded,
    simulated,
    spread,
    square,
    tree,
)
from benchmarks.report import markdown

N_SEEDS = 10
FAMILIES: dict[str, Callable[[np.random.Generator], Truth]] = {
    "Sparse Gaussian": gaussian,
    "The same, exponentiated": exponentiated,
    "The paper's cosine model, P = 0.05": partial(simulated, probability=0.05),
    "Tree, child = parent² + noise": partial(tree, links=[square]),
    "Tree, parent sets the spread": partial(tree, links=[spread]),
    "Tree, those two and lines mixed": partial(tree, links=[square, spread, line]),
    "Sparse Gaussian on a five-point scale": rounded,
    "Ising on a scale-free graph": partial(simulated, graph="scale-free", dependence="ising"),
    "Gaussian on hubs": partial(simulated, graph="hub", dependence="gaussian"),
    "Independent, light tails (edges)": partial(independent, freedom=1000),
    "Independent, heavy tails (edges)": partial(independent, freedom=2),
}


def with_gaps(values: Floats) -> Bools:
    gaps = np.random.default_rng(0).random(values.shape) < 0.1
    return adefgm.fit(np.where(gaps, np.nan, values)).adjacency


def huge(values: Floats, method: str) -> Bools:
    chosen = pyhuge.huge_select(pyhuge.huge(values, method=method, verbose=False), verbose=False)
    return chosen.refit.toarray() != 0


def scikit_learn(values: Floats) -> Bools:
    with warnings.catch_warnings(action="ignore"):
        return GraphicalLassoCV().fit(zscore(values)).precision_ != 0


TOOLS: dict[str, Callable[[Floats], Bools]] = {
    "adefgm": lambda values: adefgm.fit(values).adjacency,
    "adefgm, 10% missing": with_gaps,
    "adefgm glasso": lambda values: adefgm.fit(values, estimator="glasso").adjacency,
    "pyhuge mb": partial(huge, method="mb"),
    "pyhuge glasso": partial(huge, method="glasso"),
    "pyhuge mb, normal scores": lambda values: huge(normal_scores(values), "mb"),
    "scikit-learn": scikit_learn,
}


def score(task: tuple[str, int]) -> dict[str, float]:
    """F for each tool, or its number of edges when there are none to find. NaN where a tool raises."""
    values, truth = FAMILIES[task[0]](np.random.default_rng(task[1]))
    row = {}
    for name, tool in TOOLS.items():
        try:
            row[name] = graphs.score(tool(values), truth)
        except FloatingPointError:
            row[name] = np.nan
    return row


def main(first_seed: int = 1000) -> None:
    seeds = range(first_seed, first_seed + N_SEEDS)
    tasks = list(product(FAMILIES, seeds))
    with joblib.parallel_config(n_jobs=-1):
        rows = pd.DataFrame(
            parallel_map(score, tasks), index=pd.Index([task[0] for task in tasks], name="Data")
        )
    print(markdown(rows.groupby("Data", sort=False).mean().map("{:.3f}".format).reset_index()))
    print(f"\nRuns in which a tool raised: {rows.isna().sum().loc[lambda count: count > 0].to_dict()}")
    with joblib.parallel_config(n_jobs=-1):
        print(f"\n{markdown(real_tables.backgrounds(seeds).round(3))}", flush=True)
    for table in (real_tables.published_graphs(), real_tables.sectors()):
        print(f"\n{markdown(table.round(3))}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
