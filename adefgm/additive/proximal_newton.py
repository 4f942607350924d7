"""Minimise a smooth convex loss plus the group penalty, with few evaluations of the loss.

Each round takes one true gradient, then minimises a quadratic model on a working set of pairs by
accelerated proximal steps. The model is the loss's own cheap curvature, corrected by the last few
secant pairs (L-BFGS). The loop stops on the optimality conditions over all pairs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.group_penalty import GroupPenalty, shrink
from adefgm.arrays import Floats, Ints

TOLERANCE = 1e-2
"""A fit has converged when no group is farther than this share of lam from its optimality condition."""
ROUNDING = 1e-5
"""Gradients in single precision are no more exact than this."""
MEMORY = 20
MAX_ROUNDS = 400
MAX_INNER_STEPS = 150
SETTLING_STEPS = 10
LARGEST_SURPRISE = 10.0
"""Nats by which a step may raise the loss of the worst cell, or else it may double it. A longer step can
pay for itself in the usual rows while it rules out a rare value, and the way back takes hundreds of steps."""


class Curvature(Protocol):
    node_metric: Floats
    """p x q x q, and `edge_metric`, pairs x r: a rough block-diagonal upper bound, which sets step sizes."""
    edge_metric: Floats

    def __call__(self, vector: Floats) -> Floats:
        """The approximate Hessian times `Coefficients.vector()`."""


class Slope(Protocol):
    """A loss around one point."""

    @property
    def value(self) -> float: ...
    @property
    def worst(self) -> float:
        """The largest loss of any one cell, or 0 if the loss is not a sum over cells."""

    @property
    def node_gradient(self) -> Floats: ...
    @property
    def gradient_norms(self) -> Floats:
        """p x p: the norm of every pair's gradient."""

    def edge_gradient(self, pairs: Ints) -> Floats: ...
    def curvature(self, working: Coefficients, previous: Any, wary: bool) -> Curvature:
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
    slope, curvature = loss.evaluate(point), None
    secants: list[tuple[Coefficients, Coefficients]] = []
    objectives: list[float] = []
    violation, wary, converged = np.inf, False, False
    for round_ in range(max_rounds + 1):
        outside = 0.0
        if penalty.support is None:
            point, outside = _working_set(point, slope.gradient_norms, penalty.lam, tolerance, round_ == 0)
        gradient = _gradient(slope, point)
        violation = max(outside, penalty.violation(point, gradient))
        converged = violation <= tolerance or (not penalty.lam and _settled(objectives, tolerance, point))
        # A rule too coarse can leave the objective without a minimum, so slow progress is checked too.
        if (converged or round_ % 8 == 7) and loss.refine(point):
            slope, secants, objectives, converged = loss.evaluate(point), [], [], False
            continue
        if converged or round_ == max_rounds:
            break
        curvature = slope.curvature(point, curvature, wary)
        target = _minimise_model(
            _with_secants(curvature, secants, point),
            curvature,
            penalty,
            point,
            gradient,
            max(0.1 * violation, 0.4 * tolerance),
        )
        moved = _line_search(loss, penalty, point, slope, target)
        wary = wary or moved is None or moved[0] is not target
        if moved is None:
            if not secants:
                break
            secants = []
            continue
        step = point.with_vector(moved[0].vector() - point.vector())
        point, slope = moved
        objectives.append(slope.value + penalty.value(point))
        if penalty.support is None:
            slope.gradient_norms  # noqa: B018  (needed next; computed first, it makes the line below a look-up)
        change = point.with_vector(_gradient(slope, point).vector() - gradient.vector())
        secants = [*secants[1 - MEMORY :], (step, change)]
    return Solution(point.pruned(), slope, converged, violation)


def _settled(objectives: list[float], tolerance: float, point: Coefficients) -> bool:
    """Whether the last steps gained less than a gradient of `tolerance` on every pair would promise.

    Along a rare value's terms the loss is so steep that a large gradient can have nothing left to gain.
    """
    recent = objectives[-SETTLING_STEPS - 1 :]
    return len(recent) > SETTLING_STEPS and recent[0] - recent[-1] < len(point.pairs) * tolerance**2 / 2


def _gradient(slope: Slope, at: Coefficients) -> Coefficients:
    return replace(at, node=slope.node_gradient, edge=slope.edge_gradient(at.pairs))


def _working_set(
    point: Coefficients, norms: Floats, lam: float, tolerance: float, fresh: bool
) -> tuple[Coefficients, float]:
    """Add the pairs closest to entering, a limited number at a time. Also returns their worst violation."""
    p = len(norms)
    outside = np.triu(norms, 1) if point.tied else norms * ~np.eye(p, dtype=bool)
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


