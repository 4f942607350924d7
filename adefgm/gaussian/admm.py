"""The graphical lasso by the alternating direction method of multipliers: the textbook route."""

import numpy as np

from adefgm.arrays import Bools, Floats
from adefgm.gaussian.precision import Block, PrecisionFit, solve_by_blocks

MAX_STEPS = 20_000
CHECK_EVERY = 5
RELAXATION = 1.7


def admm(
    correlation: Floats, lam: float, start: PrecisionFit | None = None, allowed: Bools | None = None
) -> PrecisionFit:
    """Solve the same problem as `glasso`, with one eigendecomposition a step.

    The precision is kept twice: a smooth copy carries the likelihood and a sparse copy the penalty, and a
    multiplier pulls them together with the penalty parameter rho.
    """
    return solve_by_blocks(_solve_block, correlation, lam, start, allowed)


def _solve_block(block: Block, sparse: Floats, covariance: Floats) -> PrecisionFit:
    multiplier = np.clip(covariance - block.correlation, -block.penalty, block.penalty)
    rho, best = max(block.lam, 0.01), block.independent()
    for step in range(1, MAX_STEPS + 1):
        eigenvalues, vectors = np.linalg.eigh(rho * sparse - multiplier - block.correlation)
        factor = vectors * np.sqrt((eigenvalues + np.sqrt(eigenvalues**2 + 4 * rho)) / (2 * rho))
        smooth, previous = factor @ factor.T, sparse
        pull = multiplier + rho * (RELAXATION * smooth + (1 - RELAXATION) * sparse)
        multiplier = np.clip(pull, -block.penalty, block.penalty)
        sparse = (pull - multiplier) / rho
        if step % CHECK_EVERY:
            continue
        fit = block.assess((sparse + sparse.T) / 2)
        if fit and fit.violation < best.violation:
            best = fit
        if best.converged:
            break
        # Balance the two residuals. The primal one counts tenfold, since only the sparse copy is judged.
        apart = 10 * np.linalg.norm(smooth - sparse) / np.linalg.norm(smooth)
        moved = rho * np.linalg.norm(sparse - previous) / max(np.linalg.norm(multiplier), 1e-3)
        rho *= 2.0 if apart > 3 * moved else 0.5 if moved > 3 * apart else 1.0
    return best
