"""The functions that most callers need."""

from dataclasses import replace
from typing import Any

import pandas as pd

from adefgm.arrays import Floats
from adefgm.progress import Progress, silent
from adefgm.results import Network, Path
from adefgm.selection import choose
from adefgm.selection.problem import Problem
from adefgm.settings import Settings


def fit(
    table: pd.DataFrame | Floats,
    settings: Settings | None = None,
    *,
    progress: Progress = silent,
    **options: Any,
) -> Network:
    """Learn the network of a table whose rows are observations and whose columns are variables.

    `options` are the fields of `Settings`. Without any, the basis and the penalty come from the data.
    """
    return choose(Problem(table, replace(settings or Settings(), **options)), progress)


def fit_path(
    table: pd.DataFrame | Floats,
    settings: Settings | None = None,
    *,
    progress: Progress = silent,
    **options: Any,
) -> Path:
    """Learn a network at each of `n_lambdas` penalties, from the empty graph's down to `min_ratio` of it."""
    return Problem(table, replace(settings or Settings(), **options)).path(progress)
