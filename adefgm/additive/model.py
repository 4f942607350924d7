"""A fitted additive model: its densities, its edge shapes and its unshrunken refit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.solving import refit
from adefgm.arrays import Floats, Ints, row_blocks
from adefgm.bases.encoding import Encoding


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    encoding: Encoding
    coefficients: Coefficients
    graph: Ints
    """Sorted keys s * p + t, s < t, of the edges. Node-wise fits may hold further, one-sided groups."""
    values: Floats
    """The n x p table that it was fitted to."""
    rule_sizes: Ints | int
    """The quadrature nodes that its conditionals need, each or all."""
    covariates: Floats | None = None
    penalised: bool = True

    @property
    def n_nodes(self) -> int:
        """A size of rule that is fine enough for every variable."""
        return int(np.max(self.rule_sizes))

    def block(self, s: int, t: int) -> Floats:
        """W_st: the pair function is u_s(x_s)' W_st u_t(x_t). Node-wise fits give the mean of both."""
        block = self.coefficients.block(s, t)
        return block if self.coefficients.index.tied else (block + self.coefficients.block(t, s).T) / 2

    def directions(self, steps: Floats) -> Floats:
        """For each edge of `graph`, +1 if its ends rise together around the table's rows, else -1.

        `steps` is `step_products` of the table.
        """
        coupling = self.coefficients.coupling()
        slopes = self.encoding.layout.block_sums(coupling, coupling.data * steps[coupling.coords])
        return np.where((slopes + slopes.T).ravel()[self.graph] < 0, -1.0, 1.0)

    def log_conditionals(self, values: Floats) -> Floats:
        """n x p: log p(x_s | the rest) of each cell, against the base measure; zero for a missing cell."""
        grid = self.encoding.grid(self.rule_sizes)
        losses = (ConditionalLoss(self.encoding, values[rows], grid) for rows in row_blocks(len(values)))
        return np.hstack([loss.conditionals(self.coefficients).log_density for loss in losses]).T

    @cached_property
    def refitted(self) -> "AdditiveModel":
        """The same graph by pseudolikelihood without the penalty, whose shrinkage understates effects."""
        if not self.penalised:
            return self
        loss = ConditionalLoss(self.encoding, self.values, covariates=self.covariates)
        start = self.coefficients if self.coefficients.index.tied else loss.zeros()
        solution = refit(loss, start.on(self.graph))
        return replace(self, coefficients=solution.coefficients, rule_sizes=loss.rule_sizes, penalised=False)


def step_products(encoding: Encoding, values: Floats) -> Floats:
    """F x F: the mean over rows of products of the pair features' changes across a small step up.

    With an edge's block W, it gives the mean of f_st's mixed derivative where the rows lie.
    """
    pair = encoding.layout.pair
    if encoding.basis.pair_terms.shape[1] == 1 and encoding.basis.orthonormal:
        return np.broadcast_to(1.0, (pair.total,) * 2)  # the one feature is the normal score, which rises
    some = values[:: 1 + len(values) // 2_000]
    steps = np.zeros((pair.total, len(some)), np.float32)
    for s, (axis, column) in enumerate(zip(encoding.axes, some.T, strict=True)):
        seen, top = ~np.isnan(column), len(axis.values) - 1
        table = encoding.at(s, axis.positions[:: 1 + top // 64])[:, : pair.sizes[s]]
        places, reach = np.searchsorted(axis.values, column[seen]) // (1 + top // 64), 1 + len(table) // 10
        steps[pair[s], seen] = (
            table[(places + reach).clip(max=len(table) - 1)] - table[(places - reach).clip(0)]
        ).T
    return steps @ steps.T
