"""Fitting a given graph without the group penalty."""

import numpy as np

from adefgm.arrays import Floats
from adefgm.coefficients import Coefficients
from adefgm.solvers.group_penalty import GroupPenalty
from adefgm.solvers.proximal_newton import Loss, Solution, minimise

PRIOR_SPREAD = 3.0
"""A wide normal prior on each coefficient keeps the refit finite when one variable nearly fixes another."""


def refit(
    loss: Loss, start: Coefficients, n_rows: int, used: Floats | None = None, accuracy: float = 0.05
) -> Solution:
    """Refit the pairs of `start`, to `accuracy` standard errors. `used` (pairs x r) marks the free terms."""
    ridge = np.where(True if used is None else used, 1 / (n_rows * PRIOR_SPREAD**2), 1e4).astype(
        start.edge.dtype
    )
    penalty = GroupPenalty(0.0, support=start.pairs, ridge=ridge)
    return minimise(loss, penalty, start, accuracy / n_rows**0.5, max_rounds=40)
