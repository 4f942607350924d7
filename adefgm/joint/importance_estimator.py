"""The joint likelihood as the paper computes it (11): against one fixed importance sample."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.proximal_newton import TOLERANCE, Solution, minimise
from adefgm.additive.solving import extrapolate
from adefgm.arrays import Bools, Floats
from adefgm.errors import DataError
from adefgm.estimate import Estimate
from adefgm.estimator import PathEnd
from adefgm.joint.estimator import JointEstimator
from adefgm.joint.importance_loss import (
    ImportanceLoss,
    ImportanceSample,
    NoMinimum,
    effective_sample_size,
    log_partition,
    proposition_bound,
)
from adefgm.joint.moments import Target, widened

DEFAULT_DRAWS = 5000
MAX_FEATURES = 250_000_000
"""The most numbers that the sample may hold: a gigabyte."""
FINENESS = 4
"""Draws lie on a grid this many times finer than quadrature needs."""
MAX_ROUNDS = 60
FEW_DRAWS = 100
"""The effective sample size below which the reader is warned."""
NO_START = (
    "The fixed importance sample cannot match even the single columns, so the objective has no minimum at "
    "any λ. Set proposal to fitted, raise n_samples, or use the joint estimator."
)


class JointImportance(JointEstimator):
    title = "Additive (joint, importance sample)"
    summary = "The joint likelihood as the paper computes it, from one fixed sample. It fails at small λ."
    options = (*JointEstimator.options, "n_samples", "proposal")

    @property
    def n_draws(self) -> int:
        return self.settings.n_samples or DEFAULT_DRAWS

    @cached_property
    def sample(self) -> ImportanceSample:
        """The fixed sample, with its variables in the order of `canonical`."""
        loss, _, empty = self.independent
        most = MAX_FEATURES // self.encoding.layout.features.total
        if self.n_draws > most:
            raise DataError(
                f"The importance sample is too large for this table. Set n_samples to {most:,} or less."
            )
        proposal = loss.quadrature.zeros()
        if self.settings.proposal == "fitted":
            unpenalised = GroupPenalty(0.0, support=empty.coefficients.pairs)
            proposal = minimise(loss, unpenalised, empty.coefficients, tolerance=1e-4).coefficients
        grid = self.canonical.encoding.grid(FINENESS * loss.quadrature.n_nodes)
        return ImportanceSample.draw(grid, self.n_draws, np.random.default_rng(self.settings.seed), proposal)

    @cached_property
    def largest_lambda(self) -> float:
        """The exact likelihood's largest penalty, raised until the sample's noise lets no edge in either."""
        _, lam, empty = self.independent
        for _ in range(20):
            penalty = GroupPenalty(lam, self.settings.penalize_nodes, empty.coefficients.pairs)
            try:
                fit = self._minimise(self.target(None), penalty, empty.coefficients)
            except PathEnd:
                if not self.settings.penalize_nodes:
                    raise DataError(NO_START) from None
                lam *= 1.25
                continue
            pull = float(fit.slope.gradient_norms.max())
            if pull <= lam:
                break
            lam = pull * (1 + TOLERANCE / 2)
        return lam

    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Estimate]:
        loss, _, empty = self.independent
        target, pulls = self.target(allowed), loss.evaluate(empty.coefficients).gradient_norms
        earlier: list[tuple[float, Coefficients]] = []
        for lam in map(float, lambdas):
            start = extrapolate(earlier, lam) if earlier else empty.coefficients
            fit = self._fit(target, lam, start, pulls * target.free)
            earlier, pulls = [*earlier[-1:], (lam, fit.coefficients)], fit.slope.gradient_norms
            log_weights = fit.slope.log_weights
            size = effective_sample_size(log_weights)
            note = (
                f"The {self.n_draws:,} draws have an effective sample size of only {size:.0f} here, "
                "so this fit is rough. Use the joint estimator."
            )
            yield self.joint_estimate(
                lam,
                True,
                fit.coefficients,
                pulls,
                2 * loss.quadrature.n_nodes,
                diagnostics={
                    "violation": fit.violation / lam,
                    "effective_sample_size": size,
                    "proposition_bound": proposition_bound(log_weights),
                    "log_partition": log_partition(log_weights),
                },
                notes=(note,) if size < FEW_DRAWS else (),
            )

    def _fit(self, target: Target, lam: float, point: Coefficients, pulls: Floats) -> Solution:
        """Fit on a growing working set, since the gradient of all pairs is too costly for every step."""
        while True:
            point = widened(point, pulls, lam)
            fit = self._minimise(target, GroupPenalty(lam, self.settings.penalize_nodes, point.pairs), point)
            pulls = fit.slope.gradient_norms
            outside = float(np.delete(pulls.ravel(), point.pairs).max()) - lam
            if outside <= TOLERANCE * lam:
                return replace(fit, violation=max(fit.violation, outside))
            point = fit.coefficients

    def _minimise(self, target: Target, penalty: GroupPenalty, start: Coefficients) -> Solution:
        where = f"At λ = {penalty.lam:.3g}"
        remedy = "Raise λ or n_samples, or use the joint estimator, whose chains follow the model."
        try:
            fit = minimise(
                ImportanceLoss(target, self.sample, penalty), penalty, start, max_rounds=MAX_ROUNDS
            )
        except NoMinimum:
            raise PathEnd(
                f"{where} the objective has no minimum: no weighting of the {self.n_draws:,} fixed draws "
                f"comes within λ of the table's moments, so the coefficients would run away. {remedy}"
            ) from None
        if not fit.converged:
            size = effective_sample_size(fit.slope.log_weights)
            raise PathEnd(
                f"{where} no minimum was found: the {self.n_draws:,} fixed draws have an effective sample "
                f"size of only {size:.0f}, and the coefficients were still moving. {remedy}"
            )
        return fit
