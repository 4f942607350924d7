"""One lasso, solved exactly on its active set, and the lasso of each variable on all the others."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dposv

from adefgm.arrays import Bools, Floats, Ints
from adefgm.gaussian.optimality import TOLERANCE, require_semidefinite, violation_unit

BOLD_STEPS = 6
"""The first active-set steps drop all coefficients of the wrong sign at once, and later ones only one."""
RIDGE = 1e-10
"""Keeps the systems solvable with duplicate columns or p > n. It is far below the tolerance."""
# Lassos are solved one by one when fewer are left, or when they have more coefficients on average.
FEWEST_TOGETHER = 8
LARGEST_TOGETHER = 48


def solve_lasso(gram: Floats, target: Floats, penalty: Floats, coefficients: Floats, slack: float) -> Floats:
    """Minimise 0.5 b'Gb - target'b + sum_t penalty_t |b_t| from b = `coefficients`, in place. Return Gb.

    G is positive definite, and an infinite penalty holds a coefficient at zero. Given the signs of b, the
    rest is one Cholesky solve, so strong correlations cost nothing extra. A zero stays zero while its
    gradient is within `slack` of its penalty.
    """
    active = coefficients.nonzero()[0]
    signs = np.sign(coefficients)
    for step in range(100 + 20 * len(target)):
        rows, shrinkage = gram.take(active, axis=0), penalty[active] * signs[active]
        solution = target[active] - shrinkage
        if len(active):
            # Lower triangle, overwriting both: keyword arguments are slow enough to show in this loop.
            _, solution, failed = dposv(rows.take(active, axis=1).T, solution, 1, 1, 1)
            if failed:
                break
        wrong = solution * shrinkage < 0
        if np.count_nonzero(wrong):
            if step >= BOLD_STEPS:
                # Dropping every wrong sign at once can cycle. Stopping at the first zero always descends.
                current = coefficients[active]
                reach = np.abs(current[wrong]) / np.abs(current - solution)[wrong]
                solution = current + reach.min() * (solution - current)
                wrong[wrong] = reach == reach.min()
            solution[wrong] = 0.0
            coefficients[active] = solution
            signs[active[wrong]] = 0.0
            active = active[~wrong]
            continue
        coefficients[active] = solution
        fitted = solution @ rows
        residual = target - fitted
        entering = (np.abs(residual) - penalty > slack).nonzero()[0]
        if not len(entering):
            return fitted
        # Correlated candidates mostly stand in for each other, so admit only the strongest.
        room = 4 + len(active) // 2
        if len(entering) > room:
            entering = entering[np.argpartition(np.abs(residual[entering]), -room)[-room:]]
        signs[entering] = np.sign(residual[entering])
        active = signs.nonzero()[0]
    return coefficients @ gram


@dataclass(frozen=True)
class LassoFit:
    """Variable `targets[i]` has the coefficient `slopes[i]` on `sources[i]`, in order of target.

    `pull[s, t]` is the size of the gradient of target s at source t, zero where t is not allowed.
    `violation` is the largest breach of the optimality conditions, as a share of lam.
    """

    targets: Ints
    sources: Ints
    slopes: Floats
    pull: Floats
    converged: bool
    violation: float


def neighborhood_lassos(
    correlation: Floats, lam: float, start: LassoFit | None = None, allowed: Bools | None = None
) -> LassoFit:
    """For each s, minimise 0.5 b'Sb - S[:, s]'b + lam |b|_1 with b_s = 0, for positive semidefinite S.

    A lasso here is so small that calling NumPy costs more than the arithmetic. So the first `BOLD_STEPS`
    steps of `solve_lasso` are taken for all variables together, and it finishes the few that are left.
    """
    p = len(correlation)
    gram = np.array(correlation, dtype=float, order="C")
    gram[np.diag_indices(p)] += RIDGE
    free = np.ones((p, p), bool) if allowed is None else allowed.copy()
    np.fill_diagonal(free, False)
    if start is None:
        require_semidefinite(correlation)
        keys, slopes = np.zeros(0, int), np.zeros(0)  # A key is target * p + source.
    else:
        kept = free[start.targets, start.sources]
        keys, slopes = (start.targets * p + start.sources)[kept], start.slopes[kept]
    slack, gradient = TOLERANCE * violation_unit(lam) / 10, np.empty((p, p))
    pending, entering, finished = np.arange(p), keys[:0], []
    for _ in range(BOLD_STEPS):
        if len(pending) < FEWEST_TOGETHER or len(keys) > LARGEST_TOGETHER * len(pending):
            break
        keys, slopes = _merged([(keys, slopes), (entering, -gradient.take(entering))])
        slopes = _solve_signed(gram, keys, slopes, lam)
        keys, slopes = keys[slopes != 0], slopes[slopes != 0]
        block = _gradients(gram, keys, slopes, pending)
        if allowed is not None:
            block *= free[pending]
        gradient[pending] = block
        entering = _entering(block, pending, np.bincount(keys // p, minlength=p), lam + slack)
        unfinished = np.bincount(entering // p, minlength=p) > 0
        pending, goes_on = unfinished.nonzero()[0], unfinished[keys // p]
        finished.append((keys[~goes_on], slopes[~goes_on]))
        keys, slopes = keys[goes_on], slopes[goes_on]
    for s in pending:
        row, own = np.zeros(p), slice(*keys.searchsorted((s * p, s * p + p)))
        row[keys[own] - s * p] = slopes[own]
        fitted = solve_lasso(gram, gram[s], np.where(free[s], lam, np.inf), row, slack)
        gradient[s] = (fitted - gram[s]) * free[s]
        finished.append((s * p + row.nonzero()[0], row[row != 0]))
    keys, slopes = _merged(finished)
    held = np.abs(gradient.take(keys) - RIDGE * slopes + np.copysign(lam, slopes))
    pull = np.abs(gradient, out=gradient)
    violation = float(held.max(initial=max(pull.max() - lam, 0.0))) / violation_unit(lam)
    return LassoFit(*np.divmod(keys, p), slopes, pull, violation <= TOLERANCE, violation)


def _merged(parts: list[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    """Several lists of keys and slopes as one, in order of key."""
    keys, slopes = map(np.concatenate, zip(*parts, strict=True))
    order = keys.argsort(kind="stable")
    return keys[order], slopes[order]


def _solve_signed(gram: Floats, keys: Ints, guesses: Floats, lam: float) -> Floats:
    """Each target's slopes with the signs of `guesses`. Those that come out otherwise are held at zero."""
    targets, sources = np.divmod(keys, len(gram))
    signs, slopes = np.sign(guesses), np.zeros(len(keys))
    right = gram.take(keys) - lam * signs
    unsolved = np.arange(len(keys))
    while len(unsolved):
        sizes = np.bincount(targets[unsolved])[targets[unsolved]]
        ordered, start = unsolved[sizes.argsort(kind="stable")], 0
        for size, count in enumerate(np.bincount(sizes).tolist()):
            if count:  # Systems of one size are solved in one call.
                at = ordered[start : (start := start + count)].reshape(-1, size)
                active = sources[at]
                systems = gram.take(active[:, :, None] * len(gram) + active[:, None, :])
                slopes[at] = np.linalg.solve(systems, right[at][..., None])[..., 0]
        wrong = unsolved[slopes[unsolved] * signs[unsolved] * lam < 0]
        slopes[wrong] = signs[wrong] = 0.0
        again = np.bincount(targets[wrong], minlength=len(gram)) > 0
        unsolved = (again[targets] & (signs != 0)).nonzero()[0]
    return slopes


def _gradients(gram: Floats, keys: Ints, slopes: Floats, pending: Ints) -> Floats:
    """A row Gb - G[s] for each pending target s, with zero at s itself."""
    p = len(gram)
    keys, slopes = _merged([(keys, slopes), (pending * (p + 1), np.full(len(pending), -1.0))])
    starts = np.append(np.searchsorted(keys, pending * p), len(keys))
    block = sparse.csr_array((slopes, keys % p, starts), (len(pending), p)) @ gram
    block[np.arange(len(pending)), pending] = 0.0
    return block


def _entering(block: Floats, pending: Ints, sizes: Ints, limit: float) -> Ints:
    """The keys of each target's strongest few gradients beyond `limit`."""
    p = block.shape[1]
    beyond = np.flatnonzero((block > limit) | (block < -limit))
    rows = beyond // p
    strongest = beyond[(rows + 1 / (1 + np.abs(block.take(beyond)))).argsort()]
    rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return (pending[rows] * p + strongest % p)[rank < 4 + sizes[pending[rows]] // 2]
