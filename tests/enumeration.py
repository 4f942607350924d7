"""Exact answers for an additive model of a few variables, by summing over every state of a grid."""

from itertools import combinations, product

import numpy as np
from scipy.special import logsumexp, softmax

from adefgm.additive.coefficients import Coefficients


def statistics(features, terms, q):
    """n x parameters, in the order of `Coefficients.vector` over all pairs, from a uniform feature matrix."""
    d = terms.shape[1]
    features = features.reshape(-1, max(d, q), features.shape[1]).mT
    pairs = [
        np.einsum("nk,rkl,nl->nr", features[s][:, :d], terms, features[t][:, :d])
        for s, t in combinations(range(len(features)), 2)
    ]
    return np.hstack([*features[:, :, :q], *pairs]).astype(float)


class Enumeration:
    def __init__(self, grid, terms, q):
        p = len(grid)
        rules = [grid.of(s) for s in range(p)]
        states = list(
            zip(rules, np.array(list(product(*(range(rule.n_nodes) for rule in rules)))).T, strict=True)
        )
        self.positions = np.array([rule.positions[0, nodes] for rule, nodes in states])
        self.log_base = sum(rule.log_weights[0, nodes].astype(float) for rule, nodes in states)
        self.statistics = statistics(
            np.vstack([rule.features[0, nodes].T for rule, nodes in states]), terms, q
        )
        keys = np.array([s * p + t for s, t in combinations(range(p), 2)])
        self.zero = Coefficients.uniform(np.zeros((p, q)), keys, np.zeros((len(keys), len(terms))), terms)

    def vector(self, coefficients):
        return coefficients.on(self.zero.pairs).vector.astype(float)

    def log_partition(self, theta):
        return logsumexp(self.log_base + self.statistics @ theta)

    def probabilities(self, theta):
        return softmax(self.log_base + self.statistics @ theta)

    def moments(self, theta):
        return self.probabilities(theta) @ self.statistics

    def fit(self, moments, lam, penalize_nodes, free=True):
        """The minimiser of (7) by accelerated proximal gradient. `free` marks the pairs that may be edges."""
        theta = ahead = self.zero.vector
        for count in range(250):
            moved = self.zero.with_vector(ahead - 0.3 * (self.moments(ahead) - moments))
            node, edge = moved.node.reshape(len(moved.layout), -1), moved.edge.reshape(len(moved.pairs), -1)
            node, edge = shrunk(node, 0.3 * lam * penalize_nodes), shrunk(edge, 0.3 * lam)
            following = np.concatenate([node.ravel(), (edge.T * free).T.ravel()])
            theta, ahead = following, following + min(0.8, count / (count + 3)) * (following - theta)
        return theta


def shrunk(groups, threshold):
    return groups * np.maximum(0, 1 - threshold / np.linalg.norm(groups, axis=1, keepdims=True).clip(1e-12))
