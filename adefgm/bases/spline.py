"""Cubic splines of the ranks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import eigh

from adefgm.arrays import Floats
from adefgm.bases.series import Series


@dataclass(frozen=True)
class Spline(Series):
    """Natural cubic splines with knots at even quantiles, ordered from the line to the most bent."""

    degree: int = 3

    summary = "Smooth curves joined at the quantiles; the size is the number of curves for each variable."
    orthonormal = True

    def features(self, position: Floats) -> Floats:
        return np.asarray(self._curves(position))

    @cached_property
    def _curves(self) -> Any:
        from scipy.interpolate import CubicSpline  # slow to import, and only needed here

        knots = np.linspace(0, 1, self.n_features + 1)
        cardinal = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
        fine = np.linspace(0, 1, 501)
        height, bend = cardinal(fine), cardinal(fine, 2)
        # The constant and the line are both unbent, so the eigenvectors would mix them arbitrarily.
        bent = eigh(bend.T @ bend, height.T @ height)[1][:, 2:]
        return CubicSpline(knots, np.column_stack([knots, bent * np.sign(bent[0])]), bc_type="natural")
