"""Polynomials in the normal score."""

from dataclasses import dataclass

import numpy as np

from adefgm.arrays import Floats
from adefgm.bases.axes import Axis, normal_axis
from adefgm.bases.series import Series


@dataclass(frozen=True)
class Polynomial(Series):
    """Orthonormal polynomials in each column's normal score. Degree 1 is the Gaussian copula."""

    summary = "Lines, parabolas and higher powers of each variable's normal score; sensitive to the tails."
    orthonormal = True

    def axis(self, column: Floats) -> Axis:
        return normal_axis(column)

    def features(self, position: Floats) -> Floats:
        return np.polynomial.hermite_e.hermevander(position, self.n_features)[..., 1:]

    @property
    def n_quadrature_nodes(self) -> int:
        return 16 + 4 * self.n_features
