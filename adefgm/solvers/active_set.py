"""One lasso, solved exactly by guessing its signs and correcting the guess."""

import numpy as np
from scipy.linalg.lapack import dposv

from adefgm.arrays import Floats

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
