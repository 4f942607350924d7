"""Running experiments cell by cell, so that an interrupted run loses only its unfinished cells."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from adefgm.errors import DataError
from adefgm.parallel import parallel_map
from adefgm.progress import Progress, silent
from adefgm.reproduce.experiment import Experiment, Row
from adefgm.reproduce.figure1 import FIGURE_1
from adefgm.reproduce.figure2 import FIGURE_2
from adefgm.reproduce.importance_gap import IMPORTANCE_GAP
from adefgm.reproduce.rates import RATES
from adefgm.reproduce.sachs import SACHS
from adefgm.reproduce.store import Record, Results, save_results
from adefgm.settings import Settings
from adefgm.version import __version__

EXPERIMENTS: Mapping[str, Experiment] = {
    "figure1": FIGURE_1,
    "figure2": FIGURE_2,
    "rates": RATES,
    "importance": IMPORTANCE_GAP,
    "sachs": SACHS,
}


@dataclass(frozen=True)
class _Job:
    name: str
    cell: Row
    seed: int

    @property
    def file_name(self) -> str:
        """A hash of all that decides the result, so that a resumed run never reads another run's cells."""
        return f"{self.name}-{hashlib.sha256(repr((self, __version__)).encode()).hexdigest()[:16]}.json"

    def run(self) -> tuple[str, list[Row]]:
        rows = EXPERIMENTS[self.name].measure(**self.cell, seed=self.seed)
        return self.file_name, [self.cell | row for row in rows]


def reproduce(
    folder: Path | str,
    experiments: Iterable[str] = tuple(EXPERIMENTS),
    *,
    quick: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> dict[str, Results]:
    """Run the named experiments and store them in `folder`, resuming an interrupted run found there.

    Cells run in parallel inside `joblib.parallel_config(...)`.
    """
    Settings(seed=seed)  # refuses a bad seed before any work
    jobs = {name: _jobs(name, quick, seed) for name in experiments}
    everything = [job for group in jobs.values() for job in group]
    unfinished = Path(folder, "unfinished")
    unfinished.mkdir(parents=True, exist_ok=True)
    waiting = [job for job in everything if not (unfinished / job.file_name).exists()]
    for index, (file_name, rows) in enumerate(parallel_map(_Job.run, waiting, ordered=False)):
        draft = (unfinished / file_name).with_suffix(".draft")
        draft.write_text(json.dumps(rows))
        draft.replace(draft.with_suffix(".json"))  # an interruption leaves no half-written cell
        progress(1 - (len(waiting) - index - 1) / len(everything))

    results = {}
    for name, group in jobs.items():
        rows = [row for job in group for row in json.loads((unfinished / job.file_name).read_text())]
        command = f"adefgm reproduce {name}{' --quick' * quick} --seed {seed}"
        results[name] = Results(pd.DataFrame(rows), Record(command, seed, quick, __version__))
        save_results(name, results[name], Path(folder))
    for job in everything:
        (unfinished / job.file_name).unlink()
    with suppress(OSError):  # another run's cells stay
        unfinished.rmdir()
    return results


def _jobs(name: str, quick: bool, seed: int) -> list[_Job]:
    if name not in EXPERIMENTS:
        raise DataError(f"There is no experiment {name!r}. Choose from {', '.join(EXPERIMENTS)}.")
    return [_Job(name, cell, seed) for cell in EXPERIMENTS[name].cells(quick)]
