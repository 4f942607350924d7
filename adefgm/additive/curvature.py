"""A cheap stand-in for the Hessian of the conditional losses on a working set of pairs.

Variable s contributes the mean over rows of C_s(row) (x) u u', where C_s is the conditional covariance of
its features and u holds its neighbours' features. Replacing C_s by its mean leaves C_s (x) G_s, with
G_s a block of the Gram matrix. Applying that costs nothing per row, and it holds the stiff
directions, such as a market factor, that make plain gradient steps slow.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from adefgm.additive.coefficients import Coefficients
from adefgm.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class _Bucket:
    """Variables with about as many features and regressors, padded so that a batched product serves all."""

    variables: Ints
    width: int
    slots: slice
    gram: Floats
    """b x k x k, or the whole Gram matrix where gathering would not pay."""
    means: Floats
    """b x k x 1."""


class _Layout:
    """Where each coefficient sits in the variables' regressions. Depends on the working set alone.

    Features that are zero take no room: beside a category of many levels, they are the great majority.
    """

    def __init__(self, working: Coefficients, terms: Floats, gram: Floats, means: Floats) -> None:
        self.pairs, (p, d), (source, target) = working.pairs, means.shape, working.ends
        used = terms.any(axis=(0, 1)) | terms.any(axis=(0, 2))
        live = (np.diagonal(gram).reshape(p, d) + means**2 > 0) & used
        widths = (live * np.arange(1, d + 1)).max(axis=1)
        starts, kept = widths.cumsum() - widths, np.flatnonzero(np.arange(d) < widths[:, None])
        gram, means = gram if len(kept) == p * d else gram[np.ix_(kept, kept)], means.ravel()[kept]
        if working.tied:
            source, target = np.concatenate([source, target]), np.concatenate([target, source])
        order = np.argsort(source, kind="stable")
        sizes, taken = np.bincount(source, widths[target], p).astype(int), widths[target][order]
        rank = np.empty_like(order)
        rank[order] = taken.cumsum() - taken - (sizes.cumsum() - sizes)[source[order]]
        padded = np.ceil(1.25 ** np.ceil(np.log(sizes.clip(1)) / np.log(1.25)) / 8).astype(int) * 8
        padded[padded > len(kept) / 3] = len(kept)
        rank = np.where(padded[source] == len(kept), starts[target], rank)
        regressors = np.full((p, padded.max()), -1)
        link, feature = np.nonzero(np.arange(d) < widths[target, None])
        regressors[source[link], rank[link] + feature] = starts[target[link]] + feature

        heights = (2 ** np.ceil(np.log2(widths.clip(1)))).astype(int).clip(max=d)
        first, size = np.zeros(p, int), 0
        self.buckets: list[_Bucket] = []
        self.stiffness = np.ones(p)
        for k, height in sorted(
            set(zip(padded[sizes > 0].tolist(), heights[sizes > 0].tolist(), strict=True))
        ):
            variables = np.flatnonzero((padded == k) & (heights == height) & (sizes > 0))
            first[variables] = size + np.arange(len(variables)) * k * height
            slots, columns = slice(size, size + len(variables) * k * height), regressors[variables, :k]
            size = slots.stop
            block = gram if k == len(kept) else np.stack([gram.take(row, 0).take(row, 1) for row in columns])
            self.buckets.append(_Bucket(variables, height, slots, block, means[columns][:, :, None]))
            self.stiffness[variables] = _top_eigenvalues(block, columns >= 0, np.diagonal(gram)[columns])

        term, *features = terms.nonzero()
        flipped = (np.arange(len(source)) >= len(self.pairs))[:, None]
        own, other = np.where(flipped, *features[::-1]), np.where(flipped, *features)
        link, entry = np.nonzero((own < widths[source, None]) & (other < widths[target, None]))
        slot = (first[source] + rank)[:, None] + own * padded[source, None] + other
        places = slot[link, entry], link % max(1, len(self.pairs)) * len(terms) + term[entry]
        self.scatter = sparse.coo_array((terms[term, *features][entry], places), (size, working.edge.size))
        """Takes the edge coefficients to the buckets' slots, and `gather` takes them back."""
        self.gather = self.scatter.T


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
        squares: Floats | None = None,
    ) -> None:
        """`squares` (pairs x d x d) is the mean square of each product's gradient over the rows.

        It far exceeds the stand-in where rare values come together, and the excess joins the diagonal.
        """
        p, d = means.shape
        reusable = previous is not None and np.array_equal(previous.layout.pairs, working.pairs)
        self.layout: _Layout = (
            previous.layout if previous and reusable else _Layout(working, terms, gram, means)
        )
        self.node_shape = working.node.shape
        self.centred = bool(np.abs(means).max() < 1e-3)
        variances = np.diagonal(gram).reshape(p, d)
        # The floor covers features that coincide, and the rounding where the others all but fix a variable.
        floor = 1e-5 * (np.trace(covariance, axis1=1, axis2=2) + variances.sum(axis=1)) + 1e-9
        self.covariance = (covariance + floor[:, None, None] * np.eye(covariance.shape[1])).astype(gram.dtype)
        self.pair_covariances = [
            self.covariance[b.variables, : b.width, : b.width] for b in self.layout.buckets
        ]

        q = self.node_shape[1]
        self.node_metric = self.covariance[:, :q, :q] * (1 if self.centred else 2)
        source, target = working.ends
        own = np.diagonal(self.covariance, axis1=1, axis2=2)[:, :d]
        degree = np.bincount(np.concatenate([source, target]) if working.tied else source, minlength=p)

        def diagonal(s: Ints, t: Ints) -> Floats:
            other = variances[t] * self.layout.stiffness[s, None] + 2 * degree[s, None] * means[t] ** 2
            return own[s, :, None] * other[:, None]

        blocks = diagonal(source, target)
        if working.tied:
            blocks += diagonal(target, source).transpose(0, 2, 1)
        by_term = np.square(terms).reshape(len(terms), -1).T
        self.damping: Floats = np.zeros(1, gram.dtype)
        if squares is not None:
            usual = own[source, :, None] * variances[target, None]
            if working.tied:
                usual += variances[source, :, None] * own[target, None]
            self.damping = (squares - 2 * usual).clip(0).reshape(-1, d * d) @ by_term
        self.edge_metric = (blocks.reshape(-1, d * d) @ by_term + self.damping + 1e-9).astype(gram.dtype)

    def __call__(self, vector: Floats) -> Floats:
        p, q = self.node_shape
        slots = self.layout.scatter @ vector[p * q :]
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
        edge = self.layout.gather @ slots + self.damping.ravel() * vector[p * q :]
        return np.concatenate([(self.covariance[:, :q] @ mean_field).ravel(), edge])
