"""Fitting again like a given network, to other rows or columns, and leaving out links or variables."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from adefgm.arrays import Bools
from adefgm.results import Result
from adefgm.selection.problem import pose, prepare
from adefgm.selection.rules import choose, filtered
from adefgm.selection.splits import varying
from adefgm.settings import Settings
from adefgm.table.rows import Rows


def settings_like(network: Result) -> Settings:
    """An automatic network's own settings. Any other also passes on its basis and its penalty."""
    if network.settings.lam is None and network.settings.select == "auto":
        return replace(network.settings, links=None)
    return replace(_with_fitted_basis(network), links=None, lam=network.lam)


def fit_like(settings: Settings, table: pd.DataFrame | Rows) -> Result:
    """Fit with `settings_like(network)`. A table has its background fitted anew; `Rows` have none left.

    The result has every column, even one that is empty or constant here.
    """
    if isinstance(table, Rows):
        return choose(pose(table, settings))
    table = table.rename(columns=str)
    dropped = table.columns[~varying(table)].difference(list(settings.adjust_for))
    usable = table.drop(columns=dropped)
    network = choose(prepare(usable, for_columns(settings, usable.columns)))
    return on_variables(network, [name for name in table.columns if name in network.names or name in dropped])


def for_columns(settings: Settings, columns: Collection[str]) -> Settings:
    """The settings without what they say of any other column."""
    kinds = {name: kind for name, kind in dict(settings.kinds).items() if name in columns}
    return replace(
        settings, kinds=kinds, adjust_for=[name for name in settings.adjust_for if name in columns]
    )


def own_columns(table: pd.DataFrame, network: Result) -> pd.DataFrame:
    """The table without the columns that the network's fit left out."""
    table = table.rename(columns=str)
    return table.loc[:, table.columns.isin([*network.names, *network.settings.adjust_for])]


def keeping(network: Result, kept: Bools) -> Result:
    """The network with only the links that `kept` marks, and with settings that give those links again."""
    links = np.array(network.names)[network.pairs[kept]].tolist()
    settings = replace(network.settings, links=links, lam=settings_like(network).lam)
    return replace(filtered(network, kept), settings=settings)


def on_variables(network: Result, names: Sequence[str]) -> Result:
    """The network's graph alone, on these variables. One that it does not know has no links."""
    if tuple(names) == network.names:
        return network
    place = pd.Index(names).get_indexer(network.names)
    known = np.flatnonzero(place >= 0)
    kept = (place[network.pairs] >= 0).all(axis=1)
    nearness = np.zeros((len(names),) * 2, np.float32)
    nearness[np.ix_(place[known], place[known])] = squareform(network.nearness)[np.ix_(known, known)]
    pairs = np.sort(place[network.pairs[kept]], axis=1)
    return type(network)(
        rows=Rows.named(names, network.n_rows),
        n_variables=len(names),
        lam=network.lam,
        converged=network.converged,
        settings=network.settings,
        pairs=pairs,
        weights=network.weights[kept],
        signs=network.signs[kept],
        nearness=squareform(nearness, checks=False),
        background=network.background,
        weight_name=network.weight_name,
        notes=network.notes,
    )


def _with_fitted_basis(network: Result) -> Settings:
    if network.model is None:
        return network.settings
    return replace(network.settings, basis=network.model.encoding.basis, size=None)
