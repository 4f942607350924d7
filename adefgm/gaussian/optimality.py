"""The l1-penalised Gaussian problems: which can be solved, and what "solved" means."""

import numpy as np
from scipy.linalg.lapack import dpotrf

from adefgm.arrays import Floats
from adefgm.errors import DataError

TOLERANCE = 1e-3
"""A fit has converged when no entry is farther than this share of lam from its optimality condition."""
UNPENALISED_UNIT = 1e-3


def log_det(matrix: Floats) -> float:
    """The log determinant of a symmetric matrix; minus infinity unless it is positive definite."""
    factor, failed = dpotrf(matrix.T, lower=True, clean=False)
    return -np.inf if failed else 2 * float(np.log(factor.diagonal()).sum())


def require_semidefinite(correlation: Floats) -> None:
    """Refuse a matrix for which the objectives may have no minimum. Singular ones are fine."""
    if not np.isfinite(log_det(correlation + 1e-8 * np.diag(np.diag(correlation)))):
        raise DataError(
            "The correlation matrix must be finite and positive semidefinite, with a positive diagonal. "
            "If it was built pair by pair, pass it through adefgm.gaussian.correlations.repair first."
        )


def violation_unit(lam: float) -> float:
    """Violations are measured in units of lam, or of a small correlation when there is no penalty."""
    return lam if lam > 0 else UNPENALISED_UNIT
