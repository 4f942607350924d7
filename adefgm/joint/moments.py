"""The means of the model's statistics: all that the joint likelihood (7) needs to know of a distribution."""

from dataclasses import dataclass

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import partial_out
from adefgm.additive.pair_index import PairIndex
from adefgm.arrays import Floats
from adefgm.bases.encoding import Encoding
from adefgm.bases.layout import Layout


@dataclass(frozen=True, eq=False)
class Moments:
    """Means, or differences of means, of every node term and every pair term."""

    node: Floats
    products: Floats
    """F x F: the mean of u u' over all pair features u. Its symmetric part gives the pair terms."""

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.node + other.node, self.products + other.products)

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.node - other.node, self.products - other.products)

    def __truediv__(self, count: int) -> "Moments":
        return Moments(self.node / count, self.products / count)

    def of(self, index: PairIndex) -> Floats:
        """The moments of the node terms and of these pairs, laid out like their coefficients."""
        return np.concatenate([self.node, index.cells.to_terms(index.cells.of(self.products)) / 2])


@dataclass(frozen=True, eq=False)
class Target:
    """The table's moments, which a joint fit must match."""

    moments: Moments
    layout: Layout
    free: Floats
    """p x p, upper triangle: True for the pairs that may be edges."""

    def mean_energy(self, coefficients: Coefficients) -> float:
        """The table's mean of B(x; theta)."""
        return float(self.moments.of(coefficients.index).astype(float) @ coefficients.vector)

    def pulls(self, gradient: Moments) -> Floats:
        """p x p: the norm of each free pair's gradient. A pair enters the graph once that exceeds lam."""
        return self.layout.term_norms(gradient.products + gradient.products.T) / 2 * self.free


def table_target(encoding: Encoding, values: Floats, covariates: Floats | None = None) -> Target:
    """The moments of an n x p table. Each pair's covariance comes from the rows in which both are present.

    The covariances leave out what the n x m orthonormal `covariates` explain. A pair with fewer shared rows
    than independent gaps would leave is shrunk towards independence. A constant column can have no edge.
    """
    features, observed = encoding.features(values), (~np.isnan(values.T)).astype(np.float32)
    layout, counts = encoding.layout, observed.sum(axis=1)
    seen, n_seen = layout.features.repeat(observed), layout.features.repeat(counts)
    means = np.concatenate([column.means for column in encoding.columns], dtype=np.float32)
    np.divide((features * seen).sum(axis=1, dtype=float), n_seen, out=means, where=n_seen > 0)
    centred, paired = ((features - means[:, None]) * seen)[layout.pair_rows], means[layout.pair_rows]
    if covariates is not None:
        centred = partial_out(centred, covariates)
    together = np.maximum(observed @ observed.T, np.outer(counts, counts) / len(values)).clip(1)
    products = centred @ centred.T / layout.pair.repeat(layout.pair.repeat(together).T) + np.outer(
        paired, paired
    )
    varies = np.array([len(axis.values) > 1 for axis in encoding.axes])
    return Target(Moments(means[layout.node_rows], products), layout, np.triu(np.outer(varies, varies), 1))


def widened(point: Coefficients, pulls: Floats, threshold: float) -> Coefficients:
    """The next working set: the nonzero pairs, and the strongest of those whose pull passes the threshold."""
    point = point.pruned()
    near = np.setdiff1d(np.flatnonzero(pulls > threshold), point.pairs, assume_unique=True)
    room = max(2 * len(point.layout), len(point.pairs) // 2)
    if len(near) > room:
        near = near[np.argpartition(-pulls.ravel()[near], room)[:room]]
    return point.on(np.sort(np.concatenate([point.pairs, near])))
