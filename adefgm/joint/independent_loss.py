"""The joint negative log-likelihood (7) of a graph without edges, where it is exact.

L = A(theta) - theta . (the table's moments),    gradient = the model's moments - the table's
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.conditionals import without_fields
from adefgm.additive.curvature import GatheredCurvature
from adefgm.additive.pair_index import PairIndex
from adefgm.arrays import Floats
from adefgm.bases.ragged import BlockDiagonal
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
        self.target, alone = loss.target, without_fields(loss.quadrature.grid, coefficients, np.float64)
        self.means, self.covariance = alone.residuals[:, 0].astype(np.float32), alone.covariance
        self.log_partition = -float(alone.log_density.sum())
        self.value = self.log_partition - self.target.mean_energy(coefficients)

    @cached_property
    def gradient_norms(self) -> Floats:
        layout = self.target.layout
        paired = self.means[layout.pair_rows]
        moments = Moments(self.means[layout.node_rows], np.outer(paired, paired))
        return self.target.pulls(moments - self.target.moments)

    def gradient(self, index: PairIndex) -> Floats:
        """For a fit of the node terms alone, which lists no pairs."""
        return self.means[index.layout.node_rows] - self.target.moments.node

    def curvature(
        self, index: PairIndex, previous: GatheredCurvature | None, wary: bool = False
    ) -> GatheredCurvature:
        return independent_curvature(index, self.means, self.covariance, previous)


def independent_curvature(
    index: PairIndex, means: Floats, covariance: BlockDiagonal, previous: GatheredCurvature | None
) -> GatheredCurvature:
    """The joint likelihood's Hessian for independent variables whose features have these moments."""
    # Halved, because the conditional losses that this curvature is made for count each pair twice.
    gram = (covariance.corner(index.layout.pair) * 0.5).astype(np.float32).matrix.toarray()
    return GatheredCurvature(index, gram, means[index.layout.pair_rows], covariance, previous)
