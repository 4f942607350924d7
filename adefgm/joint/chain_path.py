"""A path of joint fits (7) on persistent chains, with the log-partition function of each.

The smallest objective V falls with the penalty at the rate dV / dlam = |theta|, the sum of the groups'
norms. Integrating that from the empty graph, where A is exact, gives A(theta) along the whole path.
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
from adefgm.joint.chain_check import Verdict, check
from adefgm.joint.independent_loss import IndependentLoss
from adefgm.joint.moments import widened
from adefgm.joint.steering import Steering
from adefgm.sampling.gibbs import Chains, independent_nodes, nearest_nodes

LONGEST_STEP = 0.79
"""The smallest ratio of one penalty to the last. Wider gaps are crossed in several steps."""
NEAR = 0.95
"""A pair whose pull is this share of the penalty is free to enter."""
LEAD_ROUNDS = 3
AVERAGED_ROUNDS = 5
CHECK_SWEEPS = 16
MAX_DOUBLINGS = 3
"""How often the rounds are doubled before a fit is reported as not converged."""
ADRIFT = 1.5
"""A pull of this many penalties, on the persistent chains themselves, means that steering has failed."""


class ChainsAdrift(Exception):
    """The chains cannot be steered at the penalty that is this error's argument."""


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
        self.steering = Steering(self.target, Chains(self.quadrature.grid, self.target.terms, nodes, rng))
        self.row_nodes = nearest_nodes(self.quadrature.grid, positions, rng)
        self.fits = [(largest_lambda, empty.coefficients)]
        self.pulls = loss.evaluate(empty.coefficients).gradient_norms
        self.objective = empty.slope.value + self._penalty(largest_lambda).value(empty.coefficients)
        self.doublings = 0

    def walk(self, lambdas: Iterable[float]) -> Iterator[ChainFit]:
        for lam in map(float, lambdas):
            last = self.fits[-1][0]
            if lam >= self.largest_lambda * (1 - 1e-9):
                yield self._without_edges(lam)
                continue
            n_steps = max(1, int(np.ceil(np.log(lam / last) / np.log(LONGEST_STEP))))
            for between in np.geomspace(last, lam, n_steps + 1)[1:-1].tolist():
                self._record(between, self._settle(self._lead(between), between, AVERAGED_ROUNDS))
            yield self._fit(lam)

    def _without_edges(self, lam: float) -> ChainFit:
        start = self.empty.coefficients
        fit = minimise(self.loss, GroupPenalty(lam, self.penalize_nodes, start.pairs), start, tolerance=1e-4)
        verdict = Verdict(fit.converged, fit.violation, 0.0, 1.0)
        return ChainFit(lam, fit.coefficients, fit.slope.gradient_norms, fit.slope.log_partition, verdict)

    def _fit(self, lam: float) -> ChainFit:
        point = self._lead(lam)
        for doublings in range(max(0, self.doublings - 1), MAX_DOUBLINGS + 1):
            point = self._settle(point, lam, AVERAGED_ROUNDS << doublings)
            fresh, n_sweeps = self._fresh(), CHECK_SWEEPS * (2 if doublings else 1)
            verdict = check(self.target, fresh, point, self._penalty(lam), n_sweeps, self.steering.mirrored)
            if not verdict.converged and doublings and self.pulls.max() > ADRIFT * lam:
                raise ChainsAdrift(lam)
            if verdict.converged or doublings == MAX_DOUBLINGS:
                break
            # The fresh chains may have found a mode that the persistent ones never visit.
            persistent = self.steering.chains.nodes
            adopted = fresh.nodes[:, : persistent.shape[1] // 8]
            self._restart(np.hstack([persistent[:, adopted.shape[1] :], adopted]))
            point = self._settle(point, lam, LEAD_ROUNDS << (doublings + 1), average=False)
        self.doublings = doublings
        self._record(lam, point)
        log_partition = self.objective - self._penalty(lam).value(point) + self.target.mean_energy(point)
        return ChainFit(lam, point, self.pulls, log_partition, verdict)

    def _lead(self, lam: float) -> Coefficients:
        """Bring the chains to a new penalty, on a grid that is fine enough for it."""
        point = extrapolate(self.fits, lam)
        if self.quadrature.refine(self.fits[-1][1]):
            grid = self.quadrature.grid
            self._restart(nearest_nodes(grid, self.steering.chains.positions(), self.rng))
            self.row_nodes = nearest_nodes(grid, self.positions, self.rng)
        return self._settle(point, lam, LEAD_ROUNDS, average=False)

    def _settle(self, point: Coefficients, lam: float, n_rounds: int, average: bool = True) -> Coefficients:
        run = self.steering.run(widened(point, self.pulls, NEAR * lam), self._penalty(lam), n_rounds, average)
        self.pulls = self.target.pulls(run.gradient)
        return run.average.pruned()

    def _restart(self, nodes: Ints) -> None:
        self.steering.chains = Chains(self.quadrature.grid, self.target.terms, nodes, self.rng)

    def _fresh(self) -> Chains:
        """Chains that start from rows of the table."""
        n_chains = max(128, self.steering.chains.nodes.shape[1] // 4)
        rows = np.resize(self.rng.permutation(self.row_nodes.shape[1]), n_chains)
        return Chains(self.quadrature.grid, self.target.terms, self.row_nodes.take(rows, axis=1), self.rng)

    def _record(self, lam: float, fit: Coefficients) -> None:
        """Extend the integral by one trapezium."""
        last_lam, last = self.fits[-1]
        unit = self._penalty(1.0)
        self.objective -= (last_lam - lam) * (unit.value(last) + unit.value(fit)) / 2
        self.fits = [(last_lam, last), (lam, fit)]

    def _penalty(self, lam: float) -> GroupPenalty:
        return GroupPenalty(lam, self.penalize_nodes)
