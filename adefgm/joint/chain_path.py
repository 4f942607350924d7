"""A path of joint fits (7) on persistent Gibbs chains, with the log-partition function A of each.

The minimum V of the objective has the slope dV / dlam = |theta|, the sum of the groups' norms.
Integrating that from the empty graph, where A is exact, gives A(theta) along the whole path.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditionals import node_logits
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.proximal_newton import Solution, minimise
from adefgm.additive.solving import extrapolate
from adefgm.arrays import Floats, Ints
from adefgm.estimator import PathEnd
from adefgm.joint.chain_check import Verdict, check
from adefgm.joint.independent_loss import IndependentLoss
from adefgm.joint.moments import widened
from adefgm.joint.steering import Steering
from adefgm.sampling.gibbs import Chains, independent_nodes, nearest_nodes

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
"""Steering has failed if a gradient on the persistent chains still ends at this many times the penalty."""


@dataclass(frozen=True, eq=False)
class ChainFit:
    lam: float
    coefficients: Coefficients
    pulls: Floats
    """p x p, upper triangle: the norm of each pair's gradient."""
    log_partition: float
    verdict: Verdict


class ChainPath:
    def __init__(
        self,
        loss: IndependentLoss,
        empty: Solution,
        largest_lambda: float,
        penalize_nodes: bool,
        positions: Floats,
        n_chains: int,
        rng: np.random.Generator,
    ) -> None:
        """`empty` is the fit at `largest_lambda`. Fresh chains start from `positions`, the p x n table."""
        self.loss, self.target, self.quadrature = loss, loss.target, loss.quadrature
        self.empty, self.largest_lambda, self.penalize_nodes = empty, largest_lambda, penalize_nodes
        self.positions, self.rng = positions, rng
        nodes = independent_nodes(node_logits(self.quadrature.grid, empty.coefficients.node), n_chains, rng)
        self.steering = Steering(self.target, self._chains(nodes))
        self.fits = [(largest_lambda, empty.coefficients)]
        self.pulls = loss.evaluate(empty.coefficients).gradient_norms
        self.objective = empty.slope.value + self._penalty(largest_lambda).value(empty.coefficients)
        self.n_burn_in = BURN_IN_ROUNDS

    def walk(self, lambdas: Iterable[float]) -> Iterator[ChainFit]:
        for lam in map(float, lambdas):
            last = self.fits[-1][0]
            if lam >= self.largest_lambda * (1 - 1e-9):
                yield self._without_edges(lam)
                continue
            n_steps = max(1, int(np.ceil(np.log(lam / last) / np.log(LONGEST_STEP))))
            for between in np.geomspace(last, lam, n_steps + 1)[1:-1].tolist():
                start = self._start(between)
                self._record(between, self._settle(start, between, BURN_IN_ROUNDS, AVERAGED_ROUNDS))
            yield self._fit(lam)

    def _without_edges(self, lam: float) -> ChainFit:
        start = self.empty.coefficients
        fit = minimise(self.loss, GroupPenalty(lam, self.penalize_nodes, start.pairs), start, tolerance=1e-4)
        verdict = Verdict(fit.converged, fit.violation, 0.0, 1.0)
        return ChainFit(lam, fit.coefficients, fit.slope.gradient_norms, fit.slope.log_partition, verdict)

    def _fit(self, lam: float) -> ChainFit:
        point = self._settle(self._start(lam), lam, self.n_burn_in, AVERAGED_ROUNDS)
        verdict = self._check(point, lam, CHECK_SWEEPS)
        for doublings in range(MAX_DOUBLINGS):
            if verdict.converged:
                break
            self.n_burn_in = LONG_BURN_IN_ROUNDS
            point = self._settle(point, lam, BURN_IN_ROUNDS << doublings, 2 * AVERAGED_ROUNDS << doublings)
            verdict = self._check(point, lam, 2 * CHECK_SWEEPS)
        # A few chains that fall into a rare mode swing the fit for a while, so only the last attempt counts.
        if not verdict.converged and self.pulls.max() > ADRIFT * lam:
            raise PathEnd(
                f"At λ = {lam:.3g} the chains are too few and too slow to follow the model. "
                "Raise λ or n_samples, or use the pseudolikelihood."
            )
        self._record(lam, point)
        log_partition = self.objective - self._penalty(lam).value(point) + self.target.mean_energy(point)
        return ChainFit(lam, point, self.pulls, log_partition, verdict)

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
        persistent = self.steering.chains.nodes
        n_chains = persistent.shape[1]
        rows = np.resize(self.rng.permutation(self.positions.shape[1]), max(128, n_chains // 4))
        fresh = self._chains(nearest_nodes(self.quadrature.grid, self.positions[:, rows], self.rng))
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
        return Chains(self.quadrature.grid, self.target.terms, nodes, self.rng)

    def _penalty(self, lam: float) -> GroupPenalty:
        return GroupPenalty(lam, self.penalize_nodes)
