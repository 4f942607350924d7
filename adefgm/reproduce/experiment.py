"""What every experiment provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

Row = dict[str, Any]
"""Plain numbers and text, so that it can be stored as JSON and CSV."""


@dataclass(frozen=True)
class Experiment:
    title: str
    cells: Callable[[bool], list[Row]]
    """The independent pieces of the quick (True) or the full form, as keyword arguments for `measure`."""
    measure: Callable[..., list[Row]]
    """One cell's results, given the cell and the run's `seed`."""
    summarise: Callable[[pd.DataFrame], pd.DataFrame]
    """All results as a short table."""
    findings: Callable[[pd.DataFrame], list[str]]
    """What the results say, in sentences computed from them. The first is the headline."""


def cell_seed(*numbers: int) -> int:
    """A seed for one cell, so that its result depends on neither the other cells nor their order."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def log_slope(x: pd.Series, y: pd.Series) -> tuple[float, float]:
    """The power of x that y follows, by least squares on both logarithms, and its standard error."""
    from scipy.stats import linregress  # slow to import

    line = linregress(np.log(x), np.log(y))
    return float(line.slope), float(line.stderr)
