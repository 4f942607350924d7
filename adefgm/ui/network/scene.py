"""The network that the home page is showing, with all that its parts need to know about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from adefgm.datasets import Dataset
from adefgm.explore.summary import score_curves
from adefgm.metrics import Curves
from adefgm.plots.edge_sets import EdgeSet
from adefgm.plots.network import network_figure
from adefgm.results import Result, ResultPath
from adefgm.ui.fits import Fit
from adefgm.ui.jobs import Job
from adefgm.ui.slow import Task

Value = TypeVar("Value")
# A class asks for the same picture at once, and Plotly is slow to build it. Nobody may change the result.
_network_figure = st.cache_resource(max_entries=8, show_spinner=False)(network_figure)


@dataclass(frozen=True, eq=False)
class Scene:
    dataset: Dataset
    fit: Fit
    path: Task[ResultPath]
    network: Result
    whole: Result | None = None
    """If only the sure links are kept: the network before that."""
    rule: str = ""
    """What those links have, as in "a probability of at least 90%"."""
    caveat: str = ""
    """A sentence for the headline while the stability is still being computed."""

    def task(self, name: object, work: Callable[[Job[Value]], Value], label: str) -> Task[Value]:
        """Slow work on this very network."""
        return Task((self.dataset.digest, self.fit.problem.asked, self.network.settings, name), work, label)

    def figure(
        self, edges: Sequence[EdgeSet], groups: Mapping[str, str] | None = None, **options: Any
    ) -> go.Figure:
        """These edges between the page's nodes. `options` go to `network_figure`."""
        groups, labels = groups or self.dataset.groups, self.dataset.labels
        return _network_figure(self.network.names, self.fit.positions, edges, groups, labels, **options)

    @cached_property
    def edges(self) -> pd.DataFrame:
        """The network's table of links. Its tests and effects are slow, and do not change with stability."""
        edges = self.task("edges", lambda job: self.network.edges(), "Measuring the links").wait()
        edges, stability = edges.drop(columns="stability", errors="ignore"), self.network.frequencies
        ends = [pd.Index(self.network.names).get_indexer(edges[end]) for end in ("source", "target")]
        return edges if stability is None else edges.assign(stability=stability[*ends])

    @cached_property
    def curves(self) -> Curves | None:
        return score_curves(self.network, self.dataset)
