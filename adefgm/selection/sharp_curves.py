"""Further curves to hold fixed, where links are too sharp for the features that are tested.

If s and t both follow a variable u in a way that its features miss, their residuals correlate, and enough
rows make that a link. So the features of the neighbours of u are regressed on those of u, and their whitened
residuals W are projected on a fine basis H of u:

    A = (H H')^-½ H W'        (knots x residuals, standard normal if nothing was missed)

Each singular vector of A that could give two neighbours a statistic of 1 becomes a further curve of u.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from adefgm.arrays import Bools, Floats, Ints
from adefgm.ranks import mid_ranks
from adefgm.selection.features import Features


def add_sharp_curves(features: Features, graph: Bools) -> bool:
    """Extend the features with the curves that the links of this graph need. False if they need none."""
    rows, blocks, curves = features.rows, features.blocks, {}
    size, n = blocks.starts[len(blocks)], len(rows)
    owners, curved = blocks.owners[:size], blocks.orders[:size] > 0
    for variable in np.flatnonzero((graph.sum(axis=0) > 1) & ~rows.nominal & ~rows.straight).tolist():
        near, own = np.flatnonzero(graph[owners, variable]), np.flatnonzero(curved & (owners == variable))
        # Little lies beyond the features unless two neighbours follow the curves among them.
        squares = (n * np.square(features.gram[near[:, None], own]) - 1).sum(axis=1)
        if np.sum(np.bincount(owners[near], squares) > 2 * n**0.5) > 1:
            curves[variable] = _missed(features, variable, near)[: blocks.n_orders]
    curves = {variable: found for variable, found in curves.items() if len(found)}
    if curves:
        features.extend(curves)
    return bool(curves)


def _missed(features: Features, variable: int, near: Ints) -> Floats:
    """Curves x n, with the most needed first."""
    seen = np.flatnonzero(features.seen[variable])
    n, knots = len(seen), int(len(seen) ** 0.5) + 2
    # Broken lines, whose knots are closer in rank towards the tails.
    ranks = mid_ranks(features.rows.values[seen, variable, None])[:, 0]
    part, knot = np.modf(np.arccos(1 - 2 * ranks) / np.pi * (knots - 1))
    places = np.column_stack([knot, knot + 1]).astype(int).ravel()
    lines = sparse.csc_array(
        (np.column_stack([1 - part, part]).ravel(), places, 2 * np.arange(n + 1)), (knots, n)
    )
    overlaps = np.diag(np.bincount(places[::2], part * (1 - part), knots - 1), 1)
    root = np.linalg.cholesky(np.diag(1 + np.bincount(places, lines.data**2, knots)) + overlaps + overlaps.T)
    left = features.residuals(near, np.flatnonzero(features.blocks.owners == variable), seen)
    own = np.linalg.cholesky((left @ left.T).astype(float) / n + features.noise * np.eye(len(left)))
    projections = solve_triangular(own, solve_triangular(root, lines @ left.T, lower=True).T, lower=True)
    squares, directions = np.linalg.eigh(projections.T @ projections)
    by_chance = (knots**0.5 + len(near) ** 0.5) ** 2
    needed = directions[:, squares > by_chance + 2 * n**0.5][:, ::-1]
    curves = np.zeros((needed.shape[1], len(features.rows)), np.float32)
    if len(curves):
        found = lines.T @ solve_triangular(root.T, needed) * n**0.5
        curves[:, seen] = (found - found.mean(axis=0)).T
    return curves
