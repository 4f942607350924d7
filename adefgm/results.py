"""What a fit returns. Everything downstream reads these, and nothing changes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd
from scipy import sparse

from adefgm.arrays import Bools, Floats, Ints
from adefgm.settings import Settings
from adefgm.table.rows import Rows

if TYPE_CHECKING:
    import networkx as nx

    from adefgm.additive.model import AdditiveModel
    from adefgm.background import Background
    from adefgm.selection.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Selection:
    """How the penalty was chosen: a criterion at each penalty that was tried, largest first."""

    rule: str
    criterion: str
    """What `scores` holds, worded as an axis label."""
    lambdas: Floats
    scores: Floats
    summary: str
    """A plain sentence on the choice."""


@dataclass(frozen=True, eq=False)
class Network:
    rows: Rows = field(repr=False)
    """What was fitted: the table less its background."""
    lam: float
    converged: bool
    settings: Settings
    """Fitting the same table with these gives this network."""
    pairs: Ints = field(repr=False)
    """Edges x 2 column numbers, the smaller first; the strongest edge first."""
    weights: Floats = field(repr=False)
    """Each edge's strength."""
    signs: Floats = field(repr=False)
    """+1 where the two variables rise together on the whole, -1 where one falls as the other rises,
    and 0 where one is a category without an order."""
    nearness: Floats = field(repr=False)
    """How near each pair is to being an edge, in the order of `numpy.triu_indices(p, 1)`."""
    shrunken: Floats | None = field(default=None, repr=False)
    """For links that were fitted without a penalty: how far into a fit at the penalty `lam` each is."""
    background: "Background | None" = None
    """What was found over the graph and accounted for."""
    evidence: "Evidence | None" = field(default=None, repr=False)
    """The tests of every pair, if the fit needed them."""
    model: "AdditiveModel | None" = field(default=None, repr=False)
    sparse_precision: sparse.csr_array | None = field(default=None, repr=False)
    regressions: sparse.csr_array | None = field(default=None, repr=False)
    """For `neighborhood`: column s holds the slopes of standardised variable s on the others."""
    weight_name: str | None = None
    """What signs * weights is, where it has a name: "partial_correlation" or "correlation"."""
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """Plain sentences on anything the reader should know about this fit."""
    selection: Selection | None = field(default=None, repr=False)
    stability: Floats | None = field(default=None, repr=False)
    """p x p selection frequencies, set by `adefgm.edge_stability`."""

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
    def tests(self) -> "Evidence | None":
        """`evidence`, made on demand if the fit needed none. None for a graph that comes without its rows."""
        from adefgm.selection.certainty import tests_for

        return self.evidence or (tests_for(self) if self.n_values else None)

    @property
    def probability(self) -> Floats | None:
        """p x p: the chance that each pair is a link, given all the other variables."""
        return None if self.tests is None else self.tests.probability

    @cached_property
    def _effects(self) -> pd.DataFrame:
        from adefgm.selection.effects import link_effects

        return link_effects(self)

    @property
    def n_edges(self) -> int:
        return len(self.pairs)

    @property
    def adjacency(self) -> Bools:
        return self._matrix(np.ones(self.n_edges, bool))

    @property
    def strength(self) -> Floats:
        return self._matrix(self.weights)

    @property
    def signed_strength(self) -> Floats:
        return self._matrix(self.signs * self.weights)

    @property
    def precision(self) -> Floats | None:
        """The inverse covariance on the correlation scale, for the estimators that have one."""
        return None if self.sparse_precision is None else self.sparse_precision.toarray()

    @property
    def partial_correlation(self) -> Floats | None:
        """Signed, zero off the graph and on the diagonal, for the estimators that have one."""
        return self.signed_strength if self.weight_name == "partial_correlation" else None

    def ranking(self) -> Ints:
        """Every pair, as rows of two column numbers: the edges, then the rest by nearness.

        Edges come in the order of their strength under the penalty `lam`.
        """
        source, target = np.triu_indices(len(self.names), 1)
        outside = np.flatnonzero(~self.adjacency[source, target])
        order = outside[np.argsort(-self.nearness[outside])]
        edges = self.pairs if self.shrunken is None else self.pairs[np.argsort(-self.shrunken, kind="stable")]
        return np.concatenate([edges, np.column_stack([source[order], target[order]])])

    def edges(self) -> pd.DataFrame:
        """source, target, strength, sign, probability, and effect with its 95% interval; strongest first."""
        names, (source, target) = pd.Index(self.names), self.pairs.T
        columns = {"source": names[source], "target": names[target], "strength": self.weights}
        columns["sign"] = self.signs.astype(int)
        if self.weight_name:
            columns[self.weight_name] = self.signs * self.weights
        if self.probability is not None:
            columns["probability"] = self.probability[source, target].astype(float)
            columns |= dict(self._effects)
        if self.stability is not None:
            columns["stability"] = self.stability[source, target]
        return pd.DataFrame(columns)

    def to_networkx(self) -> "nx.Graph":
        """Every variable as a node; edges carry the columns of `edges()`, and their strength as `weight`."""
        import networkx as nx  # slow to import, and most fits never need it

        graph = nx.Graph()
        graph.add_nodes_from(self.names)
        for edge in self.edges().to_dict("records"):
            graph.add_edge(edge.pop("source"), edge.pop("target"), weight=edge["strength"], **edge)
        return graph

    def sample(self, n: int, given: Mapping[str, float] | None = None, seed: int = 0) -> pd.DataFrame:
        """Draw n rows in the data's own units, holding the `given` variables fixed."""
        from adefgm.joint.draw import draw

        return draw(self, n, dict({} if given is None else given), seed)

    def _matrix(self, entries: Floats) -> Floats:
        matrix = np.zeros((len(self.names),) * 2, entries.dtype)
        matrix[self.pairs[:, 0], self.pairs[:, 1]] = matrix[self.pairs[:, 1], self.pairs[:, 0]] = entries
        return matrix


@dataclass(frozen=True, eq=False)
class Path(Sequence[Network]):
    """Networks from the empty graph down, with lam falling."""

    networks: tuple[Network, ...]
    stop_reason: str | None = None
    """Why the path ends before the last penalty asked for, if it does."""

    @property
    def lambdas(self) -> Floats:
        return np.array([network.lam for network in self.networks])

    def __len__(self) -> int:
        return len(self.networks)

    @overload
    def __getitem__(self, index: int) -> Network: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Network]: ...
    def __getitem__(self, index: Any) -> Any:
        return self.networks[index]
