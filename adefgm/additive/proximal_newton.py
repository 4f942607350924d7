"""Minimise a smooth convex loss plus the group penalty, with few evaluations of the loss.

Each round takes one true gradient, then minimises a quadratic model on a working set of pairs by
accelerated proximal steps. The model is the loss's own cheap curvature, corrected by the last few
secant pairs (L-BFGS). The loop stops on the optimality conditions over all pairs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.group_penalty import GroupPenalty, shrink
from adefgm.additive.pair_index import PairIndex
from adefgm.arrays import Floats
from adefgm.bases.ragged import BlockDiagonal

TOLERANCE = 1e-2
"""A fit has converged when no group is farther than this share of lam from its optimality condition."""
ROUNDING = 1e-5
"""Gradients in single precision are no more exact than this."""
MEMORY = 10
MAX_ROUNDS = 400
MAX_INNER_STEPS = 150
SETTLING_STEPS = 10
LARGEST_SURPRISE = 10.0
"""Nats by which a step may raise the loss of the worst cell, or else it may double it. A longer step can
pay for itself in the usual rows while it rules out a rare value, and the way back takes hundreds of steps."""


class Curvature(Protocol):
    node_metric: BlockDiagonal
    """With the diagonal `edge_metric`, a rough upper bound, which sets step sizes."""
    edge_metric: Floats

    def __call__(self, vector: Floats) -> Floats:
        """The approximate Hessian times a vector of coefficients."""


class Slope(Protocol):
    """A loss around one point."""

    @property
    def value(self) -> float: ...
    @property
    def worst(self) -> float:
        """The largest loss of any one cell, or 0 if the loss is not a sum over cells."""

    @property
    def gradient_norms(self) -> Floats:
        """p x p: the norm of every pair's gradient."""

    def gradient(self, index: PairIndex) -> Floats: ...
    def curvature(self, index: PairIndex, previous: Any, wary: bool) -> Curvature:
        """`wary` says that a step has overshot, so that a costlier and safer model is worth it."""


class Loss(Protocol):
    def evaluate(self, coefficients: Coefficients) -> Slope: ...
    def refine(self, coefficients: Coefficients) -> bool:
        """Improve a numerical approximation that proves too coarse at this point; True if it did."""


@dataclass(frozen=True, eq=False)
class Solution:
    coefficients: Coefficients
    slope: Any
    converged: bool
    violation: float


def minimise(
    loss: Loss,
    penalty: GroupPenalty,
    start: Coefficients,
    tolerance: float | None = None,
    max_rounds: int = MAX_ROUNDS,
) -> Solution:
    """`tolerance` is absolute; it defaults to TOLERANCE * lam."""
    tolerance = max(TOLERANCE * penalty.lam, ROUNDING) if tolerance is None else tolerance
    point = start if penalty.support is None else start.on(penalty.support)
    slope, curvature, gradient, secants = loss.evaluate(point), None, None, _Secants(point)
    objectives: list[float] = []
    violation, wary, converged = np.inf, False, False
    for round_ in range(max_rounds + 1):
        outside = 0.0
        if penalty.support is None:
            point, outside = _working_set(point, slope.gradient_norms, penalty.lam, tolerance, round_ == 0)
        if gradient is None or secants.index is not point.index:
            gradient = slope.gradient(point.index)
            secants.follow(point.index)
        violation = max(outside, penalty.violation(point, gradient))
        converged = violation <= tolerance or (not penalty.lam and _settled(objectives, tolerance, point))
        # A rule too coarse can leave the objective without a minimum, so slow progress is checked too.
        if (converged or round_ % 8 == 7) and loss.refine(point):
            shift = (refined := loss.evaluate(point)).value - slope.value
            slope, gradient, converged = refined, None, False
            objectives = [objective + shift for objective in objectives[1 - SETTLING_STEPS :]]
            continue
        if converged or round_ == max_rounds:
            break
        curvature = slope.curvature(point.index, curvature, wary)
        accuracy = max(0.1 * violation, 0.4 * tolerance)
        target = minimise_model(curvature, penalty, point, gradient, accuracy, secants.correct(curvature))
        moved = _line_search(loss, penalty, point, slope, target)
        wary = wary or moved is None or moved[0] is not target
        if moved is None:
            if not len(secants.steps):
                break
            secants = _Secants(point)
            continue
        step, last_gradient = moved[0].vector - point.vector, gradient
        point, slope = moved
        objectives.append(slope.value + penalty.value(point))
        if penalty.support is None:
            slope.gradient_norms  # noqa: B018  (needed next; computed first, it makes the line below a look-up)
        gradient = slope.gradient(point.index)
        secants.add(step, gradient - last_gradient)
    return Solution(point.pruned(), slope, converged, violation)


def _settled(objectives: list[float], tolerance: float, point: Coefficients) -> bool:
    """Whether the last steps gained less than a gradient of half the `tolerance` in every term would promise.

    Along a rare value's terms the loss is so steep that a large gradient can have nothing left to gain.
    """
    promised = len(point.edge) * (tolerance / 2) ** 2 / 2
    return len(objectives) > SETTLING_STEPS and objectives[-SETTLING_STEPS - 1] - objectives[-1] < promised


