"""Everything that decides a fit, in one frozen object: cache key, URL state and the record in an export."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from adefgm.bases import Basis
from adefgm.errors import DataError

CHOICES = {
    "select": ("auto", "holdout", "ebic", "cv", "stars"),
    "rule": ("and", "or"),
    "solver": ("fast", "admm"),
    "normaliser": ("quadrature", "monte-carlo"),
    "proposal": ("uniform", "fitted"),
}
SMALLEST_LAMBDA = 1e-3
"""Where a path starts when no pair has any pull, as in a perfectly balanced design."""
COUNT_RANGES = {"n_lambdas": (1, 200), "n_samples": (10, 200_000), "seed": (0, 2**32 - 1)}


@dataclass(frozen=True)
class Settings:
    """Which estimator takes which option is in `adefgm.estimators`, which refuses the rest."""

    estimator: str = "pseudolikelihood"
    basis: str | Basis = "auto"
    size: int | None = None
    """The size of a named basis: its degree, Fourier size or kernel rank."""
    lam: float | None = None
    """The penalty; None lets `select` choose it."""
    select: str = "auto"
    n_lambdas: int = 20
    min_ratio: float = 0.1
    """The path's last penalty as a share of its first, which is the smallest that empties the graph."""
    rule: str = "and"
    """Whether an edge needs both of its node-wise fits, or either."""
    solver: str = "fast"
    normaliser: str = "quadrature"
    n_samples: int | None = None
    """Monte-Carlo draws: chains, importance samples or nodes. None is the estimator's own default."""
    proposal: str = "uniform"
    penalize_nodes: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise DataError(f"{name} is {getattr(self, name)!r}. Choose from {', '.join(choices)}.")
        for name, (low, high) in COUNT_RANGES.items():
            count = getattr(self, name)
            unset = name == "n_samples" and count is None
            if not (unset or (isinstance(count, Integral) and low <= int(count) <= high)):
                raise DataError(f"{name} is {count!r}. Use a whole number from {low} to {high:,}.")
        if self.lam is not None and not (isinstance(self.lam, Real) and 0 < self.lam < float("inf")):
            raise DataError(f"lam is {self.lam!r}. Use a positive number, or leave it out to have it chosen.")
        if not (isinstance(self.min_ratio, Real) and 1e-4 <= self.min_ratio < 1):
            raise DataError(f"min_ratio is {self.min_ratio!r}. Use a number from 0.0001 to just under 1.")

    def changed(self) -> dict[str, Any]:
        """The fields that differ from their defaults, as keyword arguments for `adefgm.fit`."""
        return {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}