def _with_secants(
    curvature: Curvature, secants: list[tuple[Coefficients, Coefficients]], working: Coefficients
) -> Callable[[Floats], Floats]:
    """BFGS updates of the curvature, unrolled into signed rank-one terms."""
    if not secants:
        return curvature
    # Beside a category of many levels, most coefficients are padding that no step moves.
    used = curvature(np.ones_like(working.vector())) != 0
    places = slice(None) if used.mean() > 0.5 else np.flatnonzero(used)
    rows = np.zeros((2 * len(secants), len(used[places])), working.node.dtype)
    signs = np.tile(np.array([1, -1], rows.dtype), len(secants))

    def corrected(vector: Floats) -> Floats:
        product = curvature(vector)
        product[places] += (signs * (rows @ vector[places])) @ rows
        return product

    for k, (old_step, old_change) in enumerate(secants):
        step, change = old_step.on(working.pairs).vector(), old_change.on(working.pairs)
        predicted = corrected(step)
        new = ~np.isin(working.pairs, old_change.pairs, assume_unique=True)
        change.edge[new] = working.with_vector(predicted).edge[new]  # not observed for pairs added since
        seen, expected = float(step @ change.vector()), float(step @ predicted)
        if seen > 1e-3 * expected > 0:
            rows[2 * k], rows[2 * k + 1] = (
                change.vector()[places] / seen**0.5,
                predicted[places] / expected**0.5,
            )
    return corrected


def _minimise_model(
    hessian: Callable[[Floats], Floats],
    curvature: Curvature,
    penalty: GroupPenalty,
    origin: Coefficients,
    gradient: Coefficients,
    tolerance: float,
) -> Coefficients:
    """FISTA with restarts and backtracking on gradient . step + step' H step / 2 + penalty."""
    node_metric, edge_metric = curvature.node_metric, curvature.edge_metric
    if penalty.lam:  # shrinking a group in closed form needs one step size for the whole group
        edge_metric = edge_metric.max(axis=1, keepdims=True)
    node_scale = np.linalg.norm(node_metric, axis=(1, 2))
    if penalty.node_lam:
        node_metric = node_scale[:, None, None] * np.eye(node_metric.shape[1], dtype=node_metric.dtype)
    node_inverse = np.linalg.inv(node_metric)
    n_node = origin.node.size

    def descend(vector: Floats, slope: Floats, stiffness: float) -> Floats:
        at, pull = origin.with_vector(vector), origin.with_vector(slope)
        node = at.node - (node_inverse @ pull.node[:, :, None])[:, :, 0] / stiffness
        metric = stiffness * edge_metric
        edge = (metric * at.edge - pull.edge) / (metric + penalty.ridge)
        if penalty.node_lam:
            node = shrink(node, penalty.node_lam / (stiffness * node_scale))
        if penalty.lam:
            edge = shrink(edge, penalty.lam / (metric + penalty.ridge)[:, 0])
        return np.concatenate([node.ravel(), edge.ravel()])

    def metric_times(vector: Floats) -> Floats:
        node = node_metric @ vector[:n_node].reshape(len(node_metric), -1, 1)
        return np.concatenate(
            [node.ravel(), (edge_metric * vector[n_node:].reshape(origin.edge.shape)).ravel()]
        )

    start, start_slope = origin.vector(), gradient.vector()
    current, current_slope, ahead, ahead_slope = start, start_slope, start, start_slope
    momentum, stiffness = 1.0, 0.9
    for count in range(MAX_INNER_STEPS):
        following = descend(ahead, ahead_slope, stiffness)
        following_slope = start_slope + hessian(following - start)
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
        if (
            count % 3 == 2
            and penalty.violation(origin.with_vector(current), origin.with_vector(current_slope)) <= tolerance
        ):
            break
    return origin.with_vector(current)


def _line_search(
    loss: Loss, penalty: GroupPenalty, point: Coefficients, slope: Slope, target: Coefficients
) -> tuple[Coefficients, Slope] | None:
    objective = slope.value + penalty.value(point)
    rounding = 4 * float(np.finfo(point.node.dtype).eps) * (abs(objective) + len(point.node) ** 0.5)
    for _ in range(12):
        reached = loss.evaluate(target)
        lower = reached.value + penalty.value(target) <= objective + rounding
        if lower and reached.worst <= slope.worst + max(LARGEST_SURPRISE, slope.worst):
            return target, reached
        target = point.with_vector(point.vector() + 0.35 * (target.vector() - point.vector()))
    return None
