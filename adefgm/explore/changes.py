"""Which links two networks do not share. `adefgm.compare` tests whether two samples really differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from adefgm.arrays import Floats, Ints
from adefgm.errors import DataError
from adefgm.metrics import score_graph
from adefgm.parallel import parallel_map
from adefgm.progress import Progress, silent
from adefgm.results import Network
from adefgm.selection.refitting import fit_like, on_variables, own_columns, settings_like
from adefgm.selection.splits import Period, by_period, subsamples
from adefgm.settings import Settings
from adefgm.table.checking import list_names
from adefgm.table.rows import Rows

N_RESAMPLES = 9


@dataclass(frozen=True, eq=False)
class Change:
    """Two networks on the same variables."""

    before: Network
    after: Network
    effects: pd.DataFrame
    """Each link's effect before and after, indexed by its ends. NaN where it is no link."""

    @classmethod
    def of(cls, before: Network, after: Network) -> "Change":
        """Among the variables that both have."""
        names = tuple(name for name in before.names if name in after.names)
        effects = {
            when: network.edges().set_index(["source", "target"]).reindex(columns=["effect"])["effect"]
            for when, network in (("before", before), ("after", after))
        }
        return cls(on_variables(before, names), on_variables(after, names), pd.concat(effects, axis=1))

    @property
    def counts(self) -> dict[str, int]:
        scores = score_graph(self.after.adjacency, self.before.adjacency)
        return {"kept": scores.found, "gained": scores.false, "lost": scores.missed}

    @property
    def share(self) -> float:
        """Of the links in either network, the share that is in only one."""
        return _share(self.before, self.after)

    def edges(self) -> pd.DataFrame:
        """source, target, change, and the effect before and after; changed links first, strongest first."""
        before, after = self.before.adjacency, self.after.adjacency
        either = np.triu(before | after)
        ends = np.array(self.after.names)[np.argwhere(either).T]
        table = self.effects.reindex(pd.MultiIndex.from_arrays(list(ends), names=["source", "target"]))
        kept = (before & after)[either]
        order = np.lexsort((-table.abs().max(axis=1), kept))
        table.insert(0, "change", np.where(kept, "kept", np.where(after[either], "gained", "lost")))
        return table.iloc[order].reset_index()


def without_factor(table: pd.DataFrame, network: Network) -> Change:
    """From the network with the common factors left in to the one with them, at least one, taken out."""
    settings, table = settings_like(network), own_columns(table, network)
    parts = set(network.background.parts if network.background else ())
    both = (replace(settings, background=chosen) for chosen in (parts - {"factors"}, parts | {"factors"}))
    return Change.of(*(network if one == settings else fit_like(one, table) for one in both))


def without_variables(table: pd.DataFrame, network: Network, dropped: Sequence[str]) -> Change:
    """What happens among the other variables when these are no longer accounted for."""
    table = own_columns(table, network)
    if unknown := [name for name in dropped if name not in table.columns]:
        raise DataError(f"There is no column {list_names(unknown)} to drop. Use the table's own names.")
    if len(set(network.names) - set(dropped)) < 2:
        raise DataError("A network needs at least 2 columns. Drop fewer.")
    return Change.of(network, fit_like(settings_like(network), table.drop(columns=list(dropped))))


def between(samples: Iterable[pd.DataFrame], network: Network) -> Change:
    """From the first sample's network to the second's, both learned as `network` was."""
    tables = [own_columns(sample, network) for sample in samples]
    return Change.of(*parallel_map(partial(fit_like, settings_like(network)), tables))


def between_periods(table: pd.DataFrame, network: Network, first: Period, second: Period) -> Change:
    return between(by_period(table, (first, second)).values(), network)


def reshuffled_changes(
    table: pd.DataFrame, network: Network, first: Period, second: Period, progress: Progress = silent
) -> Floats:
    """The share of links that changes when the two periods' rows are dealt between them in random blocks."""
    one, other = by_period(own_columns(table, network), (first, second)).values()
    both, shares = pd.concat([one, other]), []
    rows = replace(Rows.named((), len(both)), timed=True)
    for chosen in subsamples(
        rows, N_RESAMPLES, np.clip(len(one) / len(both), 0.1, 0.9), network.settings.seed
    ):
        shares.append(
            between([both.iloc[chosen], both.iloc[np.setdiff1d(range(len(both)), chosen)]], network).share
        )
        progress(len(shares) / N_RESAMPLES)
    return np.array(shares)


def resampled_changes(network: Network, progress: Progress = silent) -> Floats:
    """The share of links that changes on refitting a random half of the rows.

    Half the rows stray from all of them about as far as all of them stray from the truth.
    """
    halves = subsamples(network.rows, N_RESAMPLES, 0.5, network.settings.seed)
    work = partial(_refitted, settings_like(network), network.rows)
    return np.array([_share(network, half) for half in parallel_map(work, halves, progress)])


def _refitted(settings: Settings, rows: Rows, chosen: Ints) -> Network:
    return fit_like(settings, rows.take(chosen))


def _share(before: Network, after: Network) -> float:
    one, other = before.adjacency, after.adjacency
    return int((one != other).sum()) / max(int((one | other).sum()), 1)
