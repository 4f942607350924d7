"""Dividing rows: into folds, subsamples, periods or groups. Subjects and stretches of time stay whole."""

from collections.abc import Hashable, Sequence
from datetime import date

import numpy as np
import pandas as pd

from adefgm.arrays import Ints
from adefgm.errors import DataError
from adefgm.table.checking import MIN_ROWS, list_names
from adefgm.table.rows import Rows

N_BLOCKS = 40
FEWEST_ROWS = 20
"""In a period, a group or a window."""

Period = tuple[date | str, date | str]
"""The first and the last day, both included."""


def folds(rows: Rows, count: int, seed: int) -> list[Ints]:
    """Disjoint sets of row numbers: consecutive periods, earliest first, or random subjects or rows."""
    rng, subjects = np.random.default_rng(seed), rows.subjects
    if subjects is not None and subjects.max() + 1 >= count:
        fold = rng.permutation(subjects.max() + 1)[subjects] % count
        return [np.flatnonzero(fold == number) for number in range(count)]
    return np.array_split(np.arange(len(rows)) if rows.in_time else rng.permutation(len(rows)), count)


def subsamples(rows: Rows, count: int, share: float, seed: int) -> list[Ints]:
    """Draws of that share of the subjects or rows. Halves come in complementary pairs."""
    rng, n, units = np.random.default_rng(seed), len(rows), rows.subjects
    if units is None or round(share * (units.max() + 1)) < 2:
        units = (
            np.arange(n)
            * (min(n, max(N_BLOCKS, round(10 / share))) if rows.in_time or rows.alike else n)
            // n
        )
    n_units = units.max() + 1
    draws: list[Ints] = []
    while len(draws) < count:
        chosen = rng.permutation(n_units)[units] < round(share * n_units)
        draws += map(np.flatnonzero, [chosen, ~chosen] if share == 0.5 else [chosen])
    return draws[:count]


def dates_of(table: pd.DataFrame) -> pd.DatetimeIndex:
    """Each row's calendar day."""
    index = table.index.to_timestamp() if isinstance(table.index, pd.PeriodIndex) else table.index
    if not isinstance(index, pd.DatetimeIndex):
        raise DataError("This question needs dated rows, and this table has no dates. Choose other data.")
    return index.tz_localize(None).normalize()


def by_period(table: pd.DataFrame, periods: Sequence[Period]) -> dict[str, pd.DataFrame]:
    """The rows of two periods, under their titles. A month or a year, such as "2020", counts whole."""
    days = dates_of(table)
    try:
        first, second = (
            (days >= pd.Period(str(start)).start_time) & (days <= pd.Period(str(end)).end_time)
            for start, end in periods
        )
    except (TypeError, ValueError):
        raise DataError("Give two periods, each as its first and its last day.") from None
    samples = {"the first period": table[first], "the second period": table[second]}
    for title, rows in samples.items():
        if len(rows) < FEWEST_ROWS:
            raise DataError(f"{title.capitalize()} has {len(rows)} rows and needs {FEWEST_ROWS}. Widen it.")
    if (first & second).any():
        raise DataError("The periods overlap, which would make them look alike. Move one of them.")
    return samples


def by_group(table: pd.DataFrame, by: Hashable, groups: Sequence[object] | None) -> dict[str, pd.DataFrame]:
    """The rows with each of two values of a column, without that column, under their titles."""
    if list(table.columns).count(by) != 1:
        raise DataError(f"There is no single column '{by}' to group by. Check its spelling.")
    levels = list(table[by].astype("category").cat.remove_unused_categories().cat.categories)
    groups = levels if groups is None else list(groups)
    if len(groups) != 2 or groups[0] == groups[1] or any(group not in levels for group in groups):
        raise DataError(f"Column '{by}' holds {list_names(levels)}. Choose two of them as the groups.")
    others = table.drop(columns=by)
    return {f"{by} = {level_name(group)}": others[table[by].isin([group])] for group in groups}


def level_name(level: object) -> str:
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def varying(table: pd.DataFrame) -> pd.Series:
    """Whether each column has enough values in these rows, and more than one, to take part in a fit."""
    return (table.count() >= MIN_ROWS) & (table.nunique() > 1)
