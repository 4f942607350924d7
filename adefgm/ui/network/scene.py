"""The network that the home page is showing, with all that its parts need to know about it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

from adefgm.datasets import Dataset
from adefgm.results import Network, Path
from adefgm.ui.fits import Fit
from adefgm.ui.jobs import Job
from adefgm.ui.slow import Task

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Scene:
    dataset: Dataset
    fit: Fit
    path: Task[Path]
    network: Network
    whole: Network | None = None
    """If only the sure links are kept: the network before that."""
    rule: str = ""
    """What those links have, as in "a probability of at least 90%"."""

    def task(self, name: object, work: Callable[[Job[Result]], Result], label: str) -> Task[Result]:
        """Slow work on this very network."""
        return Task((self.dataset.digest, self.fit.problem.asked, self.network.settings, name), work, label)

    def edges(self) -> pd.DataFrame:
        """The network's table of links. It keeps their tests and effects, which are slow the first time."""
        self.task("edges", lambda job: self.network.edges(), "Measuring the links").wait()
        return self.network.edges()
