"""Whether a joint fit meets its optimality conditions on chains that had no part in fitting it."""

from dataclasses import dataclass

import numpy as np

from adefgm.additive.coefficients import Coefficients, row_norms
from adefgm.additive.group_penalty import GroupPenalty, shrink
from adefgm.additive.proximal_newton import TOLERANCE
from adefgm.arrays import Floats, Ints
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
    snapshot, q = Snapshot(fresh, np.hstack(states)), fit.node.shape[1]
    gradient = snapshot.moments(q) - target.moments

    distances = target.pulls(gradient).ravel() - penalty.lam
    distances[fit.pairs] = _distances(fit.edge, target.index(fit.pairs).pick(gradient).edge, penalty.lam)
    suspects = np.flatnonzero(distances > 0)
    suspects = suspects[np.argsort(-distances[suspects])[:N_SUSPECTS]]
    violations = np.concatenate([_distances(fit.node, gradient.node, penalty.node_lam), distances[suspects]])
    per_state = (snapshot.expected[:, :q], _pair_statistics(snapshot, suspects, target.terms))
    errors = np.concatenate([_standard_errors(statistics) for statistics in per_state])
    excess = violations / (TOLERANCE * penalty.lam + STANDARD_ERRORS * errors)
    worst = excess.argmax()
    r_hat = split_r_hat(snapshot.paired.reshape(-1, N_STATES, fresh.nodes.shape[1])).max()
    return Verdict(bool(excess[worst] <= 1), float(violations[worst]), float(errors[worst]), float(r_hat))


def _distances(groups: Floats, gradient: Floats, lam: float) -> Floats:
    """How far a unit proximal step would move each group: zero exactly at the optimum."""
    return row_norms(groups - shrink(groups - gradient, lam))


def _pair_statistics(snapshot: Snapshot, pairs: Ints, terms: Floats) -> Floats:
    """pairs x r x states: each state's estimate of the pair terms, which `Snapshot.moments` averages."""
    p, d, n = snapshot.paired.shape
    source, target = np.divmod(pairs, p)
    expected, paired = snapshot.expected[:, :d], snapshot.paired
    products = (
        expected[source, :, None] * paired[target, None] + paired[source, :, None] * expected[target, None]
    )
    return terms.reshape(-1, d * d) / 2 @ products.reshape(-1, d * d, n)


def _standard_errors(statistics: Floats) -> Floats:
    """The standard error of each group's mean, from the spread between chains, which are independent."""
    groups, size, n = statistics.shape
    chain_means = statistics.reshape(groups, size, N_STATES, n // N_STATES).mean(axis=2)
    return np.sqrt(chain_means.var(axis=2, ddof=1).sum(axis=1) / chain_means.shape[2])
