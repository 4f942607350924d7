"""The joint likelihood (7), with its expectations taken from persistent Gibbs chains."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.estimators import AdditiveEstimator
from adefgm.additive.proximal_newton import Solution
from adefgm.additive.solving import empty_graph
from adefgm.arrays import Bools, Floats
from adefgm.joint.chain_path import ChainPath
from adefgm.joint.independent_loss import IndependentLoss
from adefgm.joint.moments import Target, table_target
from adefgm.results import Network
from adefgm.sampling.order import Canonical

MIN_CHAINS = 64
NOT_CONVERGED = (
    "Fresh chains disagree with this fit by more than their Monte-Carlo error, so it is approximate. "
    "Raise λ or the number of chains, or use the pseudolikelihood."
)


class JointEstimator(AdditiveEstimator):
    """What the two joint estimators share. Both work on the columns in canonical order."""

    least_shrinkage = 4.0  # simulation costs more, and mixes worse, at every smaller penalty

    @cached_property
    def canonical(self) -> Canonical:
        return Canonical(self.encoding, self.values)

    @cached_property
    def independent(self) -> tuple[IndependentLoss, float, Solution]:
        """The exact loss of the empty graph, the smallest penalty that keeps it, and the fit there."""
        encoding, values = self.canonical.encoding, self.canonical.values
        quadrature = ConditionalLoss(encoding, values)
        loss = IndependentLoss(table_target(encoding, values), quadrature)
        return loss, *empty_graph(loss, quadrature.zeros(), self.settings.penalize_nodes)

    def target(self, allowed: Bools | None) -> Target:
        order = self.canonical.order
        return self.independent[0].target.confined(None if allowed is None else allowed[np.ix_(order, order)])

    def joint_network(
        self, lam: float, converged: bool, fitted: Coefficients, pulls: Floats, n_nodes: int, **more: Any
    ) -> Network:
        """The result in the table's own order."""
        place = self.canonical.place
        pulls = (pulls + pulls.T)[np.ix_(place, place)]
        return self.additive_network(lam, converged, self.canonical.restored(fitted), pulls, n_nodes, **more)

    def loss(self, network: Network, values: Floats) -> float:
        assert network.model is not None
        energy = table_target(network.model.encoding, values).mean_energy(network.model.coefficients)
        return network.diagnostics["log_partition"] - energy


class Joint(JointEstimator):
    title = "Additive (joint likelihood)"
    summary = (
        "The paper's joint likelihood, computed by simulating from the model. Slower, and it uses the seed."
    )
    options = (*JointEstimator.options, "n_samples")

    @property
    def largest_lambda(self) -> float:
        return self.independent[1]

    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Network]:
        shared, largest_lambda, empty = self.independent
        quadrature = copy(shared.quadrature)  # refining it must not affect another walk
        path = ChainPath(
            IndependentLoss(self.target(allowed), quadrature),
            empty,
            largest_lambda,
            self.settings.penalize_nodes,
            self.canonical.positions,
            max(MIN_CHAINS, self.settings.n_samples or default_chains(*self.values.shape)),
            np.random.default_rng(self.settings.seed),
        )
        for fit in path.walk(lambdas):
            verdict = fit.verdict
            yield self.joint_network(
                fit.lam,
                verdict.converged,
                fit.coefficients,
                fit.pulls,
                quadrature.n_nodes,
                diagnostics={
                    "violation": verdict.violation / fit.lam,
                    "monte_carlo_error": verdict.error / fit.lam,
                    "r_hat": verdict.r_hat,
                    "log_partition": fit.log_partition,
                },
                notes=() if verdict.converged else (NOT_CONVERGED,),
            )


def default_chains(n: int, p: int) -> int:
    """Twice the rows, so that their noise is small beside the table's own.

    A narrow table gets more, since its sweeps are cheap, and a wide one fewer.
    """
    return int(np.clip(max(min(2 * n, 440_000 // p), 20_000 // p), 384, 4096))
