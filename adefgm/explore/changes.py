"""Which links two networks do not share. `adefgm.compare` tests whether two samples really differ."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from adefgm.arrays import Floats, Ints
from adefgm.errors import DataError
from adefgm.metrics import score_graph
from adefgm.parallel import parallel_map
from adefgm.progress import Progress, silent
from adefgm.results import Result
from adefgm.selection.refitting import fit_like, on_variables, own_columns, settings_like
from adefgm.selection.splits import Period, by_period, subsamples
from adefgm.settings import Settings
from adefgm.table.checking import list_names
from adefgm.table.rows import Rows

N_RESAMPLES = 9
SURE = 0.95


class Change:
    """Two networks, `before` and `after`, on the variables that both have."""

    def __init__(self, before: Result, after: Result) -> None:
        names = [name for name in before.names if name in after.names]
        self.before, self.after = on_variables(before, names), on_variables(after, names)
        self.whole = before, after
        scores = score_graph(self.after.adjacency, self.before.adjacency)
        self.counts = {"kept": scores.found, "gained": scores.false, "lost": scores.missed}
        self.share = (scores.false + scores.missed) / max(sum(self.counts.values()), 1)
        """Of the links in either network, the share that is in only one."""

    @property
    def n_borderline(self) -> int:
        """The changed pairs that the rows leave in doubt, and whose probability moves by less than a half."""
        changed = np.triu(self.before.adjacency != self.after.adjacency)
        chances = []
        for network in self.whole:
            places = pd.Index(network.names).get_indexer(self.after.names)
            known = network.adjacency if network.probability is None else network.probability
            chances.append(known[np.ix_(places, places)][changed].astype(float))
        in_doubt = (np.abs(np.array(chances) - 0.5) < SURE - 0.5).any(axis=0)
        return int((in_doubt & (np.abs(chances[0] - chances[1]) < 0.5)).sum())

    def edges(self) -> pd.DataFrame:
        """source, target, change, and the effect before and after; changed links first, strongest first."""
        ends = ["source", "target"]
        before, after = (network.edges().reindex(columns=[*ends, "effect"]) for network in self.whole)
        as_objects = dict.fromkeys(ends, object)  # pandas cannot merge two empty columns of text
        table = before.astype(as_objects).merge(after.astype(as_objects), "outer", ends, indicator=True)
        table.columns = [*ends, "before", "after", "change"]
        table["change"] = table["change"].cat.rename_categories(["lost", "gained", "kept"]).astype(str)
        table = table[table[ends].isin(self.after.names).all(axis=1)]
        order = np.lexsort((-table[["before", "after"]].abs().max(axis=1), table["change"] == "kept"))
        return table[[*ends, "change", "before", "after"]].iloc[order].reset_index(drop=True)


def without_factor(table: pd.DataFrame, network: Result) -> Change:
    """From the network with the common factors left in to the one with them, at least one, taken out."""
    settings, table = settings_like(network), own_columns(table, network)
    parts = set(network.background.parts if network.background else ())
    both = (replace(settings, background=chosen) for chosen in (parts - {"factors"}, parts | {"factors"}))
    return Change(*(network if one == settings else network.of(fit_like(one, table)) for one in both))


def without_variables(table: pd.DataFrame, network: Result, dropped: Sequence[str]) -> Change:
    """What happens among the other variables when these are no longer accounted for."""
    table = own_columns(table, network)
    if unknown := [name for name in dropped if name not in table.columns]:
        raise DataError(f"There is no column {list_names(unknown)} to drop. Use the table's own names.")
    if len(set(network.names) - set(dropped)) < 2:
        raise DataError("A network needs at least 2 columns. Drop fewer.")
    return Change(network, network.of(fit_like(settings_like(network), table.drop(columns=list(dropped)))))


def between(samples: Iterable[pd.DataFrame], network: Result) -> Change:
    """From the first sample's network to the second's, both learned as `network` was."""
    tables = [own_columns(sample, network) for sample in samples]
    return Change(*map(network.of, parallel_map(partial(fit_like, settings_like(network)), tables)))


def between_periods(table: pd.DataFrame, network: Result, first: Period, second: Period) -> Change:
    return between(by_period(table, (first, second)).values(), network)


def reshuffled_changes(table: pd.DataFrame, network: Result, first: Period, second: Period) -> Floats:
    """The share of links that changes when the two periods' rows are dealt between them in random blocks."""
    one, other = by_period(table, (first, second)).values()
    both = pd.concat([one, other])
    rows, share = replace(Rows.named((), len(both)), timed=True), np.clip(len(one) / len(both), 0.1, 0.9)
    draws = subsamples(rows, N_RESAMPLES, share, network.settings.seed)
    deals = [np.isin(range(len(both)), drawn) for drawn in draws]
    return np.array([between([both[dealt], both[~dealt]], network).share for dealt in deals])


def resampled_changes(network: Result, progress: Progress = silent) -> Floats:
    """The share of links that changes on refitting a random half of the rows.

    A half differs from all the rows about as much as all the rows differ from the truth.
    """
    rows, settings = network.rows, settings_like(network)
    halves = subsamples(rows, N_RESAMPLES, 0.5, settings.seed)
    refits = parallel_map(partial(_fit_to_some, settings, rows), halves, progress)
    return np.array([Change(network, refit).share for refit in refits])


def _fit_to_some(settings: Settings, rows: Rows, chosen: Ints) -> Result:
    return fit_like(settings, rows.take(chosen))
