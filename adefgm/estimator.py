"""The interface that every estimator shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from adefgm.arrays import Bools, Floats
from adefgm.bases import Basis
from adefgm.bases.product import TamedProduct
from adefgm.errors import DataError
from adefgm.results import Network
from adefgm.settings import Settings


class PathEnd(DataError):
    """The estimator has no answer at this penalty or any smaller one. The message says why."""


class Estimator(ABC):
    """One way to turn a table and a penalty into a `Network`."""

    title: ClassVar[str]
    summary: ClassVar[str]
    """One plain sentence for help texts."""
    options: ClassVar[tuple[str, ...]] = ()
    """The optional fields of `Settings` that it reads. Additive estimators have "basis" among them."""
    conditional: ClassVar[bool] = True
    """Whether an edge means dependence given all the other variables."""
    test_basis: ClassVar[Basis] = TamedProduct()
    """For an estimator that takes no basis: the one whose refit tests see what it sees."""
    likelihood_weight: ClassVar[float] = 1.0
    """What turns `loss` into a likelihood for EBIC: a sum of conditionals sees each edge twice."""

    def __init__(self, names: tuple[str, ...], values: Floats, settings: Settings) -> None:
        """`values` is n x p with NaN for missing cells. In a subsample, columns may be constant or empty."""
        self.names, self.values, self.settings = names, values, settings
        self.n_values = int(np.count_nonzero(~np.isnan(values)))

    @property
    @abstractmethod
    def largest_lambda(self) -> float:
        """The smallest penalty that leaves no edge."""

    @abstractmethod
    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Network]:
        """Fit falling penalties, each from the last. `allowed` (p x p) marks the only possible edges.

        The same call gives the same networks, whatever was walked before. May raise `PathEnd`.
        """

    @abstractmethod
    def loss(self, network: Network, values: Floats) -> float:
        """The mean negative log-likelihood of these rows, up to a constant that no fit changes."""

    def network(self, lam: float, converged: bool, signed: Floats, nearness: Floats, **more: Any) -> Network:
        """The result, from the upper triangles of two p x p matrices; `signed` is zero off the graph."""
        upper = np.triu(np.ones(signed.shape, bool), 1)
        pairs = np.argwhere(upper & (signed != 0))
        entries = signed[pairs[:, 0], pairs[:, 1]].astype(float)
        order = np.argsort(-np.abs(entries), kind="stable")
        return Network(
            names=self.names,
            lam=float(lam),
            converged=bool(converged),
            settings=replace(self.settings, lam=float(lam)),
            pairs=pairs[order],
            weights=np.abs(entries[order]),
            signs=np.sign(entries[order]),
            nearness=nearness[upper].astype(np.float32),
            n_rows=len(self.values),
            n_values=self.n_values,
            **more,
        )


def join_sides(strength: Floats, nearness: Floats, rule: str) -> tuple[Bools, Floats]:
    """Combine p node-wise fits by the AND or the OR rule into an adjacency and a nearness to entering."""
    combine = np.minimum if rule == "and" else np.maximum
    side = np.where(strength > 0, 1 + strength, nearness.clip(max=1))
    return combine(strength, strength.T) > 0, combine(side, side.T)
