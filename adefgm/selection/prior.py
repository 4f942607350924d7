"""Turning each pair's test statistics into the odds that it is a link, by empirical Bayes.

A pair's d x d statistics are standard normal when it is no link. Links are a mixture of shapes (a line, a U,
shared spread, anything up to a given order) at several strengths. The mixture's weights are fitted to the
table, so a shape that the table does not show costs almost no power, and the threshold follows the density.
"""

import numpy as np
from scipy.special import log_softmax

from adefgm import constants as C
from adefgm.arrays import Floats, Ints

EM_STEPS = 20
PEAKS = np.array(C.PEAKS)


class Prior:
    def __init__(self, grades: Ints, source: Ints, target: Ints, n_rows: int) -> None:
        """For the candidate pairs from `source` to `target`, among `n_pairs` in all."""
        left, right = grades[source][:, :, None], grades[target][:, None]
        self.orders = (np.maximum(left, right) * (left > 0) * (right > 0)).reshape(len(source), -1)
        """Pairs x d²: the order of each term, and 0 where the pair has no such term."""
        self.top = max(1, int(grades.max()))
        bent = (left > 1).astype(int) + (right > 1)
        u_shape = (self.orders == 2) & (bent == 1).reshape(self.orders.shape)
        left_bent = np.broadcast_to(left > 1, bent.shape).reshape(self.orders.shape)
        shapes = [self.orders == 1, u_shape & left_bent, u_shape & ~left_bent, (self.orders == 2) & ~u_shape]
        shapes += [(self.orders > 0) & (self.orders <= order) for order in range(1, self.top + 1)]
        self.masks = np.stack(shapes, axis=1).astype(np.float32)
        self.sizes = self.masks.sum(axis=2)
        self.n_rows = n_rows
        self.profile: Floats | None = None
        self.counts: Floats | None = None

    def sums(self, squares: Floats, pairs: Ints | slice) -> Floats:
        return (self.masks[pairs] @ squares.reshape(len(squares), self.masks.shape[2], 1).astype(np.float32))[
            :, :, 0
        ].astype(float)

    def log_factors(self, statistics: Floats, pairs: Ints | slice) -> tuple[Floats, Floats]:
        """Pairs x components: log Bayes factors against no link, and what all components share."""
        sums, sizes = self.sums(statistics**2, pairs), self.sizes[pairs]
        # An overwhelming link would otherwise count for whichever component is widest, whatever its shape.
        excess = (sums[:, -1] - sizes[:, -1]).clip(1e-9)
        kept = (C.OVERWHELMING**2 / excess).clip(max=1)[:, None]
        beyond = (1 - kept[:, 0]) * excess / 2
        sums = np.minimum(sums, sizes + (sums - sizes) * kept)
        signs = np.sign(self.sums(statistics, pairs))
        single = [_along(sums[:, k], sizes[:, k], signs[:, k]) for k in range(4 if self.top > 1 else 1)]
        if self.top == 1:
            return single[0], beyond
        families = [single[0], np.logaddexp(single[1], single[2]) - np.log(2), single[3]]
        families += [_spread(sums[:, 3 + order], sizes[:, 3 + order]) for order in self.composite]
        return np.concatenate(families, axis=1), beyond

    @property
    def composite(self) -> list[int]:
        return sorted({2, min(3, self.top), self.top})

    def fit(self, log_factors: Floats, beyond: Floats, n_pairs: float, offsets: Floats) -> Floats:
        """Learn the mixture's weights, and return every pair's log odds. `offsets` add to the prior's."""
        n_lines, n_curves = 2 * len(PEAKS), log_factors.shape[1] - 2 * len(PEAKS)
        prior = np.append(
            np.full(n_lines, C.LINE_SHARE / n_lines), np.full(n_curves, (1 - C.LINE_SHARE) / max(n_curves, 1))
        )
        beyond = beyond + offsets
        # The more rows, the less likely it is that a real effect is only just visible.
        rarity = max(0.0, np.log(self.n_rows / C.TYPICAL_ROWS) / 2)
        prior *= np.exp(-rarity) / prior.sum()
        peak = log_factors.max(axis=1).clip(0)
        factors, null = np.exp((log_factors - peak[:, None]).clip(-60)), np.exp(-peak.clip(max=60))
        null *= np.exp(-beyond.clip(-30, 60))
        counts = prior * (2 * n_pairs) ** 0.5 / prior.sum()  # a link for each variable
        for _ in range(EM_STEPS):
            # At most half of the pairs are taken for links, or the faintest could never be rejected.
            nulls = max(n_pairs + 2 - counts.sum(), counts.sum())
            weights = counts / nulls
            inverse_total = 1 / (factors @ weights + null)
            # A few lucky pairs would otherwise make a component of their own, and then pass by it.
            counts = prior + (weights * (inverse_total @ factors) - C.LUCK - rarity).clip(0)
        # A pair must not vouch for itself, so each is judged by the counts of the others.
        self.log_weights = np.log(
            np.maximum(counts - factors * weights * inverse_total[:, None], prior) / nulls
        )
        self.log_weights += offsets[:, None]
        beyond = beyond - offsets
        return self._odds(log_factors, beyond, slice(None))

    def log_odds(self, squares: Floats, pairs: Ints) -> Floats:
        """Of other statistics for some of the pairs, under the weights already learned."""
        return self._odds(*self.log_factors(squares, pairs), pairs)

    def _odds(self, log_factors: Floats, beyond: Floats, pairs: Ints | slice) -> Floats:
        terms = log_factors + self.log_weights[pairs]
        peak = terms.max(axis=1, initial=-1e9)
        return peak + np.log(np.exp(terms - peak[:, None]).sum(axis=1)) + beyond - C.MARGIN

    def reach(self, squares: Floats) -> Floats:
        """Pairs x orders: the chance that a pair, if it is a link, needs the features of each order."""
        sums, sizes = self.sums(squares, slice(None))[:, 4:], self.sizes[:, 4:]
        gains = (sums - C.TERM_PRICE * sizes - C.CURVE_PRICE * (np.arange(self.top) > 0)) / 2
        chances = np.exp(log_softmax(gains, axis=1))
        return chances[:, ::-1].cumsum(axis=1)[:, ::-1].clip(max=1)


def _along(chi_square: Floats, size: Floats, sign: Floats) -> Floats:
    """A link that moves one statistic, up or down, to near one of the peaks."""
    means = np.concatenate([PEAKS, -PEAKS])
    variances = 1 + (means / 4) ** 2
    factors = (
        chi_square[:, None]
        - ((sign * np.sqrt(chi_square))[:, None] - means) ** 2 / variances
        - np.log(variances)
    ) / 2
    if (blocks := size != 1).any():
        factors[blocks] = np.tile(_spread(chi_square[blocks], size[blocks]), 2)
    return factors


def _spread(chi_square: Floats, size: Floats) -> Floats:
    """A link that spreads about the square of each peak evenly over `size` statistics."""
    chi_square, size = chi_square[:, None], size[:, None]
    each = (PEAKS**2 + 2 * np.sqrt(size)) / size.clip(1)
    return np.where(size > 0, (chi_square * each / (1 + each) - size * np.log1p(each)) / 2, -10.0)
