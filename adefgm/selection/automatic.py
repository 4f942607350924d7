"""The default rule, aimed at the true graph rather than at prediction."""

from collections.abc import Callable
from dataclasses import replace
from math import comb

import numpy as np
from scipy.special import ndtri

from adefgm.arrays import Bools, Floats
from adefgm.estimator import PathEnd
from adefgm.progress import Progress
from adefgm.results import Network, Selection
from adefgm.selection.problem import LONG_STEP, Problem
from adefgm.selection.search import FAINT_SHARE, Evidence

FALSE_ALARM = 0.05
FEWEST_STEPS = 5
CHOICE = 1.5
"""Under a common factor, the fit that ranks the edges has at least this many for each one kept."""


def automatic(problem: Problem, progress: Progress) -> Network:
    if not problem.kind.conditional:
        return _significant_correlations(problem)
    evidence = problem.evidence(lambda share: progress(share / 2))
    rest = _strongest if evidence.dense else _confined
    return rest(problem, evidence, lambda share: progress((1 + share) / 2))


def _strongest(problem: Problem, evidence: Evidence, progress: Progress) -> Network:
    """Under a common factor the tests pick arbitrarily among look-alikes; a shrunken fit ranks them better.

    So the tests set only the number of edges, and a fit with plenty more to choose from says which.
    """
    passed = int(evidence.graph.sum()) // 2
    fitted, selection = _descend(
        problem,
        LONG_STEP ** np.arange(9),
        None,
        lambda counts: len(counts) >= FEWEST_STEPS and counts[-1] >= CHOICE * passed,
        lambda counts: progress(len(counts) / 9),
    )
    network = fitted.keeping(np.arange(fitted.n_edges) < passed)
    if network.model is None:  # a precision matrix must be zero off the graph
        *_, confined = problem.estimator.walk([fitted.lam], network.adjacency)
        network = replace(confined, nearness=network.nearness)
    summary = (
        "A common factor moves these variables together, so many faint links are real. Of the "
        f"{fitted.n_edges:,} links at λ = {network.lam:.3g}, the strongest {network.n_edges:,} are kept: "
        "as many as tests of dependence given the rest can justify."
    )
    return replace(network, selection=replace(selection, summary=summary, trimmed=True))


def _confined(problem: Problem, evidence: Evidence, progress: Progress) -> Network:
    """Fit only the pairs that passed, halving the penalty once more than it takes to let all of them in.

    The last halving leaves even the weakest edge about half of its unshrunken strength.
    """
    graph = evidence.substantial
    passed, kept = int(evidence.graph.sum()) // 2, int(graph.sum()) // 2
    # Below the noise, a pair that is still out is one that this estimator cannot express.
    n_steps = max(2, int(np.log2(4 * len(problem.values) ** 0.5)))
    network, selection = _descend(
        problem,
        0.5 ** np.arange(n_steps + 1),
        graph,
        lambda counts: kept == 0 or counts[-2:] == [kept, kept],
        lambda counts: progress(counts[-1] / max(kept, 1)),
    )
    summary = f"Of {comb(len(graph), 2):,} pairs, "
    if passed:
        admitted = "all" if network.n_edges == kept else f"{network.n_edges:,}"
        fitted = (
            "those" if kept == passed else f"the {kept:,} that carry {1 - FAINT_SHARE:.0%} of that dependence"
        )
        summary += (
            f"{passed:,} {'passes' if passed == 1 else 'pass'} a test of dependence given the rest. "
            f"Only {fitted} are fitted, and λ = {network.lam:.3g} lets {admitted} of them in."
        )
    else:
        summary += "none passes a test of dependence given the rest, so the graph is empty."
    return replace(network, selection=replace(selection, summary=summary, tested=True))


def _descend(
    problem: Problem,
    ratios: Floats,
    allowed: Bools | None,
    far_enough: Callable[[list[int]], bool],
    report: Callable[[list[int]], None],
) -> tuple[Network, Selection]:
    """Lower the penalty until the edge counts so far say stop, or the estimator can go no further."""
    lambdas = problem.estimator.largest_lambda * ratios
    counts: list[int] = []
    try:
        for network in problem.estimator.walk(lambdas, allowed):
            counts.append(network.n_edges)
            report(counts)
            if far_enough(counts):
                break
    except PathEnd as end:
        if not counts:
            raise
        network = replace(network, notes=(*network.notes, str(end)))
    return network, Selection("auto", "Links let in", lambdas[: len(counts)], np.array(counts), "")


def _significant_correlations(problem: Problem) -> Network:
    """The threshold that independent columns would cross once in twenty tables (Bonferroni)."""
    observed = (~np.isnan(problem.values)).astype(np.float32)
    shared = float(np.median(observed.T @ observed)) if not observed.all() else len(observed)
    lam = -ndtri(FALSE_ALARM / 2 / comb(len(problem.names), 2)) / max(shared - 1, 1) ** 0.5
    network = problem.at(float(lam))
    summary = f"Rank correlations above {lam:.3g} are kept: chance alone rarely gives even one that large."
    counts = np.array([fit.n_edges for fit in problem.walk()])
    return replace(network, selection=Selection("auto", "Links", problem.lambdas, counts, summary))