def _working_set(
    point: Coefficients, norms: Floats, lam: float, tolerance: float, fresh: bool
) -> tuple[Coefficients, float]:
    """Add the pairs closest to entering, a limited number at a time. Also returns their worst violation."""
    p = len(norms)
    outside = np.triu(norms, 1) if point.index.tied else norms * ~np.eye(p, dtype=bool)
    kept = point.pruned().pairs if fresh else point.pairs
    outside.ravel()[kept] = 0
    worst = float(outside.max()) - lam
    if worst <= tolerance:
        return point, worst
    near = np.flatnonzero(outside > 0.97 * lam)
    room = max(2 * p, int(np.count_nonzero(point.norms)) // 2)
    if len(near) > room:
        near = near[np.argpartition(-outside.ravel()[near], room)[:room]]
    if len(kept) > 2 * room + np.count_nonzero(point.norms):
        kept = point.pruned().pairs
    return point.on(np.sort(np.concatenate([kept, near]))), worst


class _Secants:
    """The last steps, and the changes of the gradient along them; NaN for pairs that were added since."""

    def __init__(self, point: Coefficients) -> None:
        self.index = point.index
        self.steps, self.changes = np.empty((2, 0, len(point.vector)), point.vector.dtype)

    def add(self, step: Floats, change: Floats) -> None:
        self.steps = np.vstack([self.steps[1 - MEMORY :], step])
        self.changes = np.vstack([self.changes[1 - MEMORY :], change])

    def follow(self, index: PairIndex) -> None:
        self.steps = index.carried(self.steps, self.index)
        self.changes, self.index = index.carried(self.changes, self.index, np.nan), index

    def correct(self, curvature: Curvature) -> Callable[[Floats], Floats]:
        """BFGS updates of the curvature, unrolled into signed rank-one terms."""
        rows = np.zeros((2 * len(self.steps), self.steps.shape[1]), self.steps.dtype)
        signs, n_used = np.resize(np.array([1, -1], rows.dtype), len(rows)), 0

        def corrected(vector: Floats) -> Floats:
            return curvature(vector) + (signs[:n_used] * (rows[:n_used] @ vector)) @ rows[:n_used]

        for step, observed in zip(self.steps, self.changes, strict=True):
            predicted = corrected(step)
            change = np.where(np.isnan(observed), predicted, observed)
            seen, expected = float(step @ change), float(step @ predicted)
            if seen > 1e-3 * expected > 0:
                rows[n_used], rows[n_used + 1] = change / seen**0.5, predicted / expected**0.5
                n_used += 2
        return corrected if n_used else curvature


def minimise_model(
    curvature: Curvature,
    penalty: GroupPenalty,
    origin: Coefficients,
    gradient: Floats,
    tolerance: float,
    hessian: Callable[[Floats], Floats] | None = None,
) -> Coefficients:
    """FISTA with restarts and backtracking on gradient . step + step' H step / 2 + penalty.

    H is the curvature, unless a better `hessian` is given.
    """
    hessian, index, node_metric = hessian or curvature, origin.index, curvature.node_metric
    nodes, groups, weights = index.layout.node, index.groups, penalty.weights(index)
    # Shrinking a group in closed form needs one step size for the whole group.
    scales = np.append(nodes.squares.norms(node_metric.entries), index.edges.maxima(curvature.edge_metric))
    diagonal = groups.repeat(scales)
    if not penalty.lam:
        diagonal[nodes.total :] = curvature.edge_metric
    free_nodes = slice(nodes.total) if not weights[0] else None
    node_inverse = node_metric.inverse()

    def descend(vector: Floats, slope: Floats, stiffness: float) -> Floats:
        metric = stiffness * diagonal
        moved = (metric * vector - slope) / (metric + penalty.ridge)
        if penalty.lam:
            moved = shrink(moved, groups, weights / (stiffness * scales).clip(1e-20))
        if free_nodes:
            moved[free_nodes] = vector[free_nodes] - node_inverse @ slope[free_nodes] / stiffness
        return moved

    def metric_times(vector: Floats) -> Floats:
        product = diagonal * vector
        if free_nodes:
            product[free_nodes] = node_metric @ vector[free_nodes]
        return product

    start = origin.vector
    current, current_slope, ahead, ahead_slope = start, gradient, start, gradient
    momentum, stiffness = 1.0, 0.9
    for count in range(MAX_INNER_STEPS):
        following = descend(ahead, ahead_slope, stiffness)
        following_slope = gradient + hessian(following - start)
        move = following - ahead
        scaled = metric_times(move)
        length, bend = float(move @ scaled), float(move @ (following_slope - ahead_slope))
        if bend > 1.05 * stiffness * length > 0:
            stiffness = min(4 * stiffness, 1.2 * bend / length)
            continue
        progress = following - current
        if scaled @ progress < 0:
            momentum = 1.0
        previous, momentum = momentum, (1 + (1 + 4 * momentum**2) ** 0.5) / 2
        carry = (previous - 1) / momentum
        ahead, ahead_slope = (
            following + carry * progress,
            following_slope + carry * (following_slope - current_slope),
        )
        current, current_slope = following, following_slope
        if count % 3 == 2 and penalty.violation(origin.with_vector(current), current_slope) <= tolerance:
            break
    return origin.with_vector(current)


def _line_search(
    loss: Loss, penalty: GroupPenalty, point: Coefficients, slope: Slope, target: Coefficients
) -> tuple[Coefficients, Slope] | None:
    objective = slope.value + penalty.value(point)
    rounding = 4 * float(np.finfo(point.vector.dtype).eps) * (abs(objective) + len(point.layout) ** 0.5)
    for _ in range(12):
        reached = loss.evaluate(target)
        lower = reached.value + penalty.value(target) <= objective + rounding
        if lower and reached.worst <= slope.worst + max(LARGEST_SURPRISE, slope.worst):
            return target, reached
        target = point.with_vector(point.vector + 0.35 * (target.vector - point.vector))
    return None
