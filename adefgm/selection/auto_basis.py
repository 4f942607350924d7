"""`basis="auto"`: how far to look for curves, and which of them to keep."""

import numpy as np

from adefgm.arrays import Floats
from adefgm.bases import Copula

ROWS_PER_FEATURE = 25
FEATURE_BUDGET = 10_000
"""Features of all variables together. Their Gram matrix then takes 400 MB."""
USUAL_DEGREE = 5
SMALL_BUDGET = 450
"""Narrow tables go beyond the usual degree, up to this many features, since it costs them little."""
SMALLEST_SHARE = 0.01
PLAIN_IN_EACH = 6.0
CLEAR = 4.0


def search_basis(n: int, p: int, highest_degree: int) -> Copula:
    """The largest basis that the table's rows can support and its columns can afford."""
    affordable = min(FEATURE_BUDGET // p, max(USUAL_DEGREE, SMALL_BUDGET // p))
    return Copula(min(highest_degree, max(2, min(n // ROWS_PER_FEATURE, affordable))))


def supported_basis(statistics: Floats) -> Copula:
    """The Gaussian copula, and every product that the edges' statistics (edges x d x d) speak for.

    A product stays if it carries a real share of all the dependence, is plain to see in the average
    edge (by its chi-square), or is some edge's main term.
    """
    n_edges, d, _ = statistics.shape
    squares = np.square(statistics).sum(axis=0)
    excess = (squares + squares.T) / 2 - n_edges  # which end of an edge comes first is arbitrary
    worthwhile = min(SMALLEST_SHARE * excess.sum(), PLAIN_IN_EACH * n_edges)
    kept = excess > max(worthwhile, 2 * CLEAR * (n_edges + 1) ** 0.5)
    sizes = np.abs(statistics).reshape(n_edges, d * d)
    kept.ravel()[sizes.argmax(axis=1)[sizes[:, 0] < CLEAR / 2]] = True
    kept[0, 0] = True
    products = np.argwhere(kept | kept.T)
    return Copula(int(products.max()) + 1, tuple((int(k), int(j)) for k, j in products))
