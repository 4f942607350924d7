"""What a fit returns. Everything downstream reads these, and nothing changes them."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd
from scipy import sparse

from adefgm.arrays import Bools, Floats, Ints
from adefgm.errors import DataError
from adefgm.settings import Settings
from adefgm.table.rows import Rows

if TYPE_CHECKING:
    import networkx as nx
    import plotly.graph_objects as go

    from adefgm.additive.model import AdditiveModel
    from adefgm.background import Background
    from adefgm.selection.evidence import Evidence

_SHOWN = 10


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
class Network:
    rows: Rows
    """What was fitted: the table less its background."""
    lam: float
    converged: bool
    settings: Settings
    """Fitting the same table with these gives this network."""
    pairs: Ints
    """Edges x 2 column numbers, the smaller first; the strongest edge first."""
    weights: Floats
    """Each edge's strength."""
    signs: Floats
    """+1 where the two variables rise together on the whole, -1 where one falls as the other rises,
    and 0 where one is a category without an order."""
    nearness: Floats
    """How near each pair is to being an edge, in the order of `numpy.triu_indices(p, 1)`."""
    shrunken: Floats | None = None
    """For links that were fitted without a penalty: how far into a fit at the penalty `lam` each is."""
    background: "Background | None" = None
    """What was found over the graph and accounted for."""
    evidence: "Evidence | None" = None
    """The tests of every pair, if the fit needed them."""
    model: "AdditiveModel | None" = None
    sparse_precision: sparse.csr_array | None = None
    regressions: sparse.csr_array | None = None
    """For `neighborhood`: column s holds the slopes of standardised variable s on the others."""
    weight_name: str | None = None
    """What signs * weights is, where it has a name: "partial_correlation" or "correlation"."""
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """Plain sentences on anything the reader should know about this fit."""
    selection: Selection | None = None
    stability: Floats | None = None
    """p x p selection frequencies, set by `adefgm.edge_stability`."""
    groups: Mapping[str, str] = field(default_factory=dict)
    """Each variable's sector or other group, if the table came as a `Dataset`."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Likewise its long name."""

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
    def summary(self) -> str:
        """One sentence on what was fitted and found."""
        # The automatic network is not a penalised fit, so its `lam` would mislead.
        penalty = f", lambda {self.lam:.3g}" if self.shrunken is None else ""
        return (
            f"{self.n_edges:,} link{'s' * (self.n_edges != 1)} among {len(self.names):,} variables, "
            f"from {self.n_rows:,} rows ({self.settings.estimator}{penalty})."
            + ("" if self.converged else " The fit did not converge.")
        )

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

    def sample(self, n: int, given: Mapping[str, Any] | None = None, seed: int = 0) -> pd.DataFrame:
        """Draw n rows in the data's own units, holding the `given` variables fixed."""
        from adefgm.joint.outcomes import draw_outcomes

        return draw_outcomes(self, n, dict({} if given is None else given), seed).rows

    def plot(
        self, groups: Mapping[Any, Any] | None = None, focus: str | None = None, height: int = 560
    ) -> "go.Figure":
        """The app's picture. `groups` maps variables to groups, which get a colour each.

        `focus` names a variable, and zooms to it and its neighbours.
        """
        from adefgm.layout import network_layout
        from adefgm.plots.edge_sets import plain_edges
        from adefgm.plots.network import network_figure

        known = pd.Series(self.groups if groups is None else groups, dtype=object).dropna().rename(index=str)
        if len(known) and not known.index.isin(self.names).any():
            raise DataError(f"groups names no variable. Give it as in {{{self.names[0]!r}: 'a group'}}.")
        if focus is not None and focus not in self.names:
            raise DataError(f"There is no variable {focus!r} to focus on. Check its spelling.")
        positions, edges = network_layout(self), plain_edges(self)
        return network_figure(self.names, positions, edges, dict(known.map(str)), self.labels, focus, height)

    def __repr__(self) -> str:
        return f"<Network: {self.summary}>"

    def _repr_html_(self) -> str:
        more = [f"The first {_SHOWN} rows of edges():"] * (self.n_edges > _SHOWN)
        background = [self.background.sentence] if self.background else []
        return _display([self.summary, *background, *self.notes, *more], self.edges().head(_SHOWN))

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

    def plot(self, lam: float | None = None) -> "go.Figure":
        """The strongest edges' signed strengths against the penalty, with a line at `lam`."""
        from adefgm.plots.penalty import coefficient_paths_figure

        if not self.networks:
            raise DataError(f"This path has no network to draw. {self.stop_reason}")
        return coefficient_paths_figure(self, lam)

    def __repr__(self) -> str:
        if not self.networks:
            return f"<Path: no network. {self.stop_reason}>"
        first, last = self[0], self[-1]
        return (
            f"<Path: {len(self)} networks of {len(first.names):,} variables ({first.settings.estimator}), "
            f"with {first.n_edges:,} to {last.n_edges:,} links as lambda falls from {first.lam:.3g} to "
            f"{last.lam:.3g}.{' It ended early; see stop_reason.' if self.stop_reason else ''}>"
        )

    def _repr_html_(self) -> str:
        members = pd.DataFrame({"lam": self.lambdas, "links": [network.n_edges for network in self]})
        return _display([repr(self)[1:-1]], members)

    def __len__(self) -> int:
        return len(self.networks)

    @overload
    def __getitem__(self, index: int) -> Network: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Network]: ...
    def __getitem__(self, index: Any) -> Any:
        return self.networks[index]


def _display(sentences: Sequence[str], table: pd.DataFrame) -> str:
    """For a notebook. The classes keep it from reading dollar signs in names as mathematics."""
    text = "".join(f"<p>{html.escape(sentence)}</p>" for sentence in sentences)
    rows = table.to_html(border=0, float_format="{:.3g}".format) if len(table) else ""
    return f'<div class="tex2jax_ignore mathjax_ignore">{text}{rows}</div>'
