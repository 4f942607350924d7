"""The joint likelihood with its normaliser estimated from one fixed importance sample, equation (11).

    A^(theta) = log (1/m) sum_j exp(B(Y_j; theta)) / P(Y_j)

Densities are against the base measure of the grid, so the uniform proposal has P = 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp, softmax

from adefgm.additive.coefficients import Coefficients, fastest_form
from adefgm.additive.curvature import GatheredCurvature
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.pair_index import PairIndex
from adefgm.arrays import Floats
from adefgm.bases.grid import Grid
from adefgm.bases.ragged import BlockDiagonal
from adefgm.joint.independent_loss import independent_curvature
from adefgm.joint.moments import Moments, Target
from adefgm.sampling.gibbs import independent_nodes

NEGLIGIBLE = 1e-4
"""Draws with less than this share of an even weight are left out of gradients."""


@dataclass(frozen=True, eq=False)
class ImportanceSample:
    features: Floats
    """The feature matrix of the m draws."""
    log_proposal: Floats
    """log P(Y_j)."""

    @classmethod
    def draw(cls, grid: Grid, m: int, rng: np.random.Generator, proposal: Coefficients) -> "ImportanceSample":
        """m draws of independent variables with the node terms of `proposal`. Zeros make them uniform."""
        nodes, log_proposal = independent_nodes(grid, m, rng, proposal), np.zeros(m)
        for rules in grid.batches:
            densities = log_softmax(proposal.node_logits(rules).astype(float), axis=1) - rules.log_weights
            log_proposal += np.take_along_axis(densities, nodes[rules.variables], axis=1).sum(axis=0)
        return cls(grid.features_at(nodes, proposal.layout.features), log_proposal)

    def log_weights(self, coefficients: Coefficients) -> Floats:
        """B(Y_j; theta) - log P(Y_j) for each draw."""
        layout = coefficients.layout
        energy = coefficients.node @ self.features[layout.node_rows]
        if coefficients.norms.any():
            paired = self.features[layout.pair_rows]
            energy += np.einsum(
                "km,km->m", fastest_form(sparse.triu(coefficients.coupling())) @ paired, paired
            )
        return energy - self.log_proposal


def log_partition(log_weights: Floats) -> float:
    """The estimate A^."""
    return float(logsumexp(log_weights) - np.log(len(log_weights)))


def effective_sample_size(log_weights: Floats) -> float:
    """How many equally weighted draws the sample is worth, from 1 to m."""
    return float(1 / (softmax(log_weights) ** 2).sum())


def proposition_bound(log_weights: Floats) -> float:
    """Proposition 1: 2.58 sigma^ (exp(-A) + exp(-A^)) / sqrt(m), with A^ at this fit in place of both."""
    return 2 * 2.58 * max(0.0, 1 / effective_sample_size(log_weights) - 1 / len(log_weights)) ** 0.5


class NoMinimum(Exception):
    """The objective falls without end along some direction."""


@dataclass(frozen=True, eq=False)
class ImportanceLoss:
    target: Target
    sample: ImportanceSample
    penalty: GroupPenalty

    def evaluate(self, coefficients: Coefficients) -> "ImportanceSlope":
        """Raises `NoMinimum` at a point that proves it.

        Far along theta the objective grows at the rate max_j B(Y_j) - mean B(X) + penalty. If that is
        negative anywhere, there is no minimum.
        """
        log_weights = self.sample.log_weights(coefficients)
        energy = self.target.mean_energy(coefficients)
        if (log_weights + self.sample.log_proposal).max() - energy + self.penalty.value(coefficients) < -1e-3:
            raise NoMinimum
        return ImportanceSlope(self, log_weights, log_partition(log_weights) - energy)

    def refine(self, coefficients: Coefficients) -> bool:
        return False


@dataclass(eq=False)
class ImportanceSlope:
    loss: ImportanceLoss
    log_weights: Floats
    value: float
    worst = 0.0

    @cached_property
    def _weighted(self) -> tuple[Floats, Floats]:
        """The features of the draws that count, times the roots of their weights, and those roots."""
        shares, features = softmax(self.log_weights), self.loss.sample.features
        counted = np.flatnonzero(shares > NEGLIGIBLE / len(shares))
        if len(counted) < len(shares) / 2:
            shares, features = shares[counted], features.take(counted, axis=1)
        roots = np.sqrt(shares.clip(1e-20)).astype(np.float32)
        return features * roots, roots

    @cached_property
    def _means(self) -> Floats:
        return np.matmul(*self._weighted)

    @cached_property
    def _paired(self) -> Floats:
        return self._weighted[0][self.loss.target.layout.pair_rows]

    @cached_property
    def gradient_norms(self) -> Floats:
        target = self.loss.target
        moments = Moments(self._means[target.layout.node_rows], self._paired @ self._paired.T)
        return target.pulls(moments - target.moments)

    def gradient(self, index: PairIndex) -> Floats:
        edge = index.cells.to_terms(index.cells.of_product(self._paired, self._paired)) / 2
        return np.concatenate([self._means[index.layout.node_rows], edge]) - self.loss.target.moments.of(
            index
        )

    def curvature(
        self, index: PairIndex, previous: GatheredCurvature | None, wary: bool = False
    ) -> GatheredCurvature:
        (scaled, roots), means = self._weighted, self._means
        covariance = BlockDiagonal.gram(index.layout.features, scaled - np.outer(means, roots))
        return independent_curvature(index, means, covariance.plus_diagonal(1e-4), previous)
