"""The rules that choose a network: the automatic one, and four that pick a penalty on the path."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import comb

import numpy as np
from scipy.spatial.distance import squareform
from scipy.special import ndtri

from adefgm.arrays import Bools, Floats, Ints
from adefgm.estimate import Estimate
from adefgm.parallel import parallel_map
from adefgm.progress import Progress, silent
from adefgm.results import DeferredModel, Result, Selection
from adefgm.selection.effects import nearness, pair_effects
from adefgm.selection.problem import Problem, pose
from adefgm.selection.splits import folds, subsamples
from adefgm.selection.target import asked_pairs
from adefgm.settings import Settings
from adefgm.table.capacity import within_memory

FAMILYWISE_ERROR = 0.05
EBIC_GAMMA = 0.5
N_FOLDS = 5
N_HOLDOUT_PARTS = 3
N_SUBSAMPLES = 20
INSTABILITY = 0.05


@within_memory()
def choose(problem: Problem, progress: Progress = silent) -> Result:
    """The network at `settings.lam`, or the one that `settings.select` picks."""
    lam = problem.settings.lam
    if lam is not None:
        return about_target(deque(problem.walk(problem.approach(lam)), maxlen=1)[0])
    return about_target(RULES[problem.settings.select](problem, progress))


def about_target(network: Result) -> Result:
    """Only the links of `settings.target`, if it is set."""
    target = network.settings.target
    return (
        network if target is None else filtered(network, asked_pairs(network.names, target)[*network.pairs.T])
    )


def filtered(network: Result, kept: Bools) -> Result:
    """With only the links that `kept` marks. Nothing is fitted again, so their figures stay."""
    return replace(
        network,
        pairs=network.pairs[kept],
        weights=network.weights[kept],
        signs=network.signs[kept],
        known_effects=network.known_effects and network.known_effects.take(kept),
    )


def automatic(problem: Problem, progress: Progress) -> Result:
    """The pairs that are more likely links than not, or those of `settings.links`, without shrinkage."""
    evidence, graph, target = problem.evidence, problem.allowed, problem.settings.target
    asked = np.triu(asked_pairs(problem.rows.names, target), 1)
    if graph is not None:
        summary = f"The {graph.sum() // 2:,} links were given, not chosen."
    elif evidence is None:
        return _significant_correlations(problem)
    else:
        graph, found = evidence.graph, int((evidence.graph & asked).sum())
        summary = f"Of {asked.sum():,} pairs{f' with {target}' * (target is not None)}, "
        summary += f"{found or 'none':{',' if found else ''}} {'is' if found < 2 else 'are'} "
        summary += "more likely linked than not, given the other variables and links."
        if shared := int((evidence.probability[graph & asked] < 0.5).sum()):
            summary += f" The probability is under 50% for {shared:,}, since other pairs could stand in."
    selection = Selection("auto", "Links", np.empty(0), np.empty(0), summary)
    if evidence is None:
        return problem.finished(problem.on_graph(graph), None, selection=selection)
    near = squareform(nearness(evidence, len(problem.rows)), checks=False)
    if problem.settings.estimator != Settings.estimator:
        estimate = replace(problem.on_graph(graph), nearness=near)
        if estimate.n_edges < graph.sum() // 2:
            summary += f" The estimator could fit only {estimate.n_edges:,} of them."
        return problem.finished(estimate, None, selection=replace(selection, summary=summary))
    pairs = np.argwhere(graph & asked)
    effects = pair_effects(evidence, problem.rows, pairs)
    order = np.argsort(-np.abs(effects.effect), kind="stable")
    effects = effects.take(order)
    estimate = Estimate(
        n_variables=len(graph),
        pairs=pairs[order],
        weights=np.abs(effects.effect),
        signs=effects.sign,
        nearness=near,
    )
    deferred = DeferredModel(partial(problem.on_graph, graph) if target is None else partial(_whole, problem))
    return problem.finished(estimate, None, selection=selection, deferred=deferred, known_effects=effects)


def _whole(problem: Problem) -> Result:
    """A model of all variables needs all their links, which the search for one target's did without."""
    return choose(pose(problem.rows, replace(problem.settings, target=None)))


def _significant_correlations(problem: Problem) -> Result:
    """The threshold that independent columns would cross once in twenty tables (Bonferroni)."""
    observed = (~np.isnan(problem.rows.values)).astype(np.float32)
    shared = float(np.median(observed.T @ observed)) if not observed.all() else len(observed)
    lam = -ndtri(FAMILYWISE_ERROR / 2 / comb(observed.shape[1], 2)) / max(shared - 1, 1) ** 0.5
    network = next(problem.estimator.walk([lam]))
    summary = f"Rank correlations above {lam:.3g} are kept: chance alone rarely gives even one that large."
    counts = np.array([fit.n_edges for fit in problem.walk()])
    return problem.finished(
        network, None, selection=Selection("auto", "Links", problem.lambdas, counts, summary)
    )


def by_ebic(problem: Problem, progress: Progress) -> Result:
    """2 n loss + edges (log n + 4 gamma log p)."""
    estimator, (n, p) = problem.estimator, problem.rows.values.shape
    networks, scores = problem.path(progress), []
    for network in networks:
        deviance = 2 * n * estimator.likelihood_weight * estimator.loss(network, estimator.values)
        scores.append(deviance + network.n_edges * (np.log(n) + 4 * EBIC_GAMMA * np.log(p)))
    best = int(np.argmin(scores))
    return _marked(
        problem, networks[best], "EBIC (lower is better)", np.array(scores), best, "gives the lowest EBIC"
    )


