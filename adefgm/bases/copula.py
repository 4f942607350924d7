"""The Gaussian copula with nonlinear terms added, and the automatic basis that decides how many."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from adefgm.arrays import Floats
from adefgm.bases.axes import Axis, normal_axis
from adefgm.bases.basis import Basis, all_products, check_sizes


@dataclass(frozen=True)
class Copula(Basis):
    """The normal score z, then curves of its rank u, made orthonormal. Degree 1 is the Gaussian copula.

    The curves are cos(2 pi u), cos(3 pi u), a wide U that tells the far tails apart, cos(4 pi u) and
    so on. All are bounded, which keeps fits quick. Node terms add z² and two further curves.
    """

    degree: int = 3
    products: tuple[tuple[int, int], ...] | None = None
    """The pair terms, as pairs of feature numbers from 0. All degree² of them by default."""

    orthonormal = True

    def __post_init__(self) -> None:
        check_sizes(degree=self.degree)

    def axis(self, column: Floats) -> Axis:
        return normal_axis(column)

    def features(self, position: Floats) -> Floats:
        score = position[..., None]
        if self.degree == 1:
            return np.concatenate([score, score**2], axis=-1)
        waves = np.cos(np.pi * ndtr(score) * np.arange(2, self.degree + 2))
        wide = np.cos(2 * np.pi * ndtr(score / 1.6))
        series = np.concatenate([score, waves[..., :2], wide, waves[..., 2:]], axis=-1)
        return np.concatenate([series[..., : self.degree], score**2, series[..., self.degree :]], axis=-1)

    @property
    def pair_terms(self) -> Floats:
        terms = all_products(self.degree)
        return terms if self.products is None else terms[[k * self.degree + j for k, j in self.products]]

    @property
    def n_quadrature_nodes(self) -> int:
        return max(24, 12 + 4 * self.degree)


@dataclass(frozen=True)
class Auto(Copula):
    """A `Copula` whose degree, up to this one, and products are learned from the table being fitted."""

    degree: int = 7

    summary = (
        "Starts from straight-line dependence between ranks and adds curves only where the data show them."
    )
