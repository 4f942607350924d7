"""Which pairs depend on each other given the rest, judged without any penalty.

Each pass refits the present graph, tests the most promising pairs and moves stepwise to a better graph.
The first pass looks at straight lines only.
"""

from dataclasses import dataclass
from math import comb

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.proximal_newton import Solution
from adefgm.additive.solving import WIDE, refit
from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases import Basis
from adefgm.bases.axes import Axis
from adefgm.bases.basis import all_products
from adefgm.bases.encoding import encode
from adefgm.progress import Progress, silent
from adefgm.selection.common_factor import factor_dominates
from adefgm.selection.completion import complete, with_copies
from adefgm.selection.pair_tests import PairTests
from adefgm.selection.stepwise import final_log_odds, stepwise

MAX_PASSES = 5
SETTLED_SHARE = 0.03
"""The search ends when a pass changes no more of the edges than this."""
CURVE_SPREAD = 0.5
"""The prior spread of a curved term. A sharp edge would otherwise overfit the few rows in its tails."""
ACCURACY = 1.0
"""Refits may stop this many standard errors short, since the tests take a Newton step of their own."""
NEARLY_COMPLETE = 0.6
FEWEST_TO_THIN = 8
FAINT_SHARE = 0.05
DENSE_ORDER = 3
"""The highest order looked at in a dense graph, where every term is paid for thousands of times."""


@dataclass(frozen=True, eq=False)
class Evidence:
    graph: Bools
    """p x p: the pairs that are more likely edges than not."""
    statistics: Floats
    """Edges x d x d: what each product of two orthonormal features adds, in standard errors."""
    dense: bool
    """Whether a common factor dominates. Then the number of edges means something, but not which they are."""

    @property
    def substantial(self) -> Bools:
        """`graph`, less its faintest edges if it is nearly complete.

        No real table is exactly sparse, and with enough rows almost every pair passes. Passing then says
        little, so the fewest edges that carry nearly all of the dependence are kept.
        """
        p, pairs = len(self.graph), np.argwhere(np.triu(self.graph))
        if p < FEWEST_TO_THIN or len(pairs) <= NEARLY_COMPLETE * comb(p, 2):
            return self.graph
        dependence = (np.square(self.statistics) - 1).sum(axis=(1, 2)).clip(0)
        faintest = np.argsort(dependence)
        source, target = pairs[faintest[np.cumsum(dependence[faintest]) < FAINT_SHARE * dependence.sum()]].T
        graph = self.graph.copy()
        graph[source, target] = graph[target, source] = False
        return graph


@dataclass(frozen=True)
class _AllProducts(Basis):
    """Another basis's features, made orthonormal, with every product of its pair features as a term."""

    inner: Basis
    orthonormal = True

    def axis(self, column: Floats) -> Axis:
        return self.inner.axis(column)

    def features(self, position: Floats) -> Floats:
        return self.inner.features(position)

    @property
    def pair_terms(self) -> Floats:
        return all_products(self.inner.pair_terms.shape[1])

    @property
    def n_quadrature_nodes(self) -> int:
        return self.inner.n_quadrature_nodes


def weigh_evidence(
    values: Floats, basis: Basis, seed: int, progress: Progress = silent, sparse: bool = False
) -> Evidence:
    """`sparse` takes it as known that no common factor dominates."""
    n, p = values.shape
    rng, rows = np.random.default_rng(seed), with_copies(values)
    loss = ConditionalLoss(encode(_AllProducts(basis), values), rows)
    d = loss.terms.shape[1]
    term_orders = np.maximum.outer(np.arange(d), np.arange(d)).ravel() + 1
    orders = np.zeros(p * p, np.int8)

    def fit(edges: Ints, previous: Coefficients, accuracy: float) -> Solution:
        used = term_orders <= orders[edges, None]
        start = previous.on(edges)
        start.edge[~used] = 0
        spread = np.where(used, np.where(term_orders == 1, WIDE, CURVE_SPREAD), 1e-4)
        solution = refit(loss, start, n, spread, accuracy)
        for _ in range(0 if loss.observed is None else 2):
            complete(loss, rows, solution.coefficients, rng)
            solution = refit(loss, solution.coefficients.on(edges), n, spread, accuracy)
        return solution

    coefficients, dense, residual_spread = loss.zeros(), False, 1.0
    for number in range(MAX_PASSES):
        progress(number / MAX_PASSES)
        edges = np.flatnonzero(orders)
        solution = fit(edges, coefficients, ACCURACY * residual_spread)
        coefficients = solution.coefficients
        tests = PairTests(solution.slope, edges, n, 1 if number == 0 else min(d, DENSE_ORDER) if dense else d)
        before = orders[tests.pairs].astype(int)
        after = orders[tests.pairs] = stepwise(tests, before)
        residual_spread = min(1.0, 1 / float(np.median(tests.whitener[:, 0, 0])))
        moved = np.count_nonzero((after > 0) != (before > 0)) + np.count_nonzero(after != before) / 4
        if number == 0:
            dense = not sparse and factor_dominates(loss.gram[::d, ::d], tests.statistics[after > 0])
        elif dense or moved <= SETTLED_SHARE * len(edges):
            break
    passed = (after > 0) & (final_log_odds(tests, after) > 0)
    graph = np.zeros((p, p), bool)
    graph[tests.source[passed], tests.target[passed]] = True
    return Evidence(graph | graph.T, tests.statistics[passed], dense)
