"""What "solved" means for the l1-penalised Gaussian problems."""

import numpy as np

from adefgm.arrays import Bools, Floats

TOLERANCE = 1e-3
UNPENALISED_UNIT = 1e-3


def violation_unit(lam: float) -> float:
    """Violations are measured in units of lam, or of a small correlation when there is no penalty."""
    return lam if lam > 0 else UNPENALISED_UNIT


def penalty_matrix(size: int, lam: float, allowed: Bools | None, diagonal: float) -> Floats:
    """Each entry's own penalty: lam, or infinity where it is held at zero."""
    penalty = np.full((size, size), float(lam)) if allowed is None else np.where(allowed, float(lam), np.inf)
    np.fill_diagonal(penalty, diagonal)
    return penalty


def breaches(estimate: Floats, gradient: Floats, penalty: Floats) -> Floats:
    """How far each entry is from optimal: gradient = -penalty sign(estimate), or within +-penalty at zero."""
    return np.where(
        estimate == 0,
        np.maximum(np.abs(gradient) - penalty, 0.0),
        np.abs(gradient + np.copysign(penalty, estimate)),
    )
