"""The interface that every basis shares."""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import ClassVar

import numpy as np

from adefgm.arrays import Floats
from adefgm.bases.axes import Axis, rank_axis
from adefgm.errors import DataError

MAX_FEATURES = 16


class Basis(ABC):
    """Features u(x) of one variable, and the pair terms built from them.

    Node terms are the first q features. Pair term l is psi_l(x, y) = u(x)' M_l u(y) over the first
    d features. A subclass needs only `features`: the defaults work on ranks, with every feature a
    node term and every product of two features a pair term.
    """

    summary: ClassVar[str] = ""
    """One plain sentence for help texts."""
    size_field: ClassVar[str | None] = None
    """The constructor argument that sets how flexible an edge is."""
    sizes: ClassVar[tuple[int, ...]] = ()
    """Values of that argument worth offering."""
    orthonormal: ClassVar[bool] = False
    """Whether each column's features are made orthonormal on the data, in their order."""

    @abstractmethod
    def features(self, position: Floats) -> Floats:
        """The features at each position, along a new last axis."""

    def axis(self, column: Floats) -> Axis:
        """Learn from a column's observed values where each value lies."""
        return rank_axis(column)

    @property
    def n_features(self) -> int:
        return int(self.features(np.array([0.5])).shape[-1])

    @property
    def n_node_terms(self) -> int:
        """q."""
        return self.n_features

    @property
    def pair_terms(self) -> Floats:
        """The matrices M_l, r x d x d."""
        return all_products(self.n_features)

    @property
    def n_quadrature_nodes(self) -> int:
        """Where quadrature starts. Fitting adds nodes until a finer rule agrees."""
        return 8 + 4 * self.n_features


def all_products(n_features: int) -> Floats:
    """Pair terms u_k(x) u_l(y) for every k and l, with k varying slowest."""
    return np.eye(n_features**2).reshape(-1, n_features, n_features)


def check_sizes(**sizes: int | None) -> None:
    for name, size in sizes.items():
        if size is not None and not (isinstance(size, Integral) and 1 <= size <= MAX_FEATURES):
            raise DataError(f"The basis's {name} is {size!r}. Use a whole number from 1 to {MAX_FEATURES}.")
