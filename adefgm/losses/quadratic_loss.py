"""A loss known only by its gradient and curvature at one point."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from adefgm.arrays import Floats, Ints
from adefgm.coefficients import Coefficients

if TYPE_CHECKING:
    from adefgm.solvers.proximal_newton import Curvature


@dataclass(frozen=True, eq=False)
class QuadraticLoss:
    """gradient . step + step' H step / 2, on the pairs that `origin` lists."""

    origin: Coefficients
    gradient: Floats
    hessian: "Curvature"

    def evaluate(self, coefficients: Coefficients) -> "QuadraticSlope":
        step = coefficients.vector() - self.origin.vector()
        slope = self.gradient + self.hessian(step) if step.any() else self.gradient
        value = float(step.astype(float) @ (self.gradient + slope)) / 2
        return QuadraticSlope(value, self.origin.with_vector(slope), self.hessian)

    def refine(self, coefficients: Coefficients) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class QuadraticSlope:
    value: float
    gradient: Coefficients
    hessian: "Curvature"

    @property
    def node_gradient(self) -> Floats:
        return self.gradient.node

    @property
    def gradient_norms(self) -> Floats:
        norms = np.zeros((len(self.gradient.node),) * 2)
        norms[self.gradient.ends] = self.gradient.norms
        return norms

    def edge_gradient(self, pairs: Ints) -> Floats:
        return self.gradient.edge

    def curvature(self, working: Coefficients, previous: Any) -> "Curvature":
        return self.hessian
