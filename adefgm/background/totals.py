"""Columns that only add up others."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from adefgm.arrays import Floats
from adefgm.constants import NUISANCE_ROWS
from adefgm.gaussian.correlations import pearson
from adefgm.table.checking import MIN_ROWS, list_names
from adefgm.table.rows import as_numbers, is_nominal

_ROUNDING = 5e-5
"""The share of a total's variance that rounding its digits may leave unexplained."""


def find_totals(table: pd.DataFrame) -> dict[str, str]:
    """The columns that are a sum or a weighted mean of others, each with that reason.

    Given its total, every part is fixed by the other parts, which would link them all.
    """
    numbers = table.loc[:, [not is_nominal(dtype) for dtype in table.dtypes]]
    return {
        total[0]: f"it is a total of {list_names(parts)}"
        for parts, total in relations(numbers)
        if len(total) == 1 < len(parts)
    }


def relations(numbers: pd.DataFrame) -> Iterator[tuple[pd.Index, pd.Index]]:
    """The two sides, the longer first, of each exact linear relation. A constant may be the shorter one."""
    values = as_numbers(numbers)
    values = values[~np.isnan(values).any(axis=1)][:NUISANCE_ROWS]
    if len(values) < values.shape[1] + MIN_ROWS:
        return
    correlation, kept = pearson(values), np.arange(values.shape[1])
    while (weights := _first_relation(correlation[np.ix_(kept, kept)])) is not None:
        plus, minus = (kept[: len(weights)][side * weights > 0.003] for side in (1, -1))
        total, parts = sorted((plus, minus), key=len)
        yield numbers.columns[parts], numbers.columns[total]
        kept = kept[kept != (total[0] if len(total) == 1 < len(parts) else kept[len(weights) - 1])]


def _first_relation(correlation: Floats) -> Floats | None:
    """Weights, at most 1 in size, under which the fewest leading columns add up to a constant."""
    factor = np.linalg.cholesky(correlation + 1e-9 * np.eye(len(correlation)))
    for last in np.flatnonzero(np.diag(factor) < 0.2):
        weights = np.append(solve_triangular(factor[:last, :last].T, factor[last, :last]), -1)
        if factor[last, last] ** 2 < _ROUNDING * np.square(weights).max():
            return weights / np.abs(weights).max()
    return None
