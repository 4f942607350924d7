"""The paper's estimator (10): one conditional fit for each node, joined by the AND or the OR rule."""

import numpy as np

from adefgm.estimators.additive import ConditionalEstimator
from adefgm.losses.conditional_loss import ConditionalLoss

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
        return ConditionalLoss(self.encoding, self.values, grid)
