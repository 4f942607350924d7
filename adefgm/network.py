"""What users hold: a fit, with a method for each question that can be put to it."""

import html
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from adefgm.errors import DataError
from adefgm.explore.arrows import ArrowView, arrow_table, inspect_arrow, strongest_lead
from adefgm.explore.centrality import case_dropping, node_table, predictability
from adefgm.explore.draws import draw_outcomes
from adefgm.explore.edge import EdgeView, inspect_edge
from adefgm.explore.node import NodeView, inspect_node
from adefgm.explore.outcome import Outcome, outcome_of
from adefgm.explore.shock import Shock, shock
from adefgm.layout import network_layout
from adefgm.plots.edge_sets import plain_edges
from adefgm.plots.network import NodeValues, network_figure
from adefgm.plots.penalty import coefficient_paths_figure
from adefgm.progress import Progress, reporting
from adefgm.results import Result, ResultPath
from adefgm.selection.between import between_subjects
from adefgm.selection.stability import edge_stability
from adefgm.table.checking import AnyTable

_SHOWN = 10


class Network(Result):
    @property
    def table(self) -> pd.DataFrame:
        """The rows that were fitted, in the data's own units."""
        if self.background is None:
            raise DataError("This network has no table. Use one that adefgm.fit returned.")
        return self.background.table

    def nodes(self, groups: Mapping[str, str] | None = None) -> pd.DataFrame:
        """Each variable's links, strength, expected influence, bridge strength and predictability."""
        return node_table(self, groups)

    def case_dropping(self, groups: Mapping[str, str] | None = None) -> pd.Series:
        """The share of the rows that each centrality can lose and still keep its order, as in bootnet."""
        return case_dropping(self, groups)

    def outcome(self, name: str | None = None) -> Outcome:
        """What bears directly on a variable, by default the fit's `target`, and what clearly does not."""
        if (name := self.settings.target if name is None else name) is None:
            raise DataError(f"Name the outcome, as in outcome({self.names[0]!r}), or fit with target=.")
        return outcome_of(self, name)

    def node(self, name: str) -> NodeView:
        """A variable's neighbours, and how well they predict it on held-out rows."""
        return inspect_node(self, self.table, name)

    def link(self, source: str, target: str) -> EdgeView:
        """A link's shape, and what it does to the distribution of `target`."""
        return inspect_edge(self, self.table, source, target)

    def arrows(self) -> pd.DataFrame:
        """source, target, lag, probability, and effect with its 95% interval; strongest first.

        An arrow says that the source's past helps to predict the target. A variable's own past is listed too.
        """
        return arrow_table(self)

    def arrow(self, source: str, target: str, lag: int | None = None) -> ArrowView:
        """An arrow's shape: the target against the source's earlier values."""
        return inspect_arrow(self, source, target, lag)

    @property
    def lead(self) -> str:
        """A sentence on the strongest arrow between two variables, or that there is none."""
        return strongest_lead(self)

    @cached_property
    def between(self) -> "Network | None":
        """The network of the subjects' usual levels, in a panel with enough subjects."""
        result = between_subjects(self)
        return None if result is None else Network.of(result, groups=self.groups, labels=self.labels)

    def stability(self, n_subsamples: int = 50, progress: Progress | bool = False) -> "Network":
        """This network, whose `edges()` also give the share of half-samples that choose each link."""
        with reporting(progress) as report:
            return self.of(edge_stability(self.table, self, n_subsamples, report))

    def shock(
        self,
        given: Mapping[str, Any],
        as_of: date | str | None = None,
        steps: int = 1,
        *,
        table: AnyTable = None,
        baskets: Mapping[str, Mapping[str, float]] = {},
        seed: int = 0,
    ) -> Shock:
        """What the other variables do when the `given` ones are held, on the row after `as_of` if it is set.

        With several `steps`, the result's `path()` and `portfolio()` also cover the rows that follow.
        `table` may run past the fitted rows. `baskets` names weighted sums of variables that can be held.
        """
        return shock(
            self.table if table is None else table,
            self,
            given,
            seed,
            as_of=as_of,
            baskets=baskets,
            steps=steps,
        )

    def sample(self, n: int, given: Mapping[str, Any] | None = None, seed: int = 0) -> pd.DataFrame:
        """Draw n rows in the data's own units, holding the `given` variables fixed."""
        return draw_outcomes(self, n, dict({} if given is None else given), seed).rows

    def plot(
        self,
        groups: Mapping[Any, Any] | None = None,
        focus: str | None = None,
        height: int = 560,
        rings: bool = False,
    ) -> go.Figure:
        """The app's picture. `groups` maps variables to groups, which get a colour each.

        `focus` names a variable, and zooms to it and its neighbours. `rings` shows each one's predictability.
        """
        known = pd.Series(self.groups if groups is None else groups, dtype=object).dropna().rename(index=str)
        if len(known) and not known.index.isin(self.names).any():
            raise DataError(f"groups names no variable. Give it as in {{{self.names[0]!r}: 'a group'}}.")
        if focus is not None and focus not in self.names:
            raise DataError(f"There is no variable {focus!r} to focus on. Check its spelling.")
        positions, edges = network_layout(self), plain_edges(self)
        shares = (
            NodeValues("Predictability", predictability(self)["predictability"].to_dict()) if rings else None
        )
        return network_figure(
            self.names, positions, edges, dict(known.map(str)), self.labels, focus, height, rings=shares
        )

    def __repr__(self) -> str:
        return f"<Network: {self.summary}>"

    def _repr_html_(self) -> str:
        more = [f"The first {_SHOWN} rows of edges():"] * (self.n_edges > _SHOWN)
        background = [self.background.sentence] if self.background else []
        return _display([self.summary, *background, *self.notes, *more], self.edges().head(_SHOWN))


class Path(ResultPath[Network]):
    def plot(self, lam: float | None = None) -> go.Figure:
        """The strongest edges' signed strengths against the penalty, with a line at `lam`."""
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


def _display(sentences: Sequence[str], table: pd.DataFrame) -> str:
    """For a notebook. The classes keep it from reading dollar signs in names as mathematics."""
    text = "".join(f"<p>{html.escape(sentence)}</p>" for sentence in sentences)
    rows = table.to_html(border=0, float_format="{:.3g}".format) if len(table) else ""
    return f'<div class="tex2jax_ignore mathjax_ignore">{text}{rows}</div>'
