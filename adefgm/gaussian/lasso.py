"""One lasso, solved exactly on its active set, and the lasso of each variable on all the others."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from adefgm.arrays import Bools, Floats
from adefgm.gaussian.optimality import (
    TOLERANCE,
    largest_breach,
    penalty_matrix,
    require_semidefinite,
    violation_unit,
)

BOLD_STEPS = 6  # steps that may drop many coefficients at once


def solve_lasso(gram: Floats, target: Floats, penalty: Floats, coefficients: Floats, slack: float) -> Floats:
    """Minimise 0.5 b'Gb - target'b + sum_t penalty_t |b_t| from b = `coefficients`, in place. Return Gb.

    G is positive definite, and an infinite penalty holds a coefficient at zero. Given the signs of b, the
    rest is one Cholesky solve, so strong correlations cost nothing extra. A zero stays zero while its
    gradient is within `slack` of its penalty.
    """
    active = coefficients.nonzero()[0]
    signs = np.sign(coefficients)
    for step in range(100 + 20 * len(target)):
        rows, shrinkage = gram.take(active, axis=0), penalty[active] * signs[active]
        solution = target[active] - shrinkage
        if len(active):
            # Lower triangle, overwriting both: keyword arguments are slow enough to show in this loop.
            _, solution, failed = dposv(rows.take(active, axis=1).T, solution, 1, 1, 1)
            if failed:
                break
        wrong = solution * shrinkage < 0
        if np.count_nonzero(wrong):
            if step >= BOLD_STEPS:
                # Dropping every wrong sign at once can cycle. Stopping at the first zero always descends.
                current = coefficients[active]
                reach = np.abs(current[wrong]) / np.abs(current - solution)[wrong]
                solution = current + reach.min() * (solution - current)
                wrong[wrong] = reach == reach.min()
            solution[wrong] = 0.0
            coefficients[active] = solution
            signs[active[wrong]] = 0.0
            active = active[~wrong]
            continue
        coefficients[active] = solution
        fitted = solution @ rows
        residual = target - fitted
        entering = (np.abs(residual) - penalty > slack).nonzero()[0]
        if not len(entering):
            return fitted
        # Correlated candidates mostly stand in for each other, so admit only the strongest.
        room = 4 + len(active) // 2
        if len(entering) > room:
            entering = entering[np.argpartition(np.abs(residual[entering]), -room)[-room:]]
        signs[entering] = np.sign(residual[entering])
        active = signs.nonzero()[0]
    return coefficients @ gram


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
