"""The distributions that a simulation draws from.

Each is positive, with log density sum_s f_s(x_s) + sum_{edges s<t} f_st(x_s, x_t), and no f_st splits into a
function of x_s plus one of x_t. So on any graph, two variables are independent given the rest exactly when
they share no edge.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit

from adefgm.additive.coefficients import Coefficients
from adefgm.arrays import Bools, Floats
from adefgm.bases.grid import Grid
from adefgm.sampling.sample import even_grid, value_grid
from adefgm.simulate.mixing import Mixing, draw_rows

COSINE_PERIOD = 10.0


@dataclass(frozen=True, eq=False)
class Law(ABC):
    adjacency: Bools
    strength: float

    title: ClassVar[str]
    summary: ClassVar[str]
    """One plain sentence for help texts."""

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Mixing]:
        """n x p independent rows."""

    @abstractmethod
    def edge_function(self, s: int, t: int, x: Floats, y: Floats) -> Floats:
        """f_st(x, y) of the edge s < t."""


class Gaussian(Law):
    """log p(z) = -sum_s z_s² / 2 - strength sum_edges (z_s - z_t)² / 2, rescaled to unit variances.

    The precision is the identity plus a multiple of the graph's Laplacian, so it is valid on any graph.
    """

    title = "Gaussian"
    summary = "Straight-line dependence between bell-shaped variables: what the graphical lasso assumes."

    @cached_property
    def precision(self) -> Floats:
        laplacian = np.diag(self.adjacency.sum(axis=1)) - self.adjacency
        unscaled = np.eye(len(laplacian)) + self.strength * laplacian
        spread = np.sqrt(np.diag(np.linalg.inv(unscaled)))
        return unscaled * np.outer(spread, spread)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Mixing]:
        factor = np.linalg.cholesky(self.precision)
        return rng.standard_normal((n, len(factor))) @ np.linalg.inv(factor), Mixing()

    def edge_function(self, s: int, t: int, x: Floats, y: Floats) -> Floats:
        return -self.precision[s, t] * x * y


class TransformedGaussian(Gaussian):
    """The Gaussian law, with its columns made skewed, heavy-tailed and bimodal in turn."""

    title = "Transformed Gaussian"
    summary = "Gaussian variables, each bent by a rising curve. Methods that use ranks are unaffected."

    _BENDS = (np.exp, lambda z: z**3, lambda z: expit(3 * z))
    _INVERSES = (np.log, np.cbrt, lambda x: logit(x) / 3)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Mixing]:
        scores, mixing = super().draw(n, rng)
        return np.column_stack([self._BENDS[s % 3](column) for s, column in enumerate(scores.T)]), mixing

    def edge_function(self, s: int, t: int, x: Floats, y: Floats) -> Floats:
        return super().edge_function(s, t, self._INVERSES[s % 3](x), self._INVERSES[t % 3](y))


class GibbsLaw(Law):
    """f_st(x, y) = strength u(x)' block u(y) on every edge, drawn by Gibbs sampling.

    A continuous variable is drawn as one of 48 cells and then evenly within it. That rounds the density
    to the cells, and changes no conditional independence.
    """

    block: ClassVar[Floats]

    @abstractmethod
    def features(self, x: Floats) -> Floats:
        """u(x), along a new last axis."""

    @abstractmethod
    def grid(self) -> Grid:
        """The values that each variable can take, with f_s as their log weights."""

    @property
    def coefficients(self) -> Coefficients:
        pairs = np.flatnonzero(np.triu(self.adjacency))
        node = np.zeros((len(self.adjacency), len(self.block)))
        return Coefficients.uniform(node, pairs, np.full((len(pairs), 1), self.strength), self.block[None])

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Mixing]:
        return draw_rows(self.grid(), self.coefficients, n, rng)

    def edge_function(self, s: int, t: int, x: Floats, y: Floats) -> Floats:
        return self.strength * (self.features(x) @ self.block * self.features(y)).sum(axis=-1)


class CosineDistance(GibbsLaw):
    """The paper's model, strength cos(pi (x - y) / 5), on one period."""

    title = "Cosine (the paper's)"
    summary = "Neighbours prefer nearby values on a circle, so −5 and 5 count as close."
    block = np.eye(2)

    def features(self, x: Floats) -> Floats:
        angle = 2 * np.pi * x / COSINE_PERIOD
        return np.stack([np.cos(angle), np.sin(angle)], axis=-1)

    def grid(self) -> Grid:
        return even_grid(len(self.adjacency), -COSINE_PERIOD / 2, COSINE_PERIOD / 2, self.features)


class Ising(GibbsLaw):
    """strength x y / 3 on the values -1 and 1: at strength 1, a square lattice is still disordered."""

    title = "Ising"
    summary = "Two-valued variables, −1 or 1, that tend to agree with their neighbours."
    block = np.array([[1 / 3]])

    def features(self, x: Floats) -> Floats:
        return x[..., None]

    def grid(self) -> Grid:
        return value_grid(len(self.adjacency), np.array([-1.0, 1.0]), self.features)


class SpringLaw(GibbsLaw):
    """log p(x) = -sum_s x_s² / 2 - strength sum_{edges s<t} (a(x_s) - b(x_t))² / 2 on [-4, 4].

    a is the first feature and b the last. The squares' node terms keep a hub from being driven to extremes.
    """

    def grid(self) -> Grid:
        (rules,) = even_grid(len(self.adjacency), -4, 4, self.features).batches
        upper = np.triu(self.adjacency)
        as_first = upper.sum(axis=1)[:, None] * rules.features[:, :, 0] ** 2
        as_second = upper.sum(axis=0)[:, None] * rules.features[:, :, -1] ** 2
        log_weights = -(rules.positions**2 + self.strength * (as_first + as_second)) / 2
        return Grid((replace(rules, log_weights=log_weights.astype(np.float32)),))


class UShaped(SpringLaw):
    title = "U-shaped"
    summary = "One variable is high when the other is far from its middle, in either direction."
    block = np.array([[0.0, 1.0], [0.0, 0.0]])

    def features(self, x: Floats) -> Floats:
        return np.stack([_distance_from_middle(x), x], axis=-1)


class SpreadOnly(SpringLaw):
    title = "Spread only"
    summary = "Neighbours are calm or wild together, in unrelated directions: every correlation is zero."
    block = np.eye(1)

    def features(self, x: Floats) -> Floats:
        return _distance_from_middle(x)[..., None]


def _distance_from_middle(x: Floats) -> Floats:
    """An even, bounded U with mean 0 and variance 1 under the standard normal."""
    return (0.5**0.5 - np.exp(-(x**2) / 2)) / (3**-0.5 - 0.5) ** 0.5


DEPENDENCES: dict[str, type[Law]] = {
    "cosine": CosineDistance,
    "gaussian": Gaussian,
    "transformed": TransformedGaussian,
    "u-shaped": UShaped,
    "spread": SpreadOnly,
    "ising": Ising,
}
