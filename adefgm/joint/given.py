"""The values that a draw holds fixed: checking them, and finding the real rows that come nearest."""

from collections.abc import Mapping
from math import isclose
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from adefgm.arrays import Ints
from adefgm.bases.axes import rank_axis
from adefgm.errors import DataError

ENOUGH_ROWS = 20
FARTHEST = 1000
"""In standard deviations. A value farther out is a mistake of units."""


def levels_of(column: pd.Series) -> list[Any] | None:
    """The only values that a category or a column of few values can take; None for any other column."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(column.cat.remove_unused_categories().cat.categories)
    axis = rank_axis(column.dropna().to_numpy())
    return axis.values.tolist() if axis.discrete else None


def checked(column: pd.Series, value: Any, any_number: bool = False, positive: bool = False) -> Any:
    """The value as the column has it, or a DataError that says what to use instead."""
    name, is_number = column.name, isinstance(value, Real | np.bool_)
    if not any_number and (levels := levels_of(column)) is not None:
        for level in levels:
            if (
                isclose(level, value, rel_tol=1e-5)
                if is_number and isinstance(level, Real)
                else level == value
            ):
                return level
        listed = ", ".join(f"{level:.6g}" if isinstance(level, float) else str(level) for level in levels)
        raise DataError(f"{name} never takes the value {value!r}. Use one of {listed}.")
    if not (
        is_number and abs(value - column.mean()) <= FARTHEST * column.std() and (value > 0 or not positive)
    ):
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
