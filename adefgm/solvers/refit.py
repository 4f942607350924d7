"""Fitting a given graph without the group penalty."""

import numpy as np

from adefgm.arrays import Floats
from adefgm.coefficients import Coefficients
from adefgm.solvers.group_penalty import GroupPenalty
from adefgm.solvers.proximal_newton import Loss, Solution, minimise

WIDE = 5.0


def refit(
    loss: Loss, start: Coefficients, n_rows: int, spread: Floats | float = WIDE, accuracy: float = 0.1
) -> Solution:
    """Refit the pairs of `start`, to within `accuracy` standard errors.

    A normal prior of this `spread` on each coefficient (pairs x r, or one for all) keeps the fit
    finite when one variable nearly fixes another.
    """
    ridge = np.asarray(1 / (n_rows * np.square(spread)), start.edge.dtype)
    penalty = GroupPenalty(0.0, support=start.pairs, ridge=ridge)
    return minimise(loss, penalty, start, accuracy / n_rows**0.5, max_rounds=40)
