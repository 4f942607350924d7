"""Test statistics for many pairs under any graph, from the Gram matrix of the variables' features.

Each variable's features are regressed on those of its neighbours. A pair's statistics add the scores of its
two regressions, each given the other neighbours, and whiten them by their joint covariance.
"""

import numpy as np
from scipy import fft, sparse

from adefgm.additive.conditional_loss import paired_means
from adefgm.arrays import Bools, Floats, Ints
from adefgm.selection.features import Features, Regressions

CANDIDATES = 14
"""New pairs tested for each variable in a pass, falling to half as many in a wide table."""
SERIAL_LAGS = 200
LEAST_WEIGHT = 0.03
"""A pair with less weight is left out of the regressions."""
JITTER = 1e-5
"""About the rounding error of a Gram matrix in single precision."""


class PairTests:
    """Slot e is pair e in the regression of its source, and slot E + e in that of its target."""

    def __init__(self, features: Features, regressions: Regressions, pairs: Ints) -> None:
        """Test the given sorted keys, and the pairs whose residuals under `regressions` promise most."""
        (p, d, n), rows = features.series.shape, features.rows
        self.grades, self.gram, self.n_rows = features.grades, features.gram, len(rows)
        self.noise = max(1 / len(rows), JITTER)
        """The variance of a feature's own error, since ranks only estimate a column's distribution."""
        self.n_free = len(rows) - 2 - (0 if rows.covariates is None else rows.covariates.shape[1])
        whitener = _whitener(regressions.covariances, self.noise).astype(np.float32)
        filters = sparse.bsr_array((whitener, np.arange(p), np.arange(p + 1))).tocsr()
        filters = filters - filters @ regressions.slopes
        self.pairs = np.union1d(pairs, self._shortlist(filters, pairs))
        self.source, self.target = np.divmod(self.pairs, p)
        self.owner = np.concatenate([self.source, self.target])
        self.other = np.concatenate([self.target, self.source])
        self.watch(np.ones(len(self.pairs), bool))

        blocks = self.gram.reshape(p, d, p, d)
        self.own_covariance = blocks[np.arange(p), :, np.arange(p)].astype(float)
        self.cross = blocks[self.other, :, self.owner].astype(float)
        self.credit = self._missing_cells(features)
        self.inflation = self._inflation(
            (filters @ features.series.reshape(p * d, n)).reshape(p, d, n), rows.timed
        )
        """Pairs x d x d: how much more each statistic varies than it would for independent normal rows."""

        self.residual_covariance, self.whitener, self.used = (
            self.own_covariance.copy(),
            np.empty((p, d, d)),
            np.zeros(p),
        )
        self.score, self.spread = self.cross.copy(), self.own_covariance[self.other]
        self.statistics = np.zeros((len(self.pairs), d, d))
        self._slopes: dict[int, tuple[Ints, Floats]] = {}

    def watch(self, pairs: Bools) -> None:
        """Renew only these pairs from now on. The others must have no weight."""
        self.watched, slots = pairs, np.flatnonzero(np.tile(pairs, 2))
        slots = slots[np.argsort(self.owner[slots], kind="stable")]
        self.slots = np.split(slots, np.searchsorted(self.owner[slots], np.arange(1, len(self.grades))))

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
        return (1 - (1 - both) * echo) / np.sqrt(both + (1 - echo) * (1 - both) / features.copies + 1e-9)

    def _inflation(self, white: Floats, timed: bool) -> Floats:
        """A product of residuals varies more where both are large in the same rows, or both have memory.

        Only an excess beyond chance counts, so that ordinary data lose no power.
        """
        n, squares = self.n_rows, np.square(white)
        fourth = paired_means(squares, squares, self.source, self.target)
        inflation = (fourth - 1.5 * (8 / n) ** 0.5).clip(1)
        if not timed:
            return inflation
        # Bartlett's formula: 1 + 2 sum_h rho_s(h) rho_t(h).
        lags = max(1, min(n // 8, SERIAL_LAGS))
        size = fft.next_fast_len(n + lags, real=True)
        spectrum = fft.rfft(white[:, :, :n], size)
        serial = fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[:, :, 1 : lags + 1] / n
        shared = lags * paired_means(serial, serial, self.source, self.target)
        return inflation * (1 + 2 * (shared - lags**0.5 / n).clip(0))

    def update(self, weights: Floats, variables: Ints) -> Ints:
        """Renew the statistics after the links of `variables` changed, and return the pairs renewed.

        `weights[e, k]` says how fully pair e is adjusted for in the features of order k + 1, from 0 to 1.
        """
        slot_weights = self._slot_weights(weights)
        for variable in variables:
            self._regress(variable, slot_weights)
        self.whitener[variables] = _whitener(self.residual_covariance[variables], self.noise)
        changed = np.zeros(len(self.slots), bool)
        changed[variables] = True
        touched = np.flatnonzero((changed[self.source] | changed[self.target]) & self.watched)
        back = touched + len(self.pairs)
        self.statistics[touched] = self._combine(
            touched, self.score[touched], self.spread[touched], self.score[back], self.spread[back]
        )
        return touched

    def regressions(self, weights: Floats) -> Regressions:
        """As of the last update, in which the pairs had these weights."""
        p, d = self.grades.shape
        columns, slopes = zip(*(self._slopes[variable] for variable in range(p)), strict=True)
        entries = np.concatenate([own.T.ravel() for own in slopes]).astype(np.float32)
        indices = np.concatenate([np.tile(own, d) for own in columns])
        starts = np.append(0, np.repeat([len(own) for own in columns], d).cumsum())
        matrix = sparse.csr_array((entries, indices, starts), shape=(p * d, p * d))
        square = np.zeros((p, p), np.float32)
        square[self.source, self.target] = weights
        return Regressions(matrix, self.residual_covariance, square)

    def _slot_weights(self, weights: Floats) -> Floats:
        padded = np.tile(np.column_stack([np.zeros(len(weights)), weights]), (2, 1))
        return np.take_along_axis(padded, self.grades[self.other], axis=1)

    def _solve(self, slots: Ints, weights: Floats) -> tuple[Bools, Floats, Floats]:
        """The features in use, their Gram rows for all the slots, and the inverse of their own block.

        A ridge shrinks the slope of a feature with weight w to about w times its size.
        """
        active = weights > LEAST_WEIGHT
        columns = self.other[slots, None] * active.shape[1] + np.arange(active.shape[1])
        gram = self.gram[columns[active][:, None], columns.ravel()].astype(float)
        block = gram[:, active.ravel()]
        ridge = np.diagonal(self.spread[slots], axis1=1, axis2=2)[active].clip(0) * (1 / weights[active] - 1)
        block.flat[:: len(block) + 1] += self.noise + ridge
        return active, gram, np.linalg.inv(block)

    def _regress(self, variable: int, slot_weights: Floats) -> None:
        """Store each candidate's score and covariance given the other neighbours, and the slopes."""
        slots, d = self.slots[variable], self.cross.shape[1]
        score, spread = self.cross[slots], self.own_covariance[self.other[slots]]
        residual, weights = self.own_covariance[variable], slot_weights[slots]
        self.used[variable] = weights.sum()
        self._slopes[variable] = np.empty(0, int), np.empty((0, d))
        if weights.max(initial=0) > LEAST_WEIGHT:
            active, gram, inverse = self._solve(slots, weights)
            slopes = inverse @ score[active]
            self._slopes[variable] = (self.other[slots, None] * d + np.arange(d))[active], slopes
            residual = residual - score[active].T @ slopes
            through = (inverse @ gram).reshape(len(gram), -1, d)
            score = score - (gram.T @ slopes).reshape(score.shape)
            spread = spread - gram.reshape(through.shape).transpose(1, 2, 0) @ through.transpose(1, 0, 2)
            # A present neighbour must not be adjusted for itself: put its share back.
            present, rows, own = _own_blocks(active, inverse)
            share = through[rows, present[:, None]] * active[present, :, None]
            restored = np.linalg.solve(own, share).mT
            score[present] += restored @ slopes[rows]
            spread[present] += restored @ share
        self.score[slots], self.spread[slots], self.residual_covariance[variable] = score, spread, residual

    def without_each_link(self, weights: Floats) -> tuple[Ints, Ints, Floats]:
        """For each link e and each other pair f that could stand in for it: e, f, and f's statistics then."""
        slot_weights, (n_slots, d, _) = self._slot_weights(weights), self.cross.shape
        found = [(np.empty(0, int), np.empty(0, int), np.empty((0, d, d)), np.empty((0, d, d)))]
        for slots in self.slots:
            if not slot_weights[slots].any():
                continue
            active, gram, inverse = self._solve(slots, slot_weights[slots])
            present, rows, own = _own_blocks(active, inverse)
            slopes, absent = (inverse @ self.cross[slots][active])[rows], ~active.any(axis=1)
            through = (inverse @ gram).reshape(len(gram), -1, d)[:, absent]
            share = (through[rows] * active[present, :, None, None]).transpose(0, 2, 1, 3)
            restored = np.linalg.inv(own)[:, None] @ share
            extra = share.mT @ restored
            # Only a pair whose features overlap with the link's can stand in for it.
            overlap = np.diagonal(extra, 0, 2, 3) > np.diagonal(self.spread[slots[absent]], 0, 1, 2) / 20
            link, other = (overlap & (self.grades[self.other[slots[absent]]] > 0)).any(axis=2).nonzero()
            rivals = slots[absent][other]
            score = self.score[rivals] + restored[link, other].mT @ slopes[link]
            found.append((slots[present[link]], rivals, score, self.spread[rivals] + extra[link, other]))
        links, rivals, score, spread = map(np.concatenate, zip(*found, strict=True))
        pairs, forward = rivals % (n_slots // 2), (rivals < n_slots // 2)[:, None, None]
        sides = [
            np.where(changed, new, old[side])
            for changed, side in ((forward, pairs), (~forward, pairs + n_slots // 2))
            for new, old in ((score, self.score), (spread, self.spread))
        ]
        return links % (n_slots // 2), pairs, self._combine(pairs, *sides)

    def _combine(self, pairs: Ints, *sides: Floats) -> Floats:
        """Standard normal statistics from the score and covariance at the source, then at the target."""
        forward, forward_spread, back, back_spread = sides
        source, target = self.source[pairs], self.target[pairs]
        left, right = self.whitener[source], self.whitener[target]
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
        return np.sign(effect) * np.sqrt(free * np.log1p(effect**2 / self.inflation[pairs]))


def _own_blocks(active: Bools, inverse: Floats) -> tuple[Ints, Ints, Floats]:
    """The slots in use, where their features lie in `inverse`, and their blocks of it, padded with I."""
    present = np.flatnonzero(active.any(axis=1))
    mask = active[present]
    rows = (np.cumsum(mask) - 1).reshape(mask.shape)
    blocks = inverse[rows[:, :, None], rows[:, None]]
    return present, rows, np.where(mask[:, :, None] & mask[:, None], blocks, np.eye(mask.shape[1]))


def _whitener(covariances: Floats, noise: float) -> Floats:
    """Triangular, so that the first whitened feature is still the straight line."""
    values, vectors = np.linalg.eigh(covariances)
    return np.linalg.inv(np.linalg.cholesky(vectors * (values.clip(0) + noise)[:, None] @ vectors.mT))
