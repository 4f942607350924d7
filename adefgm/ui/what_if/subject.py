"""What every question starts from: the table, its network, and how its returns are put to a reader."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import streamlit as st

from adefgm.datasets import Dataset
from adefgm.estimators import ESTIMATORS
from adefgm.explore.portfolio import in_percent
from adefgm.plots.edge_sets import EdgeSet, plain_edges
from adefgm.plots.network import NodeValues, network_figure
from adefgm.results import Result
from adefgm.selection.refitting import settings_like
from adefgm.settings import Settings
from adefgm.ui.charts import show_figure
from adefgm.ui.fits import fit_task
from adefgm.ui.jobs import Job
from adefgm.ui.slow import Task

Value = TypeVar("Value")
Work = Callable[[pd.DataFrame, Result, Job[Value]], Value]

QUICK_SECONDS = 0.5
"""An answer that comes this soon needs no picture to fill the wait."""


@dataclass(frozen=True, eq=False)
class Subject:
    dataset: Dataset
    settings: Settings

    @property
    def network(self) -> Result:
        """The Network page's."""
        return fit_task(self.dataset, self.settings).wait().network

    def with_estimator(self, estimator: str) -> "Subject":
        """Keeps only the settings that every estimator takes."""
        kept = {name: getattr(self.settings, name) for name in ("background", "adjust_for", "kinds", "seed")}
        return Subject(self.dataset, Settings(estimator, **kept))

    def with_model(self) -> tuple["Subject", str]:
        """The default estimator in place of one with no model to draw from, and a sentence that says so."""
        estimator = ESTIMATORS[self.settings.estimator]
        if "basis" in estimator.options:
            return self, ""
        note = f"{estimator.title} has no model to draw from, so this uses the default estimator. "
        return self.with_estimator(Settings.estimator), note

    def task(self, question: Hashable, work: Work[Value], label: str) -> Task[Value]:
        """Slow work on the table and its network. `question` holds whatever else the answer depends on."""
        table, network = self.dataset.table, self.network
        key = (self.dataset.digest, self.settings, "what if", question)
        return Task(key, lambda job: work(table, network, job), label)

    def ask(self, question: Hashable, work: Work[Value], label: str) -> Value:
        """The result of `task`. While that takes long, the network itself is shown."""
        task, place = self.task(question, work, label), st.empty()
        if not task.ask().wait(QUICK_SECONDS):
            with place.container():
                bar = st.container()
                st.caption("Meanwhile, this is the network that the question starts from.")
                self.show_network(self.network, "meanwhile")
                with bar:
                    task.follow()
            place.empty()
        return task.wait()

    def show_network(
        self, network: Result, key: str, edges: Sequence[EdgeSet] | None = None, **options: Any
    ) -> None:
        """Any network of these variables, laid out as on the Network page. `options` go to the figure."""
        fit, dataset = fit_task(self.dataset, self.settings).wait(), self.dataset
        positions = fit.positions[pd.Index(fit.network.names).get_indexer(network.names)]
        edges = edges or plain_edges(network)
        figure = network_figure(network.names, positions, edges, dataset.groups, dataset.labels, **options)
        show_figure(figure, key, alt=f"A network of {len(network.names):,} variables")

    def show_on_network(self, title: str, values: pd.Series, key: str) -> None:
        """The network with each node coloured and sized by its value."""
        shown = NodeValues(title, values.to_dict(), "+.2f")
        self.show_network(self.network, key, height=440, colours=shown, sizes=shown)

    def method(self) -> str:
        lam = settings_like(self.network).lam
        if lam is None:
            return "Every fit picks its links by the same automatic rule."
        return f"Every fit keeps the whole table's λ ({lam:.3g})."


@dataclass(frozen=True)
class Moves:
    """Converts between a table's returns and the price moves, in percent, that people type and read."""

    log: bool
    factor: float

    @classmethod
    def of(cls, dataset: Dataset) -> "Moves | None":
        """None unless the table holds returns. Those that a file gives as such are price moves already."""
        if not dataset.is_returns:
            return None
        if in_percent(dataset.table):
            return cls(False, 1)
        return cls(dataset.logarithmic, 100)

    def shown(self, returns: Any) -> Any:
        return self.factor * (np.expm1(returns) if self.log else returns)

    def meant(self, percent: float) -> float:
        return float(np.log1p(percent / self.factor) if self.log else percent / self.factor)


def signed(percent: float) -> str:
    return f"{percent:+z.1f}%".replace("-", "−")


def show_headline(text: str) -> None:
    """The answer in a sentence. `text` is Markdown, so names in it must be escaped."""
    st.container(key="headline").markdown(text)


def warn_if_unconverged(*networks: Result) -> None:
    if not all(network.converged for network in networks):
        st.warning("A fit stopped before it converged, so its weakest links may be wrong.")
