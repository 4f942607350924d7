"""A second test, on complete rows, of the links that a gappy variable might explain away.

Where u is missing, it is filled in from its neighbours, and any error in that leaves them looking linked. The
rows that have u need no such model. They give a valid test whenever the gaps depend on a single variable.
"""

import numpy as np

from adefgm.arrays import Floats, Ints
from adefgm.constants import SHORT_SHARE
from adefgm.selection.features import Features
from adefgm.selection.pair_tests import PairTests, by_order, whitening
from adefgm.selection.paths import short_paths


def retest(features: Features, tests: PairTests, pairs: Ints) -> tuple[Ints, Floats]:
    """Those of these pairs whose paths have gaps enough to matter, and their statistics on complete rows."""
    own, owners, (slots, near, carried) = tests.neighbourhoods, features.blocks.owners, short_paths(tests)
    # Left unadjusted in the rows that lack it, such a neighbour would give the pair a statistic of 1.
    leaks = carried * (1 - features.seen.mean(axis=1))[near] * tests.n_rows**0.5
    worst = np.argsort(-leaks)[: np.count_nonzero(leaks > 1)]
    doubted, near = slots[worst] % len(tests.pairs), near[worst]
    retested, statistics = np.intersect1d(pairs, doubted), []
    for pair in retested:
        ends, between = [int(tests.source[pair]), int(tests.target[pair])], near[doubted == pair]
        # The rows must have the worst of those neighbours, and as many more as leave enough of them.
        complete = np.logical_and.accumulate(features.seen[[*ends, *between]])[1:]
        rows = np.flatnonzero(
            complete[max(1, np.sum(complete.sum(axis=1) >= SHORT_SHARE * complete[0].sum()) - 1)]
        )
        lines = np.isin(own.owner[own.slot], ends) & (own.weights > 0.5)
        given = np.union1d(own.feature[lines], np.flatnonzero(np.isin(owners, between)))
        statistics.append(_statistics(features, ends[0], ends[1], given[~np.isin(owners[given], ends)], rows))
    return retested, np.reshape(statistics, (-1, *tests.statistics.shape[1:]))


def _statistics(features: Features, s: int, t: int, given: Ints, rows: Ints) -> Floats:
    blocks, n = features.blocks, len(rows)
    if n <= len(given) + 2:
        return np.zeros((blocks.n_orders,) * 2)
    residuals = (features.residuals(blocks[end], given, rows) for end in (s, t))
    left, right = (whitening(own @ own.T / n, features.noise) @ own for own in residuals)
    effect, variances = left @ right.T / n, (left**2 @ right.T**2 / n).clip(1)
    squares = (n - 2 - len(given)) * np.log1p(effect**2 / variances)
    return by_order(blocks, np.array([s]), np.array([t]), squares[None], effect[None])[0]
