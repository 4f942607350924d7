"""The node-conditional losses (8), summed over the nodes.

    L = -(1/n) sum_i sum_s log p(x_is | x_i,-s)

With tied coefficients this is the pseudolikelihood; untied, it splits into the paper's p node-wise
problems (10). A missing cell drops out of its own loss and acts on the others through mean features.
"""

from copy import copy
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from adefgm.additive.coefficients import Coefficients, fastest_form
from adefgm.additive.conditionals import Conditionals, conditionals
from adefgm.additive.curvature import GatheredCurvature
from adefgm.additive.pair_index import PairIndex
from adefgm.arrays import BLOCK_ROWS, Floats, row_blocks
from adefgm.bases.encoding import Encoding
from adefgm.bases.grid import Grid
from adefgm.bases.ragged import BlockDiagonal

QUADRATURE_ERROR = 1e-3
"""Nats by which a variable's mean log normaliser may differ from that of a rule twice as fine."""
MAX_NODES = 400
IMAGINED_ROWS = 60
"""A wary step allows for this many rows spread over the nodes, so that it cannot flood an unlikely one."""
CHECKED_ROWS = 48
"""The rows on which the two rules are compared."""


class ConditionalLoss:
    def __init__(
        self,
        encoding: Encoding,
        values: Floats,
        grid: Grid | None = None,
        features: Floats | None = None,
        covariates: Floats | None = None,
    ) -> None:
        """A given `grid` stays as it is; the default one is refined as the conditionals sharpen.

        Each variable acts on the others only through the part of it that `covariates` do not explain.
        """
        self.encoding, self.layout = encoding, encoding.layout
        self.features = encoding.features(values) if features is None else features
        self.dtype = self.features.dtype.type
        self.pair_features = self.features[self.layout.pair_rows]
        if covariates is not None:
            self.pair_features = partial_out(self.pair_features, covariates)
        missing = np.isnan(values.T)
        self.observed = np.ascontiguousarray(~missing) if missing.any() else None
        self.refinable = grid is None
        first = encoding.basis.n_quadrature_nodes if grid is None else max(r.n_nodes for r in grid.batches)
        self.rule_sizes = np.full(len(self.layout), first)
        self.grid = grid or encoding.grid(first, self.dtype)

    @property
    def n_nodes(self) -> int:
        """A size of rule that is fine enough for every variable."""
        return int(self.rule_sizes.max())

    @property
    def n_rows(self) -> int:
        return self.features.shape[1]

    def on(self, rows: slice) -> "ConditionalLoss":
        """The same loss on some of the rows. It shares the Gram matrix, which only steers the solver."""
        part = copy(self)
        part.features, part.pair_features = (
            np.ascontiguousarray(series[:, rows]) for series in (self.features, self.pair_features)
        )
        part.observed = None if self.observed is None else self.observed[:, rows]
        return part

    @cached_property
    def feature_means(self) -> Floats:
        return self.pair_features.mean(axis=1)

    @cached_property
    def gram(self) -> Floats:
        """F x F covariance of the pair features."""
        blocks = (
            self.pair_features[:, rows] - self.feature_means[:, None] for rows in row_blocks(self.n_rows)
        )
        return reduce(np.add, (block @ block.T for block in blocks)) / self.dtype(self.n_rows)

    def even_squares(self) -> BlockDiagonal:
        """The mean of u u' over each variable's nodes, however unlikely they are."""
        squares = BlockDiagonal.zeros(self.layout.features)
        for rules in self.grid.batches:
            squares[rules.variables] = rules.features.mT @ rules.features / rules.n_nodes
        return squares

    def zeros(self, tied: bool = True) -> Coefficients:
        return Coefficients.zeros(self.layout, tied, self.dtype)

    def conditionals(self, coefficients: Coefficients, grid: Grid | None = None) -> Conditionals:
        fields = fastest_form(coefficients.coupling()) @ self.pair_features
        return conditionals(grid or self.grid, coefficients, fields, self.features, self.observed)

    def evaluate(self, coefficients: Coefficients) -> "ConditionalSlope":
        if self.n_rows <= BLOCK_ROWS:
            fitted = self.conditionals(coefficients)
            value = -float(fitted.log_density.sum(dtype=float)) / self.n_rows
            worst = -float(fitted.log_density.min())
            node_gradient = fitted.residuals.mean(axis=1)[self.layout.node_rows]
            return ConditionalSlope(
                self, coefficients, value, worst, node_gradient, fitted.covariance, fitted.residuals
            )
        sums: list[Any] = [0.0] * 4
        worst = -np.inf
        for rows in row_blocks(self.n_rows):
            part = self.on(rows).evaluate(coefficients)
            worst = max(worst, part.worst)
            means: list[Any] = [part.value, part.node_gradient, part.covariance.entries, part.cross]
            sums = [total + part.loss.n_rows * mean for total, mean in zip(sums, means, strict=True)]
        value, node_gradient, entries, cross = (total / self.n_rows for total in sums)
        covariance = BlockDiagonal(self.layout.features, entries)
        slope = ConditionalSlope(self, coefficients, value, worst, node_gradient, covariance, np.empty(0))
        slope.cross = cross
        return slope

    def refine(self, coefficients: Coefficients) -> bool:
        """Add nodes where a finer rule disagrees on some evenly spaced rows. True when the loss changed."""
        if not self.refinable or not any(rules.widths.any() for rules in self.grid.batches):
            return False
        some = self.on(slice(None, None, max(1, self.n_rows // CHECKED_ROWS)))
        coarse, fine = (
            some.conditionals(coefficients, grid).log_density
            for grid in (self.grid, self.encoding.grid(2 * self.rule_sizes, self.dtype))
        )
        too_coarse = (np.abs(coarse - fine).mean(axis=1) > QUADRATURE_ERROR) & (self.rule_sizes < MAX_NODES)
        if not too_coarse.any():
            return False
        self.rule_sizes = np.where(too_coarse, self.rule_sizes * 3 // 2, self.rule_sizes)
        self.grid = self.encoding.grid(self.rule_sizes, self.dtype)
        return True


@dataclass(eq=False)
class ConditionalSlope:
    """The loss around one point. The gradient over all pairs is costly, and waits until asked for."""

    loss: ConditionalLoss
    coefficients: Coefficients
    value: float
    worst: float
    node_gradient: Floats
    covariance: BlockDiagonal
    residuals: Floats
    """These two are as in `Conditionals`. A long table keeps no residuals, and has its `cross` at once."""

    @property
    def _pair_residuals(self) -> Floats:
        return self.residuals[self.loss.layout.pair_rows]

    @cached_property
    def cross(self) -> Floats:
        """F x F: the mean of each pair feature's residuals times each pair feature."""
        return self._pair_residuals @ self.loss.pair_features.T / self.loss.n_rows

    @cached_property
    def gradient_norms(self) -> Floats:
        cross = self.cross + self.cross.T if self.coefficients.index.tied else self.cross
        return self.loss.layout.term_norms(cross)

    def gradient(self, index: PairIndex) -> Floats:
        cells, loss = index.cells, self.loss
        if "cross" in vars(self):
            means = cells.of(self.cross)
        else:
            means = cells.of_product(self._pair_residuals, loss.pair_features) / loss.n_rows
        return np.concatenate([self.node_gradient, cells.to_terms(means)])

    def curvature(
        self, index: PairIndex, previous: GatheredCurvature | None, wary: bool = False
    ) -> GatheredCurvature:
        loss, covariance, squares = self.loss, self.covariance, None
        if wary:
            # A rare value that the model rules out has no variance, but it has a large residual.
            observed, squares = self._squares(index)
            imagined = loss.even_squares() * IMAGINED_ROWS
            covariance = covariance * 0.5 + (observed * 0.5 + imagined) * (1 / loss.n_rows)
            squares /= loss.n_rows
        return GatheredCurvature(index, loss.gram, loss.feature_means, covariance, previous, squares)

    def _squares(self, index: PairIndex) -> tuple[BlockDiagonal, Floats]:
        """Sums over the rows: of each variable's squared residuals, and each cell's squared gradient."""
        loss, features = self.loss, self.loss.layout.features
        if loss.n_rows <= BLOCK_ROWS:
            by_cell = index.cells.of_product(self._pair_residuals**2, loss.pair_features**2)
            return BlockDiagonal.gram(features, self.residuals), by_cell
        parts = (
            loss.on(rows).evaluate(self.coefficients)._squares(index) for rows in row_blocks(loss.n_rows)
        )
        return reduce(lambda total, part: (total[0] + part[0], total[1] + part[1]), parts)


def partial_out(series: Floats, covariates: Floats) -> Floats:
    """... x n series less their regression on n x m orthonormal covariates."""
    terms = covariates.astype(series.dtype)
    fitted = series @ terms / len(terms) @ terms.T
    return np.subtract(series, fitted, out=fitted)
