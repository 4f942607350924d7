"""Columns that only add up others."""

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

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
    totals: dict[str, str] = {}
    numbers = table.loc[:, [not is_nominal(dtype) for dtype in table.dtypes]]
    values = as_numbers(numbers)
    values = values[~np.isnan(values).any(axis=1)][:NUISANCE_ROWS]
    if len(values) < values.shape[1] + MIN_ROWS:
        return totals
    correlation, kept = pearson(values), np.arange(values.shape[1])
    while True:
        factor = np.linalg.cholesky(correlation[np.ix_(kept, kept)] + 1e-9 * np.eye(len(kept)))
        fixed = np.flatnonzero(np.diag(factor) ** 2 < _ROUNDING)
        if not len(fixed):
            return totals
        last = fixed[0]
        weights = np.append(solve_triangular(factor[:last, :last].T, factor[last, :last]), -1)
        plus, minus = (kept[: last + 1][side * weights > 0.003] for side in (1, -1))
        total, parts = sorted((plus, minus), key=len)
        if len(total) == 1 < len(parts):
            totals[numbers.columns[total[0]]] = f"it is a total of {list_names(numbers.columns[parts])}"
        kept = kept[kept != (total[0] if len(total) == 1 < len(parts) else kept[last])]
