"""What the four estimators of the additive model share."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases import make_basis
from adefgm.bases.encoding import encode
from adefgm.coefficients import Coefficients
from adefgm.estimators.estimator import Estimator, join_sides
from adefgm.losses.conditional_loss import ConditionalLoss
from adefgm.model import AdditiveModel
from adefgm.results import Network
from adefgm.settings import Settings
from adefgm.solvers.group_path import empty_graph, group_path
from adefgm.solvers.proximal_newton import Solution


class AdditiveEstimator(Estimator):
    options: ClassVar[tuple[str, ...]] = ("basis", "size", "penalize_nodes")
    tied: ClassVar[bool] = True

    def __init__(self, names: tuple[str, ...], values: Floats, settings: Settings) -> None:
        super().__init__(names, values, settings)
        basis = make_basis(settings.basis, settings.size)
        centre = not settings.penalize_nodes and basis.n_node_terms >= basis.pair_terms.shape[1]
        self.encoding = encode(basis, values, centre)

    def support(self, allowed: Bools | None) -> Ints | None:
        """The keys of the groups that `allowed` leaves free."""
        return None if allowed is None else np.flatnonzero(np.triu(allowed, 1) if self.tied else allowed)

    def additive_network(
        self,
        lam: float,
        converged: bool,
        fitted: Coefficients,
        gradient_norms: Floats,
        n_nodes: int,
        **more: Any,
    ) -> Network:
        """An edge's strength is the Frobenius norm of its block of W."""
        fitted = fitted.pruned()
        strength = np.zeros(gradient_norms.shape)
        strength[fitted.ends] = np.linalg.norm(fitted.blocks(self.encoding.terms), axis=(1, 2))
        nearness = gradient_norms / lam
        if not fitted.tied:
            joined, nearness = join_sides(strength, nearness, self.settings.rule)
            strength = np.triu(joined * (strength + strength.T) / 2, 1)
        model = AdditiveModel(self.encoding, fitted, np.flatnonzero(strength), self.values, n_nodes)
        strength.ravel()[model.graph] *= model.directions()
        return self.network(lam, converged, strength, nearness, model=model, **more)


class ConditionalEstimator(AdditiveEstimator):
    """Fits the node-conditional losses, tied or not."""

    likelihood_weight = 0.5

    def make_loss(self) -> ConditionalLoss:
        return ConditionalLoss(self.encoding, self.values)

    @cached_property
    def _start(self) -> tuple[ConditionalLoss, float, Solution]:
        loss = self.make_loss()
        return loss, *empty_graph(loss, loss.zeros(self.tied), self.settings.penalize_nodes)

    @property
    def largest_lambda(self) -> float:
        return self._start[1]

    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Network]:
        shared, _, empty = self._start
        loss = copy(shared)  # refining the quadrature must not affect another walk
        path = group_path(
            loss, lambdas, empty.coefficients, self.settings.penalize_nodes, self.support(allowed)
        )
        for lam, solution in path:
            yield self.additive_network(
                lam,
                solution.converged,
                solution.coefficients,
                solution.slope.gradient_norms,
                loss.n_nodes,
                diagnostics={"violation": solution.violation / lam, "loss": solution.slope.value},
            )

    def loss(self, network: Network, values: Floats) -> float:
        if values is self.values:
            return network.diagnostics["loss"]
        assert network.model is not None
        return -float(network.model.log_conditionals(values).sum(dtype=float)) / len(values)
