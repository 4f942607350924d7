"""How strongly a graph joins two variables by other ways than their own link.

With R the links' partial correlations, of any shape, the paths from s to t through the neighbour u carry

    a_u = R_su max(R_ut, |ρ_ut·s|)

The correlation ρ of the straight lines, given s, stands for all the longer paths.
"""

import numpy as np
from scipy import sparse

from adefgm.arrays import Floats, Ints
from adefgm.selection.pair_tests import PairTests


def paths_of(tests: PairTests) -> tuple[Ints, Ints, Floats]:
    """Slots, a neighbour u of each slot's owner, and a_u from that owner to the slot's other end."""
    counts, p = tests.blocks.counts.sum(axis=1), len(tests.blocks)
    excess = np.square(tests.statistics).sum(axis=(1, 2)) - counts[tests.source] * counts[tests.target]
    direct = (
        np.tile(np.sqrt(-np.expm1(-excess.clip(0) / (tests.n_rows * tests.row_share).clip(1))), 2)
        * tests.held
    )
    links = sparse.csr_array((direct, (tests.owner, tests.other)), (p, p), dtype=np.float32)
    links.eliminate_zeros()
    steps = links[tests.owner].tocoo()
    away = steps.col != tests.other[steps.row]
    slots, u = steps.row[away], steps.col[away]
    s, t, lines = tests.owner[slots], tests.other[slots], tests.line_correlations
    given = (lines[u, t] - lines[u, s] * lines[s, t]) / np.sqrt(
        (1 - lines[u, s] ** 2) * (1 - lines[s, t] ** 2)
    )
    return slots, u, steps.data[away] * np.maximum(links.toarray()[u, t], np.abs(given))


def loop_chi_squares(tests: PairTests) -> Floats:
    """For each pair: n (Σ_{u≠w} a_u a_w)², which two separate paths give the products of its curves.

    Even in Gaussian data, the square of a variable depends on the product of two neighbours. No sum of the
    neighbours' features holds that product fixed, so it stays in the residuals at both ends of a loop.
    """
    slots, _, carried = paths_of(tests)
    total, own = (np.bincount(slots, carried**power, len(tests.owner)) for power in (1, 2))
    return tests.n_rows * (total**2 - own).reshape(2, -1).prod(axis=0).clip(0)
