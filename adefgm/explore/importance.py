"""Which variables matter most to the rest: a shock to each in turn."""

from typing import Any

import numpy as np
import pandas as pd

from adefgm.explore.draws import draw_outcomes
from adefgm.explore.given import levels_of
from adefgm.explore.portfolio import price_moves
from adefgm.explore.shock import known_rows, leverage_of, noise_limit
from adefgm.progress import Progress, silent
from adefgm.results import Result

TAIL = 0.05
N_DRAWS = 1000
N_LEVELS = 4


def bad_day_losses(
    table: pd.DataFrame, network: Result, log: bool | None = None, progress: Progress = silent
) -> pd.DataFrame:
    """For a table of returns: the others' average loss on each stock's bad day, the largest first.

    `bad_day` is the stock's mean move on its worst 5% of days. `loss` is the model's answer to that move, and
    `real_loss` is what the others lost on those days. The results are price moves, and `log` is that of
    `Shock.portfolio`. `clear` says that the real loss is more than chance gives.
    """
    rows = known_rows(table, network)[list(network.names)].select_dtypes("number")
    as_move, found = price_moves(rows, log), {}

    def others_loss(outcomes: pd.DataFrame, held: int) -> float:
        return -float(np.nanmean(as_move(np.delete(outcomes.to_numpy(), held, axis=1))))

    for number, (name, column) in enumerate(rows.items()):
        bad = rows[column <= column.quantile(TAIL)]
        drawn = draw_outcomes(network, N_DRAWS, {name: bad[name].mean()}).rows[rows.columns]
        losses = others_loss(drawn, number), others_loss(bad, number)
        others = rows.drop(columns=name).mean(axis=1)
        on_bad_days = others[(column <= column.quantile(TAIL)).to_numpy()]
        limit = noise_limit(1 / len(bad), len(rows), rows.shape[1]) * max(others.std(), on_bad_days.std())
        found[name] = float(as_move(bad[name].mean())), *losses, others.mean() - on_bad_days.mean() > limit
        progress((number + 1) / rows.shape[1])
    return _ranked(found, ["bad_day", "loss", "real_loss", "clear"], "loss")


def mean_effects(table: pd.DataFrame, network: Result, progress: Progress = silent) -> pd.DataFrame:
    """For any table: how far the others shift on average when each variable is held at `telling_value`.

    `effect` is in usual standard deviations. A category is held at whichever of its commonest levels shifts
    the others most, and responds by the level whose share changes most. `clear` says that some shift is
    beyond the noise.
    """
    rows = known_rows(table, network)[list(network.names)]
    usual, found = _indicators(rows), {}
    centre, spread = usual.mean(), usual.std()
    for done, (name, column) in enumerate(rows.items(), start=1):
        commonest, effects = column.value_counts().loc[lambda count: count > 0].index[:N_LEVELS], {}
        for value in commonest if column.dtype == "category" else [telling_value(column)]:
            drawn = _indicators(draw_outcomes(network, N_DRAWS, {name: value}).rows).drop(
                columns=name, level=0
            )
            shifts = ((drawn.mean() - centre) / spread).abs().dropna()
            limit = noise_limit(leverage_of(rows, {name: value}), N_DRAWS, usual.shape[1] ** 2)
            clear = (shifts > limit * (drawn.std() / spread)[shifts.index].clip(lower=1)).any()
            effects[value] = value, shifts.groupby(level=0).max().mean(), clear
        found[name] = max(effects.values(), key=lambda effect: effect[1])
        progress(done / rows.shape[1])
    return _ranked(found, ["held_at", "effect", "clear"], "effect")


def telling_value(column: pd.Series) -> Any:
    """A high value, rare enough to matter and common enough to have similar rows; or the last level."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return (levels_of(column) or [])[-1]
    value = column.quantile(1 - TAIL, interpolation="nearest")
    return float(value if value > column.min() else column[column > value].min())


def _indicators(rows: pd.DataFrame) -> pd.DataFrame:
    """With a column for each level of each category. The first level of the headings is the variable."""
    parts = {
        name: pd.get_dummies(column.dropna().to_frame(), dtype=float)
        for name, column in rows.reset_index(drop=True).items()
    }
    return pd.concat(parts, axis=1)


def _ranked(found: dict[str, Any], columns: list[str], by: str) -> pd.DataFrame:
    ranking = pd.DataFrame.from_dict(found, orient="index", columns=columns).rename_axis("variable")
    return ranking.sort_values(by, ascending=False)
