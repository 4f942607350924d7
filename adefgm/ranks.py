"""Ranks of each column, with ties shared and gaps left as gaps."""

import numpy as np
from scipy.special import ndtri

from adefgm.arrays import Floats


def mid_ranks(values: Floats) -> Floats:
    """(Average rank - 0.5) / observed count in each column of an n x p array: in (0, 1), NaN where missing.

    Tied values share one rank. Breaking ties by row order would make independent columns correlate.
    `scipy.stats.rankdata` gives the same ranks, but takes twice as long and is slow to import.
    """
    columns = np.array(values.T, dtype=float, order="C")
    for column in columns:
        observed = ~np.isnan(column)
        _, level, counts = np.unique(column[observed], return_inverse=True, return_counts=True)
        column[observed] = (np.cumsum(counts) - counts / 2)[level] / len(level)
    return np.ascontiguousarray(columns.T)


def normal_scores(values: Floats) -> Floats:
    """The standard normal quantile of each mid-rank."""
    return ndtri(mid_ranks(values))
