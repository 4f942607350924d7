"""Every variable's orthonormal features, their Gram matrix, and the draws that stand in for missing cells."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from adefgm.arrays import Bools, Floats
from adefgm.background.factors import completed_covariance
from adefgm.background.serial import hold_fixed
from adefgm.bases import Basis
from adefgm.bases.encoding import encode
from adefgm.gaussian.correlations import varies_together
from adefgm.sampling.order import canonical_order
from adefgm.selection.blocks import Blocks
from adefgm.table.rows import Rows

MAX_COPIES = 4
CELL_BUDGET = 300_000
MISSING_PER_COPY = 0.025
SWEEPS = 3


@dataclass(frozen=True, eq=False)
class Regressions:
    """Every variable's features regressed on its neighbours'."""

    slopes: sparse.csr_array
    """F x F."""
    covariances: Floats
    """Of each variable's residuals, as in `Blocks.diagonal`."""
    weights: Floats
    """p x p: how fully each pair is in them, from 0 to 1."""

    @classmethod
    def saturated(cls, features: "Features") -> "Regressions":
        """Each feature on all those of its order, by EM. First draws from these favour no graph."""
        assert features.missing is not None
        blocks, n = features.blocks, len(features.rows)
        slopes, covariances = np.zeros_like(features.gram), np.zeros(blocks.features.shape)
        positions = np.arange(len(slopes)) - blocks.starts[blocks.owners]
        for k in np.unique(positions):
            live = np.flatnonzero(positions == k)
            gaps = features.missing[blocks.owners[live], :n]
            covariance = completed_covariance(
                np.where(gaps, np.nan, features.series[live, :n]).T.astype(float)
            )
            precision = np.linalg.inv(covariance + len(live) / n * np.eye(len(live)) / 10)
            slopes[live[:, None], live] = np.eye(len(live)) - precision / np.diag(precision)[:, None]
            covariances[blocks.owners[live], k] = 1 / np.diag(precision)
        squares = covariances[:, None] * np.eye(blocks.rooms.max())
        return cls(sparse.csr_array(slopes), squares, np.ones((len(blocks),) * 2, np.float32))

    @classmethod
    def of_empty_graph(cls, features: "Features") -> "Regressions":
        return cls(
            sparse.csr_array(features.gram.shape, dtype=np.float32),
            features.blocks.diagonal(np.pad(features.gram, (0, 1))).astype(float),
            np.zeros((len(features.blocks),) * 2, np.float32),
        )


class Features:
    def __init__(self, rows: Rows, basis: Basis) -> None:
        encoding = encode(basis, rows, for_tests=True)
        nominal = np.repeat(rows.nominal, np.diff(encoding.starts))
        self.rows, self.blocks = rows, Blocks(encoding.starts, np.where(nominal, 0, encoding.orders))
        missing = np.isnan(rows.values.T)
        # The rows of a small table with gaps are repeated, so that the noise of the draws averages out.
        needed = int(np.ceil(missing.mean(axis=1).max() / MISSING_PER_COPY))
        self.copies = max(1, min(MAX_COPIES, CELL_BUDGET // missing.size, needed))
        self.missing: Bools | None = np.tile(missing, self.copies) if needed else None
        series = encoding.pair_matrix(rows.values)
        hold_fixed(series, rows)
        self.series = np.tile(series, self.copies) if self.copies > 1 else series
        """F x n, with the covariates regressed out."""
        self.gram = self._gram()
        self.drawn_from = np.empty((0, 0))
        """The weights of the regressions from which the missing cells were last drawn."""

    def _gram(self) -> Floats:
        if self.missing is not None:
            self.series -= self.series.mean(axis=1, keepdims=True)
        return self.series @ self.series.T / np.float32(self.series.shape[1])

    def comparable(self) -> Bools:
        """p x p: the pairs that both vary on the rows that they share."""
        rows, p = self.rows, len(self.blocks)
        if self.missing is None:
            return np.ones((p, p), bool)
        return varies_together(rows.values if rows.recorded is None else rows.recorded)

    def complete(self, regressions: Regressions, rng: np.random.Generator) -> None:
        """Redraw the missing cells' features from each variable's regression on its neighbours.

        Filling a gap with a mean would leave that variable's neighbours looking dependent in those rows.
        """
        assert self.missing is not None
        self.drawn_from, series, gaps = regressions.weights, self.series, []
        for s in canonical_order(self.rows.values):
            block = self.blocks[s]
            if len(rows := np.flatnonzero(self.missing[s])) and (d := block.stop - block.start):
                values, vectors = np.linalg.eigh(regressions.covariances[s, :d, :d])
                root = (vectors * np.sqrt(values.clip(0)) @ vectors.T).astype(np.float32)
                used = np.unique(regressions.slopes[block].indices)
                slopes, largest = (
                    regressions.slopes[block][:, used].toarray(),
                    np.abs(series[block]).max(axis=1),
                )
                gaps.append((block, rows, used[:, None], slopes, root, largest[:, None]))
        for block, rows, used, slopes, root, largest in gaps * SWEEPS:
            drawn = slopes @ series[used, rows] + root @ rng.standard_normal(
                (len(root), len(rows)), np.float32
            )
            series[block, rows] = drawn.clip(-largest, largest)
        self.gram = self._gram()
