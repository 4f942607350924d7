"""`basis="auto"`: how far to look for curves, and which of them to keep."""

import numpy as np

from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.solving import refit
from adefgm.arrays import Floats
from adefgm.bases import Copula
from adefgm.bases.encoding import encode
from adefgm.constants import CLEAR, CURVE_PRICE, ROWS_PER_FEATURE, SMALLEST_SHARE
from adefgm.selection.evidence import Evidence
from adefgm.table.rows import Rows

FEATURE_BUDGET = 10_000
"""Features of all variables together. Their Gram matrix then takes 400 MB."""
USUAL_DEGREE = 5
SMALL_BUDGET = 450
"""Narrow tables go beyond the usual degree, up to this many features, since it costs them little."""


def search_basis(rows: Rows, highest_degree: int) -> Copula:
    """The largest basis that the table's rows can support and its columns can afford."""
    n, p = rows.values.shape
    affordable = min(FEATURE_BUDGET // p, max(USUAL_DEGREE, SMALL_BUDGET // p))
    return Copula(min(highest_degree, max(2, min(n // ROWS_PER_FEATURE, affordable))))


def supported_basis(rows: Rows, evidence: Evidence, degree: int) -> Copula:
    """The Gaussian copula, and every product of features up to `degree` that the links need besides.

    A product stays if its chi-square, summed over the links, is beyond chance and either a real share of all
    the dependence or `CURVE_PRICE` for each link. So does the main term of a link without a straight part.
    """
    statistics = evidence.statistics[~rows.nominal[np.argwhere(np.triu(evidence.graph))].any(axis=1)]
    dependence = (np.square(statistics) - 1).clip(0).sum()
    if rows.nominal.any():
        # Every product is a term then, and only the degree is to be chosen.
        return Copula(int(np.clip(_orders_with_categories(rows, evidence), 1, degree)))
    if not len(statistics):
        return Copula(1, ((0, 0),))
    squares = np.square(_beyond_lines(rows, evidence, degree)).sum(axis=0)
    excess = (squares + squares.T) / 2 - len(statistics)  # which end of a link comes first is arbitrary
    worthwhile = min(SMALLEST_SHARE * dependence, CURVE_PRICE * len(statistics))
    kept = excess > max(worthwhile, 2 * CLEAR * (len(statistics) + 1) ** 0.5)
    sizes = np.abs(statistics).reshape(len(statistics), -1)
    kept.ravel()[sizes.argmax(axis=1)[sizes[:, 0] < CLEAR / 2]] = True
    kept[0, 0] = True
    products = np.argwhere(kept | kept.T)
    return Copula(int(products.max()) + 1, tuple((int(k), int(j)) for k, j in products))


def _beyond_lines(rows: Rows, evidence: Evidence, degree: int) -> Floats:
    """Links x d x d: each product's score test in the model whose links are all straight.

    The statistics that found the links would not do, since a straight link correlates curves too.
    """
    some = rows.take(np.arange(0, len(rows), 1 + len(rows) // 20_000))
    loss = ConditionalLoss(encode(Copula(degree, ((0, 0),)), some), some.values, covariates=some.covariates)
    start = loss.zeros().on(np.flatnonzero(np.triu(evidence.graph)))
    slope, (source, target) = refit(loss, start, len(some), accuracy=1.0).slope, start.ends
    scores = slope.blocks(source, target) + slope.blocks(target, source).mT
    own = np.diagonal(slope.fitted.covariance, axis1=1, axis2=2)[:, :degree].clip(1e-6)
    left, right = own[source, :, None], own[target, None]
    variances = (left + right + 2 * np.sqrt(left * right)) * evidence.inflation[:, None, None]
    return scores * np.sqrt(len(some) / variances)


def _orders_with_categories(rows: Rows, evidence: Evidence) -> int:
    """The highest order of an ordered column's features that carries a real share of the dependence."""
    excess = (np.square(evidence.statistics) - 1) * (evidence.statistics != 0)
    ordered = ~rows.nominal[np.argwhere(np.triu(evidence.graph))]
    by_order = excess[ordered[:, 0]].sum(axis=(0, 2)) + excess[ordered[:, 1]].sum(axis=(0, 1))
    clear = by_order > max(
        2 * SMALLEST_SHARE * excess.sum(),
        CLEAR * (4 * excess[0].size * len(excess)) ** 0.5 if len(excess) else 0,
    )
    return int(np.flatnonzero(clear).max(initial=0)) + 1
