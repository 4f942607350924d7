"""Recognising tables whose graph is not sparse, because one hidden factor moves everything."""

import numpy as np

from adefgm.arrays import Floats

CLEAR_EDGE = 6.0
"""A statistic this large is not one of several that would do as well."""
LEADING_SHARE = 0.3
RIVALRY = 0.6


def factor_dominates(correlation: Floats, edge_statistics: Floats) -> bool:
    """Whether the edges that passed are mostly interchangeable stand-ins for a common factor.

    Three signs must meet: the typical edge only just passes; the leading component holds much of the
    variance; and, after a variable's best partner, that component rivals any single further partner.
    """
    p = len(correlation)
    if len(edge_statistics) < p or np.median(np.abs(edge_statistics)) > CLEAR_EDGE:
        return False
    loadings = correlation[np.square(correlation).sum(axis=1).argmax()]
    for _ in range(30):
        loadings = correlation @ loadings / np.linalg.norm(loadings)
    if np.linalg.norm(loadings) < LEADING_SHARE * np.trace(correlation):
        return False

    own = np.arange(p)
    partner = np.abs(correlation - np.diag(np.diag(correlation))).argmax(axis=1)
    link = correlation[own, partner][:, None]
    left_over = correlation - link * correlation[partner]
    single = left_over**2 / (1 - correlation[partner] ** 2).clip(1e-4)
    single[own, own] = single[own, partner] = 0

    others = np.tile(loadings, (p, 1))
    others[own, own] = others[own, partner] = 0
    through = others @ correlation
    variance = np.vecdot(through, others) - through[own, partner] ** 2
    combined = np.vecdot(left_over, others) ** 2 / variance.clip(1e-9)
    return bool(np.mean(combined > RIVALRY * single.max(axis=1)) > 0.5)
