"""The table and network that every question starts from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd
import streamlit as st

from adefgm.datasets import Dataset
from adefgm.progress import Progress
from adefgm.results import Network
from adefgm.selection.refitting import settings_like
from adefgm.settings import Settings
from adefgm.ui.fits import Fit, fit_task
from adefgm.ui.jobs import Job
from adefgm.ui.slow import Task

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Subject:
    dataset: Dataset
    settings: Settings

    def fit(self) -> Fit:
        """The home page's network."""
        return fit_task(self.dataset, self.settings).wait()

    def task(
        self, question: Hashable, work: Callable[[pd.DataFrame, Network, Job[Result]], Result], label: str
    ) -> Task[Result]:
        """Slow work on the table and its network. `question` holds whatever else the answer depends on."""
        table, network = self.dataset.table, self.fit().network
        key = (self.dataset.digest, self.settings, "what if", question)
        return Task(key, lambda job: work(table, network, job), label)

    def ask(
        self, question: Hashable, work: Callable[[pd.DataFrame, Network, Progress], Result], label: str
    ) -> Result:
        return self.task(question, work, label).wait()

    def method(self) -> str:
        lam = settings_like(self.fit().network).lam
        if lam is None:
            return "Every fit picks its links by the same automatic rule."
        return f"Every fit keeps the whole table's λ ({lam:.3g})."


def show_headline(text: str) -> None:
    """The answer in a sentence. `text` is Markdown, so names in it must be escaped."""
    st.container(key="headline").markdown(text)


def warn_if_unconverged(*networks: Network) -> None:
    if not all(network.converged for network in networks):
        st.warning("A fit stopped before it converged, so its weakest links may be wrong.")
