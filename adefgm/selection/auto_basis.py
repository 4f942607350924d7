"""`basis="auto"`: how far to look for curves, and which of them to keep."""

import numpy as np

from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.solving import refit
from adefgm.arrays import BLOCK_ROWS, Floats, Ints
from adefgm.bases import Copula
from adefgm.bases.encoding import encode
from adefgm.constants import CLEAR, CURVE_PRICE, ROWS_PER_FEATURE, SMALLEST_SHARE
from adefgm.selection.evidence import Evidence
from adefgm.table.rows import Rows

FEATURE_BUDGET = 10_000
"""Features of all variables together. Their Gram matrix then takes 400 MB."""
SMALL_BUDGET = 450
"""Narrow tables go beyond `Copula`'s usual degree, up to this many features, since it costs them little."""


def search_basis(rows: Rows, highest_degree: int) -> Copula:
    """The largest basis that the table's rows can support and its columns can afford."""
    n, p = rows.values.shape
    affordable = min(FEATURE_BUDGET // p, max(Copula.degree, SMALL_BUDGET // p))
    return Copula(min(highest_degree, max(2, min(n // ROWS_PER_FEATURE, affordable))))


def supported_basis(rows: Rows, evidence: Evidence) -> Copula:
    """The Gaussian copula, and every product of features that the links need besides.

    A product stays if its chi-square, summed over the links, is beyond chance and either a real share of all
    the dependence or `CURVE_PRICE` for each link. So does the main term of a link without a straight part.
    """
    pairs, degree = np.argwhere(np.triu(evidence.graph)), evidence.degree
    if not len(pairs) or degree == 1:
        return Copula(1, ((0, 0),))
    (orders, squares), found = _beyond_lines(rows, evidence), np.square(evidence.statistics)
    excess, counts = (np.bincount(orders, own, degree**2).reshape(degree, -1) for own in (squares - 1, None))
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


def _beyond_lines(rows: Rows, evidence: Evidence) -> tuple[Ints, Floats]:
    """For each product of each link: its place in degree x degree, and its score test among straight links.

    The statistics that found the links would not do, since a straight link correlates curves too.
    """
    some = rows.thinned(BLOCK_ROWS)
    loss = ConditionalLoss(
        encode(Copula(evidence.degree, ((0, 0),)), some), some.values, covariates=some.covariates
    )
    links, pair = np.flatnonzero(np.triu(evidence.graph)), loss.layout.pair
    slope = refit(loss, loss.zeros().on(links), accuracy=1.0).slope
    left, right = np.nonzero(np.triu(evidence.graph)[np.ix_(pair.owners, pair.owners)])
    inflation = evidence.inflation[np.searchsorted(links, pair.owners[left] * len(pair) + pair.owners[right])]
    spreads = np.sqrt(slope.covariance.corner(pair).diagonal().clip(1e-6))
    scores = (slope.cross[left, right] + slope.cross[right, left]) / (spreads[left] + spreads[right])
    # All of a category's indicators count as its first feature.
    orders = np.where(pair.repeat(some.nominal), 0, loss.encoding.orders)
    return orders[left] * evidence.degree + orders[right], len(some) * scores**2 / inflation
