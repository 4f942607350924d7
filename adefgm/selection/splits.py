"""Dividing rows for validation and subsampling. Dated rows stay in blocks, since nearby days are alike."""

import numpy as np

from adefgm.arrays import Ints
from adefgm.selection.problem import Problem

N_BLOCKS = 40


def folds(problem: Problem, count: int) -> list[Ints]:
    """Disjoint sets of rows: consecutive periods, earliest first, if dated; otherwise drawn at random."""
    order = problem.chronology
    if order is None:
        order = np.random.default_rng(problem.settings.seed).permutation(len(problem.values))
    return np.array_split(order, count)


def subsamples(problem: Problem, count: int, share: float) -> list[Ints]:
    """Draws of that share of the rows, without replacement. Halves come in complementary pairs."""
    rng, n = np.random.default_rng(problem.settings.seed), len(problem.values)
    if problem.chronology is None:
        units = np.arange(n)
    else:
        units = np.argsort(problem.chronology) * min(n, max(N_BLOCKS, round(10 / share))) // n
    n_units = int(units.max()) + 1
    draws: list[Ints] = []
    while len(draws) < count:
        chosen = rng.permutation(n_units)[units] < round(share * n_units)
        draws += (
            [np.flatnonzero(chosen), np.flatnonzero(~chosen)] if share == 0.5 else [np.flatnonzero(chosen)]
        )
    return draws[:count]
