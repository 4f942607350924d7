"""Uses of the solver: the empty graph, a warm-started path of penalties, and an unpenalised refit."""

from collections.abc import Iterable, Iterator

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.proximal_newton import Loss, Solution, minimise
from adefgm.arrays import BLOCK_ROWS, Ints
from adefgm.constants import LOG_ODDS_SPREAD, RIDGE
from adefgm.settings import SMALLEST_LAMBDA


def empty_graph(loss: Loss, zeros: Coefficients, penalize_nodes: bool) -> tuple[float, Solution]:
    """The smallest penalty at which no edge enters, and the fit there."""

    def fit_nodes(lam: float, start: Coefficients) -> tuple[float, Solution]:
        solution = minimise(loss, GroupPenalty(lam, penalize_nodes, zeros.pairs), start, tolerance=1e-4)
        norms = solution.slope.gradient_norms
        return max(float(norms[~np.eye(len(norms), dtype=bool)].max()), SMALLEST_LAMBDA), solution

    lam, solution = fit_nodes(0.0, zeros)
    if penalize_nodes:
        # The node terms now depend on the penalty too, so look for the penalty that equals the largest pull.
        low, high = 0.0, lam
        while fit_nodes(high, solution.coefficients)[0] > high:
            low, high = high, 2 * high
        while high - low > 5e-3 * high:
            pull, solution = fit_nodes((low + high) / 2, solution.coefficients)
            low, high = ((low + high) / 2, high) if pull > (low + high) / 2 else (low, (low + high) / 2)
        lam, solution = high, fit_nodes(high, solution.coefficients)[1]
    return lam, solution


def group_path(
    loss: Loss, lambdas: Iterable[float], start: Coefficients, penalize_nodes: bool, support: Ints | None
) -> Iterator[tuple[float, Solution]]:
    earlier: list[tuple[float, Coefficients]] = []
    for lam in map(float, lambdas):
        guess = extrapolate(earlier, lam) if earlier else start
        solution = minimise(loss, GroupPenalty(lam, penalize_nodes, support), guess)
        earlier = [*earlier[-1:], (lam, solution.coefficients)]
        yield lam, solution


def extrapolate(earlier: list[tuple[float, Coefficients]], lam: float) -> Coefficients:
    """Continue the line through the last two fits. A group that would cross zero stops there."""
    (older_lam, older), (last_lam, last) = earlier[max(len(earlier) - 2, 0)], earlier[-1]
    if older_lam <= last_lam:
        return last
    reach = min((last_lam - lam) / (older_lam - last_lam), 1.0)
    guess = last.with_vector(last.vector + reach * (last.vector - older.on(last.index).vector))
    edges = last.index.edges
    guess.edge[edges.repeat(edges.sums(guess.edge * last.edge) < 0)] = 0
    return guess


def _from_few_rows(
    loss: ConditionalLoss, penalty: GroupPenalty, start: Coefficients, accuracy: float
) -> Solution:
    """`minimise` to within `accuracy` standard errors. A long table begins on every ninth row."""
    if loss.n_rows > BLOCK_ROWS:
        few = loss.on(slice(None, None, 9))
        start = _from_few_rows(few, penalty, start, accuracy).coefficients
        loss.grid, loss.rule_sizes = few.grid, few.rule_sizes
    return minimise(loss, penalty, start, accuracy / loss.n_rows**0.5)


def refit(loss: ConditionalLoss, start: Coefficients, *, accuracy: float = 0.25) -> Solution:
    """Refit the pairs of `start` with only a mild ridge, to within `accuracy` standard errors.

    The ridge keeps the fit finite, and its conditionals wide enough to integrate, when one variable
    nearly fixes another. It is in proportion to each term's variance, so the features' scale does not matter.
    That variance is tiny next to what a term does in the rows of a rare value, so these get a prior too.
    """
    squares = np.square(loss.pair_features[:, :: 1 + loss.n_rows // BLOCK_ROWS] - loss.feature_means[:, None])
    variances, cells = squares.mean(axis=1), start.index.cells
    # A feature's square in the rows that carry it: 3 if it is normal, and 1 / f for a level of frequency f.
    peaks = np.vecdot(squares, squares) / squares.sum(axis=1).clip(1e-20)
    prior = 0.04 + (peaks[cells.rows] * peaks[cells.columns] - 9).clip(0) / LOG_ODDS_SPREAD**2
    by_cell = RIDGE * variances[cells.rows] * variances[cells.columns] + prior / loss.n_rows
    ridge = cells.to_diagonal(by_cell) / (2 if start.index.tied else 1)
    penalty = GroupPenalty(0.0, support=start.pairs, ridge=np.append(0 * start.node, ridge))
    return _from_few_rows(loss, penalty, start, accuracy)
