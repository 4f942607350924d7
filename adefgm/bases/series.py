"""The bases made of an ordered series of functions: cosines, polynomials and splines."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import eigh

from adefgm.arrays import Floats
from adefgm.bases.axes import Axis, normal_axis
from adefgm.bases.basis import Basis, all_products, check_sizes


@dataclass(frozen=True)
class Series(Basis):
    """The first `degree` functions make r = degree² pair terms; the first `node_degree` are node terms."""

    degree: int = 2
    node_degree: int | None = None
    """Defaults to `degree`, and at least 2 so that a variable's spread can adapt."""

    size_field = "degree"
    sizes = (1, 2, 3, 4, 5)

    def __post_init__(self) -> None:
        check_sizes(degree=self.degree, node_degree=self.node_degree)

    @property
    def n_node_terms(self) -> int:
        return self.node_degree or max(self.degree, 2)

    @property
    def n_features(self) -> int:
        return max(self.degree, self.n_node_terms)

    @property
    def pair_terms(self) -> Floats:
        return all_products(self.degree)


@dataclass(frozen=True)
class Cosine(Series):
    """cos(k pi u) of the rank u for k = 1 to `degree`, and all their products as pair terms."""

    summary = "Waves over each variable's ranks: degree 1 sees rising or falling, degree 2 also U-shapes."

    def features(self, position: Floats) -> Floats:
        return np.cos(np.pi * position[..., None] * np.arange(1, self.n_features + 1))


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
