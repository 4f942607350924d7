"""The interface that every estimator shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases import Basis
from adefgm.bases.product import TamedProduct
from adefgm.errors import DataError
from adefgm.estimate import Estimate, estimate_from
from adefgm.settings import Settings
from adefgm.table.rows import Rows


class PathEnd(DataError):
    """The estimator has no answer at this penalty or any smaller one. The message says why."""


class Estimator(ABC):
    """One way to turn a table and a penalty into a `Estimate`."""

    title: ClassVar[str]
    summary: ClassVar[str]
    """One plain sentence for help texts."""
    options: ClassVar[tuple[str, ...]] = ()
    """The optional fields of `Settings` that it reads. Additive estimators have "basis" among them."""
    conditional: ClassVar[bool] = True
    """Whether an edge means dependence given all the other variables."""
    test_basis: ClassVar[Basis] = TamedProduct()
    """For an estimator that takes no basis: the one whose refit tests see what it sees."""
    least_shrinkage: ClassVar[float] = 0.25
    """The penalty at which `on_graph` is content, in standard errors of a correlation."""
    likelihood_weight: ClassVar[float] = 1.0
    """What turns `loss` into a likelihood for EBIC: a sum of conditionals sees each edge twice."""

    def __init__(self, rows: Rows, settings: Settings) -> None:
        """In a subsample, columns may be constant or empty."""
        self.rows, self.values, self.settings = rows, rows.values, settings

    @classmethod  # noqa: B027
    def check(cls, rows: Rows) -> None:
        """Raise DataError if the estimator cannot take these columns."""

    @property
    @abstractmethod
    def largest_lambda(self) -> float:
        """The smallest penalty that leaves no edge."""

    @abstractmethod
    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Estimate]:
        """Fit falling penalties, each from the last. `allowed` (p x p) marks the only possible edges.

        The same call gives the same networks, whatever was walked before. May raise `PathEnd`.
        """

    def walk_to_end(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Estimate]:
        """The networks at as many of the penalties as the estimator can reach."""
        with suppress(PathEnd):
            yield from self.walk(lambdas, allowed)

    def walk_scored(
        self, lambdas: Iterable[float], unseen: Floats, allowed: Bools | None = None
    ) -> Iterator[tuple[Estimate, float]]:
        """Each estimate of `walk_to_end`, with its loss on other rows."""
        return ((estimate, self.loss(estimate, unseen)) for estimate in self.walk_to_end(lambdas, allowed))

    def on(self, rows: Ints) -> "Estimator":
        """The same estimator and basis on some of the rows."""
        return type(self)(self.rows.take(rows), self.settings)

    def on_graph(self, graph: Bools) -> Estimate:
        """Fit these links alone, at a penalty too small to matter."""
        wanted, noise = int(graph.sum()) // 2, 1 / len(self.values) ** 0.5
        lambdas, last = self.largest_lambda * 0.5 ** np.arange(np.log2(64 / noise)), None
        try:
            for lam, last in zip(lambdas, self.walk(lambdas, graph), strict=True):
                if last.n_edges == wanted and (not wanted or lam < self.least_shrinkage * noise):
                    break
        except PathEnd as end:
            if last is None:
                raise
            last = replace(last, converged=False, notes=(*last.notes, str(end)))
        assert last is not None
        return replace(last, lam=None)

    @abstractmethod
    def loss(self, estimate: Estimate, values: Floats) -> float:
        """The mean negative log-likelihood of these rows, up to a constant that no fit changes."""

    def estimate(
        self, lam: float, converged: bool, signed: Floats, nearness: Floats, **more: Any
    ) -> Estimate:
        return estimate_from(signed, nearness, lam=float(lam), converged=bool(converged), **more)


def join_sides(strength: Floats, nearness: Floats, rule: str) -> tuple[Bools, Floats]:
    """Combine p node-wise fits by the AND or the OR rule into an adjacency and a nearness to entering."""
    combine = np.minimum if rule == "and" else np.maximum
    side = np.where(strength > 0, 1 + strength, nearness.clip(max=1))
    return combine(strength, strength.T) > 0, combine(side, side.T)
