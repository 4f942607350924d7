"""Minimise the penalised joint likelihood (7) by steering persistent chains towards the table's moments.

Each round is one Gibbs sweep and one damped proximal Newton step. The step's metric is the rate at which a
single sweep moves the moments. The likelihood's own Hessian describes the chains at equilibrium, which
takes hundreds of sweeps along a common factor. With this metric, slow and fast directions settle alike.
"""

from dataclasses import dataclass, replace

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.proximal_newton import ROUNDING, Curvature, minimise_model
from adefgm.arrays import Floats, Ints
from adefgm.bases.ragged import BlockDiagonal
from adefgm.joint.moments import Moments, Target
from adefgm.joint.sampled_curvature import SampledCurvature
from adefgm.joint.snapshot import Snapshot
from adefgm.sampling.gibbs import Chains

CAUTION = 2.5
"""Where chains are slow, steps are this many times shorter than Newton's. Below 2 they overshoot."""
ANTICIPATION = 0.7
"""The share of the moments' last change that is added to the gradient, which damps slow oscillations."""
MOST_MIRRORED = 0.75
"""The largest share of over-relaxed draws. More would slow the mixing of even functions, such as squares."""
LARGEST_MOVE = 3.0
"""The most by which one group's step may change a log density anywhere. Rare values reach it."""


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
        self._pattern = np.zeros(len(chains.pair_features), np.float32)

    @property
    def mirrored(self) -> float:
        """The share of over-relaxed draws at which the last model mixes fastest, by Young's formula."""
        return min(MOST_MIRRORED, 2 / (1 + (1 - self.slowness) ** 0.5) - 1)

    def run(self, point: Coefficients, penalty: GroupPenalty, n_rounds: int, average: bool = True) -> Run:
        """Move the pairs that `point` lists. Without `average`, the last iterate stands for the mean."""
        index = point.index
        wanted = self.target.moments.of(index)
        before = None if self._moments is None else self._moments.of(index)
        total, moment_total = np.zeros_like(wanted), None
        times_active = np.zeros(len(point.pairs), int)
        for _ in range(n_rounds):
            self.chains.follow(point)
            self.chains.sweep()
            snapshot = Snapshot(self.chains)
            self._moments = snapshot.moments()
            moment_total = self._moments if moment_total is None else moment_total + self._moments
            now = self._moments.of(index)
            curvature = SampledCurvature(snapshot, index)
            slowness = self.slowness = self._measure_slowness(curvature.mean_covariance)
            gradient = now - wanted + (0 if before is None else slowness * ANTICIPATION * (now - before))
            caution, before = 1 + slowness * (CAUTION - 1), now
            moved = _rough_step(
                curvature, replace(penalty, lam=penalty.lam / caution), point, gradient / caution
            )
            point = self._limited(point, moved)
            total += point.vector
            times_active += point.norms > 0
        assert moment_total is not None
        mean = point
        if average:
            kept = point.pairs[2 * times_active > n_rounds]
            mean = self._confine(point.with_vector(total / n_rounds), kept, snapshot, curvature)
        return Run(mean, moment_total / n_rounds - self.target.moments)

    def _measure_slowness(self, covariance: BlockDiagonal) -> float:
        """From 0 to 1: the slowest direction's autocorrelation over one sweep, by power iteration."""
        noise = self.chains.rng.standard_normal(self._pattern.shape, np.float32)
        pattern: Floats = self._pattern + noise / 100
        rate = 0.0
        for _ in range(4):
            pattern /= np.linalg.norm(pattern).clip(1e-12)
            pattern = covariance @ (self.chains.coupling @ pattern)
            rate = float(np.linalg.norm(pattern))
        self._pattern = pattern * np.float32(pattern.size**0.5 / max(rate, 1e-12))
        return min(1.0, rate**2)

    def _confine(
        self, mean: Coefficients, kept: Ints, snapshot: Snapshot, curvature: SampledCurvature
    ) -> Coefficients:
        """Zero the groups outside `kept`, and adjust the rest so that the moments stay as they are."""
        start = mean.on(kept)
        pull = mean.with_vector(curvature(start.on(mean.index).vector - mean.vector)).on(start.index)
        return _rough_step(SampledCurvature(snapshot, start.index), GroupPenalty(0.0), start, pull.vector)

    def _limited(self, point: Coefficients, moved: Coefficients) -> Coefficients:
        """Shorten the step of each group that would change a log density by more than `LARGEST_MOVE`."""
        step = point.with_vector(moved.vector - point.vector)
        reach, node_moves = np.empty((2, len(point.layout)), np.float32)
        for rules in self.chains.grid.batches:
            reach[rules.variables] = np.linalg.norm(rules.leading(point.layout.pair), axis=2).max(axis=1)
            node_moves[rules.variables] = np.ptp(step.node_logits(rules) - rules.log_weights, axis=1)
        moves = np.append(node_moves, step.norms * reach[step.ends[0]] * reach[step.ends[1]])
        excess = point.index.groups.repeat((moves / LARGEST_MOVE).clip(1))
        return point.with_vector(point.vector + step.vector / excess)


def _rough_step(
    curvature: Curvature, penalty: GroupPenalty, point: Coefficients, gradient: Floats
) -> Coefficients:
    """Cut the violation of a quadratic model to a quarter. The gradient is too noisy to deserve more."""
    violation = penalty.violation(point, gradient)
    return (
        minimise_model(curvature, penalty, point, gradient, violation / 4) if violation > ROUNDING else point
    )
