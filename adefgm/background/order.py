"""What the order of the rows means: repeats, time, or only a sort by some column or group."""

from collections.abc import Sequence
from heapq import heappop, heappush

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri

from adefgm.arrays import Bools, Floats
from adefgm.background.memory import autoregression, slow_curves
from adefgm.constants import FALSE_ALARM, IDENTIFYING_SHARE, OUT_OF_ORDER
from adefgm.ranks import mid_ranks

MAX_GROUPS = 200


def chronological(table: pd.DataFrame, within: Sequence[str] = ()) -> tuple[pd.DataFrame, bool]:
    """The rows from earliest to latest, and True, if dates give them an order; else as they are, and False.

    Dates may repeat where the categories among `within`, such as the person, tell the rows apart.
    """
    if not isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex) or table.index.hasnans:
        return table, False
    if table.index.is_unique:
        return table.sort_index(), True
    keys = [table.index.asi8, *(pd.factorize(table[name], sort=True)[0] for name in within)]
    if pd.MultiIndex.from_arrays(keys).is_unique:
        return table.iloc[np.lexsort(keys)], True
    return table, False


def repeated_rows(table: pd.DataFrame) -> Bools:
    """The rows that copy an earlier one.

    Rows of few distinct values also coincide by chance, but then many more agree on half of the columns.
    So equal rows count as copies only if either half of the columns alone tells the other rows apart.
    """
    halves = [pd.util.hash_pandas_object(table.iloc[:, first::2], index=False) for first in (0, 1)]
    repeated = pd.concat(halves, axis=1).duplicated().to_numpy()
    n_distinct = np.count_nonzero(~repeated)
    identified = min(half.nunique() for half in halves) >= IDENTIFYING_SHARE * n_distinct
    return repeated & (identified and n_distinct**2 > 4 * len(table))


def runs_in_time(values: Floats, dated: bool) -> bool:
    """Whether neighbouring rows resemble each other, in level or in spread, as those of a time series do.

    Without dates, a table that is sorted or stacked from groups shows such a resemblance too. If a column
    rises or falls throughout, only memory beyond a slow trend counts. Otherwise steps at common rows compete
    by BIC with each column's own past and with a smooth trend.
    """
    ranks = mid_ranks(values)
    steps = np.diff(ranks, axis=0)
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    # A table sorted within groups, or by two keys, falls back now and then.
    is_sorted = (
        (np.minimum(rises, falls) <= OUT_OF_ORDER * (rises + falls)) & (rises + falls > 0) & (not dated)
    )
    if is_sorted.any():
        return _remembers_locally(steps[:, ~is_sorted])
    for series in (ranks, np.abs(ranks - 0.5)):
        series = np.nan_to_num(series - np.nanmean(series, axis=0))
        series = series[:, series.std(axis=0) > 1e-9]
        series /= series.std(axis=0)
        if series.size and _serially_dependent(series):
            if dated:
                return True
            past = sum(autoregression(column)[1] for column in series.T)
            return max(past, _trend_gain(series)) > _step_gain(series)
    return False


def _remembers_locally(steps: Floats) -> bool:
    """Independent rows around any slow trend have steps with autocorrelation -1/2. Memory raises it."""
    steps = np.nan_to_num(steps.T)
    steps = steps[steps.any(axis=1)]
    excess = np.vecdot(steps[:, 1:], steps[:, :-1]) / np.vecdot(steps, steps) + 0.5
    return bool(len(steps) and np.median(excess) * (2 * steps.shape[1]) ** 0.5 > -ndtri(FALSE_ALARM))


def _serially_dependent(series: Floats) -> bool:
    """Box and Pierce's test on the first few lags, of each column alone and of their mean autocorrelation."""
    n, p = series.shape
    lags = range(1, min(10, n // 4) + 1)
    scores = np.array([np.vecdot(series[lag:].T, series[:-lag].T) for lag in lags]) / n**0.5
    # Correlated columns repeat each other's chance autocorrelation.
    small = series.T @ series if p < n else series @ series.T
    pooled = scores.sum() / np.sqrt(len(lags) * np.square(small / n).sum())
    alone = np.square(scores).sum(axis=0).max() > chdtri(len(lags), FALSE_ALARM / p)
    return bool(alone or pooled**2 > chdtri(1, FALSE_ALARM))


def _trend_gain(series: Floats) -> float:
    n = len(series)
    left = 1 - np.square(slow_curves(n, 4).T @ series / n).cumsum(axis=0)
    gains = -n * np.log(left.clip(1e-6)) - np.log(n) * np.arange(len(left))[:, None]
    return float(gains.max(axis=0).sum())


def _step_gain(series: Floats) -> float:
    """Binary segmentation, with the same change points in every column."""
    n, p = series.shape
    totals = np.vstack([np.zeros(p), series.cumsum(axis=0)])
    splits: list[tuple[float, int, int, int, Floats]] = []

    def propose(start: int, end: int) -> None:
        if end - start > 1:
            share = np.arange(1, end - start)[:, None] / (end - start)
            gaps = totals[start + 1 : end] - totals[start] - share * (totals[end] - totals[start])
            explained = gaps**2 / (share * (1 - share) * (end - start))
            best = int(explained.sum(axis=1).argmax())
            heappush(splits, (-explained[best].sum(), start, start + 1 + best, end, explained[best]))

    propose(0, n)
    left, best = np.full(p, float(n)), 0.0
    for count in range(1, min(MAX_GROUPS, n // 4)):
        _, start, cut, end, explained = heappop(splits)
        left -= explained
        gain = -n * np.log((left / n).clip(1e-6)).sum() - count * (p + 2) * np.log(n)
        best = max(best, float(gain))
        if gain < best - 3 * (p + 2) * np.log(n):
            break
        propose(start, cut)
        propose(cut, end)
    return best
