"""The Gaussian copula with nonlinear terms added, and the automatic basis that decides how many."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from adefgm.arrays import Floats
from adefgm.bases.axes import Axis, normal_axis
from adefgm.bases.basis import Basis, all_products, check_sizes
from adefgm.errors import DataError


@dataclass(frozen=True)
class Copula(Basis):
    """The normal score z, then cos(k pi u) of the rank for k = 2 to `degree`, made orthonormal.

    Degree 1 is the Gaussian copula. Node terms add z² and, past degree 1, two further cosines.
    """

    degree: int = 3
    weights: tuple[float, ...] | None = None
    """A factor on each of the degree² products. A product with a small factor pays a higher penalty."""

    orthonormal = True

    def __post_init__(self) -> None:
        check_sizes(degree=self.degree)
        if self.weights is not None and len(self.weights) != self.degree**2:
            raise DataError(f"Give {self.degree**2} weights, one for each product of two features.")

    def axis(self, column: Floats) -> Axis:
        return normal_axis(column)

    def features(self, position: Floats) -> Floats:
        score = position[..., None]
        highest = self.degree + 2 if self.degree > 1 else 1
        waves = np.cos(np.pi * ndtr(score) * np.arange(2, highest + 1))
        paired, extra = waves[..., : self.degree - 1], waves[..., self.degree - 1 :]
        return np.concatenate([score, paired, score**2, extra], axis=-1)

    @property
    def pair_terms(self) -> Floats:
        weights = np.array(self.weights or np.ones(self.degree**2))
        return (all_products(self.degree) * weights[:, None, None])[weights > 0]

    @property
    def n_quadrature_nodes(self) -> int:
        return 24 if self.degree == 1 else 24 + 6 * self.degree


@dataclass(frozen=True)
class Auto(Copula):
    """A `Copula` whose degree, up to this one, and weights are learned from the table being fitted."""

    degree: int = 5

    summary = (
        "Starts from straight-line dependence between ranks and adds curves only where the data show them."
    )
