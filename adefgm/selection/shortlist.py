"""The pairs worth a careful test."""

import numpy as np

from adefgm.arrays import Floats, Ints

PER_VARIABLE = 10
TERM_PRICE = 1.5


def shortlist(residuals: Floats, features: Floats, edges: Ints, n_rows: int) -> Ints:
    """Keys of the new pairs whose features best explain each variable's whitened residuals (p x d x n)."""
    p, d, n = features.shape
    by_feature = np.ascontiguousarray(features.transpose(1, 0, 2)).reshape(d * p, n)
    gain = np.full((p, p), -np.inf, features.dtype)
    step = max(1, 512 // d)
    for first in range(0, p, step):
        some = slice(first, first + step)
        scores = (residuals[some].reshape(-1, n) @ by_feature.T).reshape(-1, d, d, p)
        net = np.square(scores) * (n_rows / n**2) - TERM_PRICE
        total = np.zeros_like(gain[some])
        for k in range(d):
            total += net[:, k, : k + 1].sum(axis=1) + net[:, :k, k].sum(axis=1)
            np.maximum(gain[some], total, out=gain[some])
    source, target = np.divmod(edges, p)
    gain[source, target] = gain[target, source] = -np.inf
    np.fill_diagonal(gain, -np.inf)
    count = min(PER_VARIABLE, p - 1)
    best, own = np.argpartition(-gain, count - 1, axis=1)[:, :count], np.arange(p)[:, None]
    return (np.minimum(own, best) * p + np.maximum(own, best))[best != own]
