"""Which pairs depend on each other given the rest, judged without any penalty.

Each pass tests the most promising pairs, given the present graph, and moves to a better graph.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from adefgm import constants as C
from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases import Basis
from adefgm.progress import Progress, silent
from adefgm.selection.complete_rows import retest
from adefgm.selection.features import Features, Regressions
from adefgm.selection.graph_search import Beliefs, GraphSearch
from adefgm.selection.pair_tests import PairTests, best_pairs
from adefgm.selection.sharp_curves import add_sharp_curves
from adefgm.table.checking import list_names
from adefgm.table.rows import Rows

MAX_PASSES = 6
SETTLED_SHARE = 0.05
"""The search ends when a pass changes no more of the links than this."""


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
    regressions, beliefs = Regressions.of_empty_graph(features), _saturated_start(features)
    for number in range(MAX_PASSES):
        progress(number / MAX_PASSES)
        tests = PairTests(features, regressions, beliefs.pairs)
        search = GraphSearch(features, tests, beliefs)
        before = expit(search.beliefs)
        search.relax(number)
        if len(features.gappy):
            search.limit(*retest(features, tests, np.flatnonzero(search.own_odds > 0)))
        beliefs, regressions = search.state(), tests.regressions()
        if number == MAX_PASSES - 1:
            break
        change = np.abs(expit(search.beliefs) - before)
        settled = number and change[change > C.LEAST_WEIGHT].sum() <= SETTLED_SHARE * (
            np.sum(before > 0.5) + 10
        )
        if len(features.gappy):
            features.complete(regressions, seed)
        if (
            not (number < MAX_PASSES / 2 and add_sharp_curves(features, regressions.weights > 0.5))
            and settled
        ):
            break
    present = search.decide()
    graph, probability = np.zeros((p, p), bool), np.zeros((p, p))
    graph.ravel()[tests.pairs], probability.ravel()[tests.pairs] = present, search.probabilities(present)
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


def _saturated_start(features: Features) -> Beliefs:
    """The pairs with a large slope when each straight line is regressed on all the others.

    From an empty graph, the children of several hubs link up with each other before the hubs get a turn.
    """
    blocks, (n, p) = features.blocks, features.rows.values.shape
    precision = np.linalg.inv(features.line_correlations() + np.eye(p) * p / n / 10)
    slopes = np.abs(precision) / np.diag(precision)[:, None]
    np.fill_diagonal(slopes, 0)
    # The slopes on a hub are large but noisy, so they borrow strength from each other.
    slopes = np.maximum(slopes, np.sqrt(np.square(slopes).mean(axis=0)))
    pairs = best_pairs(slopes)
    large = (np.maximum(slopes, slopes.T) ** 2 * features.shared_rows).ravel()[pairs] > C.CLEAR**2
    return Beliefs.of_lines(pairs[large], 1.0, blocks.n_orders)


def _nearly_fixed(tests: PairTests, rows: Rows) -> tuple[str, ...]:
    left = tests.neighbourhoods.residual[:, 0, 0]
    fixed = np.array(rows.names)[(left < C.NEARLY_FIXED * tests.neighbourhoods.own[:, 0, 0]) & ~rows.nominal]
    if not len(fixed):
        return ()
    return (
        f"Linked variables explain over {1 - C.NEARLY_FIXED:.0%} of the variance of {list_names(fixed, 12)}. "
        "Columns that are so nearly a function of others can stand in for each other in further links.",
    )
