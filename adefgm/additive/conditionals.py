"""Each variable's distribution given all the others, normalised by one-dimensional quadrature.

p(x_s | rest) is proportional to exp(theta_s . u_s(x_s) + field_s . u_s(x_s)),    fields = W u
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.arrays import Bools, Floats
from adefgm.bases.grid import Grid, Rules
from adefgm.bases.ragged import BlockDiagonal

CHUNK = 1 << 17
"""Logits handled at a time, so that they stay in the processor's cache."""
SAFE_LOGIT = 50
"""Within this, no weight overflows, and none makes the subnormal numbers that slow a product."""


@dataclass(frozen=True, eq=False)
class Conditionals:
    log_density: Floats
    """p x n: log p(x_s | rest) against the axis's base measure; zero for a missing cell."""
    residuals: Floats
    """The expected less the observed feature matrix; zero for a missing cell."""
    covariance: BlockDiagonal
    """The conditional covariance of each variable's features, averaged over rows."""


def logit_table(rules: Rules, coefficients: Coefficients) -> Floats:
    """b x m x (d + 1). Its product with a variable's field, followed by a one, gives the logits."""
    own = coefficients.node_logits(rules).astype(rules.features.dtype)
    return np.concatenate([rules.leading(coefficients.layout.pair), own[:, :, None]], axis=2)


def sum_table(functions: Floats) -> Floats:
    """From b x m x k values at the nodes. Its product with weights gives k sums, and the normaliser."""
    b, m, _ = functions.shape
    return np.concatenate([functions.mT, np.ones((b, 1, m), functions.dtype)], axis=1)


def relative_weights(table: Floats, inputs: Floats) -> tuple[Floats, Floats | float]:
    """b x m x n weights exp(logits - peak) from a `logit_table` and its inputs, and that b x n peak."""
    logits = table @ inputs
    if (np.abs(table) @ np.abs(inputs).max(axis=2, keepdims=True)).max() < SAFE_LOGIT:
        return np.exp(logits, out=logits), 0.0
    peak = logits.max(axis=-2, keepdims=True)
    logits -= peak
    np.clip(logits, -SAFE_LOGIT, 0, out=logits)
    return np.exp(logits, out=logits), peak[..., 0, :]


def weights_in_chunks(
    rules: Rules, coefficients: Coefficients, fields: Floats
) -> Iterator[tuple[slice, slice, Floats, Floats, Floats | float]]:
    """Some of the variables and some of the rows, their b x d x n fields, and their `relative_weights`."""
    table, places = logit_table(rules, coefficients), coefficients.layout.pair.stacked(rules.variables)
    (b, d), n = places.shape, fields.shape[1]
    n_rows = min(n, max(256, CHUNK // rules.n_nodes))
    n_variables = min(b, max(1, CHUNK // (rules.n_nodes * n_rows)))
    space = np.ones((n_variables, d + 1, n_rows), np.result_type(table, fields))
    for first in range(0, b, n_variables):
        for first_row in range(0, n, n_rows):
            some, rows = slice(first, first + n_variables), slice(first_row, first_row + n_rows)
            inputs = space[: b - first, :, : n - first_row]
            inputs[:, :d] = fields[places[some], rows]
            yield some, rows, inputs[:, :d], *relative_weights(table[some], inputs)


def conditionals(
    grid: Grid, coefficients: Coefficients, fields: Floats, features: Floats, observed: Bools | None
) -> Conditionals:
    """For every variable and row. `fields` is F x n, and `observed` p x n."""
    layout, n = coefficients.layout, features.shape[1]
    if n > 1 and not fields.any():
        return _of_empty_graph(grid, coefficients, features, observed)
    log_density, residuals = np.empty((len(layout), n), features.dtype), np.empty_like(features)
    covariance = BlockDiagonal.zeros(layout.features)
    for rules in grid.batches:
        b, m, width = rules.features.shape
        table, places = sum_table(rules.features), layout.features.stacked(rules.variables)
        node = coefficients.node[layout.node.stacked(rules.variables)][:, None]
        visits, mean_squares = np.zeros((b, m, 1)), np.zeros((b, width, width))
        for some, rows, field, weights, peak in weights_in_chunks(rules, coefficients, fields):
            variables, own, sums = rules.variables[some], features[places[some], rows], table[some] @ weights
            energy = np.einsum("bdn,bdn->bn", field, own[:, : field.shape[1]])
            energy += (node[some] @ own[:, : node.shape[2]])[:, 0]
            log_density[variables, rows] = energy - peak - np.log(sums[:, -1])
            scale = (1 if observed is None else observed[variables, rows]) / sums[:, -1]
            means = sums[:, :-1] * scale[:, None]
            residuals[places[some], rows] = np.subtract(means, own, out=own)
            visits[some] += weights @ scale[:, :, None]
            mean_squares[some] += np.vecdot(means[:, :, None], means[:, None])
        covariance[rules.variables] = (rules.features.mT @ (rules.features * visits) - mean_squares) / n
    if observed is not None:
        residuals *= layout.features.repeat(observed)
        log_density *= observed
    return Conditionals(log_density, residuals, covariance)


def without_fields(grid: Grid, coefficients: Coefficients, dtype: type) -> Conditionals:
    """Of one row whose features are all zero: minus the log normalisers, and the features' moments."""
    layout = coefficients.layout
    features: Floats = np.zeros((layout.features.total, 1), dtype)
    return conditionals(grid, coefficients, features[layout.pair_rows], features, None)


def _of_empty_graph(
    grid: Grid, coefficients: Coefficients, features: Floats, observed: Bools | None
) -> Conditionals:
    """In the empty graph, every row has the same conditionals."""
    layout, one = coefficients.layout, without_fields(grid, coefficients, features.dtype.type)
    log_density = one.log_density + layout.node.sums(coefficients.node[:, None] * features[layout.node_rows])
    if observed is None:
        return Conditionals(log_density, one.residuals - features, one.covariance)
    shares = layout.features.squares.repeat(observed.mean(axis=1))
    return Conditionals(
        log_density * observed,
        (one.residuals - features) * layout.features.repeat(observed),
        BlockDiagonal(layout.features, one.covariance.entries * shares),
    )
