"""The graphical lasso, by ascent on the covariance."""

import numpy as np

from adefgm.arrays import Bools, Floats
from adefgm.solvers.active_set import solve_lasso
from adefgm.solvers.optimality import TOLERANCE, violation_unit
from adefgm.solvers.precision import Block, PrecisionFit, solve_by_blocks

MAX_SWEEPS = 500


def glasso(
    correlation: Floats, lam: float, start: PrecisionFit | None = None, allowed: Bools | None = None
) -> PrecisionFit:
    """Minimise tr(SK) - log det K + lam sum_{s != t} |K_st| for a positive semidefinite p x p matrix S."""
    return solve_by_blocks(_solve_block, correlation, lam, start, allowed)


def _solve_block(block: Block, precision: Floats, covariance: Floats) -> PrecisionFit:
    correlation = block.correlation
    tolerance = TOLERANCE * violation_unit(block.lam)
    covariance = _feasible(block, covariance)
    penalty = block.penalty.copy()
    np.fill_diagonal(penalty, np.inf)
    coefficients = np.where(np.isfinite(penalty), -precision / np.diag(precision)[:, None], 0.0)
    best, check_below = None, tolerance
    for _ in range(MAX_SWEEPS):
        before = covariance.copy()
        for s in range(len(correlation)):
            coefficients[s], fitted = solve_lasso(
                covariance, correlation[s], penalty[s], coefficients[s], 1e-3 * tolerance
            )
            fitted[s] = correlation[s, s]
            covariance[s] = covariance[:, s] = fitted
        change = np.abs(covariance - before).max()
        if change > check_below:
            continue
        diagonal = 1 / (np.diag(correlation) - np.einsum("ij,ij->i", coefficients, covariance))
        precision = np.diag(diagonal) - coefficients * diagonal[:, None]
        best = block.assess((precision + precision.T) / 2) or best
        if best and best.converged:
            break
    return best or block.independent()


def _feasible(block: Block, covariance: Floats) -> Floats:
    scale = np.sqrt(np.diag(block.correlation) / np.diag(covariance))
    gap = covariance * np.outer(scale, scale) - block.correlation
    widest = np.abs(gap).max(where=np.isfinite(block.penalty), initial=0.0)
    return block.correlation + gap * (max(block.lam, 1e-7) / max(widest, block.lam, 1e-7))
