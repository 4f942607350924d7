"""Theorems 1 and 2: the error of the fitted coefficients as n and p grow, on a cosine chain."""

import numpy as np
import pandas as pd

from adefgm.additive.model import AdditiveModel
from adefgm.api import fit
from adefgm.arrays import Bools, Floats
from adefgm.reproduce.experiment import Experiment, Row, cell_seed, log_slope
from adefgm.reproduce.protocol import PAPER_BASIS, paper_settings
from adefgm.simulate import simulate

THEOREMS = {"joint": "Theorem 1", "nodewise": "Theorem 2"}
TRUE_BLOCK = np.diag([1.0, 1.0, 0.0, 0.0])
"""cos(a - b) = cos a cos b + sin a sin b, at the first of the two frequencies."""
TERM_SPREAD = 0.5
"""The standard deviation of a pair term of two independent variables: the theorems' sigma."""


def cells(quick: bool) -> list[Row]:
    ns = (400, 1600) if quick else (200, 400, 800, 1600, 3200, 6400)
    ps = (8, 32) if quick else (10, 20, 40, 80, 160)
    sizes = [{"varied": "n", "n": n, "p": 20} for n in ns] + [{"varied": "p", "n": 800, "p": p} for p in ps]
    return [size | {"replicate": replicate} for replicate in range(1, 3 if quick else 6) for size in sizes]


def measure(varied: str, n: int, p: int, replicate: int, seed: int) -> list[Row]:
    seed = cell_seed(seed, n, p, replicate)
    simulation = simulate("chain", p=p, n=n, seed=seed)
    degrees = simulation.adjacency.sum(axis=1)
    groups = {"joint": degrees.sum() + p, "nodewise": degrees.max() + 1}
    rows = []
    for estimator in THEOREMS:
        network = fit(simulation.table, paper_settings(estimator, PAPER_BASIS, seed), lam=theory_lambda(n, p))
        assert network.model is not None
        errors = node_errors(network.model, simulation.adjacency)
        rows.append(
            {
                "estimator": estimator,
                "error": float(np.linalg.norm(errors) if estimator == "joint" else errors.max()),
                "rate": float(np.sqrt(groups[estimator] * np.log(p) / n)),
                "converged": network.converged,
            }
        )
    return rows


def theory_lambda(n: int, p: int) -> float:
    """sigma sqrt(r ln p / n): the order of the penalty that the theorems assume."""
    return float(TERM_SPREAD * np.sqrt(PAPER_BASIS.size * np.log(p) / n))


def node_errors(model: AdditiveModel, adjacency: Bools) -> Floats:
    """The distance from the truth of each node's coefficients. A tied pair belongs to its first node."""
    fitted = model.coefficients
    truth = np.triu(adjacency) if fitted.index.tied else adjacency
    fitted = fitted.on(np.union1d(fitted.pairs, np.flatnonzero(truth)))
    blocks = np.tensordot(fitted.edge.reshape(len(fitted.pairs), -1), fitted.layout.terms, 1)
    blocks = blocks - truth[fitted.ends][:, None, None] * TRUE_BLOCK
    squares = np.bincount(fitted.ends[0], (blocks**2).sum(axis=(1, 2)), len(truth))
    return np.sqrt(squares + fitted.layout.node.sums(fitted.node**2))


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (estimator, varied), runs in results.groupby(["estimator", "varied"]):
        slope, error = log_slope(runs[varied], runs["error"])
        rows.append(
            {
                "claim": THEOREMS[estimator],
                "estimator": estimator,
                "against": varied,
                "fitted slope": slope,
                "standard error": error,
                "predicted slope": log_slope(runs[varied], runs["rate"])[0],
            }
        )
    return pd.DataFrame(rows)


def findings(results: pd.DataFrame) -> list[str]:
    slopes = summarise(results)
    return [
        f"Against {varied}, the error's log-log slope is "
        + " and ".join(
            f"{row['fitted slope']:.2f} for {row['estimator']} (predicted {row['predicted slope']:.2f})"
            for row in slopes[slopes["against"] == varied].to_dict("records")
        )
        + "."
        for varied in ("n", "p")
    ]


RATES = Experiment("Theorems 1 and 2: error against n and p", cells, measure, summarise, findings)
