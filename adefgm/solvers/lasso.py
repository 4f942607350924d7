"""Neighbourhood selection: the lasso of each variable on all the others, batched over variables."""

from dataclasses import dataclass

import numpy as np

from adefgm.arrays import Bools, Floats
from adefgm.solvers.active_set import solve_lasso
from adefgm.solvers.optimality import TOLERANCE, breaches, penalty_matrix, violation_unit

RIDGE = 1e-10


@dataclass(frozen=True)
class LassoFit:
    """Column s of `coefficients` regresses variable s on the others, and `gradient` is S B - S.

    `violation` is the largest breach of the optimality conditions, as a share of lam.
    """

    coefficients: Floats
    gradient: Floats
    converged: bool
    violation: float


def neighborhood_lassos(
    correlation: Floats, lam: float, start: LassoFit | None = None, allowed: Bools | None = None
) -> LassoFit:
    """For each s, minimise 0.5 b'Sb - S[:, s]'b + lam |b|_1 with b_s = 0, for positive semidefinite S."""
    p = len(correlation)
    penalty = penalty_matrix(p, lam, allowed, diagonal=np.inf)
    gram = correlation + RIDGE * np.eye(p)
    rows = np.zeros((p, p)) if start is None else np.where(np.isfinite(penalty), start.coefficients.T, 0.0)
    for s in range(p):
        rows[s], _ = solve_lasso(
            gram, correlation[s], penalty[s], rows[s], TOLERANCE * violation_unit(lam) / 2
        )
    gradient = rows @ correlation - correlation
    violation = float(breaches(rows, gradient, penalty).max() / violation_unit(lam))
    return LassoFit(rows.T, gradient.T, violation <= TOLERANCE, violation)
