"""The joint likelihood (7), with its expectations taken from persistent Gibbs chains.

The minimum V of the objective has the slope dV / dlam = |theta|, the sum of the groups' norms.
Integrating that from the empty graph, where the log-partition function A is exact, gives A(theta) along
the whole path.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.proximal_newton import minimise
from adefgm.additive.solving import extrapolate
from adefgm.arrays import Bools, Floats, Ints
from adefgm.estimate import Estimate
from adefgm.estimator import PathEnd
from adefgm.joint.chain_check import Verdict, check
from adefgm.joint.estimator import JointEstimator
from adefgm.joint.independent_loss import IndependentLoss
from adefgm.joint.moments import widened
from adefgm.joint.steering import Steering
from adefgm.sampling.gibbs import Chains, independent_nodes, nearest_nodes

MIN_CHAINS = 64
LONGEST_STEP = 0.79
"""The smallest ratio of one penalty to the last. Wider gaps are crossed in several steps."""
NEAR = 0.95
"""A pair joins the working set once the norm of its gradient is this share of the penalty."""
BURN_IN_ROUNDS = 3
LONG_BURN_IN_ROUNDS = 6
"""Used once a check has failed: on such a path, a fit that lags costs more than the further rounds."""
AVERAGED_ROUNDS = 5
CHECK_SWEEPS = 16
MAX_DOUBLINGS = 3
"""How often the rounds are doubled before a fit is reported as not converged."""
ADRIFT = 1.5
"""Steering has failed if a gradient on the persistent chains themselves is this many times the penalty."""
MAX_RESTARTS = 2
"""How often a fit whose steering failed starts again from the last penalty's, before the path ends."""
NOT_CONVERGED = (
    "Fresh chains disagree with this fit by more than their Monte-Carlo error, so it is approximate. "
    "Raise λ or the number of chains, or use the pseudolikelihood."
)


