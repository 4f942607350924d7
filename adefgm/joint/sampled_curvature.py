"""The Hessian of the summed conditional losses, estimated on a few states of the chains.

It is the rate at which one Gibbs sweep moves the moments when the coefficients change. Each state keeps
its own conditional covariances. Averaging them first would hide that a square and a product can push a
variable the same way, and steps would overshoot.
"""

import numpy as np

from adefgm.arrays import Floats
from adefgm.joint.moments import PairIndex
from adefgm.joint.snapshot import Snapshot

N_STATES = 32
FLOOR = 0.2
"""The share of the block diagonal that is always added, since so few states underrate some directions."""
LEAST_SPREAD = 0.03
"""The smallest conditional variance, as a share of the mean square, so that frozen chains get short steps."""


class SampledCurvature:
    def __init__(self, snapshot: Snapshot, index: PairIndex, q: int) -> None:
        """The Hessian covers q node terms for each variable and the pairs of `index`."""
        paired, covariances = snapshot.some_states(N_STATES)
        p, d, n = paired.shape
        self.index, self.q, self.flat = index, q, paired.reshape(p * d, n)
        self.covariances = covariances / n
        self.matrix = np.zeros((p * d, p * d), np.float32)

        mean = covariances.mean(axis=3)
        self.mean_covariance = mean[:, :d, :d]
        own = np.diagonal(mean, axis1=1, axis2=2)[:, :d].clip(1e-4)
        squares = np.maximum((paired**2).mean(axis=2), own)
        own = np.maximum(own, LEAST_SPREAD * squares)
        source, target = index.ends
        width = d * np.bincount(np.concatenate(index.ends), minlength=p)
        # A variable's edges act alike to the extent that the others explain its neighbours.
        shared = (1 - own / squares).max(axis=1)
        crowding = np.bincount(source, shared[target], p) + np.bincount(target, shared[source], p)

        def diagonal(weight: Floats, other: Floats) -> Floats:
            """Pairs x r: each end's weighted conditional variances times the other end's `other`."""
            first, second = index.features
            mine = (weight[:, None] * own).astype(np.float32)
            entries = mine[:, first][source] * other[:, second][target]
            entries += other[:, first][source] * mine[:, second][target]
            return entries @ (index.terms**2).T

        # n states cannot see all directions of a variable with many neighbours; the ridge stands in.
        # With nearly as many directions as chains, full steps would fit the chains' noise and run away.
        crowded = 4 * width / snapshot.paired.shape[2]
        self.edge_ridge = diagonal(FLOOR + width / (width + n) + crowded, own)
        self.edge_metric = self.edge_ridge + diagonal(1 + crowding / 2 + width / n, squares)
        self.node_ridge = (FLOOR * mean[:, :q, :q] + 1e-3 * np.eye(q)).astype(np.float32)
        self.node_metric = self.node_ridge + 2 * mean[:, :q, :q]

    def __call__(self, vector: Floats) -> Floats:
        """The Hessian times `Coefficients.vector()`."""
        (p, width, _, n), q, index = self.covariances.shape, self.q, self.index
        d = len(self.flat) // p
        node, edge = vector[: p * q].reshape(p, q), vector[p * q :].reshape(-1, len(index.terms))
        entries = self.matrix.ravel()
        entries[index.above] = entries[index.below] = edge @ index.terms
        change = np.zeros((p, width, n), np.float32)
        change[:, :d] = (self.matrix @ self.flat).reshape(p, d, n)
        change[:, :q] += node[:, :, None]
        response = np.einsum("pkln,pln->pkn", self.covariances, change)
        edge = index.both_sides(response[:, :d].reshape(p * d, n) @ self.flat.T) + self.edge_ridge * edge
        node = response[:, :q].sum(axis=2) + (self.node_ridge @ node[:, :, None])[:, :, 0]
        return np.concatenate([node.ravel(), edge.ravel()])
