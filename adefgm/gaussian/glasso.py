"""The graphical lasso, solved through its dual: maximise log det W over |W_st - S_st| <= lam, W_ss = S_ss.

Every iterate W is inside that box and positive definite, so singular data cannot break the solver. Two kinds
of step share the work. A column sweep solves one exact lasso per variable: it is cheap on sparse graphs,
and a common factor does not slow it. A projected gradient step costs one inverse, however dense the graph.
"""

from collections import deque

import numpy as np

from adefgm.arrays import Bools, Floats
from adefgm.gaussian.lasso import solve_lasso
from adefgm.gaussian.optimality import TOLERANCE, log_det, violation_unit
from adefgm.gaussian.precision import Block, PrecisionFit, inverse, solve_by_blocks

MAX_SWEEPS = 500
SWEEPS_REMEMBERED = 6
STEPS_PER_CHECK = 8
DENSE = 8  # gradient steps beat sweeps once the squared mean degree passes this many times p
APPROACH = (1e-2, 1e-3, 1e-4)


def glasso(
    correlation: Floats, lam: float, start: PrecisionFit | None = None, allowed: Bools | None = None
) -> PrecisionFit:
    """Minimise tr(SK) - log det K + lam sum_{s != t} |K_st| for a positive semidefinite p x p matrix S.

    `start` is any earlier fit of the same size, best the previous one on a path. Entries outside the
    symmetric mask `allowed` are held at zero, so lam = 0 refits a given graph by maximum likelihood.
    Only then can there be no minimum (too few rows for the graph), and the fit is marked unconverged.
    """
    return solve_by_blocks(_solve_block if lam > 0 else _solve_unpenalised, correlation, lam, start, allowed)


def _solve_unpenalised(block: Block, precision: Floats, covariance: Floats) -> PrecisionFit:
    """At lam = 0 the start may be singular. Fits at a few small penalties then lead to one that is not."""
    margin = np.diag(1e-8 * np.diag(block.correlation))
    lams = iter(APPROACH)
    while log_det(_feasible_start(block, covariance) - margin) == -np.inf:
        lam = next(lams, None)
        if lam is None:
            return block.assess(precision) or block.independent()
        relaxed = Block(block.correlation, block.penalty + lam * (1 - np.eye(len(margin))), lam)
        fit = _solve_block(relaxed, precision, covariance)
        precision, covariance = fit.precision, fit.covariance
    return _solve_block(block, precision, covariance)


def _solve_block(block: Block, precision: Floats, covariance: Floats) -> PrecisionFit:
    p, unit = len(precision), violation_unit(block.lam)
    covariance = _feasible_start(block, covariance)
    penalty = block.penalty + np.diag(np.full(p, np.inf))
    coefficients = np.where(np.isfinite(penalty), -precision / np.diag(precision)[:, None], 0.0)
    extrapolator = _Extrapolator(block)
    best, tried_gradient, check_below = None, False, 3 * TOLERANCE
    slow, last_change = False, np.inf
    for sweep in range(1, MAX_SWEEPS + 1):
        if not tried_gradient and (np.count_nonzero(coefficients) / p) ** 2 > DENSE * p:
            tried_gradient = True
            covariance, best = _gradient_steps(block, covariance)
            if best and best.converged:
                break
        swept = _sweep(block.correlation, covariance, penalty, coefficients, 1e-3 * TOLERANCE * unit)
        step = swept - covariance
        change = np.abs(step).max() / unit
        if change <= check_below or sweep == MAX_SWEEPS:
            best = block.assess(_precision_from_regressions(coefficients, swept)) or best
            if best and best.converged:
                break
            # The violation falls in step with the change, which says when the next inverse is worth its cost.
            check_below = change * (min(1.0, 2 * TOLERANCE / best.violation) if best else 0.5)
        # Extrapolating costs a factorisation, which sweeps that converge quickly never repay.
        slow = slow or change > last_change / 5
        covariance, last_change = extrapolator.next(swept, step) if slow else swept, change
    return best or block.independent()


