"""The default rule, aimed at the true graph rather than at prediction."""

from dataclasses import replace
from math import comb

import numpy as np
from scipy.special import ndtri

from adefgm.arrays import Bools
from adefgm.estimators.estimator import PathEnd
from adefgm.problem import Problem
from adefgm.progress import Progress
from adefgm.results import Network, Selection
from adefgm.selection.criteria import by_ebic

FALSE_ALARM = 0.05


def automatic(problem: Problem, progress: Progress) -> Network:
    if not problem.kind.conditional:
        return _significant_correlations(problem)
    evidence = problem.evidence(lambda share: progress(share / 2))
    rest = _strongest if evidence.dense else _confined
    return rest(problem, evidence.graph, lambda share: progress((1 + share) / 2))


def _strongest(problem: Problem, graph: Bools, progress: Progress) -> Network:
    """Under a common factor the tests pick arbitrarily among look-alikes, and a shrunken fit ranks them better.

    So the tests set only the number of edges, and the fit that EBIC prefers says which they are.
    """
    fitted = by_ebic(problem, progress, problem.lambdas[0] * np.geomspace(1, 0.1, 9))
    assert fitted.selection is not None
    network = fitted.keeping(np.arange(fitted.n_edges) < graph.sum() // 2)
    if network.model is None:  # a precision matrix must be zero off the graph
        *_, network = problem.estimator.walk([fitted.lam], network.adjacency)
    summary = (
        f"A common factor moves these variables together, so many faint links are real. EBIC chose "
        f"λ = {network.lam:.3g}, and of the {fitted.n_edges:,} links there the strongest {network.n_edges:,} "
        "are kept: as many as tests of dependence given the rest can justify."
    )
    return replace(network, selection=replace(fitted.selection, rule="auto", summary=summary, trimmed=True))


def _confined(problem: Problem, graph: Bools, progress: Progress) -> Network:
    """Fit only the pairs that passed, halving the penalty once more than it takes to let all of them in.

    The last halving leaves even the weakest edge about half of its unshrunken strength.
    """
    passed = int(graph.sum()) // 2
    # Below the noise, a pair that is still out is one that this estimator cannot express.
    n_steps = max(2, int(np.log2(4 * len(problem.values) ** 0.5)))
    lambdas = problem.estimator.largest_lambda * 0.5 ** np.arange(n_steps + 1)
    counts: list[int] = []
    notes: tuple[str, ...] = ()
    try:
        for network in problem.estimator.walk(lambdas, graph):
            counts.append(network.n_edges)
            progress(network.n_edges / max(passed, 1))
            if passed == 0 or counts[-2:] == [passed, passed]:
                break
    except PathEnd as end:
        notes = (str(end),)
    n_pairs = comb(len(graph), 2)
    summary = f"Of {n_pairs:,} pairs, none passes a test of dependence given the rest."
    if passed:
        summary = (
            f"Of {n_pairs:,} pairs, {passed:,} pass a test of dependence given the rest. Only those are "
            f"fitted, and λ = {network.lam:.3g} lets {'all' if counts[-1] == passed else f'{counts[-1]:,}'} of them in."
        )
    selection = Selection(
        "auto",
        "Links let in, of those that pass",
        lambdas[: len(counts)],
        np.array(counts),
        summary,
        tested=True,
    )
    return replace(network, selection=selection, notes=network.notes + notes)


def _significant_correlations(problem: Problem) -> Network:
    """The threshold that independent columns would cross once in twenty tables (Bonferroni)."""
    observed = (~np.isnan(problem.values)).astype(np.float32)
    shared = float(np.median(observed.T @ observed)) if not observed.all() else len(observed)
    lam = -ndtri(FALSE_ALARM / 2 / comb(len(problem.names), 2)) / max(shared - 1, 1) ** 0.5
    network = problem.at(float(lam))
    summary = f"Rank correlations above {lam:.3g} are kept: chance alone rarely gives even one that large."
    counts = np.array([fit.n_edges for fit in problem.walk()])
    return replace(network, selection=Selection("auto", "Links", problem.lambdas, counts, summary))
