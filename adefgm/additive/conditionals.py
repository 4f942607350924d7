"""Each variable's distribution given all the others, normalised by one-dimensional quadrature."""

from dataclasses import dataclass

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.arrays import Bools, Floats
from adefgm.bases.encoding import Grid

CHUNK = 1 << 17
"""Logits handled at a time, so that they stay in the processor's cache."""
SPARSE_SHARE = 0.07
"""Below this share of non-zero couplings the sparse product beats BLAS."""


@dataclass(frozen=True, eq=False)
class Conditionals:
    log_density: Floats
    """p x n: log p(x_s | rest) against the axis's base measure; zero for a missing cell."""
    residuals: Floats
    """p x D x n: expected minus observed features; zero for a missing cell."""
    covariance: Floats
    """p x D x D: the conditional covariance of the features, averaged over rows."""


def pair_fields(coefficients: Coefficients, terms: Floats, pair_features: Floats) -> Floats:
    """W U, p x d x n: what the other variables add to the natural parameters of each variable."""
    p, d, n = pair_features.shape
    coupling = coefficients.coupling(terms)
    coupling.eliminate_zeros()
    matrix = coupling if coupling.nnz < SPARSE_SHARE * (p * d) ** 2 else coupling.toarray()
    return np.asarray(matrix @ pair_features.reshape(p * d, n)).reshape(p, d, n)


def node_logits(grid: Grid, node: Floats) -> Floats:
    """p x m: the log weight of each node plus the variable's own terms there."""
    return grid.log_weights + np.einsum("pmq,pq->pm", grid.features[:, :, : node.shape[1]], node)


def relative_weights(logits: Floats) -> tuple[Floats, Floats]:
    """Turn ... x m x n logits, in place, into weights whose largest is 1. Returns them and that peak."""
    peak = logits.max(axis=-2, keepdims=True)
    logits -= peak
    np.clip(logits, -50, 0, out=logits)  # subnormal numbers would slow the products that follow
    return np.exp(logits, out=logits), peak[..., 0, :]


def conditionals(
    grid: Grid, node: Floats, fields: Floats, features: Floats, observed: Bools | None
) -> Conditionals:
    """Normalise exp(node . u(x) + field . u(x)) for every variable and row. `observed` is p x n."""
    p, width, n = features.shape
    m, d, q = grid.features.shape[1], fields.shape[1], node.shape[1]
    # An extra feature carries the node logits through one product, and the normaliser through the other.
    forward = np.concatenate([grid.features[:, :, :d], node_logits(grid, node)[:, :, None]], axis=2)
    backward = (
        np.concatenate([grid.features, np.ones_like(forward[:, :, :1])], axis=2).transpose(0, 2, 1).copy()
    )
    if n > 1 and not fields.any():
        return _without_fields(grid, node, fields, features, observed)
    log_density = np.einsum("pdn,pdn->pn", fields, features[:, :d]) + (node[:, None] @ features[:, :q])[:, 0]
    residuals = -features
    visits, mean_squares = np.zeros((p, m, 1)), np.zeros((p, width, width))
    usual = int(np.median(grid.lengths))
    n_rows = min(n, max(256, CHUNK // usual))
    n_variables = max(1, CHUNK // (usual * n_rows))
    padded = np.ones((n_variables, d + 1, n_rows), features.dtype)
    for first in range(0, p, n_variables):
        some = slice(first, first + n_variables)
        nodes = slice(grid.lengths[some].max())  # one sharp conditional must not slow the others
        live = np.flatnonzero(grid.features[some].any(axis=(0, 1)))  # nor one category of many levels
        kept = slice(None) if len(live) == width else live
        moments = backward[some, np.append(live, width), nodes]
        for first_row in range(0, n, n_rows):
            rows = slice(first_row, first_row + n_rows)
            block = fields[some, :, rows]
            inputs = padded[: len(block), :, : block.shape[2]]
            inputs[:, :d] = block
            weights, peak = relative_weights(forward[some, nodes] @ inputs)
            sums = moments @ weights
            log_density[some, rows] -= np.log(sums[:, -1]) + peak
            scale = (1 if observed is None else observed[some, rows]) / sums[:, -1]
            means = sums[:, :-1] * scale[:, None]
            residuals[some, kept, rows] += means
            visits[some, nodes] += weights @ scale[:, :, None]
            mean_squares[some, live[:, None], live] += np.vecdot(means[:, :, None], means[:, None])
    if observed is not None:
        residuals *= observed[:, None]
        log_density *= observed
    squares = grid.features.transpose(0, 2, 1) @ (grid.features * visits)
    return Conditionals(log_density, residuals, (squares - mean_squares) / n)


def _without_fields(
    grid: Grid, node: Floats, fields: Floats, features: Floats, observed: Bools | None
) -> Conditionals:
    """In the empty graph, every row has the same conditionals."""
    one = conditionals(grid, node, fields[:, :, :1], np.zeros_like(features[:, :, :1]), None)
    log_density = one.log_density + (node[:, None] @ features[:, : node.shape[1]])[:, 0]
    if observed is None:
        return Conditionals(log_density, one.residuals - features, one.covariance)
    covariance = one.covariance * observed.mean(axis=1)[:, None, None]
    return Conditionals(log_density * observed, (one.residuals - features) * observed[:, None], covariance)
