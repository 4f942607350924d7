"""Which variables matter most to the rest: a shock to each in turn."""

from typing import Any

import numpy as np
import pandas as pd

from adefgm.explore.shock import known_rows
from adefgm.joint.given import levels_of
from adefgm.progress import Progress, silent
from adefgm.results import Network

TAIL = 0.05
N_DRAWS = 1000
N_LEVELS = 4


def bad_day_losses(
    table: pd.DataFrame, network: Network, log: bool = True, progress: Progress = silent
) -> pd.DataFrame:
    """For a table of returns: the others' average loss on each stock's bad day, the largest first.

    `bad_day` is the stock's mean move on its worst 5% of days. `loss` is the model's answer to that move, and
    `real_loss` is what the others lost on those days. With `log`, the table holds log returns and the
    results are price moves.
    """
    rows = known_rows(table, network, None)[list(network.names)].select_dtypes("number")
    found = {}

    def loss(outcomes: pd.DataFrame, others: pd.Index) -> float:
        moves = outcomes[others].to_numpy()
        return -float(np.nanmean(np.expm1(moves) if log else moves))

    for done, name in enumerate(rows):
        bad, others = rows[rows[name] <= rows[name].quantile(TAIL)], rows.columns.drop(name)
        found[name] = {
            "bad_day": np.expm1(bad[name].mean()) if log else bad[name].mean(),
            "loss": loss(network.sample(N_DRAWS, {name: bad[name].mean()}), others),
            "real_loss": loss(bad, others),
        }
        progress((done + 1) / rows.shape[1])
    return pd.DataFrame(found).T.rename_axis("variable").sort_values("loss", ascending=False)


def mean_effects(table: pd.DataFrame, network: Network, progress: Progress = silent) -> pd.DataFrame:
    """For any table: how far the others shift on average when each variable is held at `telling_value`.

    `effect` is in usual standard deviations. A category is held at whichever of its commonest levels shifts
    the others most, and responds by the level whose share changes most.
    """
    rows = known_rows(table, network, None)[list(network.names)]
    owners = [name for name in rows for _ in _indicators(rows[[name]])]
    usual, found = _indicators(rows), {}
    for done, name in enumerate(rows):
        column, effects = rows[name], {}
        is_category = column.dtype == "category"
        counts = column.value_counts()
        for value in counts[counts > 0].index[:N_LEVELS] if is_category else [telling_value(column)]:
            drawn = _indicators(network.sample(N_DRAWS, {name: value}))
            shifts = ((drawn.mean() - usual.mean()) / usual.std()).abs().set_axis(owners)
            effects[value] = shifts.groupby(level=0).max().drop(name).mean()
        found[name] = {"held_at": max(effects, key=effects.__getitem__), "effect": max(effects.values())}
        progress((done + 1) / rows.shape[1])
    ranking = pd.DataFrame.from_dict(found, orient="index").rename_axis("variable")
    return ranking.sort_values("effect", ascending=False)


def telling_value(column: pd.Series) -> Any:
    """A high value, rare enough to matter and common enough to have similar rows; or the last level."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return (levels_of(column) or [])[-1]
    value = column.quantile(1 - TAIL, interpolation="nearest")
    return float(value if value > column.min() else column[column > value].min())


def _indicators(rows: pd.DataFrame) -> pd.DataFrame:
    """With a column for each level of each category, in the columns' own order."""
    parts = [
        pd.get_dummies(column, dtype=float)[column.notna()] if column.dtype == "category" else column
        for _, column in rows.reset_index(drop=True).items()
    ]
    return pd.concat(parts, axis=1, ignore_index=True)
