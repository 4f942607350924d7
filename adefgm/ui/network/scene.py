"""The network that the home page is showing, with all that its parts need to know about it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from adefgm.datasets import Dataset
from adefgm.results import Network, Path
from adefgm.selection.stability import edge_stability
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

    def task(self, name: object, work: Callable[[Job[Result]], Result], label: str) -> Task[Result]:
        """Slow work on this very network."""
        return Task((self.dataset.digest, self.fit.problem.asked, self.network.settings, name), work, label)

    @property
    def stability(self) -> Task[Network]:
        return self.task(
            "stability",
            lambda job: edge_stability(self.dataset.table, self.network, progress=job),
            "Refitting on subsamples",
        )