def _feasible_start(block: Block, covariance: Floats) -> Floats:
    """A point of the box near `covariance`; positive definite when lam > 0."""
    scale = np.sqrt(np.diag(block.correlation) / np.diag(covariance))
    gap = covariance * np.outer(scale, scale) - block.correlation
    bounded = np.isfinite(block.penalty)
    widest = np.abs(gap).max(where=bounded, initial=0.0)
    # A blend of S with a positive definite matrix is safe, but gives up progress on the unbounded entries.
    blend = block.correlation + gap * (block.lam / widest if widest > block.lam else 1.0)
    if bounded.all():
        return blend
    return max(blend, block.correlation + np.clip(gap, -block.penalty, block.penalty), key=log_det)


def _sweep(
    correlation: Floats, covariance: Floats, penalty: Floats, coefficients: Floats, slack: float
) -> Floats:
    """Maximise over each column of W in turn, updating row s of `coefficients` to that column's lasso."""
    swept = covariance.copy()
    for s, target in enumerate(correlation):
        column = solve_lasso(swept, target, penalty[s], coefficients[s], slack)
        column[s] = target[s]
        swept[s] = swept[:, s] = column
    return swept


def _precision_from_regressions(coefficients: Floats, covariance: Floats) -> Floats:
    residual_variances = np.diag(covariance) - np.einsum("ij,ij->i", coefficients, covariance)
    precision = (np.eye(len(covariance)) - coefficients) / residual_variances[:, None]
    return (precision + precision.T) / 2


class _Extrapolator:
    """Anderson acceleration: blend the latest sweeps so that their steps cancel as far as possible."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.points: deque[Floats] = deque(maxlen=SWEEPS_REMEMBERED)
        self.steps: deque[Floats] = deque(maxlen=SWEEPS_REMEMBERED)
        self.objective = -np.inf

    def next(self, swept: Floats, step: Floats) -> Floats:
        """Where to sweep from next: the blend if it keeps the objective rising, otherwise `swept`."""
        self.points.append(swept)
        self.steps.append(step)
        if len(self.steps) == 1:
            return swept
        gram = np.array([[np.vdot(a, b) for a in self.steps] for b in self.steps])
        ridge = 1e-8 * gram[-1, -1] + 1e-12 * gram.max() + np.finfo(float).eps ** 2
        weights = np.linalg.solve(gram + ridge * np.eye(len(gram)), np.ones(len(gram)))
        gap = -self.block.correlation
        for weight, point in zip(weights / weights.sum(), self.points, strict=True):
            gap += weight * point
        blend = self.block.correlation + np.clip(gap, -self.block.penalty, self.block.penalty)
        objective = log_det(blend)
        if objective == -np.inf or objective < self.objective - 1e-10:
            return swept
        self.objective = objective
        return blend


def _gradient_steps(block: Block, covariance: Floats) -> tuple[Floats, PrecisionFit | None]:
    """Projected ascent with Barzilai-Borwein step lengths, for as long as it converges quickly."""
    lower, upper = block.correlation - block.penalty, block.correlation + block.penalty
    precision, best = inverse(covariance), None
    if precision is None:
        return covariance, None
    current, length, misses = covariance, 1 / np.abs(precision).sum(axis=1).max() ** 2, 0
    while misses < 2 and not (best and best.converged):
        for step in range(STEPS_PER_CHECK):
            trial = np.clip(current + length * precision, lower, upper)
            gradient = inverse(trial)
            if gradient is None:
                length /= 4
                continue
            moved = trial - current
            bent = (precision - gradient) * (moved != 0)
            curvature = np.vdot(moved, bent)
            current, precision = trial, gradient
            if curvature > 0:
                length = np.vdot(moved, moved) / curvature if step % 2 else curvature / np.vdot(bent, bent)
        # An edge is where the gradient presses W against the side of its box.
        fit = block.assess(np.where(current == np.where(precision > 0, upper, lower), precision, 0.0))
        if fit and (best is None or fit.converged or fit.violation < best.violation / 2):
            covariance, best, misses = current, fit, 0
        else:
            misses += 1
    return covariance, best
