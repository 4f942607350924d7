"""Which pairs depend on each other given the rest, judged without any penalty.

Each pass tests the most promising pairs, given the present graph, and moves to a better graph.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from adefgm import constants as C
from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases import Basis
from adefgm.progress import Progress, silent
from adefgm.selection.features import Features, Regressions
from adefgm.selection.graph_search import LEAST_WEIGHT, GraphSearch
from adefgm.selection.pair_tests import PairTests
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
    features, rng, p = Features(rows, basis), np.random.default_rng(seed), len(rows.names)
    comparable, regressions = features.comparable().ravel(), Regressions.of_empty_graph(features)
    top = features.blocks.n_orders
    pairs, beliefs, reach = np.empty(0, int), np.empty(0), np.empty((0, top))
    neighbours = pairs
    for number in range(MAX_PASSES):
        progress(number / MAX_PASSES)
        if features.missing is not None:
            source = (
                Regressions.saturated(features)
                if number == 0 and features.copies > 1 and 5 * p < len(rows)
                else regressions
            )
            features.complete(source, rng)
            regressions = regressions if number else Regressions.of_empty_graph(features)
        tests = PairTests(features, regressions, np.union1d(pairs, neighbours))
        place = np.searchsorted(tests.pairs, pairs)
        before, start = np.full(len(tests.pairs), -np.inf), np.zeros((len(tests.pairs), top))
        start[:, 0] = 1
        before[place], start[place] = beliefs, reach
        search = GraphSearch(tests, comparable[tests.pairs], before, start)
        search.relax(number)
        kept = expit(search.beliefs) > LEAST_WEIGHT
        pairs, beliefs, reach = tests.pairs[kept], search.beliefs[kept], search.reach[kept]
        regressions, neighbours = tests.regressions(), _strongest_paths(search.paths)
        moved = np.abs(expit(search.beliefs) - expit(before))[kept | (before > 0)].sum()
        # Draws from the saturated regressions discount every pair, so that pass settles nothing.
        saturated = features.missing is not None and features.drawn_from.all()
        if not saturated and moved <= SETTLED_SHARE * np.count_nonzero(beliefs > 0) + 0.5:
            break
    present = search.decide()
    graph, probability = np.zeros((p, p), bool), np.zeros((p, p))
    graph.ravel()[tests.pairs], probability.ravel()[tests.pairs] = present, search.probabilities(present)
    statistics, inflation = (
        tests.statistics[present],
        (tests.inflation / tests.credit.clip(1e-9) ** 2)[present],
    )
    notes, starts = _nearly_fixed(tests, rows), features.blocks.starts
    return Evidence(
        graph | graph.T, probability + probability.T, statistics, inflation, top, notes, features.gram, starts
    )


def _nearly_fixed(tests: PairTests, rows: Rows) -> tuple[str, ...]:
    left = tests.neighbourhoods.residual[:, 0, 0]
    fixed = np.array(rows.names)[(left < C.NEARLY_FIXED * tests.neighbourhoods.own[:, 0, 0]) & ~rows.nominal]
    if not len(fixed):
        return ()
    return (
        f"Linked variables explain over {1 - C.NEARLY_FIXED:.0%} of the variance of {list_names(fixed, 12)}. "
        "Columns that are so nearly a function of others can stand in for each other in further links.",
    )


def _strongest_paths(paths: sparse.csr_array) -> Ints:
    """Keys of the pairs that a strong two-step path joins. They show how much leaks along such paths."""
    upper, p = sparse.triu(paths, 1).tocoo(), paths.shape[0]
    strongest = np.argsort(-upper.data)[: min(3 * p, np.count_nonzero(upper.data * C.LARGEST_LEAK > 0.1))]
    return upper.row[strongest].astype(int) * p + upper.col[strongest]
