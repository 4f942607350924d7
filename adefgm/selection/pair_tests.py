"""Test statistics for many pairs under any graph, from the Gram matrix of the variables' features.

Each variable's features are regressed on those of its neighbours. A pair's statistics add the scores of its
two regressions, each given the other neighbours, and whiten them by their joint covariance.
"""

import numpy as np
from scipy import sparse

from adefgm.additive.conditional_loss import paired_means
from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.memory import autocorrelations
from adefgm.constants import NUISANCE_ROWS, RANK_ERROR
from adefgm.selection.features import Features, Regressions
from adefgm.selection.neighbourhoods import Neighbourhoods

CANDIDATES = 14
"""New pairs tested for each variable in a pass, falling to half as many in a wide table."""
NARROW = 7
"""Pairs with at most this many features at each end are worked out together."""
JITTER = 1e-5
"""About the rounding error of a Gram matrix in single precision."""


class PairTests:
    """Slot e is pair e in the regression of its source, and slot E + e in that of its target."""

    def __init__(self, features: Features, regressions: Regressions, pairs: Ints) -> None:
        """Test the given sorted keys, and the pairs whose residuals under `regressions` promise most."""
        (p, d, n), rows = features.series.shape, features.rows
        self.grades, self.gram, self.n_rows = features.grades, features.gram, len(rows)
        self.blur = rows.blur
        self.noise = max(RANK_ERROR / len(rows), JITTER)
        """The variance of a feature's own error, since ranks only estimate a column's distribution."""
        self.n_free = len(rows) - 2 - (0 if rows.covariates is None else rows.covariates.shape[1])
        whitener = _whitener(regressions.covariances, self.noise).astype(np.float32)
        filters = sparse.bsr_array((whitener, np.arange(p), np.arange(p + 1))).tocsr()
        filters = filters - filters @ regressions.slopes
        self.pairs = np.union1d(pairs, self._shortlist(filters, pairs))
        self.source, self.target = np.divmod(self.pairs, p)
        self.owner = np.concatenate([self.source, self.target])
        self.other = np.concatenate([self.target, self.source])
        self.neighbourhoods = Neighbourhoods(self.gram, d, self.owner, self.other, self.noise)
        widths = ((self.grades > 0) * np.arange(1, d + 1)).max(axis=1).clip(min(d, NARROW))
        self.widths = np.maximum(widths[self.source], widths[self.target])
        """The features that each pair needs. One category of many levels must not slow all the others."""
        self.watched = np.ones(len(self.pairs), bool)
        self.credit = self._missing_cells(features)
        some = features.series.reshape(p * d, n)[:, -NUISANCE_ROWS:]
        self.inflation = self._inflation((filters @ some).reshape(p, d, -1), rows.timed)
        """Pairs x d x d: how much more each statistic varies than it would for independent normal rows."""

        self.whitener, self.statistics = np.empty((p, d, d)), np.zeros((len(self.pairs), d, d))
        self.used: Floats = np.zeros(p)

    def watch(self, pairs: Bools) -> None:
        """Renew only these pairs from now on. The others must have no weight."""
        self.watched = pairs
        self.neighbourhoods.watch(np.tile(pairs, 2))

    def _shortlist(self, filters: sparse.csr_array, known: Ints) -> Ints:
        """Keys of each variable's new pairs with the largest correlations between the whitened residuals."""
        (p, d), live = self.grades.shape, (self.grades > 0).astype(np.float32)
        gain, step = np.full((p, p), -np.inf, np.float32), max(1, 512 // d)
        for first in range(0, p, step):
            some = slice(first, first + step)
            correlations = filters @ (filters[first * d : (first + step) * d] @ self.gram).T
            # Noise gives each term a chi-square of 1, so a term has to bring somewhat more.
            net = self.n_rows * np.square(correlations.reshape(p, d, -1, d).transpose(1, 3, 2, 0))
            net -= 1.5 * live.T[:, None, None] * live.T[:, some, None]
            total = np.zeros_like(gain[some])
            for k in range(d):
                total += net[k, : k + 1].sum(axis=0) + net[:k, k].sum(axis=0)
                np.maximum(gain[some], total, out=gain[some])
        source, target = np.divmod(known, p)
        gain[source, target] = gain[target, source] = -np.inf
        np.fill_diagonal(gain, -np.inf)
        count = min(max(CANDIDATES // 2, min(CANDIDATES, 1000 // p)), p - 1)
        best, own = np.argpartition(-gain, count - 1, axis=1)[:, :count], np.arange(p)[:, None]
        return (np.minimum(own, best) * p + np.maximum(own, best))[best != own]

    def _missing_cells(self, features: Features) -> Floats:
        """A factor on each pair's score that gives it variance 1 although some cells were drawn.

        Drawn cells echo a link as far as it was in the regressions that they came from, which is no evidence.
        """
        if features.missing is None:
            return np.ones(len(self.pairs))
        observed = (~features.missing[:, None]).astype(np.float32)
        both = paired_means(observed, observed, self.source, self.target)[:, 0, 0]
        echo = features.drawn_from[self.source, self.target]
        credit = (1 - (1 - both) * echo) / np.sqrt(both + (1 - echo) * (1 - both) / features.copies + 1e-9)
        # A row says little about a pair if it lacks a common neighbour that could explain the pair away.
        gaps = features.missing.mean(axis=1, dtype=np.float32)
        worst = np.argsort(-gaps, kind="stable")[:200]
        near = features.drawn_from[:, worst] * (np.arange(len(gaps))[:, None] != worst)
        return credit * np.sqrt(1 - (near[self.source] * near[self.target] * gaps[worst]).max(axis=1))

    def _inflation(self, white: Floats, timed: bool) -> Floats:
        """A product of residuals varies more where both are large in the same rows, or both have memory.

        Only an excess beyond chance counts, so that ordinary data lose no power.
        """
        n, squares = min(self.n_rows, white.shape[2]), np.square(white)
        fourth = paired_means(squares, squares, self.source, self.target)
        inflation = (fourth - 1.5 * (8 / n) ** 0.5).clip(1)
        if not timed:
            return inflation
        serial = autocorrelations(white[:, :, :n])
        lags = serial.shape[2]
        shared = lags * paired_means(serial, serial, self.source, self.target)
        return inflation * (1 + 2 * (shared - lags**0.5 / n).clip(0))

    def update(self, weights: Floats, variables: Ints) -> None:
        """Renew the statistics after the links of `variables` changed.

        `weights[e, k]` says how fully pair e is adjusted for in the features of order k + 1, from 0 to 1.
        """
        own, n_pairs = self.neighbourhoods, len(self.pairs)
        padded = np.tile(np.column_stack([np.zeros(n_pairs), weights]), (2, 1))
        own.weights = np.take_along_axis(padded, self.grades[self.other], axis=1)
        own.regress(variables)
        self.used = np.bincount(self.owner, own.weights.sum(axis=1), len(self.grades))
        self.whitener[variables] = _whitener(own.residual[variables], self.noise)
        changed = np.zeros(len(self.grades), bool)
        changed[variables] = True
        pairs = np.flatnonzero((changed[self.source] | changed[self.target]) & self.watched)
        sides = own.score[pairs], own.spread[pairs], own.score[pairs + n_pairs], own.spread[pairs + n_pairs]
        self.statistics[pairs] = self._combine(pairs, *sides)

    def regressions(self) -> Regressions:
        """As of the last update."""
        weights = np.zeros((len(self.grades),) * 2, np.float32)
        weights[self.owner, self.other] = self.neighbourhoods.weights.max(axis=1)
        return Regressions(self.neighbourhoods.slopes(), self.neighbourhoods.residual, weights)

    def without_each_link(self) -> tuple[Ints, Ints, Floats]:
        """For each link e and each other pair f that could stand in for it: e, f, and f's statistics then."""
        own, n_pairs = self.neighbourhoods, len(self.pairs)
        links, rivals, score, spread = own.stand_ins()
        pairs, forward = rivals % n_pairs, (rivals < n_pairs)[:, None, None]
        sides = [
            np.where(changed, new, old[side])
            for changed, side in ((forward, pairs), (~forward, pairs + n_pairs))
            for new, old in ((score, own.score), (spread, own.spread))
        ]
        return links % n_pairs, pairs, self._combine(pairs, *sides)

    def _combine(self, pairs: Ints, *sides: Floats) -> Floats:
        """Standard normal statistics from the score and covariance at the source, then at the target."""
        statistics = np.zeros_like(sides[0])
        for d in np.unique(self.widths[pairs]):
            some = np.flatnonzero(self.widths[pairs] == d)
            statistics[some, :d, :d] = self._standardised(
                pairs[some], *(side[some, :d, :d] for side in sides)
            )
        return statistics

    def _standardised(self, pairs: Ints, *sides: Floats) -> Floats:
        forward, forward_spread, back, back_spread = sides
        source, target, d = self.source[pairs], self.target[pairs], forward.shape[1]
        left, right = self.whitener[source, :d, :d], self.whitener[target, :d, :d]
        score = left @ (forward.mT + back) @ right.mT * self.credit[pairs, None, None]
        # So whitened, the summed score has covariance V_s (x) I + I (x) V_t + 2 I.
        spreads = np.stack([left @ back_spread @ left.mT, right @ forward_spread @ right.mT])
        values, (left_vectors, right_vectors) = np.linalg.eigh(spreads)
        deviation = np.sqrt(values[0].clip(0)[:, :, None] + values[1].clip(0)[:, None] + 2)
        effect = left_vectors @ (left_vectors.mT @ score @ right_vectors / deviation) @ right_vectors.mT
        # The straight-line statistic is kept free of the others, so that it is the Gaussian test.
        effect[:, 0, 0] = score[:, 0, 0] / np.sqrt(spreads[:, :, 0, 0].clip(0).sum(axis=0) + 2)
        free = (self.n_free - (self.used[source] + self.used[target]) / 2).clip(0)[:, None, None]
        # The likelihood-ratio form keeps its normal tails in small samples.
        return np.sign(effect) * np.sqrt(free * np.log1p(effect**2 / self.inflation[pairs, :d, :d]))


def _whitener(covariances: Floats, noise: float) -> Floats:
    """Triangular, so that the first whitened feature is still the straight line."""
    values, vectors = np.linalg.eigh(covariances)
    return np.linalg.inv(np.linalg.cholesky(vectors * (values.clip(0) + noise)[:, None] @ vectors.mT))
