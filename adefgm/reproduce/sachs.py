"""The classic example: eleven signalling proteins at four penalties, against the consensus network."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from adefgm.datasets import load_sachs
from adefgm.estimate import Estimate
from adefgm.estimators import ESTIMATORS
from adefgm.metrics import adjacency_of, score_graph
from adefgm.reproduce.experiment import Experiment, Row
from adefgm.results import Result
from adefgm.selection.problem import prepare
from adefgm.settings import Settings
from adefgm.table.rows import Rows

SHARES = (0.5, 0.3, 0.2, 0.1)
"""Each penalty as a share of the smallest that empties the graph, since estimators scale it differently."""


def cells(quick: bool) -> list[Row]:
    return [{"estimator": estimator, "every": 10 if quick else 1} for estimator in ESTIMATORS]


def measure(estimator: str, every: int, seed: int) -> list[Row]:
    sachs = load_sachs()
    problem = prepare(sachs.table[::every], Settings(estimator, seed=seed), choosing=False)
    consensus = adjacency_of(problem.rows.names, sachs.true_edges or ())
    networks = problem.estimator.walk_to_end(problem.estimator.largest_lambda * np.array(SHARES))
    rows = []
    for share, network in zip(SHARES, networks, strict=False):
        scores = score_graph(network.adjacency, consensus)
        rows.append(
            {
                "share": share,
                "lam": network.lam,
                "edges": network.n_edges,
                "precision": scores.precision,
                "recall": scores.recall,
                "f_score": scores.f_score,
                "converged": network.converged,
                "links": " ".join(f"{s}-{t}" for s, t in network.pairs),
            }
        )
    return rows


def stored_network(names: Sequence[str], lam: float, links: str) -> Result:
    """A result's `links` as a network to draw, with all strengths equal."""
    pairs = np.array([link.split("-") for link in links.split()], int).reshape(-1, 2)
    ones = np.ones(len(pairs))
    graph = Estimate(
        n_variables=len(names), pairs=pairs, weights=ones, signs=ones, nearness=ones[:0], lam=lam
    )
    return Result.of(graph, rows=Rows.named(names), settings=Settings())


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    table = results.pivot_table("f_score", "estimator", "share", sort=False)
    table.columns = [f"F at {share} of the largest λ" for share in table.columns]
    return table.reset_index()


def findings(results: pd.DataFrame) -> list[str]:
    best = results.groupby("estimator")["f_score"].max().sort_values()
    sachs = load_sachs()
    consensus = adjacency_of(list(sachs.table), sachs.true_edges or ())
    return [
        f"At the best of its four penalties, each estimator's F against the consensus lies between "
        f"{best.iloc[0]:.2f} ({best.index[0]}) and {best.iloc[-1]:.2f} ({best.index[-1]}).",
        f"Linking every pair would score {score_graph(np.ones_like(consensus), consensus).f_score:.2f}.",
    ]


SACHS = Experiment("The Sachs proteins", cells, measure, summarise, findings)
