"""How two networks differ, and how much difference resampling alone would make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.errors import DataError
from adefgm.metrics import score_graph
from adefgm.parallel import parallel_map
from adefgm.progress import Progress, silent
from adefgm.results import Network
from adefgm.selection.refitting import fit_like, on_variables, settings_like
from adefgm.table.checking import list_names

MIN_PERIOD_ROWS = 20
N_RESAMPLES = 9
"""A change that is only noise beats all nine about one time in ten."""
BLOCK = 5
"""Rows are dealt in runs this long, because calm and wild days come in spells."""

Period = tuple[date | str, date | str]
"""The first and the last day, both included."""


@dataclass(frozen=True, eq=False)
class Change:
    """Two networks on the same variables."""

    before: Network
    after: Network

    @property
    def counts(self) -> dict[str, int]:
        scores = score_graph(self.after.adjacency, self.before.adjacency)
        return {"kept": scores.found, "gained": scores.false, "lost": scores.missed}

    @property
    def share(self) -> float:
        """Of the links in either network, the share that is in only one."""
        counts = self.counts
        return (counts["gained"] + counts["lost"]) / max(sum(counts.values()), 1)

    def edges(self) -> pd.DataFrame:
        """source, target, change, and the strength before and after; changed links first, strongest first."""
        before, after = (
            network.edges().set_index(["source", "target"])["strength"]
            for network in (self.before, self.after)
        )
        table = pd.concat({"before": before, "after": after}, axis=1).fillna(0.0)
        kept = (table > 0).all(axis=1)
        order = np.lexsort((-table.max(axis=1), kept))
        table.insert(0, "change", np.where(kept, "kept", np.where(table["after"] > 0, "gained", "lost")))
        return table.iloc[order].reset_index()


def without_factor(table: pd.DataFrame, network: Network) -> Change:
    """From the network with the common factor left in to the one with it accounted for."""
    settings = settings_like(network)
    parts = set(network.background.parts if network.background else ())
    both = (replace(settings, background=chosen) for chosen in (parts - {"factors"}, parts | {"factors"}))
    return Change(*(network if one == settings else fit_like(one, table) for one in both))


def without_variables(table: pd.DataFrame, network: Network, dropped: Sequence[str]) -> Change:
    """What happens among the other variables when these are no longer accounted for."""
    if unknown := [name for name in dropped if name not in table.columns]:
        raise DataError(f"There is no column {list_names(unknown)} to drop. Use the table's own names.")
    rest = table.drop(columns=list(dropped))
    if rest.shape[1] < 2:
        raise DataError("A network needs at least 2 columns. Drop fewer.")
    return Change(on_variables(network, list(rest.columns)), fit_like(settings_like(network), rest))


def between_periods(table: pd.DataFrame, network: Network, first: Period, second: Period) -> Change:
    """From the first period's network to the second's, both learned as `network` was."""
    return Change(
        *parallel_map(partial(fit_like, settings_like(network)), _period_tables(table, first, second))
    )


def reshuffled_changes(
    table: pd.DataFrame, network: Network, first: Period, second: Period, progress: Progress = silent
) -> Floats:
    """The share of links that changes when the two periods' rows are dealt between them at random."""
    tables = _period_tables(table, first, second)
    work = partial(
        _reshuffled_change, partial(fit_like, settings_like(network)), pd.concat(tables), len(tables[0])
    )
    return np.array(list(parallel_map(work, range(N_RESAMPLES), progress)))


def resampled_changes(table: pd.DataFrame, network: Network, progress: Progress = silent) -> Floats:
    """The share of links that changes on refitting a random half of the rows.

    Half the rows stray from all of them about as far as all of them stray from the truth.
    """
    work = partial(_halved_change, partial(fit_like, settings_like(network)), table, network)
    return np.array(list(parallel_map(work, range(N_RESAMPLES), progress)))


def dates_of(table: pd.DataFrame) -> pd.DatetimeIndex:
    """Each row's calendar day."""
    if not isinstance(table.index, pd.DatetimeIndex):
        raise DataError("This question needs dated rows, and this table has no dates. Choose other data.")
    return table.index.tz_localize(None).normalize()


def _period_tables(table: pd.DataFrame, first: Period, second: Period) -> list[pd.DataFrame]:
    days = dates_of(table)
    inside = [(days >= pd.Timestamp(start)) & (days <= pd.Timestamp(end)) for start, end in (first, second)]
    for which, rows in zip(("first", "second"), inside, strict=True):
        if rows.sum() < MIN_PERIOD_ROWS:
            raise DataError(
                f"The {which} period has {rows.sum()} rows and needs at least {MIN_PERIOD_ROWS}. Widen it."
            )
    if (inside[0] & inside[1]).any():
        raise DataError("The periods overlap, which would make them look alike. Move one of them.")
    return [table[rows] for rows in inside]


def _dealt(table: pd.DataFrame, n_first: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    runs = np.arange(len(table)) // BLOCK
    order = np.argsort(np.random.default_rng(seed).permutation(runs[-1] + 1)[runs], kind="stable")
    return table.iloc[np.sort(order[:n_first])], table.iloc[np.sort(order[n_first:])]


def _reshuffled_change(
    refit: Callable[[pd.DataFrame], Network], table: pd.DataFrame, n_first: int, seed: int
) -> float:
    return Change(*map(refit, _dealt(table, n_first, seed))).share


def _halved_change(
    refit: Callable[[pd.DataFrame], Network], table: pd.DataFrame, network: Network, seed: int
) -> float:
    half, _ = _dealt(table, len(table) // 2, seed)
    return Change(network, refit(half)).share
