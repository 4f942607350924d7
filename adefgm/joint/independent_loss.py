"""The joint negative log-likelihood (7) of a graph without edges, where it is exact.

L = A(theta) - theta . (the table's moments),    gradient = the model's moments - the table's
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.conditionals import node_logits
from adefgm.additive.curvature import GatheredCurvature
from adefgm.arrays import Floats, Ints
from adefgm.joint.moments import Moments, Target


@dataclass(frozen=True, eq=False)
class IndependentLoss:
    target: Target
    quadrature: ConditionalLoss
    """Keeps the grid, and knows when it is too coarse."""

    def evaluate(self, coefficients: Coefficients) -> "IndependentSlope":
        return IndependentSlope(self, coefficients)

    def refine(self, coefficients: Coefficients) -> bool:
        return self.quadrature.refine(coefficients)


class IndependentSlope:
    worst = 0.0

    def __init__(self, loss: IndependentLoss, coefficients: Coefficients) -> None:
        self.target, grid = loss.target, loss.quadrature.grid
        logits = node_logits(grid, coefficients.node).astype(float)
        normalisers = logsumexp(logits, axis=1, keepdims=True)
        shares = np.exp(logits - normalisers)[:, :, None]
        means = (shares * grid.features).sum(axis=1)
        centred = grid.features - means[:, None]
        self.means = means.astype(np.float32)
        self.covariance = centred.transpose(0, 2, 1) @ (shares * centred)
        self.log_partition = float(normalisers.sum())
        self.value = self.log_partition - self.target.mean_energy(coefficients)
        self.node_gradient = self.means[:, : coefficients.node.shape[1]] - self.target.moments.node

    @cached_property
    def gradient_norms(self) -> Floats:
        paired = self.means[:, : self.target.terms.shape[1]]
        products = np.outer(paired, paired) - self.target.moments.products
        return self.target.pulls(Moments(self.node_gradient, products))

    def edge_gradient(self, pairs: Ints) -> Floats:
        """For a fit of the node terms alone, which lists no pairs."""
        return np.zeros((0, len(self.target.terms)), np.float32)

    def curvature(
        self, working: Coefficients, previous: GatheredCurvature | None, wary: bool = False
    ) -> GatheredCurvature:
        return independent_curvature(working, self.target.terms, self.means, self.covariance, previous)


def independent_curvature(
    working: Coefficients,
    terms: Floats,
    means: Floats,
    covariance: Floats,
    previous: GatheredCurvature | None,
) -> GatheredCurvature:
    """The joint likelihood's Hessian if the variables, with these p x D means, were independent."""
    p, d = len(means), terms.shape[1]
    gram = np.zeros((p, d, p, d), np.float32)
    # Halved, because the conditional losses that this curvature is made for count each pair twice.
    gram[np.arange(p), :, np.arange(p)] = covariance[:, :d, :d] / 2
    return GatheredCurvature(working, terms, gram.reshape(p * d, p * d), means[:, :d], covariance, previous)
