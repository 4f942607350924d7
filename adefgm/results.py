"""A fit with what is known of its table. Everything downstream reads these, and nothing changes them.

`adefgm.Network` adds the methods that need the packages above this one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from adefgm.additive.model import AdditiveModel
from adefgm.arrays import Floats
from adefgm.background import Background
from adefgm.bases import Basis
from adefgm.errors import DataError
from adefgm.estimate import Estimate
from adefgm.estimators import ESTIMATORS
from adefgm.selection.canonical import Effects
from adefgm.selection.effects import pair_effects
from adefgm.selection.evidence import Evidence, weigh_evidence
from adefgm.settings import Settings
from adefgm.table.rows import Rows

if TYPE_CHECKING:
    import networkx as nx

_TESTED: WeakKeyDictionary[Rows, dict[tuple[str, int], Evidence]] = WeakKeyDictionary()
"""The networks of a path share their rows, and so their tests."""


@dataclass(frozen=True, eq=False)
class Selection:
    """How the penalty was chosen: a criterion at each penalty that was tried, largest first."""

    rule: str
    criterion: str
    """What `scores` holds, worded as an axis label."""
    lambdas: Floats = field(repr=False)
    scores: Floats = field(repr=False)
    summary: str
    """A plain sentence on the choice."""


@dataclass(frozen=True, eq=False)
class DeferredModel:
    """An additive model that is fitted when it is first needed, and then shared by a result's copies."""

    fit: Callable[[], Estimate]

    @cached_property
    def model(self) -> AdditiveModel | None:
        return self.fit().model


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Result(Estimate):
    rows: Rows
    """What was fitted: the table less its background."""
    settings: Settings
    """Fitting the same table with these gives this network."""
    background: Background | None = None
    """What was found over the graph and accounted for."""
    evidence: Evidence | None = None
    """The tests of every pair, if the fit needed them."""
    deferred: DeferredModel | None = None
    known_effects: Effects | None = None
    """`effects`, if the fit needed them."""
    selection: Selection | None = None
    cut: Mapping[str, float] = field(default_factory=dict)
    """The least "probability" or "stability" of the links that are shown, if others were filtered out."""
    frequencies: Floats | None = None
    """p x p selection frequencies, set by `adefgm.edge_stability`."""
    groups: Mapping[str, str] = field(default_factory=dict)
    """Each variable's sector or other group, if the table came as a `Dataset`."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Likewise its long name."""

    @classmethod
    def of(cls, estimate: Estimate, **more: Any) -> Self:
        """An estimate, or another result, as this class."""
        return cls(**{each.name: getattr(estimate, each.name) for each in fields(estimate)} | more)

    @property
    def additive(self) -> bool:
        """Whether there is a `model`. Asking for that can take much longer than the links did."""
        return bool(self.fitted or self.deferred)

    @property
    def model(self) -> AdditiveModel | None:
        return self.deferred.model if self.deferred else self.fitted

    @property
    def names(self) -> tuple[str, ...]:
        return self.rows.names

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def n_values(self) -> int:
        """The cells that were not missing."""
        return int(np.count_nonzero(~np.isnan(self.rows.values)))

    @cached_property
    def tests(self) -> Evidence | None:
        """`evidence`, made on demand if the fit needed none. None for a graph that comes without its rows."""
        if self.evidence or not self.n_values:
            return self.evidence
        settings, known = self.settings, _TESTED.setdefault(self.rows, {})
        basis: Basis = self.model.encoding.basis if self.model else ESTIMATORS[settings.estimator].test_basis
        if (key := (repr(basis), settings.seed)) not in known:
            known[key] = weigh_evidence(self.rows, basis, settings.seed)
        return known[key]

    @property
    def probability(self) -> Floats | None:
        """p x p: the chance that each pair is a link, given all the other variables."""
        return None if self.tests is None else self.tests.probability

    @cached_property
    def effects(self) -> Effects:
        """Of each of `pairs`. They come from the tests, so no penalty and no cut moves them."""
        if self.tests is None:
            raise DataError(
                "This network has no rows to measure its links on. Use one that adefgm.fit returned."
            )
        conditional = ESTIMATORS[self.settings.estimator].conditional
        return self.known_effects or pair_effects(self.tests, self.rows, self.pairs, conditional)

    @property
    def summary(self) -> str:
        """One sentence on what was fitted and found."""
        penalty = "" if self.lam is None else f", lambda {self.lam:.3g}"
        return (
            f"{self.n_edges:,} link{'s' * (self.n_edges != 1)} among {len(self.names):,} variables, "
            f"from {self.n_rows:,} rows ({self.settings.estimator}{penalty})."
            + ("" if self.converged else " The fit did not converge.")
        )

    def edges(self) -> pd.DataFrame:
        """source, target, strength, sign, probability, and effect with its 95% interval; largest first."""
        names, (source, target) = pd.Index(self.names), self.pairs.T
        columns = {"source": names[source], "target": names[target], "strength": self.weights}
        columns["sign"] = self.signs.astype(int)
        if self.weight_name:
            columns[self.weight_name] = self.signs * self.weights
        if self.probability is not None:
            columns["probability"] = self.probability[source, target].astype(float)
            effects = self.effects
            columns["sign"] = effects.sign.astype(int)
            columns |= {"effect": effects.effect, "effect_low": effects.low, "effect_high": effects.high}
        if self.frequencies is not None:
            columns["stability"] = self.frequencies[source, target]
        table, by = pd.DataFrame(columns), "effect" if "effect" in columns else "strength"
        return table.sort_values(by, key=abs, ascending=False, kind="stable", ignore_index=True)

    def to_networkx(self) -> "nx.Graph":
        """Every variable as a node; edges carry the columns of `edges()`, and their strength as `weight`."""
        import networkx as nx  # slow to import, and most fits never need it

        graph = nx.Graph()
        graph.add_nodes_from(self.names)
        for edge in self.edges().to_dict("records"):
            graph.add_edge(edge.pop("source"), edge.pop("target"), weight=edge["strength"], **edge)
        return graph


Member = TypeVar("Member", bound=Result, covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class ResultPath(Sequence[Member]):
    """Networks from the empty graph down, with lam falling."""

    networks: tuple[Member, ...]
    stop_reason: str | None = None
    """Why the path ends before the last penalty asked for, if it does."""

    @property
    def lambdas(self) -> Floats:
        return np.array([network.lam for network in self.networks])

    def __len__(self) -> int:
        return len(self.networks)

    @overload
    def __getitem__(self, index: int) -> Member: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Member]: ...
    def __getitem__(self, index: Any) -> Any:
        return self.networks[index]
