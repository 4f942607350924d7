"""A cheap stand-in for the Hessian of the conditional losses on a working set of pairs.

Variable s contributes the mean over rows of C_s(row) (x) u u', where C_s is the conditional covariance of
its features and u holds its neighbours' features. Replacing C_s by its mean leaves C_s (x) G_s, with
G_s a block of the Gram matrix. Applying that costs nothing per row, and it holds the stiff
directions, such as a market factor, that make plain gradient steps slow.
"""

from dataclasses import dataclass

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class _Bucket:
    """Variables of similar degree, padded to one size so that a batched product serves them all."""

    variables: Ints
    slots: slice
    gram: Floats
    """b x kd x kd, or the whole Gram matrix where gathering would not pay."""
    means: Floats
    """b x kd x 1."""


class _Layout:
    """Where each coefficient sits in the variables' regressions. Depends on the working set alone."""

    def __init__(self, working: Coefficients, gram: Floats, means: Floats) -> None:
        p, d = means.shape
        self.pairs = working.pairs
        source, target = working.ends
        entry = np.arange(len(source) * d * d).reshape(-1, d, d)
        if working.tied:
            source, target = np.concatenate([source, target]), np.concatenate([target, source])
            entry = np.concatenate([entry, entry.transpose(0, 2, 1)])
        degree = np.bincount(source, minlength=p)
        order = np.argsort(source, kind="stable")
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order)) - (np.cumsum(degree) - degree)[source[order]]
        padded = np.ceil(1.25 ** np.ceil(np.log(degree.clip(1)) / np.log(1.25)) / 4).astype(int) * 4
        padded[padded > p / 3] = p
        rank = np.where(padded[source] == p, target, rank)

        start = np.zeros(p, int)
        self.buckets: list[_Bucket] = []
        self.stiffness = np.ones(p)
        size = 0
        for k in np.unique(padded[degree > 0]):
            variables = np.flatnonzero((padded == k) & (degree > 0))
            start[variables] = size + np.arange(len(variables)) * k * d * d
            slots = slice(size, size + len(variables) * k * d * d)
            size = slots.stop
            here = padded[source] == k
            neighbours = np.full((len(variables), k), -1)
            neighbours[np.searchsorted(variables, source[here]), rank[here]] = target[here]
            columns = (neighbours[:, :, None] * d + np.arange(d)).reshape(len(variables), -1)
            block = gram if k == p else np.stack([gram.take(row, 0).take(row, 1) for row in columns])
            self.buckets.append(_Bucket(variables, slots, block, means.ravel()[columns][:, :, None]))
            self.stiffness[variables] = _top_eigenvalues(block, columns >= 0, np.diagonal(gram)[columns])
        within = np.arange(d)[:, None] * (padded[source] * d)[:, None, None] + np.arange(d)
        slot = (start[source] + rank * d)[:, None, None] + within
        n_entries = len(working.pairs) * d * d
        self.entry_of_slot = np.full(size, n_entries)  # padding reads a trailing zero
        self.entry_of_slot[slot] = entry
        self.slots_of_entry = np.empty((1 + working.tied, n_entries), int)
        side = np.arange(len(slot)) // max(1, len(working.pairs))
        self.slots_of_entry[side[:, None, None], entry] = slot


def _times_gram(rows: Floats, gram: Floats) -> Floats:
    return (rows.reshape(-1, len(gram)) @ gram).reshape(rows.shape) if gram.ndim == 2 else rows @ gram


def _top_eigenvalues(gram: Floats, used: Floats, variances: Floats) -> Floats:
    """A few power steps on each variable's block, scaled to unit diagonal."""
    scale = (used / np.sqrt(variances.clip(1e-12)))[:, None].astype(gram.dtype)
    vector, length = used[:, None].astype(gram.dtype), np.ones(1)
    for _ in range(4):
        vector = _times_gram(vector * scale, gram) * scale
        length = np.linalg.norm(vector, axis=2, keepdims=True).clip(1e-12)
        vector /= length
    return length.ravel().clip(1)


class GatheredCurvature:
    def __init__(
        self,
        working: Coefficients,
        terms: Floats,
        gram: Floats,
        means: Floats,
        covariance: Floats,
        previous: "GatheredCurvature | None",
    ) -> None:
        p, d = means.shape
        reusable = previous is not None and np.array_equal(previous.layout.pairs, working.pairs)
        self.layout: _Layout = previous.layout if previous and reusable else _Layout(working, gram, means)
        self.terms = terms.reshape(len(terms), -1)
        self.node_shape = working.node.shape
        self.centred = bool(np.abs(means).max() < 1e-3)
        # The floor keeps features that coincide, as on a binary column, from making this singular.
        floor = 1e-5 * np.trace(covariance, axis1=1, axis2=2) + 1e-9
        self.covariance = (covariance + floor[:, None, None] * np.eye(covariance.shape[1])).astype(gram.dtype)
        self.pair_covariances = [self.covariance[b.variables, :d, :d] for b in self.layout.buckets]

        q = self.node_shape[1]
        self.node_metric = self.covariance[:, :q, :q] * (1 if self.centred else 2)
        source, target = working.ends
        own = np.diagonal(self.covariance, axis1=1, axis2=2)[:, :d]
        degree = np.bincount(np.concatenate([source, target]) if working.tied else source, minlength=p)
        variances = np.diagonal(gram).reshape(p, d)

        def diagonal(s: Ints, t: Ints) -> Floats:
            other = variances[t] * self.layout.stiffness[s, None] + 2 * degree[s, None] * means[t] ** 2
            return own[s, :, None] * other[:, None]

        blocks = diagonal(source, target)
        if working.tied:
            blocks += diagonal(target, source).transpose(0, 2, 1)
        self.edge_metric = (blocks.reshape(-1, d * d) @ (self.terms**2).T + 1e-9).astype(gram.dtype)

    def __call__(self, vector: Floats) -> Floats:
        p, q = self.node_shape
        blocks = np.zeros(self.layout.slots_of_entry.shape[1] + 1, vector.dtype)
        np.matmul(
            vector[p * q :].reshape(-1, len(self.terms)),
            self.terms,
            out=blocks[:-1].reshape(-1, self.terms.shape[1]),
        )
        slots = blocks.take(self.layout.entry_of_slot)
        mean_field = np.zeros((p, self.covariance.shape[1], 1), vector.dtype)
        mean_field[:, :q, 0] = vector[: p * q].reshape(p, q)
        for bucket, covariance in zip(self.layout.buckets, self.pair_covariances, strict=True):
            b, d, _ = covariance.shape
            rows = slots[bucket.slots].reshape(b, d, -1)
            if not self.centred:
                mean_field[bucket.variables, :d] += rows @ bucket.means
            np.matmul(covariance, _times_gram(rows, bucket.gram), out=rows)
            if not self.centred:
                pull = self.covariance[bucket.variables, :d] @ mean_field[bucket.variables]
                rows += pull * bucket.means.transpose(0, 2, 1)
        entries = slots.take(self.layout.slots_of_entry).sum(axis=0)
        edge = entries.reshape(-1, self.terms.shape[1]) @ self.terms.T
        return np.concatenate([(self.covariance[:, :q] @ mean_field).ravel(), edge.ravel()])
