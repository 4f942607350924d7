"""Which pairs depend on each other given the rest, judged without any penalty.

Each pass tests the most promising pairs, given the present graph, and moves to a better graph.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases import Basis
from adefgm.constants import LEAST_WEIGHT, MAX_PASSES, NEARLY_FIXED
from adefgm.progress import Progress, silent
from adefgm.selection.complete_rows import retest
from adefgm.selection.features import Features, Regressions
from adefgm.selection.graph_search import Beliefs, GraphSearch
from adefgm.selection.hubs import hub_move
from adefgm.selection.pair_tests import PairTests
from adefgm.selection.sharp_curves import add_sharp_curves
from adefgm.table.checking import list_names
from adefgm.table.rows import Rows


@dataclass(frozen=True, eq=False)
class Evidence:
    graph: Bools
    """p x p: the links."""
    probability: Floats
    """p x p: the chance that each pair is a link."""
    statistics: Floats
    """Links x d x d, in the order of `numpy.triu`: the products of each two orders, in standard errors."""
    inflation: Floats
    """For each link: how many rows count as one, given heavy tails, memory and missing cells."""
    degree: int
    """The highest order of any column's features."""
    notes: tuple[str, ...]
    gram: Floats
    """F x F: the covariance of all features, with the background out."""
    starts: Ints
    """p + 1: variable s has the features from `starts[s]` to `starts[s + 1]`, the straight line first."""


def weigh_evidence(rows: Rows, basis: Basis, seed: int, progress: Progress = silent) -> Evidence:
    features, p = Features(rows, basis), len(rows.names)
    search = _search(features, seed, progress)
    tests = search.tests
    present = search.decide()
    chances = search.probabilities(present)
    if len(features.gappy):
        # A link that complete rows refute stays held fixed, or what it carries would pass to other pairs.
        retested, statistics = retest(features, tests, np.flatnonzero(chances > LEAST_WEIGHT))
        odds = search.log_odds(retested, statistics)
        chances[retested] = np.minimum(chances[retested], expit(odds))
        present[retested] &= odds > 0
    graph, probability = np.zeros((p, p), bool), np.zeros((p, p))
    graph.ravel()[tests.pairs], probability.ravel()[tests.pairs] = present, chances
    starts = features.blocks.starts[: p + 1]
    return Evidence(
        graph | graph.T,
        probability + probability.T,
        tests.statistics[present],
        tests.inflation[present] / tests.row_share[present],
        features.blocks.n_orders,
        _nearly_fixed(tests, rows),
        features.gram[: starts[-1], : starts[-1]],
        starts,
    )


def _search(features: Features, seed: int, progress: Progress) -> GraphSearch:
    """Passes over shortlists of pairs, until the beliefs settle and the model needs no mending."""
    regressions, beliefs = (
        Regressions.of_empty_graph(features),
        Beliefs.outside(np.empty(0, int), features.blocks.n_orders),
    )
    for number in range(MAX_PASSES):
        progress(number / MAX_PASSES)
        tests = PairTests(features, regressions, beliefs.pairs)
        search = GraphSearch(features, tests, beliefs)
        before = expit(search.beliefs)
        search.relax(number)
        if number == MAX_PASSES - 1:
            break
        beliefs, regressions = search.state(), tests.regressions()
        change = np.abs(expit(search.beliefs) - before)
        settled = change[change > LEAST_WEIGHT].sum() <= LEAST_WEIGHT * np.sum(before > 0.5) + 1 / 2
        if len(features.gappy):
            features.complete(regressions, seed)
        if number < 2:  # the later passes are for settling
            graph = np.maximum(regressions.weights, regressions.weights.T) > 0.5
            if (moved := hub_move(tests.line_correlations, tests.n_rows, graph)) is not None:
                beliefs, settled = beliefs.sure_of(moved), False
            elif add_sharp_curves(features, regressions.weights > 0.5):
                settled = False
        if settled:
            break
    return search


def _nearly_fixed(tests: PairTests, rows: Rows) -> tuple[str, ...]:
    left = tests.neighbourhoods.residual[:, 0, 0]
    fixed = np.array(rows.names)[(left < NEARLY_FIXED * tests.neighbourhoods.own[:, 0, 0]) & ~rows.nominal]
    if not len(fixed):
        return ()
    return (
        f"Linked variables explain over {1 - NEARLY_FIXED:.0%} of the variance of {list_names(fixed, 12)}. "
        "Columns that are so nearly a function of others can stand in for each other in further links.",
    )
