"""What the features' Gram matrix says of any pair, given the tested graph: its effect, and its nearness.

Neither depends on a penalty or on a cut. `canonical.py` has the effect's formula.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from adefgm.arrays import Bools, Floats, Ints
from adefgm.selection.canonical import Z_95, Effects, Side, partial_effects
from adefgm.selection.evidence import Evidence
from adefgm.table.rows import Rows

SUREST = 0.995
"""Larger probabilities are not calibrated, and count as this."""
SHRINKAGE = 0.5
"""The share of each regression that is left in when pairs are ranked, which steadies their order."""


def pair_effects(evidence: Evidence, rows: Rows, pairs: Ints, conditional: bool = True) -> Effects:
    """Of pairs of column numbers, given their ends' neighbours, or given nothing unless `conditional`."""
    features, owners = live_features(evidence)
    nominal = rows.nominal
    sides = {
        s: Side(features[owners == s], nominal[s], features[evidence.graph[s, owners] & conditional])
        for s in np.unique(pairs).tolist()
    }
    ends = [(sides[s], sides[t]) for s, t in pairs.tolist()]
    effects = partial_effects(evidence.gram, ends, free_rows(rows), pair_inflation(evidence, pairs))
    return _clear_of_zero(effects, evidence.probability[*pairs.T]) if conditional else effects


def _clear_of_zero(effects: Effects, probability: Floats) -> Effects:
    """A test sums many terms, and can be sure of a link whose largest term is not, as among rare levels.

    The near end of such an interval takes its standard error from the test.
    """
    errors = ndtri(probability.clip(0.5, SUREST))
    unseen = (effects.low * effects.high <= 0) & (errors > Z_95)
    near, rising = effects.effect * (1 - Z_95 / errors.clip(Z_95)), effects.effect >= 0
    low, high = np.where([unseen & rising, unseen & ~rising], near, [effects.low, effects.high])
    return replace(effects, low=low, high=high)


def live_features(evidence: Evidence) -> tuple[Ints, Ints]:
    """The variables' rows of the Gram matrix that are not zero, and the variable of each."""
    starts = evidence.starts[: len(evidence.graph) + 1]
    features = np.flatnonzero(np.diag(evidence.gram)[: starts[-1]] > 1e-9)
    return features, starts.searchsorted(features, "right") - 1


def free_rows(rows: Rows) -> int:
    return max(len(rows) - 2 - (0 if rows.covariates is None else rows.covariates.shape[1]), 1)


def pair_inflation(evidence: Evidence, pairs: Ints) -> Floats:
    """How many rows count as one for each pair. A pair that the tests did not link gets the median."""
    inflation = np.full(evidence.graph.shape, np.median(evidence.inflation) if evidence.graph.any() else 1.0)
    inflation[np.triu(evidence.graph)] = evidence.inflation
    return inflation[*np.sort(pairs).T]


def nearness(evidence: Evidence, n_rows: int) -> Floats:
    """p x p: the squared cross-moments of each pair under shrunken regressions, less those of noise."""
    (features, owners), gram, p = live_features(evidence), evidence.gram, len(evidence.graph)
    present, firsts, widths = np.unique(owners, return_index=True, return_counts=True)
    moments = gram[np.ix_(features, features)]
    for s, first, width in zip(present, firsts, widths, strict=True):
        own, near = slice(first, first + width), features[evidence.graph[s, owners]]
        block = gram[near[:, None], near] + np.eye(len(near)) * len(near) / n_rows
        slopes = np.linalg.solve(block, gram[near[:, None], features[own]]).astype(gram.dtype)
        moments[own] -= (1 - SHRINKAGE) * (slopes.T @ gram[near])[:, features]
    squares = np.square(moments + moments.T, out=moments) / 4
    totals = np.add.reduceat(np.add.reduceat(squares, firsts, axis=0), firsts, axis=1)
    lines, curves = squares[np.ix_(firsts, firsts)], np.outer(widths, widths) - 1
    near = np.zeros((p, p), np.float32)
    near[np.ix_(present, present)] = np.maximum(lines, totals - curves / n_rows)
    return near


def neighbour_slopes(correlation: Floats, graph: Bools) -> Floats:
    """p x p: row s holds the least-squares slopes of variable s on its neighbours."""
    slopes = np.zeros(graph.shape)
    for s, near in enumerate(map(np.flatnonzero, graph)):
        block = correlation[np.ix_(near, near)] + 1e-6 * np.eye(len(near))
        slopes[s, near] = np.linalg.solve(block, correlation[near, s])
    return slopes
