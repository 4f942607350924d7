"""Turning each pair's test statistics into the odds that it is a link, by empirical Bayes.

A pair's d x d statistics are standard normal when it is no link. Links are a mixture of shapes (a line, a U,
shared spread, anything up to a given order) at several strengths. The mixture's weights are fitted to the
table, so a shape that the table does not show costs almost no power, and the threshold follows the density.
"""

import numpy as np
from scipy.special import softmax

from adefgm import constants as C
from adefgm.arrays import Floats, Ints

EM_STEPS = 12
PEAKS = np.array(C.PEAKS)
N_SINGLE = 4
"""The shapes that are one term between ordered columns: a line, a U either way round, and shared spread."""


class Prior:
    def __init__(self, grades: Ints, source: Ints, target: Ints, n_rows: int) -> None:
        """For the candidate pairs from `source` to `target`."""
        left, right = np.broadcast_arrays(grades[source][:, :, None], grades[target][:, None])
        left, right = left.reshape(len(source), -1), right.reshape(len(source), -1)
        self.orders = np.maximum(left, right) * (left > 0) * (right > 0)
        """Pairs x d²: the order of each term, and 0 where the pair has no such term."""
        self.top = max(1, int(grades.max()))
        shapes = [(left == k) & (right == j) for k, j in ((1, 1), (2, 1), (1, 2), (2, 2))]
        shapes += [(self.orders > 0) & (self.orders <= order) for order in range(1, self.top + 1)]
        self.masks = np.stack(shapes, axis=1).astype(np.float32)
        self.sizes = self.masks.sum(axis=2)
        # The more rows, the less likely it is that a real effect is only just visible.
        self.rarity = max(0.0, np.log(n_rows / C.TYPICAL_ROWS) / 2)
        self.log_weights = np.empty(0)

    def fit(self, statistics: Floats, n_pairs: float, offsets: Floats) -> Floats:
        """Learn the mixture's weights among `n_pairs`, and return each candidate's log odds.

        `statistics` is candidates x d², and `offsets` add to each candidate's prior log odds.
        """
        log_factors, shared = self._log_factors(statistics, slice(None))
        n_lines, n_curves = 2 * len(PEAKS), log_factors.shape[1] - 2 * len(PEAKS)
        prior = np.repeat(
            [C.LINE_SHARE / n_lines, (1 - C.LINE_SHARE) / max(n_curves, 1)], [n_lines, n_curves]
        )
        prior /= prior.sum()
        # One link is expected before the data are seen. EM starts from one for each variable.
        counts, prior = prior * (2 * n_pairs) ** 0.5, prior * np.exp(-self.rarity)
        peak = log_factors.max(axis=1).clip(0)
        factors = np.exp((log_factors - peak[:, None]).clip(-60))
        null = np.exp(-(peak + shared + offsets).clip(-30, 60))
        for _ in range(EM_STEPS):
            # At most half of the pairs are taken for links, or the faintest could never be rejected.
            nulls = max(n_pairs + 2 - counts.sum(), counts.sum())
            weights = counts / nulls
            inverse_total = 1 / (factors @ weights + null)
            counts = prior + (weights * (inverse_total @ factors) - C.LUCK - self.rarity).clip(0)
        # A pair must not vouch for itself, so each is judged by the counts of the others.
        others = np.maximum(counts - factors * weights * inverse_total[:, None], prior)
        self.log_weights = np.log(others / nulls) + offsets[:, None] - C.MARGIN
        return _log_sum(log_factors + self.log_weights) + shared

    def log_odds(self, statistics: Floats, pairs: Ints) -> Floats:
        """Of other statistics for some of the candidates, under the weights already learned."""
        log_factors, shared = self._log_factors(statistics, pairs)
        return _log_sum(log_factors + self.log_weights[pairs]) + shared

    def reach(self, statistics: Floats) -> Floats:
        """Candidates x orders: the chance that a pair, if it is a link, needs the features of each order."""
        gains = self._sums(statistics**2, slice(None)) - C.TERM_PRICE * self.sizes
        chances = softmax((gains[:, N_SINGLE:] - C.CURVE_PRICE * (np.arange(self.top) > 0)) / 2, axis=1)
        return chances[:, ::-1].cumsum(axis=1)[:, ::-1].clip(max=1)

    def _sums(self, terms: Floats, pairs: Ints | slice) -> Floats:
        return np.vecdot(self.masks[pairs], terms.astype(np.float32)[:, None]).astype(float)

    def _log_factors(self, statistics: Floats, pairs: Ints | slice) -> tuple[Floats, Floats]:
        """Pairs x components: log Bayes factors against no link, less the part that all of them share."""
        sums, sizes = self._sums(statistics**2, pairs), self.sizes[pairs]
        # An overwhelming link would otherwise count for whichever component is widest, whatever its shape.
        excess = (sums[:, -1] - sizes[:, -1]).clip(1e-9)
        kept = (C.OVERWHELMING**2 / excess).clip(max=1)
        sums = np.minimum(sums, sizes + (sums - sizes) * kept[:, None])
        signs = np.sign(self._sums(statistics, pairs))
        families = [
            _along(sums[:, k], sizes[:, k], signs[:, k]) for k in range(N_SINGLE if self.top > 1 else 1)
        ]
        if self.top > 1:
            families[1:3] = [np.logaddexp(families[1], families[2]) - np.log(2)]
            places = N_SINGLE - 1 + np.unique([2, min(3, self.top), self.top])
            families += [_spread(sums[:, k], sizes[:, k]) for k in places]
        return np.concatenate(families, axis=1), (1 - kept) * excess / 2


def _along(chi_square: Floats, size: Floats, sign: Floats) -> Floats:
    """A link that moves one statistic, up or down, to near one of the peaks."""
    means = np.concatenate([PEAKS, -PEAKS])
    variances = 1 + (means / 4) ** 2
    statistic = (sign * np.sqrt(chi_square))[:, None]
    factors = (statistic**2 - (statistic - means) ** 2 / variances - np.log(variances)) / 2
    if (blocks := size != 1).any():  # a category has a statistic for each indicator
        factors[blocks] = np.tile(_spread(chi_square[blocks], size[blocks]), 2)
    return factors


def _spread(chi_square: Floats, size: Floats) -> Floats:
    """A link that spreads about the square of each peak evenly over `size` statistics."""
    chi_square, size = chi_square[:, None], size[:, None]
    each = (PEAKS**2 + 2 * np.sqrt(size)) / size.clip(1)
    return np.where(size > 0, (chi_square * each / (1 + each) - size * np.log1p(each)) / 2, -10.0)


def _log_sum(terms: Floats) -> Floats:
    """SciPy's logsumexp over the last axis takes ten times as long at these sizes."""
    peak = terms.max(axis=1, initial=-1e9)
    return peak + np.log(np.exp(terms - peak[:, None]).sum(axis=1))
