"""The l2,1 penalty: lam times the sum of the groups' Euclidean norms."""

from dataclasses import dataclass

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.pair_index import PairIndex
from adefgm.arrays import Floats, Ints
from adefgm.bases.ragged import Segments


@dataclass(frozen=True, eq=False)
class GroupPenalty:
    lam: float
    penalize_nodes: bool = False
    support: Ints | None = None
    """Sorted keys of the only pairs that may be edges."""
    ridge: Floats | float = 0.0
    """Adds ridge / 2 times each squared coefficient; an array is laid out as the vector of `support`."""

    def weights(self, index: PairIndex) -> Floats:
        """The penalty on each group's norm."""
        weights = np.full(len(index.groups), self.lam, np.float32)
        weights[: len(index.layout)] *= self.penalize_nodes
        return weights

    def value(self, at: Coefficients) -> float:
        groups = self.weights(at.index) @ at.group_norms.astype(float)
        return float(groups + (self.ridge * at.vector**2).sum(dtype=float) / 2)

    def violation(self, at: Coefficients, gradient: Floats) -> float:
        """The largest distance of any listed group from its optimality condition."""
        groups, weights, norms = at.index.groups, self.weights(at.index), at.group_norms
        pull = gradient + at.vector * (self.ridge + groups.repeat(weights / norms.clip(1e-20)))
        return float((groups.norms(pull) - weights * (norms == 0)).max(initial=0))


def shrink(vector: Floats, groups: Segments, threshold: Floats | float) -> Floats:
    """The proximal map: pull each group towards zero by its threshold."""
    return vector * groups.repeat((1 - threshold / groups.norms(vector).clip(1e-20)).clip(0))
