"""Every variable's orthonormal features as one ragged matrix, and their Gram matrices.

A missing cell holds the expected value of its features given its neighbours, as in the E step of EM. What
that expectation leaves unknown is simulated apart, so that it adds to the Gram matrix and not to its noise:

    G = (series series' + errors errors') / n
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.serial import hold_fixed
from adefgm.bases import Basis
from adefgm.bases.encoding import encode
from adefgm.constants import RANK_ERROR, ROWS_PER_FEATURE
from adefgm.gaussian.correlations import varies_together
from adefgm.ranks import mid_ranks
from adefgm.sampling.order import canonical_order
from adefgm.selection.blocks import Blocks
from adefgm.table.rows import Rows

SWEEPS = 3
"""Gibbs sweeps over the missing cells after each change of the regressions."""


@dataclass(frozen=True, eq=False)
class Regressions:
    """Every variable's features regressed on its neighbours'."""

    slopes: sparse.csr_array
    """F x F."""
    covariances: Floats
    """Of each variable's residuals, as in `Blocks.diagonal`."""
    weights: Floats
    """p x p: how fully the column's variable is in the regression of the row's, from 0 to 1."""

    @classmethod
    def saturated(cls, features: "Features", shrinkage: float = 1.0) -> "Regressions":
        """Each variable on all the others, with a ridge that grows with their number."""
        blocks, size = features.blocks, len(features.gram)
        precision = np.linalg.inv(features.gram + shrinkage * size / len(features.rows) * np.eye(size))
        covariances = np.linalg.pinv(blocks.diagonal(precision), hermitian=True)
        slopes = np.eye(size) - blocks.block_diagonal(covariances) @ precision
        return cls(sparse.csr_array(slopes, dtype=np.float32), covariances, 1 - np.eye(len(blocks)))

    @classmethod
    def of_empty_graph(cls, features: "Features") -> "Regressions":
        blocks = features.blocks
        return cls(
            sparse.csr_array(features.gram.shape, dtype=np.float32),
            blocks.diagonal(features.gram) / features.seen.mean(axis=1).clip(1e-9)[:, None, None],
            np.zeros((len(blocks),) * 2, np.float32),
        )


