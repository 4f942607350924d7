"""What the two estimators of the joint likelihood (7) share: the empty graph and the order of the columns."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.estimators import AdditiveEstimator
from adefgm.additive.proximal_newton import Solution
from adefgm.additive.solving import empty_graph
from adefgm.arrays import Bools, Floats
from adefgm.estimate import Estimate
from adefgm.joint.independent_loss import IndependentLoss
from adefgm.joint.moments import Target, table_target
from adefgm.sampling.order import Canonical


class JointEstimator(AdditiveEstimator):
    """Works on the columns in canonical order, so that its random draws do not depend on the table's."""

    least_shrinkage = 4.0  # every smaller penalty costs more sampling, and mixes worse

    @cached_property
    def canonical(self) -> Canonical:
        return Canonical(self.encoding, self.values)

    @cached_property
    def independent(self) -> tuple[IndependentLoss, float, Solution]:
        """The exact loss of the empty graph, the smallest penalty that keeps it, and the fit there."""
        encoding, values = self.canonical.encoding, self.canonical.values
        quadrature = ConditionalLoss(encoding, values)
        loss = IndependentLoss(table_target(encoding, values, self.rows.covariates), quadrature)
        return loss, *empty_graph(loss, quadrature.zeros(), self.settings.penalize_nodes)

    def target(self, allowed: Bools | None) -> Target:
        """The table's moments, with only the `allowed` pairs free to be edges."""
        target, order = self.independent[0].target, self.canonical.order
        return (
            target if allowed is None else replace(target, free=target.free & allowed[np.ix_(order, order)])
        )

    def joint_estimate(
        self, lam: float, converged: bool, fitted: Coefficients, pulls: Floats, n_nodes: int, **more: Any
    ) -> Estimate:
        """The result in the table's own order."""
        place = self.canonical.place
        pulls = (pulls + pulls.T)[np.ix_(place, place)]
        return self.additive_estimate(lam, converged, self.canonical.restored(fitted), pulls, n_nodes, **more)

    def loss(self, estimate: Estimate, values: Floats) -> float:
        assert estimate.model is not None
        covariates = self.rows.covariates if values is self.values else None
        target = table_target(estimate.model.encoding, values, covariates)
        return estimate.diagnostics["log_partition"] - target.mean_energy(estimate.model.coefficients)
