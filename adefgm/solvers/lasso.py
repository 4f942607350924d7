"""Neighbourhood selection: the lasso of each variable on all the others."""

from dataclasses import dataclass

import numpy as np

from adefgm.arrays import Bools, Floats
from adefgm.solvers.active_set import solve_lasso
from adefgm.solvers.optimality import (
    TOLERANCE,
    largest_breach,
    penalty_matrix,
    require_semidefinite,
    violation_unit,
)

RIDGE = 1e-10  # lets Cholesky through duplicate columns and p > n; far below the tolerance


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
    p, unit = len(correlation), violation_unit(lam)
    penalty = penalty_matrix(p, lam, allowed, diagonal=np.inf)
    gram = np.array(correlation, dtype=float, order="C")
    gram[np.diag_indices(p)] += RIDGE
    rows, gradient = np.zeros((p, p)), -gram
    if start is None:
        require_semidefinite(correlation)
    else:
        np.copyto(rows, start.coefficients.T, where=np.isfinite(penalty))
    # From zero, a variable with no correlation above lam is already solved.
    for s in np.flatnonzero(rows.any(axis=1) | (np.abs(gram) > penalty).any(axis=1)):
        gradient[s] += solve_lasso(gram, gram[s], penalty[s], rows[s], TOLERANCE * unit / 10)
    gradient -= RIDGE * rows
    gradient[np.diag_indices(p)] += RIDGE
    violation = largest_breach(rows, gradient, penalty) / unit
    return LassoFit(rows.T, gradient.T, violation <= TOLERANCE, violation)
