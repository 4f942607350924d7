"""Proposition 1: how far the fit with m importance samples falls short of the exact optimum of (7).

Four variables are few enough to sum the normaliser over a grid, so the objective is known exactly.
"""

from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.group_penalty import GroupPenalty, shrink
from adefgm.api import fit
from adefgm.arrays import Floats
from adefgm.estimator import PathEnd
from adefgm.reproduce.experiment import Experiment, Row, cell_seed, log_slope
from adefgm.reproduce.protocol import PAPER_BASIS, paper_settings
from adefgm.simulate import simulate
from adefgm.simulate.laws import COSINE_PERIOD

P, N_ROWS, LAMBDA = 4, 200, 0.1
GRID_POINTS = 12
"""An even grid over one period integrates a smooth periodic function almost exactly."""
PAIRS = list(combinations(range(P), 2))
N_STEPS = 150
BOUND_SLOPE = -0.5


class ExactObjective:
    """A(theta) - theta . (the table's mean statistics) + lambda (the sum of all groups' norms)."""

    def __init__(self, values: Floats) -> None:
        points = np.arange(GRID_POINTS) * COSINE_PERIOD / GRID_POINTS
        self.states = _statistics(np.array(list(product(points, repeat=P))))
        self.moments = _statistics(values).mean(axis=0)
        node, edge = np.zeros((P, PAPER_BASIS.n_node_terms)), np.zeros((len(PAIRS), PAPER_BASIS.size))
        self.zero = Coefficients.uniform(
            node, np.array([s * P + t for s, t in PAIRS]), edge, PAPER_BASIS.pair_terms
        )

    def __call__(self, coefficients: Coefficients) -> float:
        theta = coefficients.on(self.zero.pairs).vector.astype(float)
        penalty = GroupPenalty(LAMBDA, penalize_nodes=True).value(coefficients)
        normaliser = logsumexp(self.states @ theta, b=1 / len(self.states))
        return float(normaliser - self.moments @ theta + penalty)

    def minimiser(self) -> Coefficients:
        """Proximal gradient descent with unit steps, since no statistic's variance is much above 1."""
        theta = self.zero.vector
        for _ in range(N_STEPS):
            gradient = softmax(self.states @ theta) @ self.states - self.moments
            theta = shrink(theta - gradient, self.zero.index.groups, LAMBDA)
        return self.zero.with_vector(theta)


def _statistics(values: Floats) -> Floats:
    features = PAPER_BASIS.features(values / COSINE_PERIOD)
    terms = PAPER_BASIS.pair_terms
    pairs = [np.einsum("nk,rkl,nl->nr", features[:, s], terms, features[:, t]) for s, t in PAIRS]
    return np.hstack([features.reshape(len(values), -1), *pairs])


def cells(quick: bool) -> list[Row]:
    most = 10_000 if quick else 100_000
    return [{"replicate": replicate, "most_samples": most} for replicate in range(1, 3 if quick else 11)]


def measure(replicate: int, most_samples: int, seed: int) -> list[Row]:
    seed = cell_seed(seed, replicate)
    table = simulate("chain", p=P, n=N_ROWS, seed=seed).table
    objective = ExactObjective(table.to_numpy())
    optimum = objective(objective.minimiser())
    rows = []
    for m in (300, 1_000, 3_000, 10_000, 30_000, 100_000):
        if m > most_samples:
            break
        settings = paper_settings("joint-importance", PAPER_BASIS, cell_seed(seed, m))
        try:
            model = fit(table, settings, lam=LAMBDA, n_lambdas=1, n_samples=m).model
        except PathEnd:
            model = None
        rows.append({"m": m, "gap": objective(model.coefficients) - optimum if model else np.nan})
    return rows


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return results.groupby("m")["gap"].agg(**{"mean gap": "mean", "fits": "count"}).reset_index()


def gap_slope(results: pd.DataFrame) -> tuple[float, float]:
    """The power of m that the gap follows, and its standard error."""
    finished = results.dropna()
    return log_slope(finished["m"], finished["gap"])


def findings(results: pd.DataFrame) -> list[str]:
    slope, error = gap_slope(results)
    sentences = [
        f"Against m, the gap's log-log slope is {slope:.2f} ± {error:.2f}; the bound's is {BOUND_SLOPE:.2f}."
    ]
    if failed := results["gap"].isna().sum():
        sentences.append(f"{failed} of {len(results)} fits had too few samples to reach this λ.")
    return sentences


IMPORTANCE_GAP = Experiment(
    "Proposition 1: the cost of importance sampling", cells, measure, summarise, findings
)
