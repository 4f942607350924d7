"""Simulated tables with known graphs, and the score of a graph against one."""

from collections.abc import Callable

import numpy as np

from adefgm.arrays import Bools, Floats
from adefgm.metrics import score_graph
from adefgm.ranks import mid_ranks
from adefgm.simulate import simulate

P, N = 50, 300
Truth = tuple[Floats, Bools]
Link = Callable[[Floats, Floats], Floats]


def gaussian(rng: np.random.Generator, p: int = P, n: int = N) -> Truth:
    """Mean degree 2.5 and partial correlations of ±0.25, a little less where that would not be valid."""
    upper = np.triu(rng.random((p, p)) < 2.5 / (p - 1), 1) * rng.choice([-0.25, 0.25], (p, p))
    precision = np.eye(p) - upper - upper.T
    precision += np.eye(p) * max(0, 0.1 - np.linalg.eigvalsh(precision)[0])
    return rng.multivariate_normal(np.zeros(p), np.linalg.inv(precision), n), (upper + upper.T) != 0


def exponentiated(rng: np.random.Generator) -> Truth:
    values, truth = gaussian(rng)
    return np.exp(values), truth


def simulated(rng: np.random.Generator, p: int = P, n: int = N, **options: object) -> Truth:
    simulation = simulate(p=p, n=n, seed=int(rng.integers(2**31)), **options)
    return simulation.table.to_numpy(), simulation.adjacency


def tree(rng: np.random.Generator, links: list[Link], p: int = P, n: int = N, chain: bool = False) -> Truth:
    """Each column hangs on an earlier one, whose ranks are first spread evenly with variance one."""
    values, truth = rng.normal(size=(n, p)), np.zeros((p, p), bool)
    for child in range(1, p):
        parent = child - 1 if chain else rng.integers(child)
        rescaled = (mid_ranks(values[:, [parent]])[:, 0] - 0.5) * 12**0.5
        values[:, child] = links[rng.integers(len(links))](rescaled, values[:, child])
        truth[parent, child] = truth[child, parent] = True
    return values, truth


def square(parent: Floats, noise: Floats) -> Floats:
    return parent**2 + 0.5 * noise


def spread(parent: Floats, noise: Floats) -> Floats:
    return np.exp(0.6 * parent) * noise


def line(parent: Floats, noise: Floats) -> Floats:
    return 0.6 * parent + 0.8 * noise


def independent(rng: np.random.Generator, freedom: float) -> Truth:
    return rng.standard_t(freedom, (N, P)), np.zeros((P, P), bool)


def rounded(rng: np.random.Generator) -> Truth:
    values, truth = gaussian(rng)
    return np.digitize(values, [-1.5, -0.5, 0.5, 1.5]).astype(float), truth


def score(found: Bools, truth: Bools) -> float:
    """F, or the number of links when there are none to find."""
    scores = score_graph(found, truth)
    return scores.f_score if truth.any() else scores.false
