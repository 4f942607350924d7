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
from adefgm.results import Network
from adefgm.settings import SMALLEST_LAMBDA, Settings
from adefgm.table.rows import Rows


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
    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Network]:
        """Fit falling penalties, each from the last. `allowed` (p x p) marks the only possible edges.

        The same call gives the same networks, whatever was walked before. May raise `PathEnd`.
        """

    def walk_to_end(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Network]:
        """The networks at as many of the penalties as the estimator can reach."""
        with suppress(PathEnd):
            yield from self.walk(lambdas, allowed)

    def walk_scored(
        self, lambdas: Iterable[float], unseen: Floats, allowed: Bools | None = None
    ) -> Iterator[tuple[Network, float]]:
        """Each network of `walk_to_end`, with its loss on other rows."""
        return ((network, self.loss(network, unseen)) for network in self.walk_to_end(lambdas, allowed))

    def on(self, rows: Ints) -> "Estimator":
        """The same estimator and basis on some of the rows."""
        return type(self)(self.rows.take(rows), self.settings)

    def on_graph(self, graph: Bools) -> Network:
        """Fit these links alone, with as little shrinkage as the estimator can do without.

        Shrinkage biases strengths but steadies their order, so a penalised fit ranks the pairs. Its
        penalty, which the result reports, is half of that at which as many pairs would enter one by one.
        """
        nothing = np.zeros_like(graph)
        empty, count = next(self.walk([self.largest_lambda], nothing)), max(int(graph.sum()) // 2, 1)
        pulls = empty.nearness / empty.nearness.max().clip(1e-12) * self.largest_lambda
        lam = max(float(np.partition(pulls, -count)[-count]) / 2, SMALLEST_LAMBDA)
        shrunken, network = self.shrunken_and_free(graph, lam) if graph.any() else (empty, empty)
        (source, target), p = network.pairs.T, len(graph)
        strengths = shrunken.strength[source, target]
        waiting = shrunken.nearness[source * (2 * p - source - 3) // 2 + target - 1]
        ranks = np.where(strengths > 0, 1 + strengths, waiting.clip(max=1))
        return replace(network, lam=lam, nearness=shrunken.nearness, shrunken=ranks)

    def shrunken_and_free(self, graph: Bools, lam: float) -> tuple[Network, Network]:
        """The fit of these links at about `lam`, and the one at a penalty too small to matter."""
        wanted, noise = int(graph.sum()) // 2, 1 / len(self.values) ** 0.5
        fits: list[Network] = []
        try:
            for network in self.walk(self.largest_lambda * 0.5 ** np.arange(np.log2(64 / noise)), graph):
                fits.append(network)
                if network.n_edges == wanted and network.lam < self.least_shrinkage * noise:
                    break
        except PathEnd as end:
            if not fits:
                raise
            fits[-1] = replace(fits[-1], converged=False, notes=(*fits[-1].notes, str(end)))
        return min(fits, key=lambda fit: abs(np.log(fit.lam / lam))), fits[-1]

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
            rows=self.rows,
            lam=float(lam),
            converged=bool(converged),
            settings=replace(self.settings, lam=float(lam)),
            pairs=pairs[order],
            weights=np.abs(entries[order]),
            signs=np.sign(entries[order]),
            nearness=nearness[upper].astype(np.float32),
            **more,
        )


def join_sides(strength: Floats, nearness: Floats, rule: str) -> tuple[Bools, Floats]:
    """Combine p node-wise fits by the AND or the OR rule into an adjacency and a nearness to entering."""
    combine = np.minimum if rule == "and" else np.maximum
    side = np.where(strength > 0, 1 + strength, nearness.clip(max=1))
    return combine(strength, strength.T) > 0, combine(side, side.T)
