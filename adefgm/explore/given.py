"""The values that a draw holds fixed: checking them, and finding the real rows that come nearest."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isclose
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases.axes import rank_axis
from adefgm.errors import DataError
from adefgm.table.checking import list_names

ENOUGH_ROWS = 20
N_PASSES = 5
"""Baskets that share members are met in turn, this many times."""
FARTHEST = 1000
"""In standard deviations. A value farther out is a mistake of units."""

Baskets = Mapping[str, Mapping[str, float]]
"""Named weighted sums of variables."""


@dataclass(frozen=True, eq=False)
class Held:
    """The equations `weights @ row = values`, one for each of the `names`."""

    names: list[str]
    weights: Floats
    values: Floats
    columns: Ints
    """The variable that each equation holds, or -1 for a basket."""

    @classmethod
    def of(cls, given: Mapping[str, Any], baskets: Baskets, variables: pd.DataFrame) -> "Held":
        """A category is held at the number of its level. Names that are no variable or basket are skipped."""
        names = [name for name in given if name in baskets or name in variables]
        weights, values = np.zeros((len(names), variables.shape[1])), np.empty(len(names))
        for k, name in enumerate(names):
            shares = dict(baskets.get(name, {name: 1.0}))
            weights[k, variables.columns.get_indexer(list(shares))] = list(shares.values())
            is_label = name in variables and variables[name].dtype == "category"
            values[k] = variables[name].cat.categories.get_loc(given[name]) if is_label else given[name]
        if baskets and np.linalg.matrix_rank(weights) < len(names):
            raise DataError(f"Some of {list_names(names)} already fix the others. Hold fewer of them.")
        return cls(names, weights, values, variables.columns.get_indexer(names))

    @property
    def single(self) -> Bools:
        """The equations that hold one variable, and no basket."""
        return self.columns >= 0

    def members(self, equations: Bools) -> Bools:
        """The variables that take part in these equations."""
        return np.count_nonzero(self.weights[equations], axis=0) > 0

    def written_into(self, rows: Floats) -> Floats:
        """The rows with each variable that is held by itself at its value."""
        rows = rows.copy()
        rows[:, self.columns[self.single]] = self.values[self.single]
        return rows


def with_baskets(table: pd.DataFrame, baskets: Baskets, log: bool = False) -> pd.DataFrame:
    """With a column for each basket. The members that a row has stand in for those that it lacks.

    With `log`, all are log returns, and it is the price moves that add up: log(1 + Σ weight × (eˣ − 1)).
    """
    if not baskets:
        return table
    sums = pd.DataFrame(index=table.index)
    for name, weights in baskets.items():
        members, shares = table[list(weights)].to_numpy(float), np.array(list(dict(weights).values()))
        seen = np.isfinite(members) @ np.abs(shares) / np.abs(shares).sum()
        total = np.nan_to_num(np.expm1(members) if log else members) @ shares / np.where(seen, seen, np.nan)
        sums[name] = np.log1p(total) if log else total
    return pd.concat([table.drop(columns=sums.columns, errors="ignore"), sums], axis=1)


def meeting_baskets(returns: pd.DataFrame, given: Mapping[str, Any], baskets: Baskets) -> pd.DataFrame:
    """Log returns that nearly meet the held baskets, with their free members scaled to meet them exactly."""
    prices = returns.select_dtypes("number").drop(columns=list(baskets), errors="ignore")
    growth = np.exp(prices.to_numpy())
    weights = pd.DataFrame(dict(baskets), prices.columns).fillna(0)
    for name in [name for name in given if name in baskets] * N_PASSES:
        shares = weights[name].to_numpy()
        free = (shares != 0) & ~prices.columns.isin(list(given))
        missing = np.expm1(given[name]) - (growth - 1) @ shares
        growth[:, free] *= 1 + (missing / (growth[:, free] @ shares[free]))[:, None]
    met = pd.DataFrame(np.log(growth), returns.index, prices.columns).drop(
        columns=list(given), errors="ignore"
    )
    return pd.concat([returns.drop(columns=met.columns), met], axis=1)[returns.columns]


def levels_of(column: pd.Series) -> list[Any] | None:
    """The only values that a category or a column of few values can take; None for any other column."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(column.cat.remove_unused_categories().cat.categories)
    axis = rank_axis(column.dropna().to_numpy())
    return axis.values.tolist() if axis.discrete else None


def checked(column: pd.Series, value: Any, any_number: bool, positive: bool) -> Any:
    """The value as the column has it, or a DataError that says what to use instead."""
    name, is_number = column.name, isinstance(value, Real | np.bool_)
    if not any_number and (levels := levels_of(column)) is not None:
        for level in levels:
            both_numbers = is_number and isinstance(level, Real)
            if isclose(level, value, rel_tol=1e-5) if both_numbers else level == value:
                return level
        listed = ", ".join(f"{level:.6g}" if isinstance(level, float) else str(level) for level in levels)
        raise DataError(f"{name} never takes the value {value!r}. Use one of {listed}.")
    plausible = is_number and abs(value - column.mean()) <= FARTHEST * column.std()
    if not plausible or (positive and value <= 0):
        raise DataError(
            f"{name} cannot be held at {value!r}. Use a {'positive ' * positive}number in the units of the "
            f"data, which run from {column.min():.6g} to {column.max():.6g}."
        )
    return float(value)


def nearest_rows(table: pd.DataFrame, given: Mapping[str, Any], count: int) -> Ints:
    """The places of the rows nearest to the given values, nearest first, with all that tie with the last.

    Categories must match, as far as any row's do. Numbers are compared in standard deviations, and if
    enough rows match them exactly, no others are added.
    """
    mismatches, distance = np.zeros(len(table)), np.zeros(len(table))
    for name, value in given.items():
        column = table[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            mismatches += (column != value).to_numpy()
        else:
            mismatches += column.isna().to_numpy()
            distance += np.nan_to_num(((column.to_numpy() - value) / (column.std() or 1)) ** 2).round(12)
    order = np.lexsort((distance, mismatches))[: (mismatches == mismatches.min()).sum()]
    exact = (distance[order] == 0).sum() >= ENOUGH_ROWS
    return order[distance[order] <= (0 if exact else distance[order[:count][-1]])]