class Features:
    def __init__(self, rows: Rows, basis: Basis) -> None:
        encoding, (n, p) = encode(basis, rows, for_tests=True), rows.values.shape
        self.rows, self.seen = rows, ~np.isnan(rows.values.T)
        self.gappy = np.flatnonzero(~self.seen.all(axis=1))
        owners = np.repeat(np.arange(p), np.diff(encoding.starts))
        orders = np.where(rows.nominal[owners], 0, encoding.orders)
        # A short column has only the curves that its own rows support.
        counts = self.seen.sum(axis=1)[owners]
        kept = (orders * ROWS_PER_FEATURE < counts) | (counts == n)
        self.blocks = Blocks(owners[kept].searchsorted(np.arange(p + 1)), orders[kept])
        series = encoding.pair_matrix(rows.values)
        self.series = series if kept.all() else series[kept]
        """F x n, with all that is held fixed regressed out."""
        self.errors: Floats | None = None
        """F x n: for the missing cells, a draw of how far their features are from `series`."""
        self.noise = max(RANK_ERROR / n, 100 * float(np.finfo(np.float32).eps))
        """The variance of a feature's own error: of ranks, or of a Gram matrix in single precision."""
        self.shared_rows, self.comparable = np.full((p, p), n, np.float32), np.ones((p, p), bool)
        """p x p: how many rows have both variables, and whether both vary on those."""
        if len(self.gappy):
            self.shared_rows = (seen := self.seen.astype(np.float32)) @ seen.T
            self.comparable = varies_together(rows.values if rows.recorded is None else rows.recorded)
        hold_fixed(self.series, rows)
        self.gram = self._gram(slice(None), slice(None))

    def _gram(self, features: Ints | slice, rows: Bools | slice) -> Floats:
        series = self.series[features][:, rows]
        n = np.float32(max(1, series.shape[1]))
        means = series.sum(axis=1) / n
        gram = series @ series.T / n - np.outer(means, means)
        if self.errors is not None:
            errors = self.errors[features][:, rows]
            gram += errors @ errors.T / n
        return gram

    def own_gram(self, variable: int, features: Ints) -> Floats:
        """The Gram matrix of these features on the rows that have this variable."""
        if variable in self.gappy:
            return self._gram(features, self.seen[variable])
        return self.gram.take(features, axis=0).take(features, axis=1)

    def line_correlations(self) -> Floats:
        """p x p, between the first features. Their own errors keep them short of 1."""
        lines = self.blocks.features[: len(self.blocks), 0]
        gram = np.pad(self.gram, (0, 1))[np.ix_(lines, lines)] + np.diag(np.full(len(lines), self.noise))
        return gram / np.sqrt(np.outer(np.diag(gram), np.diag(gram)))

    def residuals(self, features: Ints | slice, given: Ints, rows: Ints) -> Floats:
        """On these rows, what a regression on the given features leaves of the others."""
        series, fixed = self.series[features], self.series[given]
        if len(rows) < len(self.rows):
            series, fixed = (
                own - own.mean(axis=1, keepdims=True) for own in (series[:, rows], fixed[:, rows])
            )
        gram = fixed @ fixed.T + self.noise * len(rows) * np.eye(len(given))
        return series - np.linalg.solve(gram, fixed @ series.T).T.astype(np.float32) @ fixed

    def extend(self, curves: dict[int, Floats]) -> None:
        """Add further curves of these variables, which are held fixed wherever those variables are."""
        added = np.vstack(list(curves.values()))
        hold_fixed(added, self.rows)
        self.series = np.vstack([self.series, added])
        if self.errors is not None:
            self.errors = np.vstack([self.errors, np.zeros_like(added)])
        self.blocks = self.blocks.extended(np.array(list(curves)), [len(own) for own in curves.values()])
        self.gram = self._gram(slice(None), slice(None))

    def complete(self, regressions: Regressions, seed: int) -> None:
        """Renew the missing cells' features from each variable's regression on its neighbours."""
        series, rng, gaps = self.series, np.random.default_rng(seed), []
        errors = self.errors = np.zeros_like(series) if self.errors is None else self.errors
        ranks = mid_ranks(self.rows.values[:, self.gappy])
        # Random numbers follow the pattern of the gaps, so that no order of rows or columns matters.
        gappy = self.gappy[canonical_order(np.c_[np.sort(ranks.T), np.sort(self.shared_rows[self.gappy])].T)]
        by_pattern = np.lexsort(np.packbits(self.seen[gappy], axis=0))
        for s in gappy:
            block, rows = self.blocks[s], by_pattern[~self.seen[s, by_pattern]]
            if d := block.stop - block.start:
                values, vectors = np.linalg.eigh(regressions.covariances[s, :d, :d])
                root = (vectors * np.sqrt(values.clip(0)) @ vectors.T).astype(np.float32)
                gaps.append((block, self.seen[s], rows, regressions.slopes[block], root))
        for _ in range(SWEEPS):
            for block, seen, rows, slopes, root in gaps:
                used = np.unique(slopes.indices)
                dense, known = slopes[:, used].toarray(), series[block, seen]
                fitted = dense @ series[used]
                fitted = fitted[:, rows] + (known - fitted[:, seen]).mean(axis=1, keepdims=True)
                unknown = dense @ errors[used[:, None], rows] + root @ rng.standard_normal(
                    (len(root), len(rows)), np.float32
                )
                # Curves can run wild where the rows that have the variable give no guidance.
                span = np.ptp(known, axis=1)[:, None]
                series[block, rows], errors[block, rows] = (
                    fitted.clip(-span, span),
                    unknown.clip(-span, span),
                )
            hold_fixed(series, self.rows)
        self.gram = self._gram(slice(None), slice(None))
