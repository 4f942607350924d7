"""Turning each pair's test statistics into the odds that it is a link, by empirical Bayes.

A pair's d x d statistics are standard normal when it is no link. A link has a shape h (a line, a U, shared
spread, anything up to a given order) and, independently of that, a strength μ. With B the Bayes factors,

    odds = Σ a_h b_μ B_hμ

EM fits a and b to the table, so a shape or a strength that it does not show costs almost no power.
"""

import numpy as np
from scipy.special import softmax

from adefgm.arrays import Floats, Ints
from adefgm.constants import CURVE_PRICE, EM_STEPS, IMAGINED_LINKS, STRENGTHS, TERM_PRICE

PEAKS = np.array(STRENGTHS)
SINGLE_TERMS = [(1, 1), (2, 1), (1, 2), (2, 2)]
"""The orders at the two ends of a line, a U either way round, and shared spread."""


class Prior:
    def __init__(self, counts: Floats, source: Ints, target: Ints, n_rows: int) -> None:
        """For the candidate pairs from `source` to `target`. `counts` is as in `Blocks`."""
        self.top = counts.shape[1]
        left, right = np.indices((self.top, self.top)).reshape(2, -1) + 1
        self.terms = (counts[source, :, None] * counts[target, None]).reshape(len(source), self.top**2)
        """Pairs x d²: how many terms each statistic sums."""
        masks = [(left == k) & (right == j) for k, j in SINGLE_TERMS]
        masks += [np.maximum(left, right) <= order for order in range(1, self.top + 1)]
        self.masks = np.stack(masks, axis=1).astype(np.float32)
        self.sizes = self._sums(self.terms)

        # A shape is a mask and a sign. One of many terms has no sign.
        shapes = [(mask, sign) for mask in range(4 if self.top > 1 else 1) for sign in (1, -1)]
        shapes += [(3 + order, 0) for order in sorted({2, 3, self.top}) if 1 < order <= self.top]
        self.shape_masks, signs = np.array(shapes).T
        kinds = np.where(self.shape_masks == 2, 1, self.shape_masks)  # a U counts the same either way round
        alike = (kinds[:, None] == kinds) & (signs[:, None] == signs)
        self.pooling = (alike / alike.sum(axis=0)).astype(np.float32)
        self.polynomials = _log_factor_polynomials(self.sizes[:, self.shape_masks].T, signs[:, None])
        # Before the data are seen, one link is expected, and is as likely straight as not.
        curves = np.diag(self.pooling)[2:]
        expected = np.append([1, 1], 2 * curves / curves.sum())
        self.imagined_shapes = (expected / expected.sum()).astype(np.float32)
        # Any correlation is as likely as another, so more rows make a faint link less so.
        strongest = max(n_rows**0.5, PEAKS[-1] + 1)
        self.imagined_strengths = IMAGINED_LINKS * np.diff(np.append(PEAKS, strongest)) / strongest
        self.shape_odds = self.strength_shares = self.offsets = self.tempering = np.empty(0)

    def fit(
        self, statistics: Floats, n_pairs: float, offsets: Floats, dispersion: Floats | float = 1.0
    ) -> Floats:
        """Learn the shapes and strengths of the links among `n_pairs`, and return each candidate's log odds.

        `statistics` is candidates x d², and `offsets` add to each candidate's prior log odds. `dispersion`
        says how many of all a candidate's terms count as one.
        """
        others = (self.sizes[:, self.shape_masks].T - 1).clip(0) / (self.sizes[:, -1] - 1).clip(1)
        self.tempering = (1 / (1 + (dispersion - 1) * others)).astype(np.float32)
        factors, log_unit = self._bayes_factors(statistics, slice(None))
        null = np.exp(-(log_unit + offsets).clip(-30, 60)).astype(np.float32)
        flat = factors.reshape(len(self.pooling) * len(PEAKS), len(null))
        # Faint lines also hide among the pairs that are no candidates, with statistics of the usual size.
        untested, hidden = max(0, n_pairs - len(null)), np.zeros(factors.shape[:2])
        hidden[:2] = np.exp(-(PEAKS**2) / 2) * np.cosh(PEAKS * (2 / np.pi) ** 0.5)
        # EM starts from one link for each variable.
        shapes, strengths = self.imagined_shapes * float(2 * n_pairs) ** 0.5, np.ones(len(PEAKS))
        for _ in range(EM_STEPS):
            # At most half of the pairs are taken for links, or the faintest could never be rejected.
            nulls = float(max(n_pairs + 2 - shapes.sum(), shapes.sum()))
            weights = np.outer(shapes / nulls, strengths / strengths.sum()).astype(np.float32)
            inverse_total = 1 / (weights.ravel() @ flat + null)
            counts = weights * (factors @ inverse_total + untested * hidden / (1 + np.vdot(weights, hidden)))
            # As in variational Bayes, each count loses a half, so that chance makes no kind of its own.
            shapes = self.imagined_shapes + (
                self.pooling @ counts.sum(axis=1) - np.diag(self.pooling) / 2
            ).clip(0)
            strengths = self.imagined_strengths + (counts.sum(axis=0) - 1 / 2).clip(0)
        # A pair must not vouch for itself, so each is judged by the counts of the others.
        own_shape = self.pooling @ np.einsum("sk,ske->se", weights, factors) * inverse_total
        own_strength = np.einsum("sk,ske->ke", weights, factors) * inverse_total
        self.shape_odds = np.maximum(shapes[:, None] - own_shape, self.imagined_shapes[:, None]) / nulls
        shares = np.maximum(strengths[:, None] - own_strength, self.imagined_strengths[:, None])
        self.strength_shares, self.offsets = (shares / shares.sum(axis=0)).astype(np.float32), offsets
        return self._log_odds(factors, log_unit, slice(None))

    def log_odds(self, statistics: Floats, pairs: Ints) -> Floats:
        """Of other statistics for some of the candidates, under the prior already learned."""
        return self._log_odds(*self._bayes_factors(statistics, pairs), pairs)

    def curve_chances(self, statistics: Floats) -> Floats:
        """Candidates x orders: the chance that a pair, if it is a link, needs the features of each order."""
        gains = (self._sums(statistics**2) - TERM_PRICE * self.sizes)[:, -self.top :]
        chances = softmax((gains - CURVE_PRICE * (np.arange(self.top) > 0)) / 2, axis=1).astype(float)
        return chances[:, ::-1].cumsum(axis=1)[:, ::-1].clip(max=1)

    def _log_odds(self, factors: Floats, log_unit: Floats, pairs: Ints | slice) -> Floats:
        by_shape = np.einsum("ske,ke->se", factors, self.strength_shares[:, pairs])
        return np.log((by_shape * self.shape_odds[:, pairs]).sum(axis=0)) + log_unit + self.offsets[pairs]

    def _sums(self, terms: Floats) -> Floats:
        return terms.astype(np.float32) @ self.masks

    def _bayes_factors(self, statistics: Floats, pairs: Ints | slice) -> tuple[Floats, Floats]:
        """Shapes x strengths x pairs, against no link, in a unit for each pair. And that unit's logarithm."""
        sums, sizes = self._sums(statistics**2), self.sizes[pairs]
        # An overwhelming link is scaled down, or it would count for the widest component whatever its shape.
        excess = (sums[:, -1] - sizes[:, -1]).clip(1e-9)
        kept = (STRENGTHS[-1] ** 2 / excess).clip(max=1)
        sums = np.minimum(sums, sizes + (sums - sizes) * kept[:, None])
        roots = np.copysign(np.sqrt(sums), self._sums(statistics)).T[self.shape_masks, None]
        square, linear, constant = self.polynomials[..., pairs]
        logs = ((square * roots + linear) * roots + constant) * self.tempering[:, None, pairs]
        largest = logs.max(axis=(0, 1))
        return np.exp((logs - largest).clip(-40)), largest + (1 - kept) * excess * self.tempering[
            -1, pairs
        ] / 2


def _log_factor_polynomials(sizes: Floats, signs: Ints) -> Floats:
    """3 x shapes x strengths x pairs: each log Bayes factor as a quadratic in the signed root chi-square.

    A shape of one term moves it by the strength. One of several, such as a category's indicators, spreads the
    square of the strength over them, on top of two standard deviations of their chi-square.
    """
    sizes, signs, peaks = sizes[:, None], signs[:, None], PEAKS[:, None]
    single = (sizes == 1) & (signs != 0)
    means = single * signs * peaks
    variances = 1 + ~single * (peaks**2 + 2 * np.sqrt(2 * sizes)) / sizes.clip(1)
    constant = np.where(sizes > 0, -(means**2 + sizes * np.log(variances)) / 2, -10)
    return np.array([(1 - 1 / variances) / 2, means, constant], np.float32)
