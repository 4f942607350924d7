"""Whose each row is, and which row comes one step before it. A table's index says both.

Dates alone are a `DatetimeIndex`. Anything else is a `MultiIndex` of the subject and the time, in which a
level without a name stands for one that the table does not have.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from adefgm.arrays import Floats, Ints

SKIPPED = 1.5
"""A step of this many usual ones is nearer to two than to one, so a row is missing there."""
LONGEST_HOLIDAY = 14
"""In days."""
_DAY = 86_400


def subjects_of(index: pd.Index) -> Ints | None:
    """Each row's subject as a number from 0, or None if the table is no panel."""
    if not isinstance(index, pd.MultiIndex) or index.names[0] is None:
        return None
    return np.unique(index.codes[0], return_inverse=True)[1]


def times_of(index: pd.Index) -> Floats | None:
    """Each row's time, in seconds if it is a date, or None if the index has no times."""
    if isinstance(index, pd.MultiIndex):
        if index.names[1] is None:
            return None
        index = index.get_level_values(1)
    elif not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) or index.hasnans:
        return None
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    return np.asarray(index.as_unit("ms").asi8 / 1e3 if isinstance(index, pd.DatetimeIndex) else index, float)


def steps_of(index: pd.Index) -> Ints:
    """How many steps each row lies after the one above it, and 0 where a subject's rows begin."""
    subjects, times = subjects_of(index), times_of(index)
    follows = np.ones(len(index) - 1, bool) if subjects is None else np.diff(subjects) == 0
    steps = np.ones(len(follows))
    if times is not None and (moves := follows & (np.diff(times) > 0)).any():
        usual = np.quantile(np.diff(times)[moves], 0.5, method="lower")
        steps = np.diff(times) / usual
        days, day = np.unique(np.round((times - times[0]) / _DAY).astype(int), return_inverse=True)
        if round(usual / _DAY, 1) == 1 and np.bincount(days % 7, minlength=7).min() < len(days) / 50:
            # A market's days: one on which nothing at all was recorded is a weekend or a holiday.
            steps = np.where(steps > LONGEST_HOLIDAY, steps, np.diff(day))
    return np.append(0, np.where(steps < SKIPPED, 1, np.round(steps)) * follows).astype(int)


def moments_of(index: pd.Index) -> Ints:
    """Each row's number of steps since its subject's first row."""
    steps = steps_of(index)
    total = np.cumsum(steps)
    return total - np.maximum.accumulate(np.where(steps == 0, total, 0))


def run_lengths(index: pd.Index) -> Ints:
    """The number of rows that lead up to each row without a gap. Lag h exists where this is h or more."""
    places = np.arange(len(index))
    return places - np.maximum.accumulate(np.where(steps_of(index) == 1, 0, places))


def subject_means(values: Floats, subjects: Ints) -> Floats:
    """Subjects x p means of n x p values. A subject without a value in a column has NaN."""
    members = sparse.csr_array((np.ones(len(subjects), values.dtype), (subjects, np.arange(len(subjects)))))
    counts = members @ np.isfinite(values).astype(values.dtype)
    return np.asarray(members @ np.nan_to_num(values) / np.where(counts > 0, counts, np.nan))


def within_subjects(values: Floats, subjects: Ints | None) -> Floats:
    """n x p values less their subject's means, or as they are if there are no subjects."""
    return values if subjects is None else values - subject_means(values, subjects)[subjects]
