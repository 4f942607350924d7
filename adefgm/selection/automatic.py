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
    graph = problem.evidence(lambda share: progress(share / 2)).graph
    if graph is not None:
        return _confined(problem, graph, progress)
    network = by_ebic(problem, lambda share: progress((1 + share) / 2), problem.lambdas[::2])
    assert network.selection is not None
    reason = (
        "One common factor moves these variables together, so very many links are real but faint and no "
        "short list of them stands out. "
    )
    selection = replace(network.selection, rule="auto", summary=reason + network.selection.summary)
    return replace(network, selection=selection)


def _confined(problem: Problem, graph: Bools, progress: Progress) -> Network:
    """Fit only the pairs that passed, halving the penalty until all of them are in."""
    passed = int(graph.sum()) // 2
    # Below the noise, a pair that is still out is one that this estimator cannot express.
    n_steps = max(2, int(np.log2(4 * len(problem.values) ** 0.5)))
    lambdas = problem.estimator.largest_lambda * 0.5 ** np.arange(n_steps + 1)
    counts: list[int] = []
    notes: tuple[str, ...] = ()
    try:
        for network in problem.estimator.walk(lambdas, graph):
            counts.append(network.n_edges)
            progress((1 + network.n_edges / max(passed, 1)) / 2)
            if network.n_edges == passed:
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
