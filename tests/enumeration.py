"""Exact answers for an additive model of a few variables, by summing over every state of a grid."""

from itertools import combinations, product

import numpy as np
from scipy.special import logsumexp, softmax

from adefgm.additive.coefficients import Coefficients


def statistics(features, terms, q):
    """n x parameters, in the order of `Coefficients.vector()` over all pairs. `features` is p x n x D."""
    d = terms.shape[1]
    pairs = [
        np.einsum("nk,rkl,nl->nr", features[s][:, :d], terms, features[t][:, :d])
        for s, t in combinations(range(len(features)), 2)
    ]
    return np.hstack([*features[:, :, :q], *pairs]).astype(float)


class Enumeration:
    def __init__(self, grid, terms, q):
        p, m = grid.positions.shape
        nodes, variables = np.array(list(product(range(m), repeat=p))).T, np.arange(p)[:, None]
        self.positions = grid.positions[variables, nodes]
        self.log_base = grid.log_weights[variables, nodes].sum(axis=0, dtype=float)
        self.statistics = statistics(grid.features[variables, nodes], terms, q)
        keys = np.array([s * p + t for s, t in combinations(range(p), 2)])
        self.zero = Coefficients(np.zeros((p, q)), keys, np.zeros((len(keys), len(terms))))

    def vector(self, coefficients):
        return coefficients.on(self.zero.pairs).vector().astype(float)

    def log_partition(self, theta):
        return logsumexp(self.log_base + self.statistics @ theta)

    def probabilities(self, theta):
        return softmax(self.log_base + self.statistics @ theta)

    def moments(self, theta):
        return self.probabilities(theta) @ self.statistics

    def fit(self, moments, lam, penalize_nodes, free=True):
        """The minimiser of (7) by accelerated proximal gradient. `free` marks the pairs that may be edges."""
        theta = ahead = self.zero.vector()
        for count in range(250):
            moved = self.zero.with_vector(ahead - 0.3 * (self.moments(ahead) - moments))
            node, edge = shrunk(moved.node, 0.3 * lam * penalize_nodes), shrunk(moved.edge, 0.3 * lam)
            following = np.concatenate([node.ravel(), (edge.T * free).T.ravel()])
            theta, ahead = following, following + min(0.8, count / (count + 3)) * (following - theta)
        return theta


def shrunk(groups, threshold):
    return groups * np.maximum(0, 1 - threshold / np.linalg.norm(groups, axis=1, keepdims=True).clip(1e-12))
