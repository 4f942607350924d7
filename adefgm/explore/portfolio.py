"""A portfolio's move and risk under a shock, and its weights read from text."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.background.restore import regress
from adefgm.errors import DataError
from adefgm.table.checking import list_names

RANGE = (0.1, 0.9)
_AMOUNT = r"[-+−]?[$€£]?(?:\d{1,3}(?:,\d{3})+(?:\.\d*)?|\d+[.,]\d+|\d+\.?|\.\d+)(?:e[-+]?\d+)?"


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


def portfolio_under(
    draws: pd.DataFrame,
    history: pd.DataFrame,
    given: Mapping[str, Any],
    weights: Mapping[str, float],
    level: float,
    log: bool,
) -> Portfolio:
    if not 0 < level < 1:
        raise DataError(f"level is {level!r}. Use a chance between 0 and 1, such as 0.05.")
    shares = pd.Series(check_weights(weights, draws.select_dtypes("number").columns))
    each = np.expm1(draws[shares.index]) if log else draws[shares.index]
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
        float(shares @ (np.expm1(by_beta) if log else by_beta)),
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


def read_weights(text: str, names: Collection[str]) -> dict[str, float]:
    """Shares of capital from text such as "JPM 40, XOM 35, KO 25", or a name and an amount on each line.

    Amounts that add up to 1 or 100 are shares or percentages. Any others are divided by the sum of their
    sizes, and names without amounts get equal shares. A first line of headings is skipped.
    """
    known = {name.casefold(): name for name in names} | {name: name for name in names}
    listed = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    # A whole name between separators, perhaps followed by its amount.
    holding = re.compile(rf"(?i)(?<![^\s,;])({listed})(?![^\s,;:=])(?:[\s,;:=]+({_AMOUNT}) ?%?(?![^\s,;]))?")
    first, _, rest = (text := text.replace('"', " ").strip()).partition("\n")
    if rest and not holding.search(first) and not re.search(r"\d", first):
        text = rest
    if strays := [word for word in re.split(r"[\s,;:=]+", holding.sub(" ", text)) if word]:
        unknown = [word for word in strays if not re.fullmatch(rf"{_AMOUNT}%?", word)]
        raise DataError(
            f"The portfolio names {list_names(unknown)}, which the data lack. Add them or take them out."
            if unknown
            else f"The portfolio has {list_names(strays)} without a name. Give each holding one amount."
        )
    found = [(known.get(name) or known[name.casefold()], amount) for name, amount in holding.findall(text)]
    bare = [name for name, amount in found if not amount]
    if 0 < len(bare) < len(found):
        raise DataError(f"The portfolio has no amount for {list_names(bare)}. Give one for all, or for none.")
    amounts = pd.Series([_number(amount or "1") for _, amount in found], [name for name, _ in found], float)
    amounts = pd.Series(check_weights(amounts.groupby(level=0, sort=False).sum().to_dict(), names))
    whole = amounts.sum() if np.isclose(amounts.sum(), [1, 100], rtol=0.005).any() else amounts.abs().sum()
    return dict((amounts / whole).to_dict())


def _number(amount: str) -> float:
    """Commas that set off threes are thousands; any other comma is the decimal mark."""
    amount = re.sub("[$€£]", "", amount).replace("−", "-")
    thousands = re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", amount)
    return float(amount.replace(",", "" if thousands else "."))
