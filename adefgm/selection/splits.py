"""Dividing rows for validation and subsampling. Rows in time order stay in blocks."""

import numpy as np

from adefgm.arrays import Ints
from adefgm.table.rows import Rows

N_BLOCKS = 40


def folds(rows: Rows, count: int, seed: int) -> list[Ints]:
    """Disjoint sets of row numbers: consecutive periods, earliest first, or else drawn at random."""
    order = np.arange(len(rows)) if rows.in_time else np.random.default_rng(seed).permutation(len(rows))
    return np.array_split(order, count)


def subsamples(rows: Rows, count: int, share: float, seed: int) -> list[Ints]:
    """Draws of that share of the rows, without replacement. Halves come in complementary pairs."""
    rng, n = np.random.default_rng(seed), len(rows)
    n_units = min(n, max(N_BLOCKS, round(10 / share))) if rows.in_time else n
    units = np.arange(n) * n_units // n
    draws: list[Ints] = []
    while len(draws) < count:
        chosen = rng.permutation(n_units)[units] < round(share * n_units)
        draws += (
            [np.flatnonzero(chosen), np.flatnonzero(~chosen)] if share == 0.5 else [np.flatnonzero(chosen)]
        )
    return draws[:count]
