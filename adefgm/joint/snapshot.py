"""What states of the chains say about the model's moments."""

import numpy as np

from adefgm.additive.conditionals import sum_table, weights_in_chunks
from adefgm.arrays import Floats, Ints
from adefgm.bases.grid import Rules
from adefgm.joint.moments import Moments
from adefgm.sampling.gibbs import Chains


class Snapshot:
    """Estimates E[u_s u_t'] by the mean of E[u_s | rest] u_t', which is far less noisy (Rao-Blackwell)."""

    def __init__(self, chains: Chains, nodes: Ints | None = None) -> None:
        """Measure the chains as they stand, or the p x n `nodes` of some earlier states."""
        self._chains, layout = chains, chains.layout
        self.paired = chains.pair_features if nodes is None else chains.grid.features_at(nodes, layout.pair)
        self._fields = chains.coupling @ self.paired
        self.expected = np.empty((layout.features.total, self.paired.shape[1]), np.float32)
        """The mean of each variable's features, given the others."""
        for rules in chains.grid.batches:
            means = self._conditional_means(rules, rules.features, self._fields)
            self.expected[layout.features.stacked(rules.variables)] = means

    def moments(self) -> Moments:
        layout, n = self._chains.layout, self.paired.shape[1]
        products = self.expected[layout.pair_rows] / n @ self.paired.T
        return Moments(self.expected.mean(axis=1)[layout.node_rows], products)

    def some_states(self, n: int) -> tuple[Floats, Floats]:
        """For up to n states picked at random: pair features, and the entries of conditional covariances."""
        states, segments = (
            self._chains.rng.permutation(self.paired.shape[1])[:n],
            self._chains.layout.features,
        )
        squares, fields = np.empty((segments.squares.total, len(states)), np.float32), self._fields[:, states]
        for rules in self._chains.grid.batches:
            products = (rules.features[..., None] * rules.features[:, :, None]).reshape(
                len(rules), rules.n_nodes, -1
            )
            squares[segments.squares.stacked(rules.variables)] = self._conditional_means(
                rules, products, fields
            )
        means, (rows, columns) = self.expected[:, states], segments.square_cells
        return self.paired[:, states], squares - means[rows] * means[columns]

    def _conditional_means(self, rules: Rules, functions: Floats, fields: Floats) -> Floats:
        """The b x k x n conditional means of k functions, whose values at the nodes are b x m x k."""
        table = sum_table(functions)
        means = np.empty((len(rules), functions.shape[2], fields.shape[1]), np.float32)
        for some, states, _, weights, _ in weights_in_chunks(rules, self._chains.coefficients, fields):
            sums = table[some] @ weights
            np.divide(sums[:, :-1], sums[:, -1:], out=means[some, :, states])
        return means
