"""The node-conditional losses (8), summed over the nodes.

    L = -(1/n) sum_i sum_s log p(x_is | x_i,-s)

With tied coefficients this is the pseudolikelihood; untied, it splits into the paper's p node-wise
problems (10). A missing cell drops out of its own loss and acts on the others through mean features.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditionals import Conditionals, conditionals, pair_fields
from adefgm.additive.curvature import GatheredCurvature
from adefgm.arrays import BLOCK_ROWS, Floats, Ints, row_blocks
from adefgm.bases.encoding import Encoding, Grid

QUADRATURE_ERROR = 1e-3
"""Nats by which a variable's mean log normaliser may differ from that of a rule twice as fine."""
MAX_NODES = 400
GATHER_SHARE = 0.02
"""Below this share of all pairs, gathering their rows beats one dense product."""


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
        self.encoding = encoding
        self.features = encoding.features(values) if features is None else features
        self.dtype = self.features.dtype.type
        self.terms = encoding.terms.astype(self.dtype)
        self.pair_features = self.features[:, : self.terms.shape[1]]
        if covariates is not None:
            self.pair_features = partial_out(self.pair_features, covariates)
        if self.n_rows <= BLOCK_ROWS:
            self.pair_features = np.ascontiguousarray(self.pair_features)
        missing = np.isnan(values.T)
        self.observed = np.ascontiguousarray(~missing) if missing.any() else None
        self.refinable = grid is None
        first = encoding.basis.n_quadrature_nodes if grid is None else grid.positions.shape[1]
        self.rule_sizes = np.full(len(encoding.axes), first)
        self.grid = grid or encoding.grid(first, self.dtype)

    @property
    def n_nodes(self) -> int:
        """A size of rule that is fine enough for every variable."""
        return int(self.rule_sizes.max())

    @property
    def n_rows(self) -> int:
        return self.features.shape[2]

    def on(self, rows: slice) -> "ConditionalLoss":
        """The same loss on some of the rows. It shares the Gram matrix, which only steers the solver."""
        part = copy(self)
        part.features, part.pair_features = (
            np.ascontiguousarray(series[:, :, rows]) for series in (self.features, self.pair_features)
        )
        part.observed = None if self.observed is None else self.observed[:, rows]
        return part

    def squared(self) -> "ConditionalLoss":
        """A copy with squared pair features, only for taking means of their products."""
        part = copy(self)
        part.pair_features = np.square(self.pair_features)
        return part

    @cached_property
    def feature_means(self) -> Floats:
        return self.pair_features.mean(axis=2)

    @cached_property
    def gram(self) -> Floats:
        """pd x pd covariance of the pair features."""
        blocks = (
            self.pair_features[:, :, rows] - self.feature_means[:, :, None]
            for rows in row_blocks(self.n_rows)
        )
        flats = (block.reshape(-1, block.shape[2]) for block in blocks)
        return reduce(np.add, (flat @ flat.T for flat in flats)) / self.dtype(self.n_rows)

    def all_means(self, left: Floats, right: Floats) -> Floats:
        """p x d x p x d: the mean over rows of each series of `left` times each of `right`."""
        p, d, n = right.shape
        live = self.encoding.live
        if live.all():
            return (left[:, :d].reshape(p * d, n) @ right.reshape(p * d, n).T / n).reshape(p, d, p, d)
        means = np.zeros((p * d, p * d), right.dtype)
        means[np.ix_(live.ravel(), live.ravel())] = left[:, :d][live] @ right[live].T / n
        return means.reshape(p, d, p, d)

    def zeros(self, tied: bool = True) -> Coefficients:
        q = self.encoding.basis.n_node_terms
        return Coefficients.zeros(len(self.features), q, len(self.terms), tied, self.dtype)

    def conditionals(self, coefficients: Coefficients, grid: Grid | None = None) -> Conditionals:
        fields = pair_fields(coefficients, self.terms, self.pair_features)
        return conditionals(grid or self.grid, coefficients.node, fields, self.features, self.observed)

    def evaluate(self, coefficients: Coefficients) -> "ConditionalSlope":
        if self.n_rows <= BLOCK_ROWS:
            fitted = self.conditionals(coefficients)
            value = -float(fitted.log_density.sum(dtype=float)) / self.n_rows
            worst = -float(fitted.log_density.min())
            node_gradient = fitted.residuals[:, : coefficients.node.shape[1]].mean(axis=2)
            return ConditionalSlope(
                self, coefficients, value, worst, node_gradient, fitted.covariance, fitted.residuals
            )
        sums: list[Any] = [0.0] * 4
        worst = -np.inf
        for rows in row_blocks(self.n_rows):
            part = self.on(rows).evaluate(coefficients)
            worst = max(worst, part.worst)
            means: list[Any] = [part.value, part.node_gradient, part.covariance, part.cross]
            sums = [total + part.loss.n_rows * mean for total, mean in zip(sums, means, strict=True)]
        value, node_gradient, covariance, cross = (total / self.n_rows for total in sums)
        slope = ConditionalSlope(self, coefficients, value, worst, node_gradient, covariance, np.empty(0))
        slope.cross = cross
        return slope

    def refine(self, coefficients: Coefficients) -> bool:
        """Add nodes where a finer rule disagrees on some evenly spaced rows. True when the loss changed."""
        if not self.refinable or not self.grid.widths.any():
            return False
        some = self.on(slice(None, None, max(1, self.n_rows // 48)))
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
    covariance: Floats
    residuals: Floats
    """These two are as in `Conditionals`. A long table keeps no residuals, and has its `cross` at once."""
    _last: tuple[Ints, Floats] | None = None

    @cached_property
    def cross(self) -> Floats:
        """p x d x p x d: the mean of variable s's residuals times variable t's features."""
        return self.loss.all_means(self.residuals, self.loss.pair_features)

    @cached_property
    def gradient_norms(self) -> Floats:
        p, d, _ = self.loss.pair_features.shape
        blocks = self.cross.transpose(1, 3, 0, 2).copy()
        if self.coefficients.tied:
            blocks = blocks + blocks.transpose(1, 0, 3, 2)
        gradient = self.loss.terms.reshape(-1, d * d) @ blocks.reshape(d * d, p * p)
        return np.sqrt(np.einsum("re,re->e", gradient, gradient)).reshape(p, p)

    def edge_gradient(self, pairs: Ints) -> Floats:
        if self._last is None or self._last[0] is not pairs:  # the solver asks twice at each point
            self._last = pairs, self._edge_gradient(pairs)
        return self._last[1]

    def _edge_gradient(self, pairs: Ints) -> Floats:
        source, target = np.divmod(pairs, len(self.loss.features))
        blocks = self.blocks(source, target)
        if self.coefficients.tied:
            blocks += self.blocks(target, source).transpose(0, 2, 1)
        flat = self.loss.terms.reshape(len(self.loss.terms), -1)
        return blocks.reshape(-1, flat.shape[1]) @ flat.T

    def blocks(self, source: Ints, target: Ints) -> Floats:
        """The d x d blocks of `cross` for the given pairs."""
        p, d, _ = self.loss.pair_features.shape
        if "cross" in vars(self) or len(source) > GATHER_SHARE * p * p:
            return self.cross[source, :, target]
        return paired_means(self.residuals[:, :d], self.loss.pair_features, source, target)

    def curvature(
        self, working: Coefficients, previous: GatheredCurvature | None, wary: bool = False
    ) -> GatheredCurvature:
        loss, covariance, squares = self.loss, self.covariance, None
        if wary and self.residuals.size:
            # A rare value that the model rules out has no variance, but it has a large residual.
            covariance = (covariance + self.residuals @ self.residuals.mT / loss.n_rows) / 2
            residuals = np.square(self.residuals[:, : loss.terms.shape[1]])
            squared = replace(self, loss=loss.squared(), residuals=residuals)
            source, target = working.ends
            squares = squared.blocks(source, target) + working.tied * squared.blocks(target, source).mT
        return GatheredCurvature(
            working, loss.terms, loss.gram, loss.feature_means, covariance, previous, squares
        )


def partial_out(series: Floats, covariates: Floats) -> Floats:
    """... x n series less their regression on n x m orthonormal covariates."""
    terms = covariates.astype(series.dtype)
    fitted = series @ terms / len(terms) @ terms.T
    return np.subtract(series, fitted, out=fitted)


def paired_means(left: Floats, right: Floats, source: Ints, target: Ints) -> Floats:
    """For each pair, the d x d mean over rows of left[source] times right[target]; both are p x d x n."""
    _, d, n = left.shape
    blocks = np.empty((len(source), d, d), left.dtype)
    step = max(1, (1 << 17) // (d * n))
    for first in range(0, len(source), step):
        some = slice(first, first + step)
        blocks[some] = np.vecdot(left[source[some], :, None], right[target[some], None])
    return blocks / left.dtype.type(n)
