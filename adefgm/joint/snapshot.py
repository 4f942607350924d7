"""What states of the chains say about the model's moments."""

import numpy as np

from adefgm.additive.conditionals import CHUNK, relative_weights
from adefgm.arrays import Floats, Ints
from adefgm.joint.moments import Moments
from adefgm.sampling.gibbs import Chains, features_at


class Snapshot:
    """Estimates E[u_s u_t'] by the mean of E[u_s | rest] u_t', which is far less noisy (Rao-Blackwell)."""

    def __init__(self, chains: Chains, nodes: Ints | None = None) -> None:
        """Measure the chains as they stand, or the p x n `nodes` of some earlier states."""
        self.paired = chains.pair_features if nodes is None else features_at(chains.table, nodes)
        p, d, n = self.paired.shape
        self._chains = chains
        self._fields = (chains.coupling @ self.paired.reshape(p * d, n)).reshape(p, d, n)
        self.expected = self._conditional_means(chains.grid.features, self._fields)
        """p x D x n: the mean of each variable's features, given the others."""

    def moments(self, q: int) -> Moments:
        p, d, n = self.paired.shape
        products = (self.expected[:, :d] / n).reshape(p * d, n) @ self.paired.reshape(p * d, n).T
        return Moments(self.expected[:, :q].mean(axis=2), products)

    def some_states(self, n: int) -> tuple[Floats, Floats]:
        """For up to n states picked at random: pair features and p x D x D x n conditional covariances."""
        states = self._chains.rng.permutation(self.paired.shape[2])[:n]
        features, means = self._chains.grid.features, self.expected.take(states, axis=2)
        p, m, width = features.shape
        table = (features[..., None] * features[:, :, None]).reshape(p, m, -1)
        squares = self._conditional_means(table, self._fields.take(states, axis=2))
        covariances = squares.reshape(p, width, width, -1) - means[:, :, None] * means[:, None]
        return self.paired.take(states, axis=2), covariances

    def _conditional_means(self, table: Floats, all_fields: Floats) -> Floats:
        """The p x k x n conditional means of k functions, whose values on the grid are a p x m x k table."""
        (p, m, k), (_, d, n) = table.shape, all_fields.shape
        backward = np.concatenate([table, np.ones((p, m, 1), table.dtype)], axis=2).transpose(0, 2, 1).copy()
        means = np.empty((p, k, n), np.float32)
        step = max(1, CHUNK // (m * n))
        inputs = np.ones((step, d + 1, n), np.float32)
        for first in range(0, p, step):
            some = slice(first, first + step)
            fields = all_fields[some]
            inputs[: len(fields), :d] = fields
            sums = backward[some] @ relative_weights(self._chains.forward[some] @ inputs[: len(fields)])[0]
            np.divide(sums[:, :k], sums[:, k:], out=means[some])
        return means
