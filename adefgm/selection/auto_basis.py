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
    p, d = features.grades.shape
    squares = np.square(features.gram).reshape(p, d, p, d) - 1 / len(features.rows)
    totals = squares.sum(axis=(1, 3)) * (1 - np.eye(p))
    return bool(squares[np.arange(p), 0, totals.argmax(axis=1), 0].sum() < totals.max(axis=1).sum() / 2)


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
    excess, counts = np.zeros((2, degree, degree))
    squares = np.square(_beyond_lines(rows, evidence))
    d = min(squares.shape[1], evidence.statistics.shape[1])
    found = np.square(evidence.statistics[:, :d, :d]).reshape(len(pairs), -1)
    # All of a category's indicators count as its first feature.
    places = np.where(rows.nominal[pairs][:, :, None], 0, np.arange(d).clip(max=degree - 1))
    cells = (places[:, 0, :, None] * degree + places[:, 1, None]).reshape(found.shape)
    live = found > 1e-12
    np.add.at(excess.ravel(), cells[live], squares[:, :d, :d].reshape(found.shape)[live] - 1)
    np.add.at(counts.ravel(), cells[live], 1)
    excess, counts = (excess + excess.T) / 2, (counts + counts.T) / 2  # either end of a link may come first
    worthwhile = min(SMALLEST_SHARE * (found - live).sum(), CURVE_PRICE * len(pairs))
    needed = excess > np.maximum(worthwhile, 2 * CLEAR * np.sqrt(counts + 1))
    curved = np.flatnonzero((found * (cells == 0)).sum(axis=1) < CLEAR)
    needed.ravel()[np.append(0, cells[curved, found[curved].argmax(axis=1)])] = True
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
