"""A portfolio's move and risk under a shock."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.background.common import regress
from adefgm.errors import DataError
from adefgm.table.checking import list_names

RANGE = (0.1, 0.9)
LARGEST_TYPICAL_RETURN = 0.1
"""Returns that are typically larger are in percent."""


@dataclass(frozen=True, eq=False)
class Portfolio:
    """Moves are price changes as shares of the capital, so -0.05 is a loss of 5%."""

    expected: float
    low: float
    high: float
    """`low` and `high` are the 10% and 90% points."""
    value_at_risk: float
    """The loss that is exceeded with the chance `level`, as a positive number."""
    expected_shortfall: float
    """The mean loss in those outcomes."""
    beta_estimate: float
    """The move by a plain regression on the held values, over the real rows."""
    level: float
    holdings: pd.DataFrame = field(repr=False)
    """Each one's weight and expected move, and its parts of `expected` and of `expected_shortfall`."""
    moves: Floats = field(repr=False)
    """The portfolio's move in each draw."""


def in_percent(returns: pd.DataFrame) -> bool:
    return bool(returns.select_dtypes("number").abs().median().median() >= LARGEST_TYPICAL_RETURN)


def price_moves(returns: pd.DataFrame, log: bool | None) -> Callable[[Any], Any]:
    """Turns values like these into price moves. Unless `log` says, they are log returns or percentages."""
    if log is None and in_percent(returns):
        return lambda percent: percent / 100
    return np.positive if log is False else np.expm1


def portfolio_under(
    draws: pd.DataFrame,
    history: pd.DataFrame,
    given: Mapping[str, Any],
    weights: Mapping[str, float],
    level: float,
    log: bool | None,
    later: Sequence[pd.DataFrame] = (),
) -> Portfolio:
    """Bought and held over the `draws` and the `later` rows."""
    if not 0 < level < 1:
        raise DataError(f"level is {level!r}. Use a chance between 0 and 1, such as 0.05.")
    shares = pd.Series(check_weights(weights, draws.select_dtypes("number").columns))
    as_move = price_moves(history, log)
    each = as_move(draws[shares.index])
    for rows in later:
        each += (1 + each) * as_move(rows[shares.index])
    moves = each.to_numpy() @ shares.to_numpy()
    worst, low, high = np.quantile(moves, [level, *RANGE]).tolist()
    holdings = pd.DataFrame({"weight": shares, "move": each.mean(), "contribution": shares * each.mean()})
    holdings["shortfall"] = -shares * each[moves <= worst].mean()
    by_beta = _regression(history, given, shares.index)
    return Portfolio(
        float(moves.mean()),
        low,
        high,
        -worst,
        float(holdings["shortfall"].sum()),
        float(shares @ as_move(by_beta)),
        level,
        holdings.rename_axis("holding").sort_values("contribution", key=abs, ascending=False),
        moves,
    )


def _regression(history: pd.DataFrame, given: Mapping[str, Any], names: pd.Index) -> Floats:
    """Each column's least-squares prediction at the given values, from the rows that it has."""
    # With the regressors measured from the given values, the prediction is the intercept.
    gaps = [
        history[name].ne(value) if history[name].dtype == "category" else history[name] - value
        for name, value in given.items()
    ]
    design = np.column_stack([np.ones(len(history)), *gaps])
    known = np.isfinite(design).all(axis=1)
    return regress(history[names].to_numpy()[known], design[known])[:, 0]


def check_weights(weights: Mapping[str, float], names: Collection[str]) -> dict[str, float]:
    weights = dict(weights)
    if unknown := [name for name in weights if name not in names]:
        raise DataError(f"There is no column of numbers {list_names(unknown)} to weigh. Check its spelling.")
    if not (all(isinstance(w, Real) and np.isfinite(w) for w in weights.values()) and any(weights.values())):
        raise DataError("Weights must be finite numbers, and not all zero.")
    return weights
