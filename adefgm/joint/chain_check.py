"""Whether a joint fit meets its optimality conditions on chains that had no part in fitting it."""

from dataclasses import dataclass

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.group_penalty import GroupPenalty, shrink
from adefgm.additive.pair_index import PairIndex
from adefgm.additive.proximal_newton import TOLERANCE
from adefgm.arrays import Floats
from adefgm.joint.moments import Target
from adefgm.joint.snapshot import Snapshot
from adefgm.sampling.gibbs import Chains
from adefgm.sampling.sample import split_r_hat

N_STATES = 4
"""The number of states of each chain that are measured."""
N_SUSPECTS = 256
"""Monte-Carlo errors are worked out for this many pairs: those farthest from their optimality condition."""
STANDARD_ERRORS = 5.0
"""The allowance for noise. It is wide because the fit is noisy too, and thousands of groups are tested."""


@dataclass(frozen=True)
class Verdict:
    converged: bool
    violation: float
    """The distance from its optimality condition of the group that is worst for its allowance."""
    error: float
    """The Monte-Carlo standard error of that group's gradient."""
    r_hat: float


def check(
    target: Target, fresh: Chains, fit: Coefficients, penalty: GroupPenalty, n_sweeps: int, mirrored: float
) -> Verdict:
    """Run the `fresh` chains for `n_sweeps`, and measure them in the second half."""
    fresh.follow(fit)
    spacing = max(1, n_sweeps // (2 * N_STATES))
    fresh.sweep(n_sweeps - spacing * N_STATES, mirrored)
    states = []
    for _ in range(N_STATES):
        fresh.sweep(spacing, mirrored / 2)
        states.append(fresh.nodes.copy())
    snapshot, p = Snapshot(fresh, np.hstack(states)), len(fit.layout)
    gradient = snapshot.moments() - target.moments

    # How far a unit proximal step would move each group: zero exactly at the optimum.
    groups = fit.index.groups
    own = groups.norms(
        fit.vector - shrink(fit.vector - gradient.of(fit.index), groups, penalty.weights(fit.index))
    )
    distances = target.pulls(gradient).ravel() - penalty.lam
    distances[fit.pairs] = own[p:]
    suspects = np.flatnonzero(distances > 0)
    suspects = np.sort(suspects[np.argsort(-distances[suspects])[:N_SUSPECTS]])
    violations = np.concatenate([own[:p], distances[suspects]])
    errors = _standard_errors(snapshot, PairIndex(fit.layout, suspects))
    excess = violations / (TOLERANCE * penalty.lam + STANDARD_ERRORS * errors)
    worst = excess.argmax()
    r_hat = split_r_hat(snapshot.paired.reshape(-1, N_STATES, fresh.nodes.shape[1])).max(initial=0)
    return Verdict(bool(excess[worst] <= 1), float(violations[worst]), float(errors[worst]), float(r_hat))


def _standard_errors(snapshot: Snapshot, index: PairIndex) -> Floats:
    """The standard error of each group's moments, from the spread between chains, which are independent."""
    layout, cells = index.layout, index.cells
    expected, paired = (own.reshape(len(own), N_STATES, -1) for own in (snapshot.expected, snapshot.paired))
    products = np.einsum("csn,csn->cn", expected[layout.pair_rows[cells.rows]], paired[cells.columns])
    chain_means = np.vstack(
        [expected[layout.node_rows].mean(axis=1), cells.to_terms(products) / (2 * N_STATES)]
    )
    return np.sqrt(index.groups.sums(chain_means.var(axis=1, ddof=1)) / chain_means.shape[1])
