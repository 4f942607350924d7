"""`basis="auto"`: how far to look for curves, and which of them to keep."""

import numpy as np

from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.solving import refit
from adefgm.arrays import BLOCK_ROWS, Floats
from adefgm.bases import Copula
from adefgm.bases.encoding import encode
from adefgm.constants import CLEAR, CURVE_PRICE, ROWS_PER_FEATURE, SMALLEST_SHARE
from adefgm.selection.evidence import Evidence, weigh_evidence
from adefgm.selection.features import Features
from adefgm.table.rows import Rows

FEATURE_BUDGET = 10_000
"""Features of all variables together. Their Gram matrix then takes 400 MB."""
USUAL_DEGREE = 5
SMALL_BUDGET = 450
"""Narrow tables go beyond the usual degree, up to this many features, since it costs them little."""
QUICK_ROWS, QUICK_BASIS = 1_000, Copula(3)
"""Enough for a first look at what kind of table this is."""


def search_basis(rows: Rows, highest_degree: int) -> Copula:
    """The largest basis that the table's rows can support and its columns can afford."""
    n, p = rows.values.shape
    # Higher degrees are costly in a wide table, and pay only where its links are curved.
    usual = USUAL_DEGREE if USUAL_DEGREE * p <= SMALL_BUDGET or mostly_curved(rows) else QUICK_BASIS.degree
    affordable = min(FEATURE_BUDGET // p, max(usual, SMALL_BUDGET // p))
    return Copula(min(highest_degree, max(2, min(n // ROWS_PER_FEATURE, affordable))))


def mostly_curved(rows: Rows) -> bool:
    """Whether straight lines carry under half of each column's dependence on its closest other column."""
    features = Features(rows.thinned(QUICK_ROWS), QUICK_BASIS)
    blocks, squares = features.blocks, np.square(features.gram) - 1 / len(features.rows)
    members = np.equal.outer(np.arange(len(blocks)), blocks.owners).astype(np.float32)
    totals = members @ squares @ members.T * (1 - np.eye(len(blocks)))
    lines = np.pad(squares, (0, 1))[blocks.features[:, 0], blocks.features[totals.argmax(axis=1), 0]]
    return bool(lines.sum() < totals.max(axis=1).sum() / 2)


def rough_link_count(rows: Rows) -> int:
    return int(weigh_evidence(rows.thinned(QUICK_ROWS), QUICK_BASIS, seed=0).graph.sum()) // 2


def supported_basis(rows: Rows, evidence: Evidence) -> Copula:
    """The Gaussian copula, and every product of features that the links need besides.

    A product stays if its chi-square, summed over the links, is beyond chance and either a real share of all
    the dependence or `CURVE_PRICE` for each link. So does the main term of a link without a straight part.
    """
    pairs, degree = np.argwhere(np.triu(evidence.graph)), evidence.degree
    if not len(pairs) or degree == 1:
        return Copula(1, ((0, 0),))
    squares, found = np.square(_beyond_lines(rows, evidence)), np.square(evidence.statistics)
    # All of a category's indicators count as its first feature.
    orders = np.where(rows.nominal[pairs][:, :, None], 0, np.arange(squares.shape[1]))
    left, right = (orders[:, end, :, None] == np.arange(degree) for end in (0, 1))
    live = (squares > 1e-12).astype(float)
    excess, counts = ((left.mT @ terms @ right).sum(axis=0) for terms in (squares - live, live))
    excess, counts = (excess + excess.T) / 2, (counts + counts.T) / 2  # either end of a link may come first
    worthwhile = min(SMALLEST_SHARE * (found.sum() - counts.sum()), CURVE_PRICE * len(pairs))
    needed = excess > np.maximum(worthwhile, 2 * CLEAR * np.sqrt(counts + 1))
    curved = found[found[:, 0, 0] < CLEAR].reshape(-1, degree**2)
    needed.ravel()[np.append(0, curved.argmax(axis=1))] = True
    products = np.argwhere(needed | needed.T)
    degree = int(products.max()) + 1
    if len(pairs) * degree**2 * ROWS_PER_FEATURE <= len(rows):  # with rows to spare, faint terms help too
        return Copula(degree)
    return Copula(degree, tuple((int(k), int(j)) for k, j in products))


def _beyond_lines(rows: Rows, evidence: Evidence) -> Floats:
    """Links x d x d: each product's score test in the model whose links are all straight.

    The statistics that found the links would not do, since a straight link correlates curves too.
    """
    some = rows.thinned(BLOCK_ROWS)
    loss = ConditionalLoss(
        encode(Copula(evidence.degree, ((0, 0),)), some), some.values, covariates=some.covariates
    )
    start = loss.zeros().on(np.flatnonzero(np.triu(evidence.graph)))
    source, target = start.ends
    curved = (np.arange(loss.terms.shape[1]) > 0) & ~some.nominal[:, None]
    held = (curved[source, :, None] | curved[target, None]).reshape(len(source), -1)
    slope = refit(loss, start, accuracy=2.0, held=held[:, loss.terms.any(axis=0).ravel()]).slope
    scores = slope.blocks(source, target) + slope.blocks(target, source).mT
    own = np.diagonal(slope.covariance, axis1=1, axis2=2)[:, : scores.shape[1]].clip(1e-6)
    left, right = own[source, :, None], own[target, None]
    variances = (left + right + 2 * np.sqrt(left * right)) * evidence.inflation[:, None, None]
    return scores * np.sqrt(len(some) / variances)
