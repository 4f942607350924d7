"""Turning each pair's test statistics into the odds that it is an edge, by empirical Bayes.

A pair's d x d statistics are standard normal when it is no edge. Edges are a mixture of shapes
(rising, falling, U-shaped, shared spread, anything of a given order, whatever the edges found so far
look like) at several strengths. The mixture's weights are fitted to the table at hand, so a shape
that the table does not show costs almost no power, and the threshold follows the graph's density.
"""

import numpy as np

from adefgm.arrays import Bools, Floats

PEAKS = np.array([3.0, 4.5, 7.0, 12.0])
"""Typical sizes of an edge's statistic. Weaker edges cannot be told from none, and get no component."""
LARGEST = 15.0
PRIOR_EDGES = 1.0
"""Edges expected before seeing the data. Alone, it sets a threshold near Bonferroni's."""
TYPICAL_ROWS = 300
MARGIN = 0.7
"""Taken off the log odds, since a search that picks the best of many pairs flatters the winners."""
FEWEST_TO_LEARN = 12
EM_STEPS = 25


def edge_log_odds(
    statistics: Floats, simple: Bools, present: Bools, n_pairs: int, n_rows: int
) -> tuple[Floats, Bools]:
    """Each pair's log odds of being an edge, and whether they rest mostly on a curve.

    `statistics` is pairs x d x d, for the most promising of all `n_pairs`; `present` marks the edges.
    A pair marked `simple` would be fitted with no higher terms, so those cannot speak for it.
    """
    # An overwhelming edge would otherwise count for whichever component is widest, whatever its shape.
    size = np.linalg.norm(statistics, axis=(1, 2))
    statistics = statistics / (size / LARGEST).clip(1)[:, None, None]
    beyond = (size**2 - LARGEST**2).clip(0) / 2
    found = statistics[present]
    families = _families(statistics, found)
    log_factors = np.concatenate([factors for _, factors in families], axis=1)
    composite = log_factors[:, 3 * 2 * len(PEAKS) :]
    composite[simple] = composite[simple].clip(max=0)
    prior = np.concatenate([np.full(f.shape[1], share / f.shape[1]) for share, f in families])
    prior *= PRIOR_EDGES / prior.sum()
    # The more rows, the less likely it is that a real effect is only just visible.
    rarity = max(0.0, np.log(n_rows / TYPICAL_ROWS) / 2)
    prior *= np.exp(-rarity)
    # A few lucky pairs would otherwise make a component of their own, and then pass by it.
    luck = 0.5 + rarity
    peak = log_factors.max(axis=1).clip(0)
    factors, null = np.exp((log_factors - peak[:, None]).clip(-60)), np.exp(-peak.clip(max=60))
    counts = prior * max(len(found), (2 * n_pairs) ** 0.5) / prior.sum()  # at least an edge a variable
    for _ in range(EM_STEPS):
        # Past half of all pairs the null would lose its hold, and weak edges could not be dropped.
        nulls = max(n_pairs + 2 * PRIOR_EDGES - counts.sum(), counts.sum())
        weights = counts / nulls
        inverse_total = 1 / (factors @ weights + null)
        counts = prior + (weights * (inverse_total @ factors) - luck).clip(0)
    # A pair must not vouch for itself, so each is judged by the counts of the others.
    others = np.maximum(counts - factors * weights * inverse_total[:, None], prior)
    odds = factors * others / nulls
    total = odds.sum(axis=1)
    return np.log(total) + peak + beyond - MARGIN, odds[:, : 2 * len(PEAKS)].sum(axis=1) < total / 2


def _families(statistics: Floats, found: Floats) -> list[tuple[float, Floats]]:
    """Each family's share of the prior, and the log Bayes factors of its components (pairs x components)."""
    d = statistics.shape[1]
    families = [(4.0, _along(statistics[:, 0, 0]))]
    if d == 1:
        return families
    either_way = np.logaddexp(_along(statistics[:, 0, 1]), _along(statistics[:, 1, 0])) - np.log(2)
    families += [(1.0, either_way), (0.5, _along(statistics[:, 1, 1]))]
    for order in sorted({2, min(3, d), d}):
        squares = np.square(statistics[:, :order, :order]).reshape(len(statistics), -1)
        families.append((0.5, _spread(squares, np.ones(order**2))))
    if len(found) >= FEWEST_TO_LEARN:
        variances, shapes = _common_shapes(found)
        if len(variances):
            projected = statistics.reshape(len(statistics), -1) @ shapes
            families += [(0.5, _along(projected[:, -1])), (0.5, _spread(projected**2, variances))]
    return families


def _along(statistic: Floats) -> Floats:
    """An edge that moves one statistic, up or down, to near one of the peaks."""
    means = np.concatenate([PEAKS, -PEAKS])
    variances = 1 + (means / 4) ** 2
    return (statistic[:, None] ** 2 - (statistic[:, None] - means) ** 2 / variances - np.log(variances)) / 2


def _spread(squares: Floats, profile: Floats) -> Floats:
    """An edge that spreads its strength over several statistics, in proportion to `profile`."""
    variances = np.outer(profile / profile.sum(), PEAKS[1:] ** 2)
    return (squares @ (variances / (1 + variances)) - np.log1p(variances).sum(axis=0)) / 2


def _common_shapes(found: Floats) -> tuple[Floats, Floats]:
    """The principal directions of the edges' statistics that stand clear of noise, the strongest last."""
    both_ways = np.concatenate([found, found.transpose(0, 2, 1)]).reshape(2 * len(found), -1)
    variances, shapes = np.linalg.eigh(both_ways.T @ both_ways / len(both_ways))
    clear = variances > 1.2 * (1 + (both_ways.shape[1] / len(found)) ** 0.5) ** 2
    return variances[clear] - 1, shapes[:, clear]
