"""Every variable's orthonormal features, their Gram matrix, and the draws that stand in for missing cells."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from adefgm.additive.conditional_loss import partial_out
from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.factors import completed_covariance
from adefgm.background.memory import slow_curves
from adefgm.bases import Basis
from adefgm.bases.encoding import encode
from adefgm.gaussian.correlations import varies_together
from adefgm.sampling.order import canonical_order
from adefgm.table.rows import Rows

MAX_COPIES = 4
CELL_BUDGET = 300_000
MISSING_PER_COPY = 0.025
SWEEPS = 3


@dataclass(frozen=True, eq=False)
class Regressions:
    """Every variable's features regressed on its neighbours'."""

    slopes: sparse.csr_array
    """pd x pd."""
    covariances: Floats
    """p x d x d, of the residuals."""
    weights: Floats
    """p x p: how fully each pair is in them, from 0 to 1."""

    @classmethod
    def saturated(cls, features: "Features") -> "Regressions":
        """Each feature on all those of its order, by EM. First draws from these favour no graph."""
        assert features.missing is not None
        p, d, _ = features.series.shape
        slopes, covariances = np.zeros((p, d, p, d), np.float32), np.zeros((p, d, d))
        gaps, n = features.missing[:, : len(features.rows)], len(features.rows)
        for k in range(d):
            live = np.flatnonzero(features.grades[:, k])
            covariance = completed_covariance(
                np.where(gaps[live], np.nan, features.series[live, k, :n]).T.astype(float)
            )
            precision = np.linalg.inv(covariance + len(live) / n * np.eye(len(live)) / 10)
            slopes[live[:, None], k, live, k] = np.eye(len(live)) - precision / np.diag(precision)[:, None]
            covariances[live, k, k] = 1 / np.diag(precision)
        return cls(sparse.csr_array(slopes.reshape(p * d, p * d)), covariances, np.ones((p, p), np.float32))

    @classmethod
    def of_empty_graph(cls, features: "Features") -> "Regressions":
        p, d, _ = features.series.shape
        own = features.gram.reshape(p, d, p, d)[np.arange(p), :, np.arange(p)]
        return cls(
            sparse.csr_array((p * d, p * d), dtype=np.float32),
            own.astype(float),
            np.zeros((p, p), np.float32),
        )


class Features:
    def __init__(self, rows: Rows, basis: Basis) -> None:
        encoding = encode(basis, rows, for_tests=True)
        live = encoding.live
        self.rows, d = rows, int(np.flatnonzero(live.any(axis=0)).max(initial=0)) + 1
        self.grades: Ints = np.where(rows.nominal[:, None], 1, np.arange(1, d + 1)) * live[:, :d]
        """p x d: the order of each feature, from 1. All of a category's indicators have order 1, and a
        feature that the column is too coarse to have has 0."""
        missing = np.isnan(rows.values.T)
        # The rows of a small table with gaps are repeated, so that the noise of the draws averages out.
        needed = int(np.ceil(missing.mean(axis=1).max() / MISSING_PER_COPY))
        self.copies = max(1, min(MAX_COPIES, CELL_BUDGET // missing.size, needed))
        self.missing: Bools | None = np.tile(missing, self.copies) if needed else None
        series = encoding.features(rows.values, width=d)
        # An autoregression only tracks a trend, and leaves a little of it. A factor takes that with it.
        for terms in (rows.covariates, slow_curves(len(rows)) if rows.timed and not rows.blur else None):
            if terms is not None:
                for own in series:  # one at a time, since a copy of all would double the memory
                    own[:] = partial_out(own, terms)
        self.series = np.tile(series, self.copies) if self.copies > 1 else series
        """p x d x n, with the covariates regressed out."""
        self.gram = self._gram()
        self.drawn_from = np.empty((0, 0))
        """The weights of the regressions from which the missing cells were last drawn."""

    def _gram(self) -> Floats:
        flat = self.series.reshape(-1, self.series.shape[2])
        if self.missing is not None:
            flat -= flat.mean(axis=1, keepdims=True)
        return flat @ flat.T / np.float32(flat.shape[1])

    def comparable(self) -> Bools:
        """p x p: the pairs that both vary on the rows that they share."""
        rows, p = self.rows, len(self.series)
        if self.missing is None:
            return np.ones((p, p), bool)
        return varies_together(rows.values if rows.recorded is None else rows.recorded)

    def complete(self, regressions: Regressions, rng: np.random.Generator) -> None:
        """Redraw the missing cells' features from each variable's regression on its neighbours.

        Filling a gap with a mean would leave that variable's neighbours looking dependent in those rows.
        """
        assert self.missing is not None
        (p, d, n), self.drawn_from = self.series.shape, regressions.weights
        flat = self.series.reshape(p * d, n)
        values, vectors = np.linalg.eigh(regressions.covariances)
        roots = (vectors * np.sqrt(values.clip(0))[:, None] @ vectors.mT).astype(np.float32)
        gaps = []
        for s in canonical_order(self.rows.values):
            if len(rows := np.flatnonzero(self.missing[s])):
                own = regressions.slopes[s * d : (s + 1) * d]
                used = np.unique(own.indices)
                gaps.append(
                    (
                        s,
                        rows,
                        used[:, None],
                        own[:, used].toarray(),
                        np.abs(self.series[s]).max(axis=1)[:, None],
                    )
                )
        for s, rows, used, own, reach in gaps * SWEEPS:
            drawn = own @ flat[used, rows] + roots[s] @ rng.standard_normal((d, len(rows)), np.float32)
            self.series[s][:, rows] = drawn.clip(-reach, reach)
        self.gram = self._gram()
