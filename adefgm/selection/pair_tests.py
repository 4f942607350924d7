"""Test statistics for many pairs under any nearby graph, from one fitted model.

One Newton step turns each conditional into a linear regression of a working response on the
neighbours' features. Adding or dropping a neighbour then needs only a small solve on the Gram matrix.
A pair's statistics add the scores of its two regressions, whitened by their joint covariance.
"""

import numpy as np

from adefgm.additive.conditional_loss import ConditionalSlope, paired_means
from adefgm.additive.conditionals import pair_fields
from adefgm.arrays import Floats, Ints
from adefgm.selection.shortlist import shortlist

JITTER = 1e-5
SIMPLE = 2
"""Terms up to this order (lines, U-shapes, shared spread) are calibrated one by one, the rest together."""
TERM_PRICE = 1.5
"""Chi-square that each further term must bring. Low, since a shape left out shows as false edges."""
CURVE_PRICE = 6.0
"""What an edge pays, once, for being more than a straight line."""
TIGHT = 0.3
"""A neighbour with this much chi-square per row is adjusted for in every feature, not just its edge's."""


class PairTests:
    def __init__(self, slope: ConditionalSlope, edges: Ints, n_rows: int, d: int) -> None:
        """Test the first `d` features, around the fit whose graph has the keys `edges`.

        The loss may hold several completions of the same `n_rows` rows.
        """
        loss = slope.loss
        p, self.stride, _ = loss.pair_features.shape
        features, residuals = loss.pair_features[:, :d], slope.fitted.residuals[:, :d]
        self.residuals = _whitener(_covariances(residuals)).astype(loss.dtype) @ residuals
        self.pairs = np.union1d(edges, shortlist(self.residuals, features, edges, n_rows))
        self.source, self.target = np.divmod(self.pairs, p)
        self.n_rows, self.gram = n_rows, loss.gram

        # Slot e is pair e in the regression of its source; slot E + e in that of its target.
        self.owner = np.concatenate([self.source, self.target])
        self.other = np.concatenate([self.target, self.source])
        by_owner = np.argsort(self.owner, kind="stable")
        self.slots = np.split(by_owner, np.searchsorted(self.owner[by_owner], np.arange(1, p)))
        fields = pair_fields(slope.coefficients, loss.terms, loss.pair_features)
        response = slope.fitted.covariance[:, :d, : self.stride].astype(loss.dtype) @ fields - residuals
        self.response_covariance, self.own_covariance = _covariances(response), _covariances(features)
        self.cross = paired_means(features, response, self.other, self.owner).astype(float)

        self.overlap, self.credit = self._missing_cells(loss.observed, np.isin(self.pairs, edges))
        # Where two variables' residuals are large in the same rows, their product varies more than
        # the model says. Only an excess beyond chance counts, so that ordinary data lose no power.
        squares = np.square(self.residuals[:, :SIMPLE])
        fourth = paired_means(squares, squares, self.source, self.target) / self.overlap[:, None, None]
        self.inflation = (fourth - 1.5 * (8 / n_rows) ** 0.5).clip(1)
        self.higher = np.maximum.outer(np.arange(d), np.arange(d)) >= SIMPLE
        self._deflators: dict[int, Floats] = {}

        self.whitener = np.empty((p, d, d))
        self.used = np.zeros(p)
        self.score, self.spread = np.empty_like(self.cross), np.empty_like(self.cross)
        self.statistics = np.zeros((len(self.pairs), d, d))
        self.effects = np.zeros_like(self.statistics)
        """The statistics before the corrections for heavy tails and small samples."""

    def update(self, orders: Ints, variables: Ints) -> Floats:
        """Every pair's d x d statistics, after the edges of `variables` changed.

        `orders` says how many features of each end a pair uses, 0 for no edge.
        """
        tight = np.square(self.statistics).sum(axis=(1, 2)) > TIGHT * self.n_rows
        slot_orders = np.tile(np.where(tight & (orders > 0), self.cross.shape[1], orders), 2)
        residual = [self._regress(variable, slot_orders) for variable in variables]
        self.whitener[variables] = _whitener(np.array(residual))
        touched = np.flatnonzero(np.isin(self.source, variables) | np.isin(self.target, variables))
        self.effects[touched] = self._combine(touched) * self.n_rows**0.5
        self.statistics[touched] = self._calibrate(touched)
        return self.statistics

    def _missing_cells(self, observed: Floats | None, fitted: Floats) -> tuple[Floats, Floats]:
        """How much more often than by chance a pair is observed together, and a factor on its effect."""
        if observed is None:
            return np.ones(len(self.pairs)), np.ones(len(self.pairs))
        each = observed.mean(axis=1).clip(1e-9)
        apart = each[self.source] * each[self.target]
        both = paired_means(observed[:, None], observed[:, None], self.source, self.target)[:, 0, 0]
        share, copies = both / np.sqrt(apart), observed.shape[1] / self.n_rows
        # Drawn cells echo the fitted edges, which is no evidence; for other pairs they average out.
        credit = np.sqrt(np.where(fitted, share, 1 / (share + (1 - share) / copies)))
        return (both / apart).clip(1e-3), credit * (both * self.n_rows > 3)

    def _regress(self, variable: int, slot_orders: Ints) -> Floats:
        """Store each candidate's score and covariance given the other neighbours; return the residual's."""
        slots = self.slots[variable]
        d = self.cross.shape[1]
        active = np.arange(d) < slot_orders[slots, None]
        score, spread = self.cross[slots], self.own_covariance[self.other[slots]]
        residual = self.response_covariance[variable]
        self.used[variable] = active.sum()
        if self.used[variable]:
            columns = self.other[slots, None] * self.stride + np.arange(d)
            gram = self.gram[columns[active][:, None], columns.ravel()].astype(float)
            inverse = np.linalg.inv(gram[:, active.ravel()] + JITTER * np.eye(len(gram)))
            slopes = inverse @ score[active]
            residual = residual - score[active].T @ slopes
            through = (inverse @ gram).reshape(len(gram), -1, d)
            score = score - (gram.T @ slopes).reshape(score.shape)
            spread = spread - gram.reshape(through.shape).transpose(1, 2, 0) @ through.transpose(1, 0, 2)
            # A present neighbour must not be adjusted for itself: put its share back.
            present = np.flatnonzero(active[:, 0])
            mask = active[present]
            rows = (np.cumsum(mask) - 1).reshape(mask.shape)
            own = np.where(
                mask[:, :, None] & mask[:, None], inverse[rows[:, :, None], rows[:, None]], np.eye(d)
            )
            share = through[rows, present[:, None]] * mask[:, :, None]
            restored = np.linalg.solve(own, share).mT
            score[present] += restored @ slopes[rows]
            spread[present] += restored @ share
        self.score[slots], self.spread[slots] = score, spread
        return residual

    def _combine(self, pairs: Ints) -> Floats:
        back = pairs + len(self.pairs)
        left, right = self.whitener[self.source[pairs]], self.whitener[self.target[pairs]]
        score = left @ (self.score[pairs].mT + self.score[back]) @ right.mT * self.credit[pairs, None, None]
        # So whitened, the summed score has covariance V_s (x) I + I (x) V_t + 2 I.
        spreads = np.stack([left @ self.spread[back] @ left.mT, right @ self.spread[pairs] @ right.mT])
        values, (left_vectors, right_vectors) = np.linalg.eigh(spreads)
        shared = 2 * self.overlap[pairs]
        deviation = np.sqrt(
            values[0].clip(0)[:, :, None] + values[1].clip(0)[:, None] + shared[:, None, None]
        )
        effect = left_vectors @ (left_vectors.mT @ score @ right_vectors / deviation) @ right_vectors.mT
        # The straight-line statistic is kept free of the others, so that it is the Gaussian test.
        effect[:, 0, 0] = score[:, 0, 0] / np.sqrt(spreads[:, :, 0, 0].clip(0).sum(axis=0) + shared)
        return effect

    def _calibrate(self, pairs: Ints) -> Floats:
        effect = self.effects[pairs]
        effect[:, :SIMPLE, :SIMPLE] /= np.sqrt(self.inflation[pairs])
        for row in np.flatnonzero(best_orders(effect) > SIMPLE):
            effect[row, self.higher] = self._deflator(pairs[row]) @ effect[row, self.higher]
        free = (self.n_rows - 2 - (self.used[self.source[pairs]] + self.used[self.target[pairs]]) / 2).clip(0)
        # The likelihood-ratio form keeps its normal tails in small samples.
        return np.sign(effect) * np.sqrt(free[:, None, None] * np.log1p(effect**2 / self.n_rows))

    def _deflator(self, pair: int) -> Floats:
        """Shrinks the directions in which a pair's higher terms vary more than the model says."""
        if pair not in self._deflators:
            left, right = self.residuals[self.source[pair]], self.residuals[self.target[pair]]
            products = (left[:, None] * right)[self.higher]
            values, vectors = np.linalg.eigh(products @ products.T / (left.shape[1] * self.overlap[pair]))
            self._deflators[pair] = vectors / np.sqrt(values.clip(1)) @ vectors.T
        return self._deflators[pair]


def best_orders(statistics: Floats) -> Ints:
    """How many features of each end are worth using, for each pair."""
    curved = np.arange(statistics.shape[1]) > 0
    return np.asarray((order_gains(statistics, TERM_PRICE) - CURVE_PRICE * curved).argmax(axis=1) + 1)


def order_gains(statistics: Floats, price: float) -> Floats:
    """... x d: the chi-square of the terms up to each order, less a price for each term."""
    net = (np.square(statistics) - price).cumsum(axis=-1).cumsum(axis=-2)
    return np.diagonal(net, axis1=-2, axis2=-1)


def _covariances(series: Floats) -> Floats:
    """p x d x d covariances of p x d x n series."""
    means = series.mean(axis=2, dtype=float)
    products = np.vecdot(series[:, :, None], series[:, None]) / series.shape[2]
    return products - means[:, :, None] * means[:, None]


def _whitener(covariances: Floats) -> Floats:
    """Triangular, so that the first whitened feature is still the straight line."""
    values, vectors = np.linalg.eigh(covariances)
    return np.linalg.inv(np.linalg.cholesky(vectors * values.clip(10 * JITTER)[:, None] @ vectors.mT))
