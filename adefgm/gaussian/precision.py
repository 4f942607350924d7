"""What the graphical-lasso solvers share: the result, its check, and the split into connected blocks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from adefgm.arrays import Bools, Floats
from adefgm.gaussian.optimality import TOLERANCE, require_semidefinite, violation_unit


@dataclass(frozen=True)
class PrecisionFit:
    """A symmetric, sparse, positive definite precision matrix and its inverse.

    `violation` is the largest breach of the optimality conditions at that inverse, as a share of lam.
    """

    precision: Floats
    covariance: Floats
    violation: float

    @property
    def converged(self) -> bool:
        return self.violation <= TOLERANCE


@dataclass(frozen=True)
class Block:
    """The problem on one connected component. `penalty` is 0 on the diagonal, infinite if forbidden."""

    correlation: Floats
    penalty: Floats
    lam: float

    def assess(self, precision: Floats) -> PrecisionFit | None:
        """Judge a symmetric candidate by its true inverse; None unless it is positive definite."""
        covariance = inverse(precision)
        if covariance is None:
            return None
        # At the optimum the gradient is -penalty sign(entry), or within the penalty where the entry is zero.
        gradient, support = self.correlation - covariance, np.flatnonzero(precision != 0)
        held = gradient.take(support) + np.copysign(self.penalty.take(support), precision.take(support))
        worst = np.maximum(np.abs(held).max(), (np.abs(gradient) - self.penalty).max())
        return PrecisionFit(precision, covariance, float(worst) / violation_unit(self.lam))

    def independent(self) -> PrecisionFit:
        """The graph without edges, which is valid whatever else fails."""
        fit = self.assess(np.diag(1 / np.diag(self.correlation)))
        assert fit is not None
        return fit


def inverse(matrix: Floats) -> Floats | None:
    """The exactly symmetric inverse, or None unless the matrix is positive definite."""
    factor, failed = dpotrf(matrix.T, lower=True)
    if failed or not np.isfinite(factor[-1, -1]):
        return None
    half = dpotri(factor, lower=True, overwrite_c=True)[0].T
    full = half + half.T
    np.fill_diagonal(full, half.diagonal())
    return full


def solve_by_blocks(
    solve: Callable[[Block, Floats, Floats], PrecisionFit],
    correlation: Floats,
    lam: float,
    start: PrecisionFit | None,
    allowed: Bools | None,
) -> PrecisionFit:
    """Call `solve(block, starting precision, starting covariance)` on each block and join the answers.

    The solution's connected components are exactly those of the graph |S_st| > lam.
    """
    variances = np.diag(correlation).astype(float)
    if start is None:
        require_semidefinite(correlation)
    penalty = np.where(np.ones(correlation.shape, bool) if allowed is None else allowed, float(lam), np.inf)
    np.fill_diagonal(penalty, 0.0)
    _, labels = connected_components(csr_array(np.abs(correlation) > penalty), directed=False)
    precision, covariance, violation = np.diag(1 / variances), np.diag(variances), 0.0
    origin = start or PrecisionFit(precision, covariance, np.inf)
    for label in np.flatnonzero(np.bincount(labels) > 1):
        members = np.flatnonzero(labels == label)
        cells = np.ix_(members, members) if len(members) < len(labels) else np.s_[:, :]
        block = Block(np.ascontiguousarray(correlation[cells], dtype=float), penalty[cells], lam)
        fit = solve(block, origin.precision[cells], origin.covariance[cells])
        precision[cells], covariance[cells] = fit.precision, fit.covariance
        violation = max(violation, fit.violation)
    return PrecisionFit(precision, covariance, violation)
