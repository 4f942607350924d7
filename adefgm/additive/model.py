"""A fitted additive model: its densities, its edge shapes and its unshrunken refit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.solving import refit
from adefgm.arrays import Floats, Ints
from adefgm.bases.encoding import Encoding


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    encoding: Encoding
    coefficients: Coefficients
    graph: Ints
    """Sorted keys s * p + t, s < t, of the edges. Node-wise fits may hold further, one-sided groups."""
    values: Floats
    """The n x p table that it was fitted to."""
    n_nodes: int
    """The quadrature nodes that its conditionals need."""
    covariates: Floats | None = None

    def block(self, s: int, t: int) -> Floats:
        """W_st, d x d: the pair function is u(x_s)' W_st u(x_t). Node-wise fits give the mean of both."""
        p = len(self.encoding.axes)
        chosen = self.coefficients.on(np.array(sorted([s * p + t, t * p + s])))
        forward, backward = chosen.blocks(self.encoding.terms)
        block = (forward + backward.T) / (1 if self.coefficients.tied else 2)
        return block if s < t else block.T

    def directions(self) -> Floats:
        """For each edge of `graph`, +1 if its straight-line part is rising, else -1."""
        grid, d = self.encoding.grid(self.encoding.basis.n_quadrature_nodes), self.encoding.terms.shape[1]
        weights = np.exp(grid.log_weights)
        centred = grid.positions - (weights * grid.positions).sum(axis=1, keepdims=True)
        trend = np.einsum("pm,pmd->pd", weights * centred, grid.features[:, :, :d])
        source, target = self.coefficients.ends
        slopes = np.einsum(
            "ek,ekl,el->e", trend[source], self.coefficients.blocks(self.encoding.terms), trend[target]
        )
        total = np.zeros((len(trend),) * 2)
        total[source, target] = slopes
        return np.where((total + total.T).ravel()[self.graph] < 0, -1.0, 1.0)

    def log_conditionals(self, values: Floats) -> Floats:
        """n x p: log p(x_s | the rest) of each cell, against the base measure; zero for a missing cell."""
        loss = ConditionalLoss(self.encoding, values, self.encoding.grid(self.n_nodes))
        return loss.evaluate(self.coefficients).fitted.log_density.T

    @cached_property
    def refitted(self) -> "AdditiveModel":
        """The same graph by pseudolikelihood without the penalty, whose shrinkage understates effects."""
        loss = ConditionalLoss(self.encoding, self.values, covariates=self.covariates)
        start = self.coefficients if self.coefficients.tied else loss.zeros()
        solution = refit(loss, start.on(self.graph), len(self.values))
        return replace(self, coefficients=solution.coefficients, n_nodes=loss.n_nodes)
