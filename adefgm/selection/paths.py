"""How strongly a graph joins two variables by other ways than their own link.

With R the links' partial correlations, the paths from s to t through the neighbour u carry R_su times what
joins u to t without passing s.
"""

import numpy as np
from scipy import sparse

from adefgm.arrays import Floats, Ints
from adefgm.selection.pair_tests import PairTests


def short_paths(tests: PairTests) -> tuple[Ints, Ints, Floats]:
    """Slots, a neighbour u of each slot's owner, and R_su (R_ut + Σ_{w≠s} R_uw R_wt), of any shape."""
    counts = tests.blocks.counts.sum(axis=1)
    excess = np.square(tests.statistics).sum(axis=(1, 2)) - counts[tests.source] * counts[tests.target]
    links, slots, u, first = _first_steps(tests, excess.clip(0))
    s, t = tests.owner[slots], tests.other[slots]
    onward = (links + links @ links).toarray()[u, t] - first * links.toarray()[s, t]
    return slots, u, first * onward.clip(0)


def path_chi_squares(tests: PairTests) -> tuple[Floats, Floats]:
    """For each pair: n (Σ_{u≠w} a_u a_w)², which two separate paths give the products of its curves.
    Also n (Σ_u a_u)², which all its paths would give it if nothing were held fixed.

    Even in Gaussian data, the square of a variable depends on the product of two neighbours. No sum of the
    neighbours' features holds that product fixed, so it stays in the residuals at both ends of a loop.
    Here a_u = R_su max(R_ut, |ρ_ut·s|) for the straight lines, whose correlation ρ stands for longer paths.
    """
    links, slots, u, first = _first_steps(tests, np.square(tests.statistics[:, 0, 0]))
    s, t, lines = tests.owner[slots], tests.other[slots], tests.line_correlations
    onward = np.abs(lines[u, t] - lines[u, s] * lines[s, t]) / np.sqrt(
        (1 - lines[u, s] ** 2) * (1 - lines[s, t] ** 2)
    )
    onward = np.maximum(onward, links.toarray()[u, t])
    total, own = (np.bincount(slots, (first * onward) ** power, len(tests.owner)) for power in (1, 2))
    loops = (total**2 - own).reshape(2, -1).prod(axis=0).clip(0)
    return tests.n_rows * loops, tests.n_rows * total.reshape(2, -1).prod(axis=0)


def _first_steps(tests: PairTests, chi_squares: Floats) -> tuple[sparse.csr_array, Ints, Ints, Floats]:
    """R; and for each slot and each neighbour of its owner but its other end: the slot, u and R_su."""
    correlations = np.sqrt(-np.expm1(-chi_squares / (tests.n_rows * tests.row_share).clip(1)))
    links = sparse.csr_array(
        (np.tile(correlations, 2) * tests.held, (tests.owner, tests.other)), (len(tests.blocks),) * 2
    )
    links.eliminate_zeros()
    steps = links[tests.owner].tocoo()
    away = steps.col != tests.other[steps.row]
    return links, steps.row[away], steps.col[away], steps.data[away]
