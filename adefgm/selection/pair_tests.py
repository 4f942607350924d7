"""Test statistics for many pairs under any graph, from the Gram matrix of the variables' features.

Each variable's features are regressed on those of its neighbours. A pair's statistics add the scores of its
two regressions, each given the other neighbours, and whiten them by their joint covariance.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.serial import serial_inflation
from adefgm.constants import NUISANCE_ROWS, RANK_ERROR
from adefgm.selection.blocks import Blocks
from adefgm.selection.features import Features, Regressions
from adefgm.selection.neighbourhoods import Neighbourhoods
from adefgm.table.rows import Rows

CANDIDATES = 14
"""New pairs tested for each variable in a pass, falling to half as many in a wide table."""
JITTER = 1e-5
"""About the rounding error of a Gram matrix in single precision."""


class PairTests:
    """Slot e is pair e in the regression of its source, and slot E + e in that of its target."""

    def __init__(self, features: Features, regressions: Regressions, pairs: Ints) -> None:
        """Test the given sorted keys, and the pairs whose residuals under `regressions` promise most."""
        rows, p = features.rows, len(features.blocks)
        self.blocks, self.n_rows = features.blocks, len(rows)
        self.blur = rows.blur
        self.noise = max(RANK_ERROR / len(rows), JITTER)
        """The variance of a feature's own error, since ranks only estimate a column's distribution."""
        self.n_free = len(rows) - 2 - (0 if rows.covariates is None else rows.covariates.shape[1])
        self.whitener = _whitener(self.blocks, regressions.covariances, np.arange(p), self.noise)
        filters = self.blocks.block_diagonal(self.whitener)
        filters = filters - filters @ regressions.slopes
        self.pairs = np.union1d(pairs, self._shortlist(features.gram, filters, pairs))
        self.source, self.target = np.divmod(self.pairs, p)
        self.owner = np.concatenate([self.source, self.target])
        self.other = np.concatenate([self.target, self.source])
        self.neighbourhoods = Neighbourhoods(features.gram, self.blocks, self.owner, self.other, self.noise)
        self.watched = np.ones(len(self.pairs), bool)
        self.credit = self._missing_cells(features)
        self._variances = self._inflation(filters @ features.series[:, -NUISANCE_ROWS:], rows)
        self.statistics = np.zeros((len(self.pairs), *[self.blocks.n_orders] * 2))
        """For each pair and each order at its two ends, the root of those terms' chi-square, with a sign."""
        self.inflation = np.ones(len(self.pairs))
        """How many rows count as one, in the terms that carry each pair's chi-square."""
        self.used: Floats = np.zeros(p)

    def watch(self, pairs: Bools) -> None:
        """Renew only these pairs from now on. The others must have no weight."""
        self.watched = pairs
        self.neighbourhoods.watch(np.tile(pairs, 2))

    def _shortlist(self, gram: Floats, filters: sparse.csr_array, known: Ints) -> Ints:
        """Keys of each variable's new pairs with the largest correlations between the whitened residuals."""
        blocks, p, d = self.blocks, len(self.blocks), self.blocks.n_orders
        places = blocks.owners * d + blocks.orders, np.arange(len(gram))
        by_order = sparse.csr_array((np.ones(len(gram), np.float32), places), (p * d, len(gram)))
        gain, step = np.full((p, p), -np.inf, np.float32), max(1, 512 // d)
        for first in range(0, p, step):
            last = min(first + step, p)
            some = slice(blocks.starts[first], blocks.starts[last])
            # Noise gives each term a chi-square of 1, so a term has to bring somewhat more.
            net = self.n_rows * np.square(filters @ (filters[some] @ gram).T) - 1.5
            net = (by_order[first * d : last * d, some] @ (by_order @ net).T).reshape(-1, d, p, d)
            net, total = net.transpose(1, 3, 0, 2), np.zeros_like(gain[first:last])
            for k in range(d):
                total += net[k, : k + 1].sum(axis=0) + net[:k, k].sum(axis=0)
                np.maximum(gain[first:last], total, out=gain[first:last])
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
        observed = (~features.missing[:, : self.n_rows]).astype(np.float32)
        both = (observed @ observed.T)[self.source, self.target] / self.n_rows
        echo = features.drawn_from[self.source, self.target]
        credit = (1 - (1 - both) * echo) / np.sqrt(both + (1 - echo) * (1 - both) / features.copies + 1e-9)
        # A row says little about a pair if it lacks a common neighbour that could explain the pair away.
        gaps = features.missing.mean(axis=1, dtype=np.float32)
        worst = np.argsort(-gaps, kind="stable")[:200]
        near = features.drawn_from[:, worst] * (np.arange(len(gaps))[:, None] != worst)
        return credit * np.sqrt(1 - (near[self.source] * near[self.target] * gaps[worst]).max(axis=1))

    def _inflation(self, white: Floats, rows: Rows) -> Floats:
        """A product of residuals varies more where both are large in the same rows, or both have memory.

        Only an excess beyond chance counts, so that ordinary data lose no power.
        """
        n, own = min(self.n_rows, white.shape[1]), self.neighbourhoods

        def products(series: Floats) -> Floats:
            """In the shape of the scores."""
            columns = self.blocks.features[own.owner[own.slot]]
            return (series @ series.T)[own.feature[:, None], columns] if len(series) else own.cross

        inflation = (products(np.square(white)) / white.shape[1] - 1.5 * (8 / n) ** 0.5).clip(1)
        return inflation * serial_inflation(white, rows, products)

    def update(self, weights: Floats, variables: Ints) -> None:
        """Renew the statistics after the links of `variables` changed.

        `weights[e, k]` says how fully pair e is adjusted for in the features of order k + 1, from 0 to 1.
        """
        own, n_pairs = self.neighbourhoods, len(self.pairs)
        own.weights = (own.feature >= 0) * weights[
            own.slot % n_pairs, np.append(self.blocks.orders, 0)[own.feature]
        ]
        own.regress(variables)
        self.used = np.bincount(self.owner[own.slot], own.weights, len(self.blocks))
        self.whitener[variables] = _whitener(self.blocks, own.residual, variables, self.noise)
        changed = np.zeros(len(self.blocks), bool)
        changed[variables] = True
        pairs = np.flatnonzero((changed[self.source] | changed[self.target]) & self.watched)
        # Either slot gives the same statistics, and taking the wider end's halves the number of shapes.
        slots = pairs + n_pairs * (
            self.blocks.rooms[self.source[pairs]] < self.blocks.rooms[self.target[pairs]]
        )
        for d, group in self.blocks.by_room(self.owner[slots]):
            for room, some in self.blocks.by_room(self.other[slots[group]]):
                chosen, lines = slots[group[some]], own.lines(slots[group[some]], room)
                found = self._standardised(chosen, own.score[lines, :d], own.spread[lines, :room])
                self.statistics[chosen % n_pairs], self.inflation[chosen % n_pairs] = found

    def regressions(self) -> Regressions:
        """As of the last update."""
        own, weights = self.neighbourhoods, np.zeros((len(self.blocks),) * 2, np.float32)
        weights[self.owner, self.other] = np.maximum.reduceat(own.weights, own.first)
        return Regressions(own.slopes(), own.residual, weights)

    def without_each_link(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Links e, other pairs f that could stand in for them, and the statistics of f in the place of e."""
        for links, rivals, score, spread in self.neighbourhoods.stand_ins():
            yield (
                links % len(self.pairs),
                rivals % len(self.pairs),
                self._standardised(rivals, score, spread)[0],
            )

    def _standardised(self, slots: Ints, score: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The statistics and inflation of these slots' pairs, with the opposite slots as they are."""
        own, n_pairs, (_, room, d) = self.neighbourhoods, len(self.pairs), score.shape
        owner, other, back = (
            self.owner[slots],
            self.other[slots],
            own.lines((slots + n_pairs) % (2 * n_pairs), d),
        )
        left, right = self.whitener[owner, :d, :d], self.whitener[other, :room, :room]
        score = (
            left @ (score.mT + own.score[back, :room]) @ right.mT * self.credit[slots % n_pairs, None, None]
        )
        # So whitened, the summed score has covariance V_s (x) I + I (x) V_t + 2 I.
        spreads = left @ own.spread[back, :d] @ left.mT, right @ spread @ right.mT
        (left_values, left_vectors), (right_values, right_vectors) = map(np.linalg.eigh, spreads)
        deviation = np.sqrt(left_values.clip(0)[:, :, None] + right_values.clip(0)[:, None] + 2)
        effect = left_vectors @ (left_vectors.mT @ score @ right_vectors / deviation) @ right_vectors.mT
        # The straight-line statistic is kept free of the others, so that it is the Gaussian test.
        effect[:, 0, 0] = score[:, 0, 0] / np.sqrt(sum(one[:, 0, 0].clip(0) for one in spreads) + 2)
        free = (self.n_free - (self.used[owner] + self.used[other]) / 2).clip(0)[:, None, None]
        # The likelihood-ratio form keeps its normal tails in small samples.
        variances = self._variances[back, :room]
        squares = free * np.log1p(effect**2 / variances)
        left, right = self.blocks.of_order[owner, :d].mT, self.blocks.of_order[other, :room]
        roots = np.copysign(np.sqrt(left @ squares @ right), left @ effect @ right)
        inflation = (squares * variances).sum(axis=(1, 2)) / squares.sum(axis=(1, 2)).clip(1e-30)
        return np.where((slots >= n_pairs)[:, None, None], roots.mT, roots), inflation


def _whitener(blocks: Blocks, covariances: Floats, variables: Ints, noise: float) -> Floats:
    """Triangular, so that the first whitened feature is still the straight line."""
    whitener = np.zeros((len(variables), *covariances.shape[1:]))
    for d, some in blocks.by_room(variables):
        values, vectors = np.linalg.eigh(covariances[variables[some], :d, :d])
        root = np.linalg.cholesky(vectors * (values.clip(0) + noise)[:, None] @ vectors.mT)
        whitener[some, :d, :d] = np.linalg.inv(root)
    return whitener
