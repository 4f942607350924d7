"""Everything that decides a fit, in one frozen object: cache key, URL state and the record in an export."""

from collections.abc import Collection, Iterable, Mapping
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
BACKGROUND_PARTS = ("repeats", "memory", "factors", "volatility")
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
    background: str | Collection[str] | None = None
    """auto, none, or some of `BACKGROUND_PARTS`. None means auto if `fit` chooses the penalty, else none."""
    adjust_for: Collection[str] = ()
    """Columns that are held fixed for every pair, and are not nodes."""
    kinds: Mapping[str, str] | Collection[tuple[str, str]] = ()
    """Columns whose kind is set by hand to "numeric", "ordinal", "nominal" or "ignore"."""
    links: Collection[tuple[str, str]] | None = None
    """Fit exactly these pairs, in place of choosing them."""
    subject: str | bool | None = None
    """The column that says whose each row is. None finds it where it is plain; False says there is none."""
    time: str | bool | None = None
    """The column that orders the rows in time. True says that they are in time order, and False that they are
    not. None takes the dates, or a subject's wave."""
    target: str | None = None
    """Find only the links of this variable."""

    def __post_init__(self) -> None:
        self._freeze()
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise DataError(f"{name} is {getattr(self, name)!r}. Choose from {', '.join(choices)}.")
        for name, (low, high) in COUNT_RANGES.items():
            count = getattr(self, name)
            unset = name == "n_samples" and count is None
            if not (unset or (isinstance(count, Integral) and low <= int(count) <= high)):
                raise DataError(f"{name} is {count!r}. Use a whole number from {low} to {high:,}.")
        if self.subject is True or (isinstance(self.subject, str) and self.subject == self.time):
            raise DataError(f"subject is {self.subject!r}. Name the column that says whose each row is.")
        if self.lam is not None and not (isinstance(self.lam, Real) and 0 < self.lam < float("inf")):
            raise DataError(f"lam is {self.lam!r}. Use a positive number, or leave it out to have it chosen.")
        if not (isinstance(self.min_ratio, Real) and 1e-4 <= self.min_ratio < 1):
            raise DataError(f"min_ratio is {self.min_ratio!r}. Use a number from 0.0001 to just under 1.")

    def _freeze(self) -> None:
        """Lists and dicts become tuples, so that settings can be compared and hashed."""
        try:
            frozen: dict[str, Any] = {
                "adjust_for": tuple(
                    dict.fromkeys(_names(() if self.adjust_for is None else self.adjust_for))
                ),
                "kinds": tuple((str(name), kind) for name, kind in dict(self.kinds or ()).items()),
                "links": None if self.links is None else tuple((str(s), str(t)) for s, t in self.links),
            }
        except (TypeError, ValueError):
            raise DataError(
                "Give kinds as {column: kind}, and links as a list of pairs of columns."
            ) from None
        if not (
            self.background is None
            or (isinstance(self.background, str) and self.background in ("auto", "none"))
        ):
            parts = {part.strip() for part in ",".join(_names(self.background)).split(",") if part}
            if not parts <= set(BACKGROUND_PARTS):
                raise DataError(
                    f"background is {self.background!r}. "
                    f"Use auto, none, or any of {', '.join(BACKGROUND_PARTS)}."
                )
            frozen["background"] = tuple(part for part in BACKGROUND_PARTS if part in parts) or "none"
        for name in ("subject", "time", "target"):  # columns are known by their text
            if not isinstance(given := getattr(self, name), bool | None):
                frozen[name] = str(given)
        for name, value in frozen.items():
            object.__setattr__(self, name, value)

    def changed(self) -> dict[str, Any]:
        """The fields that differ from their defaults, as keyword arguments for `adefgm.fit`."""
        return {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}


def _names(given: object) -> list[str]:
    """One name, or several."""
    return (
        [str(name) for name in given]
        if isinstance(given, Iterable) and not isinstance(given, str)
        else [str(given)]
    )
