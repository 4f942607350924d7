"""Columns that are shares of a whole: proportions, rarefied counts or centred log-ratios.

Their rows have a fixed sum, which links every pair. Each row is therefore given a level of its own,

    x_t -> x_t exp(level_t),    or x_t + level_t for log-ratios,

and that level is a hidden factor like any other. The links are then those of the unknown absolute amounts.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.background.common import scattered
from adefgm.background.totals import ROUNDING, relations
from adefgm.constants import NUISANCE_ROWS

FEWEST_PARTS = 6


@dataclass(frozen=True)
class Shares:
    names: tuple[str, ...]
    positive: bool
    spread: float
    """Of the levels. They must outweigh what the fixed sum took from each row."""

    @classmethod
    def find(cls, table: pd.DataFrame) -> "Shares | None":
        numbers = table.select_dtypes(float)[:NUISANCE_ROWS]
        for names in (numbers.columns, *(plus for plus, minus in relations(numbers) if not len(minus))):
            parts = numbers[names].dropna()
            fixed = parts.sum(axis=1).var() < ROUNDING * parts.var().sum()
            if (
                fixed and np.count_nonzero(parts.nunique() > 2) >= FEWEST_PARTS
            ):  # one-hot columns are no shares
                positive = bool(parts.min(axis=None) >= 0)
                logs = np.log(parts[parts > 0]) if positive else parts
                return cls(tuple(names), positive, 2 * float(logs.std().median()))
        return None

    def opened(self, table: pd.DataFrame) -> pd.DataFrame:
        parts = table[list(self.names)].to_numpy()
        signature = np.log(np.nansum(np.square(parts), axis=1, keepdims=True).clip(1e-300))
        level = self.spread * scattered(1_000 * signature)
        opened = parts * np.exp(level) if self.positive else parts + level
        return pd.DataFrame(dict(table) | dict(zip(self.names, opened.T, strict=True)), table.index)
