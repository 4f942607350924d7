"""The Hessian of the summed conditional losses, estimated on a few states of the chains.

It is the rate at which one Gibbs sweep moves the moments when the coefficients change. Each state keeps
its own conditional covariances. Averaging them first would hide that a square and a product can push a
variable the same way, and steps would overshoot.
"""

import numpy as np

from adefgm.additive.pair_index import PairIndex
from adefgm.arrays import Floats
from adefgm.bases.ragged import BlockDiagonal, classes
from adefgm.joint.snapshot import Snapshot

N_STATES = 32
FLOOR = 0.2
"""The share of the block diagonal that is always added, since so few states underrate some directions."""
LEAST_SPREAD = 0.03
"""The smallest conditional variance, as a share of the mean square, so that frozen chains get short steps."""


class SampledCurvature:
    def __init__(self, snapshot: Snapshot, index: PairIndex) -> None:
        """The Hessian covers the node terms and the pairs of `index`."""
        layout, cells, features = index.layout, index.cells, index.layout.features
        self.index, (self.paired, covariances) = index, snapshot.some_states(N_STATES)
        n = self.paired.shape[1]
        self.covariances = [
            (
                rows := features.stacked(alike),
                covariances[features.squares.stacked(alike)].reshape(*rows.shape, -1, n) / n,
            )
            for alike in classes(features.sizes)
            if features.sizes[alike[0]]
        ]
        self.matrix = np.zeros((layout.pair.total,) * 2, np.float32)

        mean = BlockDiagonal(features, covariances.mean(axis=1))
        self.mean_covariance = mean.corner(layout.pair)
        own = self.mean_covariance.diagonal().clip(1e-4)
        squares = np.maximum((self.paired**2).mean(axis=1), own)
        own = np.maximum(own, LEAST_SPREAD * squares)

        def over_neighbours(values: Floats) -> Floats:
            source, target = index.ends
            return np.bincount(source, values[target], len(layout)) + np.bincount(
                target, values[source], len(layout)
            )

        width = over_neighbours(layout.pair.sizes)
        # A variable's edges act alike to the extent that the others explain its neighbours.
        crowding = over_neighbours(layout.pair.maxima(1 - own / squares))

        def diagonal(weight: Floats, other: Floats) -> Floats:
            """For each coefficient: either end's weighted conditional variance times the other's `other`."""
            mine = (layout.pair.repeat(weight) * own).astype(np.float32)
            return cells.to_diagonal(mine[cells.rows] * other[cells.columns])

        # n states cannot see all directions of a variable with many neighbours; the ridge stands in.
        # With nearly as many directions as chains, full steps would fit the chains' noise and run away.
        crowded = 4 * width / snapshot.paired.shape[1]
        self.edge_ridge = diagonal(FLOOR + width / (width + n) + crowded, own)
        self.edge_metric = self.edge_ridge + diagonal(1 + crowding / 2 + width / n, squares)
        self.node_ridge = (mean.corner(layout.node) * FLOOR).plus_diagonal(1e-3)
        self.node_metric = self.node_ridge + mean.corner(layout.node) * 2

    def __call__(self, vector: Floats) -> Floats:
        """The Hessian times a vector of coefficients."""
        layout, cells = self.index.layout, self.index.cells
        node, edge = np.split(vector, [layout.node.total])
        self.matrix.ravel()[cells.places] = cells.weights @ edge
        change = np.zeros((layout.features.total, self.paired.shape[1]), np.float32)
        change[layout.pair_rows] = self.matrix @ self.paired
        change[layout.node_rows] += node[:, None]
        for rows, covariances in self.covariances:
            change[rows] = np.einsum("bkln,bln->bkn", covariances, change[rows])
        edge = (
            cells.to_terms(cells.of_product(change[layout.pair_rows], self.paired)) + self.edge_ridge * edge
        )
        return np.concatenate([change.sum(axis=1)[layout.node_rows] + self.node_ridge @ node, edge])