def by_holdout(problem: Problem, progress: Progress) -> Result:
    """A third of the rows, the latest if they are in time order, judge a fit to the others."""
    held_out = folds(problem.rows, N_HOLDOUT_PARTS, problem.settings.seed)[-1]
    scores = _held_out_losses(problem, held_out, progress)
    return _lowest(problem, scores, "predicts a held-out third of the rows best")


def by_cross_validation(problem: Problem, progress: Progress) -> Result:
    parts = folds(problem.rows, N_FOLDS, problem.settings.seed)
    curves = list(parallel_map(partial(_held_out_losses, problem.light()), parts, progress))
    reach = min(map(len, curves))
    scores = np.mean([curve[:reach] for curve in curves], axis=0)
    return _lowest(problem, scores, f"predicts best in {N_FOLDS}-fold cross-validation")


def _held_out_losses(problem: Problem, held_out: Ints, progress: Progress = silent) -> Floats:
    estimator, unseen = problem.without(held_out)
    losses = []
    for _, loss in estimator.walk_scored(problem.lambdas, unseen, problem.allowed):
        losses.append(loss)
        progress(len(losses) / len(problem.lambdas))
    return np.array(losses or [0.0])


def _lowest(problem: Problem, scores: Floats, why: str) -> Result:
    *above, network = problem.estimator.walk_to_end(
        problem.lambdas[: int(np.argmin(scores)) + 1], problem.allowed
    )
    return _marked(problem, network, "Held-out loss, nats a row (lower is better)", scores, len(above), why)


def by_stars(problem: Problem, progress: Progress) -> Result:
    """StARS (Liu, Roeder and Wasserman, 2010): the smallest penalty whose graph is steady in subsamples."""
    n, p = problem.rows.values.shape
    draws = subsamples(problem.rows, N_SUBSAMPLES, min(0.8, 10 / n**0.5), problem.settings.seed)
    lambdas = problem.lambdas[: _reach(problem, draws[:2])]
    paths = list(parallel_map(partial(_edge_keys, problem.light(), lambdas), draws, progress))
    curve = []
    for graphs in zip(*paths, strict=False):
        frequency = np.unique(np.concatenate(graphs), return_counts=True)[1] / len(graphs)
        curve.append(np.sum(2 * frequency * (1 - frequency)) / comb(p, 2))
    scores: Floats = np.maximum.accumulate(curve or [0.0])
    best = max(int(np.count_nonzero(scores <= INSTABILITY)) - 1, 0)
    lam = problem.lambdas[best]
    if best + 1 < len(scores) and scores[best] <= INSTABILITY:
        # Interpolating to the crossing keeps the answer from swinging with the grid.
        near = slice(best, best + 2)
        lam = np.exp(np.interp(INSTABILITY, scores[near], np.log(problem.lambdas[near])))
    approach = np.append(problem.lambdas[0], problem.approach(float(lam)))
    *_, network = problem.estimator.walk_to_end(approach, problem.allowed)
    why = f"is the smallest at which subsamples disagree on at most {INSTABILITY:.0%} of the pairs"
    if scores[0] > INSTABILITY:
        why = (
            f"is the largest tried, and even there subsamples disagree on over {INSTABILITY:.0%} of the pairs"
        )
    return _marked(problem, network, "Share of pairs on which subsamples disagree", scores, best, why)


def _reach(problem: Problem, two_draws: list[Ints]) -> int:
    """How many penalties are worth fitting: two subsamples already show when the limit is well passed."""
    walks = (problem.estimator.on(rows).walk_to_end(problem.lambdas) for rows in two_draws)
    for count, (one, other) in enumerate(zip(*walks, strict=False), start=1):
        disputed = np.count_nonzero(one.adjacency != other.adjacency) // 2
        if disputed - 2 * disputed**0.5 > 1.2 * INSTABILITY * comb(one.n_variables, 2):
            return count
    return len(problem.lambdas)


def _edge_keys(problem: Problem, lambdas: Floats, rows: Ints) -> list[Ints]:
    walk = problem.estimator.on(rows).walk_to_end(lambdas, problem.allowed)
    return [fit.pairs @ [fit.n_variables, 1] for fit in walk]


def _marked(
    problem: Problem, network: Estimate, criterion: str, scores: Floats, best: int, why: str
) -> Result:
    """Attach the criterion's curve, and say so if the choice is empty or lies at the end of the grid."""
    summary = f"λ = {network.lam:.3g} {why}."
    if network.n_edges == 0:
        summary += " The graph is empty there: by this rule, these rows support no link."
    elif best == len(scores) - 1:
        summary += " That is the smallest λ tried, so a smaller one might do better still."
    lambdas = problem.lambdas[: len(scores)]
    return problem.finished(
        network, None, selection=Selection(problem.settings.select, criterion, lambdas, scores, summary)
    )


RULES: dict[str, Callable[[Problem, Progress], Result]] = {
    "auto": automatic,
    "holdout": by_holdout,
    "ebic": by_ebic,
    "cv": by_cross_validation,
    "stars": by_stars,
}
