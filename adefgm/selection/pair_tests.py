"""Test statistics for many pairs under any graph, from the Gram matrix of the variables' features.

Each variable's features are regressed on those of its neighbours. A pair adds the scores C of its two
regressions, each whitened by the residuals at both ends and weighed by the share q of its rows that have the
other end. With V the whitened spreads, and no link, that sum has the covariance

    q_t² V_s|t ⊗ I + q_s² I ⊗ V_t|s + 2 q_s q_t I

Whitening by it gives partial correlations r, and each of those a statistic z = sign(r) √(m log(1 + r² / κ)),
where m is the pair's rows less the regressors, and κ the inflation for heavy tails and memory.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.serial import serial_inflation
from adefgm.constants import CANDIDATES, NUISANCE_ROWS, SHORT_SHARE, TERM_PRICE
from adefgm.selection.blocks import Blocks
from adefgm.selection.features import Features, Regressions
from adefgm.selection.neighbourhoods import BATCH_CELLS, Neighbourhoods

FEW_ROWS = 100


class PairTests:
    """Slot e is pair e in the regression of its source, and slot E + e in that of its target."""

    def __init__(self, features: Features, regressions: Regressions, pairs: Ints) -> None:
        """Test the given sorted keys, and the pairs whose residuals under `regressions` promise most."""
        rows, p = features.rows, len(features.blocks)
        self.blocks, self.n_rows, self.noise = features.blocks, len(rows), features.noise
        self.whitener = self._whiteners(regressions.covariances, np.arange(p))
        filters = self.filters(regressions)
        self.pairs = np.union1d(pairs, _shortlist(features, filters, pairs))
        self.source, self.target = np.divmod(self.pairs, p)
        self.owner = np.concatenate([self.source, self.target])
        self.other = np.concatenate([self.target, self.source])
        # A variable's further curves follow its own slots into every regression.
        slots, curves = np.nonzero(self.other[:, None] == self.blocks.parents)
        self._leading = np.append(np.arange(len(self.owner)), slots)
        owner, other = self.owner[self._leading], np.append(self.other, p + curves)
        self.neighbourhoods = Neighbourhoods(features.own_gram, self.blocks, owner, other, self.noise)
        self.line_correlations = features.line_correlations()
        self._count_rows(features, regressions)
        self._white = filters @ features.series[:, -NUISANCE_ROWS:]
        if len(features.gappy):
            self._white *= features.seen[self.blocks.owners, -NUISANCE_ROWS:]
        self._variances = self._inflation(features)
        self.dispersion, self._measured = np.ones(len(self.pairs)), np.zeros(len(self.pairs), bool)
        """As in `measure_dispersion`, for the pairs that have been measured."""
        self.statistics = np.zeros((len(self.pairs), *[self.blocks.n_orders] * 2))
        """For each pair and each order at its two ends, the root of those terms' chi-square, with a sign."""
        self.inflation = np.ones(len(self.pairs))
        """How many rows count as one, in the terms that carry each pair's chi-square."""
        self.watched = np.ones(len(self.pairs), bool)
        self._used: Floats = np.zeros(p)

    def filters(self, regressions: Regressions) -> sparse.csr_array:
        """F x F: turns the features into every variable's whitened residuals."""
        whitener, slopes = self.blocks.block_diagonal(self.whitener), regressions.slopes.copy()
        slopes.resize(whitener.shape)
        return whitener - whitener @ slopes

    def watch(self, pairs: Bools) -> None:
        """Renew only these pairs from now on. The others must have no weight."""
        self.watched = pairs
        self.neighbourhoods.watch(np.tile(pairs, 2)[self._leading])

    def _count_rows(self, features: Features, regressions: Regressions) -> None:
        """A pair is judged by the rows that have both its ends, and any common neighbour."""
        counts, held = np.diag(features.shared_rows).clip(1), regressions.weights
        shared = features.shared_rows[self.source, self.target]
        self._overlap = np.tile(shared, 2).clip(1) / counts[self.owner]
        # Filled cells echo a link as far as it was in the regression that filled them, which is no evidence.
        self._echo = self._overlap + (1 - self._overlap) * held[self.other, self.owner]
        gaps, lost = 1 - counts / self.n_rows, np.zeros(len(self.pairs))
        for variable in features.gappy:
            common = held[self.source, variable] * held[self.target, variable]
            np.maximum(lost, common * gaps[variable], out=lost)
        self.row_share = shared * (1 - lost) / self.n_rows
        covariates = features.rows.covariates
        self._free = self.row_share * (self.n_rows - (0 if covariates is None else covariates.shape[1])) - 2

    def _inflation(self, features: Features) -> Floats:
        """A product of residuals varies more where both are large in the same rows, or both have memory.

        Only an excess beyond its sampling error counts, so that ordinary data lose no power.
        """
        own, seen = self.neighbourhoods, features.seen[:, -NUISANCE_ROWS:]
        white, owners = self._white, own.owner[own.slot]

        def products(series: Floats) -> Floats:
            """In the shape of the scores."""
            return np.pad(series @ series.T, (0, 1))[own.feature[:, None], self.blocks.features[owners]]

        shared = features.shared_rows[self.owner, self.other][self._leading[own.slot], None].clip(1)
        n = shared * seen.shape[1] / self.n_rows
        # A product of two squared normal variables has variance 8.
        fourth = products(np.square(white)) / n
        if self.n_rows < FEW_ROWS:
            # A correlation r adds 2 r² by itself, which would keep even a plain link out of a short table.
            fourth -= 2 * np.square(products(white) / n)
        inflation = (fourth - TERM_PRICE * np.sqrt(8 / n)).clip(1)
        if len(features.gappy):
            white = white / np.sqrt(seen.mean(axis=1, dtype=np.float32).clip(1e-9))[self.blocks.owners, None]
        return inflation * serial_inflation(white, features.rows, products)

    def measure_dispersion(self, pairs: Bools) -> None:
        """How many of a pair's terms count as one: 1 + the sum of their squared correlations, for each term.

        Where links are tight, the products of two ends' residuals are far from independent of each other.
        """
        narrow = self.blocks.rooms <= self.blocks.n_orders
        for pair in np.flatnonzero(pairs & ~self._measured & narrow[self.source] & narrow[self.target]):
            left, right = (self._white[self.blocks[end[pair]]] for end in (self.source, self.target))
            products = (left[:, None] * right).reshape(-1, left.shape[1])
            products /= np.sqrt(np.vecdot(products, products).clip(1e-20))[:, None]
            squares = np.square(products)
            # Each row's product with itself is left out, which makes the sum unbiased.
            own = np.square(squares.sum(axis=0)).sum() - np.vdot(squares, squares)
            self.dispersion[pair] = max(
                1, (np.square(products @ products.T).sum() - own) / max(1, len(products))
            )
        self._measured |= pairs

    def update(self, weights: Floats, variables: Ints) -> None:
        """Renew the statistics after the links of `variables` changed.

        `weights[e, k]` says how fully pair e is adjusted for in the features of order k, from 0 to 1.
        """
        own, n_pairs = self.neighbourhoods, len(self.pairs)
        slots, orders = self._leading[own.slot], np.append(self.blocks.orders, 0)[own.feature]
        held = weights[slots % n_pairs, orders] * (self._overlap[slots] >= SHORT_SHARE)
        own.weights = held * (own.feature >= 0)
        own.regress(variables)
        self._used = np.bincount(own.owner[own.slot], own.weights, len(self.blocks))
        self.whitener[variables] = self._whiteners(own.residual, variables)
        changed = np.zeros(len(self.blocks), bool)
        changed[variables] = True
        pairs = np.flatnonzero((changed[self.source] | changed[self.target]) & self.watched)
        # Either slot gives the same statistics, and taking the wider end's halves the number of shapes.
        slots = pairs + n_pairs * (self.blocks.rooms[self.source] < self.blocks.rooms[self.target])[pairs]
        for d, group in self.blocks.by_room(self.owner[slots]):
            for room, some in self.blocks.by_room(self.other[slots[group]]):
                chosen, lines = slots[group[some]], own.lines(slots[group[some]], room)
                found = self._standardised(chosen, own.score[lines, :d], own.spread[lines, :room])
                self.statistics[chosen % n_pairs], self.inflation[chosen % n_pairs] = found

    @property
    def held(self) -> Floats:
        """How fully each slot's straight line is adjusted for."""
        return self.neighbourhoods.weights[self.neighbourhoods.first[: len(self.owner)]]

    def regressions(self) -> Regressions:
        """As of the last update."""
        own, weights = self.neighbourhoods, np.zeros((len(self.blocks),) * 2, np.float32)
        weights[self.owner, self.other] = self.held
        return Regressions(own.slopes(), own.residual, weights)

    def without_each_link(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Links e, other pairs f that could stand in for them, and the statistics of f in the place of e."""
        n_pairs = len(self.pairs)
        for links, rivals, score, spread in self.neighbourhoods.stand_ins(2 * n_pairs):
            yield links % n_pairs, rivals % n_pairs, self._standardised(rivals, score, spread)[0]

    def _standardised(self, slots: Ints, score: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The statistics and inflation of these slots' pairs, with the opposite slots as they are."""
        own, n_pairs, (_, room, d) = self.neighbourhoods, len(self.pairs), score.shape
        owner, other, opposite = self.owner[slots], self.other[slots], (slots + n_pairs) % (2 * n_pairs)
        left, right, back = (
            self.whitener[owner, :d, :d],
            self.whitener[other, :room, :room],
            own.lines(opposite, d),
        )
        here, there = self._overlap[slots, None, None], self._overlap[opposite, None, None]
        score = score.mT * (here / self._echo[slots, None, None])
        score = (
            left @ (score + own.score[back, :room] * (there / self._echo[opposite, None, None])) @ right.mT
        )
        spreads = there**2 * (left @ own.spread[back, :d] @ left.mT), here**2 * (right @ spread @ right.mT)
        (left_values, left_vectors), (right_values, right_vectors) = map(np.linalg.eigh, spreads)
        deviation = np.sqrt(
            left_values.clip(0)[:, :, None] + right_values.clip(0)[:, None] + 2 * here * there
        )
        effect = left_vectors @ (left_vectors.mT @ score @ right_vectors / deviation) @ right_vectors.mT
        # The straight-line statistic is kept free of the others, so that it is the Gaussian test.
        line = sum(one[:, :1, :1].clip(0) for one in spreads) + 2 * here * there
        effect[:, :1, :1] = score[:, :1, :1] / np.sqrt(line)
        used = (here * self._used[owner, None, None] + there * self._used[other, None, None]) / (here + there)
        # The likelihood-ratio form keeps its normal tails in small samples.
        variances = self._variances[back, :room]
        squares = (self._free[slots % n_pairs, None, None] - used).clip(0) * np.log1p(effect**2 / variances)
        roots = by_order(self.blocks, owner, other, squares, effect)
        inflation = (effect**2 * variances).sum(axis=(1, 2)) / (effect**2).sum(axis=(1, 2)).clip(1e-30)
        return np.where((slots >= n_pairs)[:, None, None], roots.mT, roots), inflation

    def _whiteners(self, covariances: Floats, variables: Ints) -> Floats:
        found = np.zeros((len(variables), *covariances.shape[1:]))
        for d, some in self.blocks.by_room(variables):
            found[some, :d, :d] = whitening(covariances[variables[some], :d, :d], self.noise)
        return found


def whitening(covariances: Floats, noise: float) -> Floats:
    """Triangular, so that the first whitened feature is still the straight line."""
    values, vectors = np.linalg.eigh(covariances)
    return np.linalg.inv(np.linalg.cholesky(vectors * (values.clip(0) + noise)[..., None, :] @ vectors.mT))


def by_order(blocks: Blocks, source: Ints, target: Ints, squares: Floats, signs: Floats) -> Floats:
    """Pairs x orders x orders: the signed roots of the chi-squares of each two orders' products."""
    left, right = blocks.of_order[source, : squares.shape[1]].mT, blocks.of_order[target, : squares.shape[2]]
    return np.copysign(np.sqrt(left @ squares @ right), left @ signs @ right)


def _shortlist(features: Features, filters: sparse.csr_array, known: Ints) -> Ints:
    """Keys of each variable's new pairs with the largest correlations between the whitened residuals."""
    blocks, p, d, n = features.blocks, len(features.blocks), features.blocks.n_orders, len(features.rows)
    size = blocks.starts[p]
    places = (blocks.owners * d + blocks.orders)[:size], np.arange(size)
    summing, filters = sparse.csr_array((np.ones(size, np.float32), places), (p * d, size)), filters[:size]
    gain, step = np.full((p, p), -np.inf, np.float32), max(1, 4 * BATCH_CELLS // (p * d * d))
    counts = blocks.counts.astype(np.float32)
    for first in range(0, p, step):
        last = min(first + step, p)
        some = slice(blocks.starts[first], blocks.starts[last])
        squares = np.square(filters @ (filters[some] @ features.gram).T)
        squares = (summing[first * d : last * d, some] @ (summing @ squares).T).reshape(-1, d, p, d)
        net = squares.transpose(1, 3, 0, 2) * (n * n / features.shared_rows[first:last].clip(1))
        net -= TERM_PRICE * counts.T[:, None, first:last, None] * counts.T[:, None]
        total = np.zeros_like(gain[first:last])
        for k in range(d):
            total += net[k, : k + 1].sum(axis=0) + net[:k, k].sum(axis=0)
            np.maximum(gain[first:last], total, out=gain[first:last])
    source, target = np.divmod(known, p)
    gain[source, target] = gain[target, source] = gain[~features.comparable] = -np.inf
    own, count = np.arange(p)[:, None], min(CANDIDATES, p - 1)
    best = np.argpartition(np.where(own == own.T, np.inf, -gain), count - 1, axis=1)[:, :count]
    return np.unique((np.minimum(own, best) * p + np.maximum(own, best))[best != own])
