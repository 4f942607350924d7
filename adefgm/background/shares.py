"""Columns that are shares of a whole: proportions, rarefied counts or centred log-ratios.

Their rows have a fixed sum, which links every pair. Each row is therefore given a level of its own,

    x_t -> x_t exp(level_t),    or x_t + level_t for log-ratios,

and that level is a hidden factor like any other. The links are then those of the unknown absolute amounts.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.background.common import scattered
from adefgm.background.totals import relations
from adefgm.constants import NEGLIGIBLE, NUISANCE_ROWS

FEWEST_PARTS = 6


@dataclass(frozen=True)
class Shares:
    names: tuple[str, ...]
    positive: bool
    pseudocount: float
    """Half of the smallest share, if some are zero."""
    spread: float
    """Of the levels. They must outweigh what the fixed sum took from each row."""

    weights: tuple[float, ...]
    """Any that differ, and follow the columns in any order. A row's weighted sum sets its level."""

    @classmethod
    def find(cls, table: pd.DataFrame) -> "Shares | None":
        numbers = table.select_dtypes(float)[:NUISANCE_ROWS]
        for names in (numbers.columns, *(plus for plus, minus in relations(numbers) if not len(minus))):
            parts = numbers[names].dropna().loc[:, lambda parts: parts.std() > 0]
            fixed = parts.sum(axis=1).var() < NEGLIGIBLE**2 * parts.var().sum()
            if (
                fixed and np.count_nonzero(parts.nunique() > 2) >= FEWEST_PARTS
            ):  # one-hot columns are no shares
                lowest = float(parts.min(axis=None))
                pseudocount = float(parts[parts > 0].min(axis=None)) / 2 if lowest == 0 else 0.0
                logs = np.log(parts + pseudocount) if lowest >= 0 else parts
                weights = tuple(parts.skew().rank() ** 0.5 / parts.std())
                return cls(tuple(parts), lowest >= 0, pseudocount, 2 * float(logs.std().median()), weights)
        return None

    def opened(self, table: pd.DataFrame) -> pd.DataFrame:
        parts = table[list(self.names)].to_numpy()
        level = self.spread * scattered(1_000 * (np.nan_to_num(parts) @ self.weights)[:, None])
        opened = (parts + self.pseudocount) * np.exp(level) if self.positive else parts + level
        return pd.DataFrame(dict(table) | dict(zip(self.names, opened.T, strict=True)), table.index)
