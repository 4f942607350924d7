"""The means of the model's statistics: all that the joint likelihood (7) needs to know of a distribution."""

from dataclasses import dataclass

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import partial_out
from adefgm.arrays import Floats, Ints
from adefgm.bases.encoding import Encoding


@dataclass(frozen=True, eq=False)
class Moments:
    """Means, or differences of means, of every node term and every pair term."""

    node: Floats
    """p x q."""
    products: Floats
    """pd x pd: the mean of u u' over all pair features u. Its symmetric part gives the pair terms."""

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.node + other.node, self.products + other.products)

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.node - other.node, self.products - other.products)

    def __truediv__(self, count: int) -> "Moments":
        return Moments(self.node / count, self.products / count)


class PairIndex:
    """Where the terms of some pairs sit in a pd x pd matrix."""

    def __init__(self, pairs: Ints, p: int, terms: Floats) -> None:
        d, used = terms.shape[1], terms.any(axis=0)
        self.pairs, self.terms = pairs, terms[:, used].astype(np.float32)
        self.ends, self.features = np.divmod(pairs, p), np.nonzero(used)
        rows, columns = (end[:, None] * d + k for end, k in zip(self.ends, self.features, strict=True))
        self.above, self.below = rows * p * d + columns, columns * p * d + rows

    def both_sides(self, matrix: Floats) -> Floats:
        """pairs x r: each pair's terms in the matrix plus those in its transpose."""
        return (matrix.take(self.above) + matrix.take(self.below)) @ self.terms.T

    def pick(self, moments: Moments) -> Coefficients:
        """The moments of the node terms and of these pairs, laid out like their coefficients."""
        return Coefficients(moments.node, self.pairs, self.both_sides(moments.products) / 2)


@dataclass(frozen=True, eq=False)
class Target:
    """The table's moments, which a joint fit must match."""

    moments: Moments
    terms: Floats
    free: Floats
    """p x p, upper triangle: True for the pairs that may be edges."""

    def index(self, pairs: Ints) -> PairIndex:
        return PairIndex(pairs, len(self.free), self.terms)

    def mean_energy(self, coefficients: Coefficients) -> float:
        """The table's mean of B(x; theta)."""
        matched = self.index(coefficients.pairs).pick(self.moments)
        return float(matched.vector().astype(float) @ coefficients.vector())

    def pulls(self, gradient: Moments) -> Floats:
        """p x p: the norm of each free pair's gradient. A pair enters the graph once that exceeds lam."""
        p, (r, d, _) = len(self.free), self.terms.shape
        blocks = (gradient.products + gradient.products.T).reshape(p, d, p, d).transpose(1, 3, 0, 2)
        entries = self.terms.reshape(r, d * d) / 2 @ blocks.reshape(d * d, p * p)
        return np.sqrt(np.einsum("re,re->e", entries, entries)).reshape(p, p) * self.free


def table_target(encoding: Encoding, values: Floats, covariates: Floats | None = None) -> Target:
    """The moments of an n x p table. Each pair's covariance comes from the rows in which both are present.

    The covariances leave out what the n x m orthonormal `covariates` explain. A pair with fewer shared rows
    than independent gaps would leave is shrunk towards independence. A constant column can have no edge.
    """
    features, observed = encoding.features(values), (~np.isnan(values.T)).astype(np.float32)
    (p, _, n), d = features.shape, encoding.terms.shape[1]
    counts = observed.sum(axis=1)
    sums = (features * observed[:, None]).sum(axis=2, dtype=float)
    means = np.where(counts[:, None] > 0, sums / counts.clip(1)[:, None], encoding.means).astype(np.float32)
    centred = ((features[:, :d] - means[:, :d, None]) * observed[:, None]).reshape(p * d, n)
    if covariates is not None:
        centred = partial_out(centred, covariates)
    together = np.maximum(observed @ observed.T, np.outer(counts, counts) / n).clip(1)
    covariance = (centred @ centred.T).reshape(p, d, p, d) / together[:, None, :, None]
    products = covariance.reshape(p * d, p * d) + np.outer(means[:, :d], means[:, :d])
    varies = np.array([len(axis.values) > 1 for axis in encoding.axes])
    moments = Moments(means[:, : encoding.basis.n_node_terms], products)
    return Target(moments, encoding.terms.astype(np.float32), np.triu(np.outer(varies, varies), 1))


def widened(point: Coefficients, pulls: Floats, threshold: float) -> Coefficients:
    """The next working set: the nonzero pairs, and the strongest of those whose pull passes the threshold."""
    point = point.pruned()
    near = np.setdiff1d(np.flatnonzero(pulls > threshold), point.pairs, assume_unique=True)
    room = max(2 * len(point.node), len(point.pairs) // 2)
    if len(near) > room:
        near = near[np.argpartition(-pulls.ravel()[near], room)[:room]]
    return point.on(np.sort(np.concatenate([point.pairs, near])))
