"""What the order of the rows shows when no dates give it: copied blocks, time, or only a resemblance."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from adefgm.arrays import Bools, Floats
from adefgm.background.serial import autocorrelations
from adefgm.constants import FALSE_ALARM, NEGLIGIBLE
from adefgm.ranks import normal_scores
from adefgm.table.timeline import run_lengths, subject_means, subjects_of, times_of, within_subjects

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


def resembles_neighbours(values: Floats, index: pd.Index, nominal: Bools) -> bool:
    """Whether the typical column, given the rest, resembles its last rows enough to matter, in level or size.

    A sort by some column, by their sum or by a few groups leaves none, since the other columns explain it.
    """
    subjects = subjects_of(index[-MOST_ROWS:])
    scores = normal_scores(values[-MOST_ROWS:])
    n, p = scores.shape
    for levels in np.nan_to_num(values[-MOST_ROWS:, nominal].T + 1).astype(int):
        if np.mean(np.diff(levels) != 0) < NEGLIGIBLE and 2 * levels.max() < n:  # the table is stacked by it
            scores = within_subjects(scores, levels)
            scores /= np.sqrt(subject_means(scores**2, levels)[levels]).clip(1e-6)
    scores = np.nan_to_num(within_subjects(scores, subjects)).round(6)[
        :, :: 1 + p // min(MOST_COLUMNS, n // 3 + 1)
    ]
    scores = scores[:, scores.std(axis=0) > 0]
    left = scores @ np.linalg.inv(scores.T @ scores + np.eye(scores.shape[1]))
    return bool(left.size) and max(_excess_variance(left), _excess_variance(np.abs(left))) > 2 * NEGLIGIBLE


def _excess_variance(series: Floats) -> float:
    """Bartlett's 2 sum rho(h)² for the median column, less what chance gives."""
    series = (series - series.mean(axis=0)) / series.std(axis=0).clip(1e-12)
    n, p = series.shape
    typical = np.quantile(autocorrelations(series.T), 0.5, axis=0, method="lower")
    lags = np.arange(1, len(typical) + 1)
    return float(2 * np.max(np.cumsum(typical.clip(0) ** 2) - 2 * (lags + 5 * np.sqrt(lags)) / (n * p)))
