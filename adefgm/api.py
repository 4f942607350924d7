"""The functions that most callers need."""

from dataclasses import replace
from typing import Any

import pandas as pd

from adefgm.arrays import Floats
from adefgm.progress import Progress, silent, stage
from adefgm.results import Network, Path
from adefgm.selection.problem import prepare
from adefgm.selection.rules import choose
from adefgm.settings import Settings


def fit(
    table: pd.DataFrame | Floats,
    settings: Settings | None = None,
    *,
    progress: Progress = silent,
    **options: Any,
) -> Network:
    """Learn the network of a table whose rows are observations and whose columns are variables.

    `options` are the fields of `Settings`. Without any, the background, the basis and the links all come
    from the data.
    """
    problem = prepare(table, replace(settings or Settings(), **options), stage(progress, 0, 0.5))
    return choose(problem, stage(progress, 0.5, 1))


def fit_path(
    table: pd.DataFrame | Floats,
    settings: Settings | None = None,
    *,
    progress: Progress = silent,
    **options: Any,
) -> Path:
    """Learn a network at each of `n_lambdas` penalties, from the empty graph's down to `min_ratio` of it."""
    return prepare(table, replace(settings or Settings(), **options), choosing=False).path(progress)
