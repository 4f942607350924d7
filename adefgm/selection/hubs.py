"""A long move of the search, which hands the links within a group of variables to a few hubs.

The children of two hubs are as correlated with each other as with either hub, and many of them together do
the hubs' work. No single link leads out of that graph. The move is taken if it raises the log posterior. For
so large a change, that is worked out from the straight lines' pseudolikelihood with the extended BIC's price:

    J(G) = -(n / 4) Σ_s log var(s | its neighbours) - (½ log n + log p) × links
"""

import numpy as np

from adefgm.arrays import Bools, Floats, Ints
from adefgm.constants import CANDIDATES, CLEAR


def hub_move(correlations: Floats, n: int, graph: Bools) -> Bools | None:
    """The graph after the move, or None if that is no better."""
    p = len(graph)
    # A hub is what the other variables predict best. The ridge lets a wide table say so too.
    likeliest = np.argsort(-np.diag(np.linalg.inv(correlations + np.eye(p) * p / n / CANDIDATES)))
    sets = [likeliest[:count] for count in range(2, min(CANDIDATES, p // 2) + 1)]
    if not sets:
        return None
    hubs = max(sets, key=lambda hubs: (_given(correlations, n, hubs)[0] - CLEAR**2).clip(0).sum())
    squares, left = _given(correlations, n, hubs)
    group = (squares > CLEAR**2).any(axis=0)
    moved = graph & ~(
        np.outer(group, group) & (n * left**2 < CLEAR**2 * np.outer(np.diag(left), np.diag(left)))
    )
    moved[hubs] |= squares > CLEAR**2
    moved[np.ix_(hubs, hubs)] = ~np.eye(len(hubs), dtype=bool)
    moved |= moved.T
    changed = np.flatnonzero((moved != graph).any(axis=1))
    gain = log_posterior(correlations, n, moved, changed) - log_posterior(correlations, n, graph, changed)
    return moved if gain > 0 and moved.sum() < graph.sum() else None


def log_posterior(correlations: Floats, n: int, graph: Bools, variables: Ints) -> float:
    """These variables' part of J."""
    total = 0.0
    for s in variables:
        near = np.flatnonzero(graph[s])
        explained = correlations[s, near] @ np.linalg.solve(
            correlations[np.ix_(near, near)], correlations[near, s]
        )
        total -= n / 4 * np.log(max(1 - explained, 1 / n)) + len(near) / 2 * np.log(n**0.5 * len(graph))
    return total


def _given(correlations: Floats, n: int, hubs: Ints) -> tuple[Floats, Floats]:
    """Every other variable on the hubs: the slopes' chi-squares, hubs x p, and the residuals' covariance."""
    precision = np.linalg.inv(correlations[np.ix_(hubs, hubs)])
    slopes = precision @ correlations[hubs]
    slopes[:, hubs] = 0
    left = correlations - correlations[:, hubs] @ slopes
    return n * slopes**2 / np.outer(np.diag(precision), np.diag(left).clip(1 / n)), left
