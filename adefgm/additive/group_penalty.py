"""The l2,1 penalty: lam times the sum of the groups' Euclidean norms."""

from dataclasses import dataclass

from adefgm.additive.coefficients import Coefficients, row_norms
from adefgm.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class GroupPenalty:
    lam: float
    penalize_nodes: bool = False
    support: Ints | None = None
    """Sorted keys of the only pairs that may be edges."""
    ridge: Floats | float = 0.0
    """Adds ridge / 2 times each squared edge coefficient; an array has a row for each key of `support`."""

    @property
    def node_lam(self) -> float:
        return self.lam if self.penalize_nodes else 0.0

    def value(self, at: Coefficients) -> float:
        groups = self.lam * at.norms.sum(dtype=float) + self.node_lam * row_norms(at.node).sum(dtype=float)
        return float(groups + (self.ridge * at.edge**2).sum(dtype=float) / 2)

    def violation(self, at: Coefficients, gradient: Coefficients) -> float:
        """The largest distance of any listed group from its optimality condition."""
        return max(
            _violation(at.node, gradient.node, self.node_lam),
            _violation(at.edge, gradient.edge + self.ridge * at.edge, self.lam),
        )


def shrink(groups: Floats, threshold: Floats | float) -> Floats:
    """The proximal map: pull each row towards zero by its threshold."""
    return groups * (1 - threshold / row_norms(groups).clip(1e-20)).clip(0)[:, None]


def _violation(groups: Floats, gradient: Floats, lam: float) -> float:
    norms = row_norms(groups)
    distance = row_norms(gradient + groups * (lam / norms.clip(1e-20))[:, None])
    return float((distance - lam * (norms == 0)).max(initial=0))
