"""The pseudolikelihood and the node-wise estimator (10), and what they share with the joint estimators."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.model import AdditiveModel, step_products
from adefgm.additive.pair_index import PairIndex
from adefgm.additive.proximal_newton import Solution
from adefgm.additive.solving import empty_graph, group_path, refit
from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases import make_basis
from adefgm.bases.encoding import encode
from adefgm.estimate import Estimate
from adefgm.estimator import Estimator, join_sides
from adefgm.settings import Settings
from adefgm.table.rows import Rows


class AdditiveEstimator(Estimator):
    options: ClassVar[tuple[str, ...]] = ("basis", "size", "penalize_nodes")
    tied: ClassVar[bool] = True

    def __init__(self, rows: Rows, settings: Settings) -> None:
        super().__init__(rows, settings)
        basis = make_basis(settings.basis, settings.size)
        centre = not settings.penalize_nodes and basis.n_node_terms >= basis.pair_terms.shape[1]
        self.encoding = encode(basis, rows, centre)

    @cached_property
    def _steps(self) -> Floats:
        return step_products(self.encoding, self.values)

    def support(self, allowed: Bools | None) -> Ints | None:
        """The keys of the groups that `allowed` leaves free."""
        return None if allowed is None else np.flatnonzero(np.triu(allowed, 1) if self.tied else allowed)

    def additive_estimate(
        self,
        lam: float,
        converged: bool,
        fitted: Coefficients,
        gradient_norms: Floats,
        rule_sizes: Ints | int,
        **more: Any,
    ) -> Estimate:
        """An edge's strength is the Frobenius norm of its block of W."""
        fitted = fitted.pruned()
        coupling = fitted.coupling()
        strength = np.sqrt(fitted.layout.block_sums(coupling, coupling.data**2))
        nearness = gradient_norms / lam
        if not self.tied:
            joined, nearness = join_sides(strength, nearness, self.settings.rule)
            strength = joined * (strength + strength.T) / 2
        strength = np.triu(strength, 1)
        model = AdditiveModel(
            self.encoding, fitted, np.flatnonzero(strength), self.values, rule_sizes, self.rows.covariates
        )
        strength.ravel()[model.graph] *= model.directions(self._steps)
        # A path keeps every fit, and the solver's index holds many times the memory of the coefficients.
        model = replace(
            model, coefficients=Coefficients(PairIndex(fitted.layout, fitted.pairs, self.tied), fitted.vector)
        )
        estimate = self.estimate(lam, converged, strength, nearness, fitted=model, **more)
        return replace(estimate, signs=estimate.signs * ~self.rows.nominal[estimate.pairs].any(axis=1))


class ConditionalEstimator(AdditiveEstimator):
    """Fits the node-conditional losses, tied or not."""

    likelihood_weight = 0.5

    def make_loss(self) -> ConditionalLoss:
        return ConditionalLoss(self.encoding, self.values, covariates=self.rows.covariates)

    @cached_property
    def _start(self) -> tuple[ConditionalLoss, float, Solution]:
        loss = self.make_loss()
        return loss, *empty_graph(loss, loss.zeros(self.tied), self.settings.penalize_nodes)

    @property
    def largest_lambda(self) -> float:
        return self._start[1]

    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Estimate]:
        shared, _, empty = self._start
        loss = copy(shared)  # refining the quadrature must not affect another walk
        path = group_path(
            loss, lambdas, empty.coefficients, self.settings.penalize_nodes, self.support(allowed)
        )
        return (self._estimate(lam, solution) for lam, solution in path)

    def on_graph(self, graph: Bools) -> Estimate:
        """These losses can do without the group penalty altogether."""
        shared, largest, empty = self._start
        support = self.support(graph)
        assert support is not None
        solution = refit(copy(shared), empty.coefficients.on(support)) if len(support) else empty
        free = self._estimate(largest, solution)
        assert free.fitted is not None
        return replace(free, lam=None, fitted=replace(free.fitted, penalised=not self.tied))

    def _estimate(self, lam: float, solution: Solution) -> Estimate:
        slope = solution.slope
        diagnostics = {"violation": solution.violation / lam, "loss": slope.value}
        return self.additive_estimate(
            lam,
            solution.converged,
            solution.coefficients,
            slope.gradient_norms,
            slope.loss.rule_sizes,
            diagnostics=diagnostics,
        )

    def loss(self, estimate: Estimate, values: Floats) -> float:
        if values is self.values:
            return estimate.diagnostics["loss"]
        assert estimate.model is not None
        return -float(estimate.model.log_conditionals(values).sum(dtype=float)) / len(values)


class Pseudolikelihood(ConditionalEstimator):
    title = "Additive (pseudolikelihood)"
    summary = "Predicts every variable from all the others at once, curves included. Fast, and the default."


MONTE_CARLO_NODES = 200


class Nodewise(ConditionalEstimator):
    title = "Additive (node-wise)"
    summary = (
        "The paper's node-by-node fit: each variable picks its own neighbours, then the picks are joined."
    )
    options = (*ConditionalEstimator.options, "rule", "normaliser", "n_samples")
    tied = False

    def make_loss(self) -> ConditionalLoss:
        if self.settings.normaliser == "quadrature":
            return super().make_loss()
        rng = np.random.default_rng(self.settings.seed)
        grid = self.encoding.grid(self.settings.n_samples or MONTE_CARLO_NODES, rng=rng)
        return ConditionalLoss(self.encoding, self.values, grid, covariates=self.rows.covariates)
