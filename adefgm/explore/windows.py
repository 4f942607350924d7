"""The network of a window that slides through time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.errors import DataError
from adefgm.explore.changes import MIN_PERIOD_ROWS, dates_of
from adefgm.gaussian.correlations import pearson
from adefgm.metrics import category_curves
from adefgm.parallel import parallel_map
from adefgm.progress import Progress, silent
from adefgm.results import Network
from adefgm.selection.refitting import fit_like, settings_like

MAX_WINDOWS = 24


@dataclass(frozen=True, eq=False)
class Windows:
    starts: pd.DatetimeIndex
    ends: pd.DatetimeIndex
    networks: tuple[Network, ...]
    correlations: Floats
    """The mean size of the correlation of two columns: the marginal picture, for contrast."""
    wildest: int
    """The number of the window in which the columns vary most."""

    def table(self, groups: Mapping[str, str]) -> pd.DataFrame:
        """start, end, correlation, links and, given groups, the share within one and its chance level."""
        table = pd.DataFrame({"start": self.starts, "end": self.ends, "correlation": self.correlations})
        table["links"] = [network.n_edges for network in self.networks]
        curves = [category_curves(network, groups) for network in self.networks]
        if 0 < curves[0].chance < 1:
            table["within_group"] = [c.precision[c.n_edges - 1] if c.n_edges else np.nan for c in curves]
            table["chance"] = curves[0].chance
        return table


def slide_window(table: pd.DataFrame, network: Network, length: int, progress: Progress = silent) -> Windows:
    """Learn evenly spaced windows of `length` rows, from the first to the last, each as `network` was."""
    order = dates_of(table).argsort(kind="stable")
    table = table.iloc[order]
    if not MIN_PERIOD_ROWS <= length < len(table):
        raise DataError(
            f"A window needs at least {MIN_PERIOD_ROWS} rows and room to slide, "
            f"and the table has {len(table):,}. Change its length or widen the dates."
        )
    firsts = np.unique(np.linspace(0, len(table) - length, MAX_WINDOWS).round().astype(int))
    tables = [table.iloc[first : first + length] for first in firsts]
    networks = tuple(parallel_map(partial(fit_like, settings_like(network)), tables, progress))
    pairs = np.triu_indices(table.shape[1], 1)
    correlations = np.array([np.abs(pearson(window.to_numpy(float))[pairs]).mean() for window in tables])
    wildest = int(np.argmax([(window.std() / table.std()).mean() for window in tables]))
    return Windows(table.index[firsts], table.index[firsts + length - 1], networks, correlations, wildest)
