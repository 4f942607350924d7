"""Minimise the penalised joint likelihood (7) by steering persistent chains towards the table's moments.

Each round is one Gibbs sweep and one damped proximal Newton step. The step's metric is not the
likelihood's Hessian, which the chains would take hundreds of sweeps to live up to along a common factor,
but the rate at which a single sweep responds. Slow and fast directions then settle alike.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.proximal_newton import Curvature, minimise
from adefgm.arrays import Floats, Ints
from adefgm.joint.moments import Moments, Target
from adefgm.joint.sampled_curvature import SampledCurvature
from adefgm.joint.snapshot import Snapshot
from adefgm.sampling.gibbs import Chains


@dataclass(frozen=True, eq=False)
class QuadraticLoss:
    """gradient . step + step' H step / 2, on the pairs that `origin` lists."""

    origin: Coefficients
    gradient: Floats
    hessian: Curvature

    def evaluate(self, coefficients: Coefficients) -> "QuadraticSlope":
        step = coefficients.vector() - self.origin.vector()
        slope = self.gradient + self.hessian(step) if step.any() else self.gradient
        value = float(step.astype(float) @ (self.gradient + slope)) / 2
        return QuadraticSlope(value, self.origin.with_vector(slope), self.hessian)

    def refine(self, coefficients: Coefficients) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class QuadraticSlope:
    value: float
    gradient: Coefficients
    hessian: Curvature

    @property
    def node_gradient(self) -> Floats:
        return self.gradient.node

    @property
    def gradient_norms(self) -> Floats:
        norms = np.zeros((len(self.gradient.node),) * 2)
        norms[self.gradient.ends] = self.gradient.norms
        return norms

    def edge_gradient(self, pairs: Ints) -> Floats:
        return self.gradient.edge

    def curvature(self, working: Coefficients, previous: Any) -> Curvature:
        return self.hessian


CAUTION = 2.5
"""Where chains are slow, steps are this many times shorter than Newton's. Below 2 they overshoot."""
ANTICIPATION = 0.7
"""The share of the moments' last move that is expected again. It damps their swing along slow directions."""
MOST_MIRRORED = 0.75
"""More would slow the functions that mirroring leaves alone, such as squares."""
LARGEST_MOVE = 3.0
"""The most by which one group's step may change a log density anywhere. It binds on rare values."""


@dataclass(frozen=True, eq=False)
class Run:
    average: Coefficients
    """The mean of the iterates, without the groups that were zero half the time or more."""
    gradient: Moments
    """The mean over the rounds."""


class Steering:
    def __init__(self, target: Target, chains: Chains) -> None:
        self.target, self.chains = target, chains
        self.slowness = 0.0
        self._moments: Moments | None = None
        self._pattern = np.zeros((*chains.pair_features.shape[:2], 1), np.float32)

    @property
    def mirrored(self) -> float:
        """The share of mirrored draws that suits free chains of the last model: Young's over-relaxation."""
        return min(MOST_MIRRORED, 2 / (1 + (1 - self.slowness) ** 0.5) - 1)

    def run(self, point: Coefficients, penalty: GroupPenalty, n_rounds: int, average: bool = True) -> Run:
        """Move the pairs that `point` lists. Without `average`, the last iterate stands for the mean."""
        index, q = self.target.index(point.pairs), point.node.shape[1]
        penalty = replace(penalty, support=point.pairs)
        wanted = index.pick(self.target.moments).vector()
        before = None if self._moments is None else index.pick(self._moments).vector()
        total, moment_total = np.zeros_like(wanted), None
        times_active = np.zeros(len(point.pairs), int)
        for _ in range(n_rounds):
            self.chains.follow(point)
            self.chains.sweep()
            snapshot = Snapshot(self.chains)
            self._moments = snapshot.moments(q)
            moment_total = self._moments if moment_total is None else moment_total + self._moments
            now = index.pick(self._moments).vector()
            curvature = SampledCurvature(snapshot, index, q)
            slowness = self.slowness = self._measure_slowness(curvature.mean_covariance)
            gradient = now - wanted + (0 if before is None else slowness * ANTICIPATION * (now - before))
            caution, before = 1 + slowness * (CAUTION - 1), now
            model = QuadraticLoss(point, gradient / caution, curvature)
            point = self._limited(point, _step(model, replace(penalty, lam=penalty.lam / caution), point))
            total += point.vector()
            times_active += point.norms > 0
        assert moment_total is not None
        mean = point
        if average:
            kept = point.pairs[2 * times_active > n_rounds]
            mean = self._confine(point.with_vector(total / n_rounds), kept, snapshot, curvature)
        return Run(mean, moment_total / n_rounds - self.target.moments)

    def _measure_slowness(self, covariance: Floats) -> float:
        """From 0 to 1: the share of the slowest pattern that outlasts a sweep, by power iteration."""
        noise = self.chains.rng.standard_normal(self._pattern.shape, np.float32)
        pattern: Floats = self._pattern + noise / 100
        rate = 0.0
        for _ in range(4):
            pattern /= np.linalg.norm(pattern).clip(1e-12)
            pattern = covariance @ (self.chains.coupling @ pattern.ravel()).reshape(pattern.shape)
            rate = float(np.linalg.norm(pattern))
        self._pattern = pattern * np.float32(pattern.size**0.5 / max(rate, 1e-12))
        return min(1.0, rate**2)

    def _confine(
        self, mean: Coefficients, kept: Ints, snapshot: Snapshot, curvature: SampledCurvature
    ) -> Coefficients:
        """Zero the other groups, and let the kept ones make up for them so that the moments stay put."""
        start = mean.on(kept)
        pull = mean.with_vector(curvature(start.on(mean.pairs).vector() - mean.vector())).on(kept)
        confined = SampledCurvature(snapshot, self.target.index(kept), mean.node.shape[1])
        return _step(QuadraticLoss(start, pull.vector(), confined), GroupPenalty(0.0, support=kept), start)

    def _limited(self, point: Coefficients, moved: Coefficients) -> Coefficients:
        step = point.with_vector(moved.vector() - point.vector())
        reach = np.linalg.norm(self.chains.table, axis=2).max(axis=1)
        edge_moves = step.norms * reach[step.ends[0]] * reach[step.ends[1]]
        node_moves = np.ptp(
            self.chains.grid.features[:, :, : step.node.shape[1]] @ step.node[..., None], axis=1
        )
        node = point.node + step.node / (node_moves / LARGEST_MOVE).clip(1)
        edge = point.edge + step.edge / (edge_moves / LARGEST_MOVE).clip(1)[:, None]
        return replace(point, node=node, edge=edge)


def _step(model: QuadraticLoss, penalty: GroupPenalty, point: Coefficients) -> Coefficients:
    """Roughly minimise the model: its gradient is too noisy to deserve more."""
    violation = penalty.violation(point, point.with_vector(model.gradient))
    return minimise(model, penalty, point, max(0.6 * violation, 1e-5), max_rounds=1).coefficients.on(
        point.pairs
    )