class Joint(JointEstimator):
    title = "Additive (joint likelihood)"
    summary = (
        "The paper's joint likelihood, computed by simulating from the model. Slower, and it uses the seed."
    )
    options = (*JointEstimator.options, "n_samples")

    @property
    def largest_lambda(self) -> float:
        return self.independent[1]

    @property
    def n_chains(self) -> int:
        """By default twice the rows, so that their noise is small beside the table's own.

        A narrow table gets more, since its sweeps are cheap, and a wide one fewer.
        """
        n, p = self.values.shape
        default = int(np.clip(max(min(2 * n, 440_000 // p), 20_000 // p), 384, 4096))
        return max(MIN_CHAINS, self.settings.n_samples or default)

    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Estimate]:
        return map(_ChainPath(self, allowed).step_to, map(float, lambdas))


class _ChainPath:
    """The state of one walk: its chains, its last two fits and the minimum of the objective so far."""

    def __init__(self, estimator: Joint, allowed: Bools | None) -> None:
        shared, largest_lambda, empty = estimator.independent
        self.estimator, self.target, self.empty = estimator, estimator.target(allowed), empty.coefficients
        self.independent = IndependentLoss(self.target, copy(shared.quadrature))
        self.quadrature = copy(shared.quadrature)  # refining it must not affect another walk
        # A sweep's cost grows with the grid, so chains start on a coarse one, which `_start` refines.
        self.quadrature.rule_sizes = shared.quadrature.rule_sizes * 2 // 3
        self.quadrature.grid = self.quadrature.encoding.grid(self.quadrature.rule_sizes)
        self.rng = np.random.default_rng(estimator.settings.seed)
        nodes = independent_nodes(self.quadrature.grid, estimator.n_chains, self.rng, self.empty)
        self.steering = Steering(self.target, self._chains(nodes))
        self.fits = [(largest_lambda, self.empty)]
        self.pulls = self.independent.evaluate(self.empty).gradient_norms
        self.objective = empty.slope.value + self._penalty(largest_lambda).value(self.empty)
        self.n_burn_in = BURN_IN_ROUNDS

    def step_to(self, lam: float) -> Estimate:
        if lam >= self.estimator.largest_lambda * (1 - 1e-9):
            return self._without_edges(lam)
        last = self.fits[-1][0]
        n_steps = max(1, int(np.ceil(np.log(lam / last) / np.log(LONGEST_STEP))))
        for between in np.geomspace(last, lam, n_steps + 1)[1:-1].tolist():
            self._record(
                between, self._settle(self._start(between), between, BURN_IN_ROUNDS, AVERAGED_ROUNDS)
            )
        return self._fit(lam)

    def _without_edges(self, lam: float) -> Estimate:
        """Independent variables need no chains."""
        penalty = replace(self._penalty(lam), support=self.empty.pairs)
        fit = minimise(self.independent, penalty, self.empty, tolerance=1e-4)
        verdict = Verdict(fit.converged, fit.violation, error=0.0, r_hat=1.0)
        return self._estimate(
            lam, fit.coefficients, fit.slope.gradient_norms, fit.slope.log_partition, verdict
        )

    def _fit(self, lam: float) -> Estimate:
        point, n_burn_in, n_restarts = self._start(lam), self.n_burn_in, 0
        last_nodes, last_pulls = self.steering.chains.nodes.copy(), self.pulls
        for doublings in range(MAX_DOUBLINGS + 1):
            point = self._settle(point, lam, n_burn_in, AVERAGED_ROUNDS << doublings)
            verdict = self._check(point, lam, CHECK_SWEEPS * (2 if doublings else 1))
            if verdict.converged:
                break
            n_burn_in, self.n_burn_in = BURN_IN_ROUNDS << doublings, LONG_BURN_IN_ROUNDS
            if self.pulls.max() > ADRIFT * lam:
                if n_restarts == MAX_RESTARTS or doublings == MAX_DOUBLINGS:
                    raise PathEnd(
                        f"At λ = {lam:.3g} the chains are too few and too slow to follow the model. "
                        "Raise λ or n_samples, or use the pseudolikelihood."
                    )
                # Chains that fall into a rare mode can throw the fit so far off that it never comes back.
                point, self.pulls = self.fits[-1][1], last_pulls
                self.steering = Steering(self.target, self._chains(last_nodes))
                n_burn_in, n_restarts = max(n_burn_in, LONG_BURN_IN_ROUNDS), n_restarts + 1
        self._record(lam, point)
        log_partition = self.objective - self._penalty(lam).value(point) + self.target.mean_energy(point)
        return self._estimate(lam, point, self.pulls, log_partition, verdict)

    def _estimate(
        self, lam: float, fit: Coefficients, pulls: Floats, log_partition: float, verdict: Verdict
    ) -> Estimate:
        diagnostics = {
            "violation": verdict.violation / lam,
            "monte_carlo_error": verdict.error / lam,
            "r_hat": verdict.r_hat,
            "log_partition": log_partition,
        }
        notes = () if verdict.converged else (NOT_CONVERGED,)
        n_nodes = max(self.quadrature.n_nodes, self.independent.quadrature.n_nodes)
        return self.estimator.joint_estimate(
            lam, verdict.converged, fit, pulls, n_nodes, diagnostics=diagnostics, notes=notes
        )

    def _start(self, lam: float) -> Coefficients:
        """A first guess at a new penalty. The chains move to a finer grid if the last fit needs one."""
        if self.quadrature.refine(self.fits[-1][1]):
            nodes = nearest_nodes(self.quadrature.grid, self.steering.chains.positions(), self.rng)
            self.steering.chains = self._chains(nodes)
        return extrapolate(self.fits, lam)

    def _settle(self, point: Coefficients, lam: float, n_burn_in: int, n_averaged: int) -> Coefficients:
        """Steer the chains for a burn-in, renew the working set, and average the rounds that follow."""
        for n_rounds, average in ((n_burn_in, False), (n_averaged, True)):
            working = widened(point, self.pulls, NEAR * lam)
            run = self.steering.run(working, self._penalty(lam), n_rounds, average)
            point, self.pulls = run.average.pruned(), self.target.pulls(run.gradient)
        return point

    def _check(self, fit: Coefficients, lam: float, n_sweeps: int) -> Verdict:
        """Judge a fit on fresh chains that start from rows of the table.

        Some of them then replace the oldest persistent chains, which may never visit a mode that the rows do.
        """
        persistent, positions = self.steering.chains.nodes, self.estimator.canonical.positions
        n_chains = persistent.shape[1]
        rows = np.resize(self.rng.permutation(positions.shape[1]), max(128, n_chains // 4))
        fresh = self._chains(nearest_nodes(self.quadrature.grid, positions[:, rows], self.rng))
        verdict = check(self.target, fresh, fit, self._penalty(lam), n_sweeps, self.steering.mirrored)
        n_replaced = n_chains // 8
        self.steering.chains = self._chains(
            np.hstack([persistent[:, n_replaced:], fresh.nodes[:, :n_replaced]])
        )
        return verdict

    def _record(self, lam: float, fit: Coefficients) -> None:
        """Extend the integral of dV / dlam by one trapezium."""
        last_lam, last = self.fits[-1]
        unit = self._penalty(1.0)
        self.objective -= (last_lam - lam) * (unit.value(last) + unit.value(fit)) / 2
        self.fits = [(last_lam, last), (lam, fit)]

    def _chains(self, nodes: Ints) -> Chains:
        return Chains(self.quadrature.grid, self.target.layout, nodes, self.rng)

    def _penalty(self, lam: float) -> GroupPenalty:
        return GroupPenalty(lam, self.estimator.settings.penalize_nodes)
