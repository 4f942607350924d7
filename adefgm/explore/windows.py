"""The network of a window that slides through time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.errors import DataError
from adefgm.gaussian.correlations import pearson
from adefgm.metrics import category_curves
from adefgm.parallel import parallel_map
from adefgm.progress import Progress, silent
from adefgm.results import Result
from adefgm.selection.refitting import fit_like, on_variables, own_columns, settings_like
from adefgm.selection.splits import FEWEST_ROWS, dates_of
from adefgm.table.rows import as_numbers

N_WINDOWS = 24
"""More are taken where these would leave rows out."""


@dataclass(frozen=True, eq=False)
class Windows:
    starts: pd.Index
    ends: pd.Index
    networks: tuple[Result | None, ...]
    """None for a window that is still to be fitted."""
    correlations: Floats
    """The mean size of the correlation of two columns: the marginal picture, for contrast."""
    wildest: int
    """The number of the window in which the columns vary most."""

    def table(self, groups: Mapping[str, str]) -> pd.DataFrame:
        """start, end, correlation, links and, given groups, the share within one and its chance level."""
        table = pd.DataFrame({"start": self.starts, "end": self.ends, "correlation": self.correlations})
        fitted = pd.DataFrame.from_dict(
            {k: (one.n_edges, *share_within(one, groups)) for k, one in enumerate(self.networks) if one},
            orient="index",
            columns=["links", "within_group", "chance"],
        )
        return table.join(fitted if fitted["chance"].notna().any() else fitted["links"])


def share_within(network: Result, groups: Mapping[str, str]) -> tuple[float, float]:
    """The share of links that stay within a group, and the share that chance gives. NaN where undefined."""
    curves = category_curves(network, groups)
    if not 0 < curves.chance < 1:
        return np.nan, np.nan
    return curves.precision[curves.n_edges - 1] if curves.n_edges else np.nan, curves.chance


def slide_window(
    table: pd.DataFrame,
    network: Result,
    length: int,
    progress: Progress = silent,
    landed: Callable[[Windows], None] = lambda windows: None,
) -> Windows:
    """Learn evenly spaced windows of `length` rows, which leave no row out, each as `network` was.

    `landed` is given the windows so far after each fit. The wildest window is fitted first.
    """
    table = own_columns(table, network).iloc[dates_of(table).argsort(kind="stable")]
    if not FEWEST_ROWS <= length < len(table):
        raise DataError(
            f"A window needs at least {FEWEST_ROWS} rows and room to slide, "
            f"and the table has {len(table):,}. Change its length or widen the dates."
        )
    count = max(N_WINDOWS, ceil(len(table) / length))
    firsts = np.unique(np.linspace(0, len(table) - length, count).round().astype(int))
    ordered = np.array(network.names)[~network.rows.nominal]
    numbers, pairs = pd.DataFrame(as_numbers(table[ordered])), np.triu_indices(len(ordered), 1)
    parts = [numbers[first : first + length] for first in firsts]
    correlations = np.array([pd.Series(np.abs(pearson(part.to_numpy())[pairs])).mean() for part in parts])
    wildest = int(np.argmax([(part.std() / numbers.std()).sum() for part in parts]))
    windows = Windows(table.index[firsts], table.index[firsts + length - 1], (), correlations, wildest)

    # Sorting by the reversed binary digits (0, 16, 8, 4, 20, …) fills the time axis evenly.
    order = sorted(range(len(firsts)), key=lambda k: (k != wildest, f"{k:024b}"[::-1]))
    tables = [table.iloc[firsts[k] : firsts[k] + length] for k in order]
    networks: list[Result | None] = [None] * len(firsts)
    fits = parallel_map(partial(fit_like, settings_like(network)), tables, progress)
    for k, fit in zip(order, fits, strict=True):
        networks[k] = on_variables(network.of(fit), network.names)
        windows = replace(windows, networks=tuple(networks))
        landed(windows)
    return windows
