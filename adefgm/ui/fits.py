"""The fits that pages share, so that no page repeats another's work."""

from dataclasses import dataclass
from typing import Any

from adefgm.arrays import Floats
from adefgm.datasets import Dataset
from adefgm.layout import layout, network_layout
from adefgm.progress import stage
from adefgm.results import Result, ResultPath
from adefgm.selection.problem import Problem, prepare
from adefgm.selection.rules import choose
from adefgm.settings import Settings
from adefgm.simulate import Simulation, simulate
from adefgm.ui.jobs import Job
from adefgm.ui.slow import Task, run_slow


@dataclass(frozen=True, eq=False)
class Fit:
    problem: Problem
    network: Result
    """What `adefgm.fit` gives for these settings."""
    positions: Floats
    """Where the nodes go, at every λ."""


def fit_task(dataset: Dataset, settings: Settings, label: str = "Learning the network") -> Task[Fit]:
    """`fit_task(dataset, settings).wait()` is the home page's automatic network and its layout."""

    def work(job: Job[Fit]) -> Fit:
        problem = prepare(dataset.table, settings, stage(job, 0, 0.5))
        network = choose(problem, stage(job, 0.5, 1))
        return Fit(problem, network, network_layout(network))

    return Task((dataset.digest, settings, "fit"), work, label)


def draw_table(design: dict[str, Any]) -> tuple[Simulation, Floats]:
    """The simulation with these keyword arguments, and where its nodes go."""

    def work(_: object) -> tuple[Simulation, Floats]:
        simulation = simulate(**design)
        return simulation, layout(simulation.adjacency)

    return run_slow(("simulation", *design.items()), work, "Drawing the table")


def path_task(dataset: Dataset, fit: Fit) -> Task[ResultPath]:
    """The networks at `fit.problem.lambdas`. Each joins the job's `partial` as it lands."""

    def work(job: Job[ResultPath]) -> ResultPath:
        return fit.problem.path(job, job.partial.append)

    return Task((dataset.digest, fit.problem.asked, "path"), work, "Fitting every λ")
