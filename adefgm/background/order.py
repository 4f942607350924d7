"""What the order of the rows shows when no dates give it: copied blocks, time, or only a resemblance."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from adefgm.arrays import Bools, Floats
from adefgm.background.serial import autocorrelations
from adefgm.constants import FALSE_ALARM, NEGLIGIBLE
from adefgm.ranks import normal_scores
from adefgm.table.timeline import run_lengths, subjects_of, times_of, within_subjects

NEAR = 50
"""A resemblance counts as far as it fades within so many rows, or a twentieth of the table."""
RATING_LEVELS = 11
# These bound the work.
MOST_COPIES = 20
MOST_ROWS, MOST_COLUMNS = 5_000, 100


def copied_rows(table: pd.DataFrame) -> Bools:
    """The rows that repeat an earlier block of rows, or an earlier row with its date.

    A block is a copy if its different rows would not recur in the same order by chance. So is the whole table
    if each of its many different rows occurs equally often, as after a join.
    """
    timed = times_of(table.index) is not None
    codes = pd.factorize(pd.util.hash_pandas_object(table, index=timed))[0]
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    n, offsets = len(codes), np.arange(len(codes)) - first[codes]
    if (timed and table.index[first].is_unique) or (np.gcd.reduce(counts) > 1 and len(first) ** 2 > 4 * n):
        return offsets > 0
    copied, rarity = np.zeros(n, bool), np.log(n / counts)
    for offset in pd.Series(offsets[offsets > 0]).value_counts().index[:MOST_COPIES]:
        same = np.append(np.zeros(offset, bool), codes[offset:] == codes[:-offset])
        runs = np.cumsum(~same)
        run, code = np.divmod(np.unique(runs[same] * n + codes[same]), n)
        copied |= same & (np.bincount(run, rarity[code], n + 1)[runs] > np.log(n**2 / FALSE_ALARM))
    return copied


def follows_own_past(values: Floats, index: pd.Index) -> bool:
    """Whether, of three consecutive rows, the outer two are farthest apart more often than groups explain.

    That share is a third for independent rows, also around a slow trend. Rows that are stacked in groups of m
    raise it by up to 1 / 3m, and have steps of at least 2 / m of their variance. It nears 1 for series that
    move on from where they were.
    """
    scores, whole = normal_scores(values), run_lengths(index)[2:] >= 2
    steps = np.nan_to_num(np.diff(scores, axis=0))
    # A column that the table was sorted by moves on too, but nearly always the same way.
    turning = np.abs(np.sign(steps).sum(axis=0)) < (1 - NEGLIGIBLE) * np.count_nonzero(steps, axis=0)
    # So does a dose that each group goes through, but among few values.
    n_values, groups = pd.DataFrame(values).nunique().to_numpy(), _marks_groups(values)
    grouping, turning = turning & groups & (n_values > 2), turning & ~groups & (n_values**2 > len(values))
    if 2 * grouping.sum() > turning.sum():
        return False
    sizes = np.square(steps).mean(axis=0)
    shares = sizes / np.nanvar(scores, axis=0).clip(1e-12)
    # The columns that change slowly are also asked alone, so that noise beside them changes nothing.
    for columns, most in ((turning, min(shares.mean(), 1)), (turning & (shares < 1), 1)):
        some = steps[:, columns] / np.sqrt(sizes[columns])
        inner, outer = np.square(some).sum(axis=1), np.square(some[1:] + some[:-1]).sum(axis=1)
        farthest = (outer > (1 + 1e-9) * np.maximum(inner[1:], inner[:-1]))[whole]
        if bdtrc(farthest.sum() - 1, len(farthest), 1 / 3 + most / 6) < FALSE_ALARM:
            return True
    return False


def resembles_neighbours(values: Floats, index: pd.Index) -> bool:
    """Whether every column, given the rest, is more like its last rows than like earlier ones.

    Many small groups that no column marks do that, in level or in size. A sort or a few large groups do not.
    """
    values, subjects = values[-MOST_ROWS:], subjects_of(index[-MOST_ROWS:])
    values = values[:, :: 1 + values.shape[1] // min(MOST_COLUMNS, len(values) // 3 + 1)]
    if _marks_groups(values).any():
        return False
    scores = np.nan_to_num(within_subjects(normal_scores(values), subjects)).round(6)
    left = scores @ np.linalg.inv(scores.T @ scores + np.eye(scores.shape[1]))
    return max(_excess_variance(left), _excess_variance(np.abs(left))) > NEGLIGIBLE


def _marks_groups(values: Floats) -> Bools:
    """The columns that change less than half as often as they would if shuffled, and are no slow ratings.

    A slow rating has few values, and keeps coming back to them.
    """
    shuffled, n_values = np.random.default_rng(0).permutation(values), pd.DataFrame(values).nunique()
    changes, by_chance = ((np.abs(np.diff(rows, axis=0)) > 0).sum(axis=0) for rows in (values, shuffled))
    return np.asarray((2 * changes < by_chance) & ((n_values > RATING_LEVELS) | (changes < 2 * n_values)))


def _excess_variance(series: Floats) -> float:
    """Bartlett's 2 sum rho(h)² for the column with the least, and for the part of rho that fades."""
    series = (series - series.mean(axis=0)) / series.std(axis=0).clip(1e-12)
    near = autocorrelations(series.T)[:, : min(len(series) // 20 + 1, NEAR)]
    fading = np.minimum.accumulate((near - near[:, -1:].clip(0)).clip(0), axis=1)
    return float(2 * np.square(fading).sum(axis=1).min())
