"""The joint likelihood with its normaliser estimated from one fixed importance sample, equation (11).

    A^(theta) = log (1/m) sum_j exp(B(Y_j; theta)) / P(Y_j)

Densities are against the base measure of the grid, so the uniform proposal has P = 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import paired_means
from adefgm.additive.conditionals import node_logits, pair_fields
from adefgm.additive.curvature import GatheredCurvature
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.arrays import Floats, Ints
from adefgm.bases.encoding import Grid
from adefgm.joint.independent_loss import independent_curvature
from adefgm.joint.moments import Moments, Target
from adefgm.sampling.gibbs import features_at, independent_nodes

NEGLIGIBLE = 1e-4
"""Draws with less than this share of an even weight are left out of gradients."""


@dataclass(frozen=True, eq=False)
class ImportanceSample:
    features: Floats
    """p x D x m."""
    log_proposal: Floats
    """log P(Y_j)."""

    @classmethod
    def draw(
        cls, grid: Grid, m: int, rng: np.random.Generator, node: Floats | None = None
    ) -> "ImportanceSample":
        """m draws of independent variables: uniform, or with these node coefficients."""
        logits = grid.log_weights if node is None else node_logits(grid, node)
        nodes = independent_nodes(logits, m, rng)
        densities = log_softmax(logits.astype(float), axis=1) - grid.log_weights
        return cls(
            features_at(grid.features, nodes), np.take_along_axis(densities, nodes, axis=1).sum(axis=0)
        )

    def log_weights(self, coefficients: Coefficients, terms: Floats) -> Floats:
        """B(Y_j; theta) - log P(Y_j) for each draw."""
        paired, q = self.features[:, : terms.shape[1]], coefficients.node.shape[1]
        energy = coefficients.node.ravel() @ self.features[:, :q].reshape(-1, paired.shape[2])
        if coefficients.norms.any():
            one_sided = Coefficients(coefficients.node, coefficients.pairs, coefficients.edge, tied=False)
            energy += np.einsum("pdm,pdm->m", pair_fields(one_sided, terms, paired), paired)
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
        log_weights = self.sample.log_weights(coefficients, self.target.terms)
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
            shares, features = shares[counted], features.take(counted, axis=2)
        roots = np.sqrt(shares.clip(1e-20)).astype(np.float32)
        return features * roots, roots

    @cached_property
    def _means(self) -> Floats:
        return np.matmul(*self._weighted)

    @cached_property
    def node_gradient(self) -> Floats:
        wanted = self.loss.target.moments.node
        return self._means[:, : wanted.shape[1]] - wanted

    @cached_property
    def gradient_norms(self) -> Floats:
        target, (scaled, roots) = self.loss.target, self._weighted
        flat = scaled[:, : target.terms.shape[1]].reshape(-1, len(roots))
        return target.pulls(Moments(self.node_gradient, flat @ flat.T - target.moments.products))

    def edge_gradient(self, pairs: Ints) -> Floats:
        target, (scaled, roots) = self.loss.target, self._weighted
        index, (r, d, _) = target.index(pairs), target.terms.shape
        blocks = len(roots) * paired_means(scaled[:, :d], scaled[:, :d], *index.ends)
        return blocks.reshape(-1, d * d) @ target.terms.reshape(r, -1).T - index.pick(target.moments).edge

    def curvature(
        self, working: Coefficients, previous: GatheredCurvature | None, wary: bool = False
    ) -> GatheredCurvature:
        scaled, means = self._weighted[0], self._means
        covariance = np.vecdot(scaled[:, :, None], scaled[:, None]) - means[:, :, None] * means[:, None]
        covariance += 1e-4 * np.eye(means.shape[1], dtype=np.float32)
        return independent_curvature(working, self.loss.target.terms, means, covariance, previous)
