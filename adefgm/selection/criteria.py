"""Rules that score the path's networks by a likelihood: held out, cross-validated or penalised (EBIC)."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from adefgm.arrays import Floats, Ints
from adefgm.estimator import Estimator, PathEnd
from adefgm.parallel import parallel_map
from adefgm.progress import Progress, silent
from adefgm.results import Network, Selection
from adefgm.selection.problem import Problem
from adefgm.selection.splits import folds

EBIC_GAMMA = 0.5
N_FOLDS = 5
N_HOLDOUT_PARTS = 3


def by_ebic(problem: Problem, progress: Progress) -> Network:
    """2 n loss + edges (log n + 4 gamma log p)."""
    n, p = problem.values.shape
    networks, scores = problem.path(progress), []
    for network in networks:
        deviance = 2 * n * problem.kind.likelihood_weight * problem.estimator.loss(network, problem.values)
        scores.append(deviance + network.n_edges * (np.log(n) + 4 * EBIC_GAMMA * np.log(p)))
    best = int(np.argmin(scores))
    return mark(
        networks[best],
        "ebic",
        "EBIC (lower is better)",
        problem.lambdas,
        np.array(scores),
        best,
        "gives the lowest EBIC",
    )


def by_holdout(problem: Problem, progress: Progress) -> Network:
    """The paper's rule. A third of the rows, the latest if they are dated, judge a fit to the others."""
    held_out = folds(problem, N_HOLDOUT_PARTS)[-1]
    scores = _held_out_losses(problem, held_out, progress)
    return _lowest(problem, "holdout", scores, "predicts a held-out third of the rows best")


def by_cross_validation(problem: Problem, progress: Progress) -> Network:
    curves = list(parallel_map(partial(_held_out_losses, problem.ready()), folds(problem, N_FOLDS), progress))
    reach = min(map(len, curves))
    scores = np.mean([curve[:reach] for curve in curves], axis=0)
    return _lowest(problem, "cv", scores, f"predicts best in {N_FOLDS}-fold cross-validation")


def walk_to_end(estimator: Estimator, lambdas: Floats) -> Iterator[Network]:
    """The networks at as many of the penalties as the estimator can reach."""
    with suppress(PathEnd):
        yield from estimator.walk(lambdas)


def mark(
    network: Network, rule: str, criterion: str, lambdas: Floats, scores: Floats, best: int, why: str
) -> Network:
    """Attach the criterion's curve, and say so if the choice is empty or lies at the end of the grid."""
    summary = f"λ = {network.lam:.3g} {why}."
    if network.n_edges == 0:
        summary += " The graph is empty there: by this rule, these rows support no link."
    elif best == len(scores) - 1:
        summary += " That is the smallest λ tried, so a smaller one might do better still."
    return replace(network, selection=Selection(rule, criterion, lambdas[: len(scores)], scores, summary))


def _held_out_losses(problem: Problem, held_out: Ints, progress: Progress = silent) -> Floats:
    estimator = problem.estimator_on(np.setdiff1d(np.arange(len(problem.values)), held_out))
    unseen, losses = problem.values[held_out], []
    for network in walk_to_end(estimator, problem.lambdas):
        losses.append(estimator.loss(network, unseen))
        progress(len(losses) / len(problem.lambdas))
    return np.array(losses or [0.0])


def _lowest(problem: Problem, rule: str, scores: Floats, why: str) -> Network:
    best = int(np.argmin(scores))
    *above, network = walk_to_end(problem.estimator, problem.lambdas[: best + 1])
    label = "Held-out loss, nats a row (lower is better)"
    return mark(network, rule, label, problem.lambdas, scores, len(above), why)
