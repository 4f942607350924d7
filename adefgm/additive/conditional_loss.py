"""The node-conditional losses (8), summed over the nodes.

    L = -(1/n) sum_i sum_s log p(x_is | x_i,-s)

With tied coefficients this is the pseudolikelihood; untied, it splits into the paper's p node-wise
problems (10). A missing cell drops out of its own loss and acts on the others through mean features.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditionals import Conditionals, conditionals, pair_fields
from adefgm.additive.curvature import GatheredCurvature
from adefgm.arrays import Floats, Ints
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
        self.pair_features = np.ascontiguousarray(self.features[:, : self.terms.shape[1]])
        if covariates is not None:
            self.pair_features = partial_out(self.pair_features, covariates)
        missing = np.isnan(values.T)
        self.observed = (~missing).astype(self.dtype, order="C") if missing.any() else None
        self.refinable = grid is None
        first = encoding.basis.n_quadrature_nodes if grid is None else grid.positions.shape[1]
        self.rule_sizes = np.full(len(encoding.axes), first)
        self.grid = grid or encoding.grid(first, self.dtype)

    @property
    def n_nodes(self) -> int:
        """A size of rule that is fine enough for every variable."""
        return int(self.rule_sizes.max())

    @cached_property
    def feature_means(self) -> Floats:
        return self.pair_features.mean(axis=2)

    @cached_property
    def gram(self) -> Floats:
        """pd x pd covariance of the pair features."""
        centred = (self.pair_features - self.feature_means[:, :, None]).reshape(-1, self.features.shape[2])
        return centred @ centred.T / self.dtype(centred.shape[1])

    def zeros(self, tied: bool = True) -> Coefficients:
        q = self.encoding.basis.n_node_terms
        return Coefficients.zeros(len(self.features), q, len(self.terms), tied, self.dtype)

    def evaluate(self, coefficients: Coefficients) -> "ConditionalSlope":
        fields = pair_fields(coefficients, self.terms, self.pair_features)
        fitted = conditionals(self.grid, coefficients.node, fields, self.features, self.observed)
        return ConditionalSlope(self, coefficients, fitted)

    def refine(self, coefficients: Coefficients) -> bool:
        """Add nodes where a finer rule disagrees on some evenly spaced rows. True when the loss changed."""
        if not self.refinable or not self.grid.widths.any():
            return False
        rows = slice(None, None, max(1, self.features.shape[2] // 48))
        features = np.ascontiguousarray(self.features[:, :, rows])
        fields = pair_fields(coefficients, self.terms, self.pair_features[:, :, rows].copy())
        coarse, fine = (
            conditionals(grid, coefficients.node, fields, features, None).log_density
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
    fitted: Conditionals
    _last: tuple[Ints, Floats] | None = None

    @cached_property
    def value(self) -> float:
        return -float(self.fitted.log_density.sum(dtype=float)) / self.fitted.log_density.shape[1]

    @cached_property
    def node_gradient(self) -> Floats:
        return self.fitted.residuals[:, : self.coefficients.node.shape[1]].mean(axis=2)

    @cached_property
    def cross(self) -> Floats:
        """p x d x p x d: the mean of variable s's residuals times variable t's features."""
        p, d, n = self.loss.pair_features.shape
        residuals = (self.fitted.residuals[:, :d] / self.loss.dtype(n)).reshape(p * d, n)
        return (residuals @ self.loss.pair_features.reshape(p * d, n).T).reshape(p, d, p, d)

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
        return paired_means(self.fitted.residuals[:, :d], self.loss.pair_features, source, target)

    def curvature(self, working: Coefficients, previous: GatheredCurvature | None) -> GatheredCurvature:
        loss = self.loss
        return GatheredCurvature(
            working, loss.terms, loss.gram, loss.feature_means, self.fitted.covariance, previous
        )


def partial_out(series: Floats, covariates: Floats) -> Floats:
    """... x n series less their regression on n x m orthonormal covariates."""
    terms = covariates.astype(series.dtype)
    return series - series @ terms @ terms.T / len(terms)


def paired_means(left: Floats, right: Floats, source: Ints, target: Ints) -> Floats:
    """For each pair, the d x d mean over rows of left[source] times right[target]; both are p x d x n."""
    _, d, n = left.shape
    blocks = np.empty((len(source), d, d), left.dtype)
    step = max(1, (1 << 17) // (d * n))
    for first in range(0, len(source), step):
        some = slice(first, first + step)
        blocks[some] = np.vecdot(left[source[some], :, None], right[target[some], None])
    return blocks / left.dtype.type(n)
