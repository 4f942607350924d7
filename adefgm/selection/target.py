"""The links of one variable, from its own regression alone.

Each other column is tested for a change in the variable's mean or spread, given the columns chosen so far.
The prior of the whole search turns the tests into odds. The likeliest column enters, and one that is no
longer likelier than not leaves, until none is left to do either.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.serial import autocorrelations
from adefgm.bases import Basis
from adefgm.bases.axes import normal_axis
from adefgm.constants import MAX_PASSES, NUISANCE_ROWS, RANK_ERROR, ROWS_PER_FEATURE, TERM_PRICE
from adefgm.errors import DataError
from adefgm.progress import Progress, silent
from adefgm.selection.effects import free_rows
from adefgm.selection.evidence import Evidence
from adefgm.selection.features import Features, Regressions
from adefgm.selection.prior import Prior
from adefgm.table.rows import Rows, as_numbers, is_nominal

RESTATING = 0.999
"""The rank correlation from which a column is the target on another scale, give or take rounding."""
SHRINKAGE = 0.1
"""Of the regressions that fill gaps. More would let a neighbour's neighbours seem linked in those rows."""
LEAST_NOISE = 1e-4
"""Keeps the covariances, which come in single precision, positive definite."""
MOST_FILLED = 3_000
"""With more features, regressions on all of them are too slow, and a missing cell counts as a typical one."""


def asked_pairs(names: Sequence[str], target: str | None) -> Bools:
    """p x p: the pairs that a fit with this target is about."""
    own = np.array([target is None or name == target for name in names])
    return own[:, None] | own


def restatements(table: pd.DataFrame, target: str, left_out: Mapping[str, str]) -> dict[str, str]:
    """The columns of a checked table that only restate the target, each with that reason."""
    if target in left_out:
        raise DataError(f"The target '{target}' cannot be fitted: {left_out[target]}. Choose another.")
    if target not in table.columns:
        raise DataError(f"The target '{target}' is not among the table's variables. Check its spelling.")
    numbers = pd.DataFrame(as_numbers(table), columns=table.columns)
    ranks, levels = numbers.rank(pct=True), numbers.nunique()
    nominal = table.dtypes.map(is_nominal) | is_nominal(table[target].dtype)
    distances = np.minimum(*(side.sub(ranks[target], axis=0).std() for side in (ranks, -ranks)))
    # 1 - r is half the variance of the difference between two standardised columns.
    same = ~nominal & (distances**2 <= 2 * (1 - RESTATING) * ranks[target].var())
    for name in table.columns[nominal & (levels == levels[target])]:
        same[name] = len(numbers[[target, name]].dropna().drop_duplicates()) == levels[target]
    restating = table.columns[same].drop(target, errors="ignore")
    if len(restating) == table.shape[1] - 1:
        raise DataError(f"Every other column only restates the target '{target}'. Add some that do not.")
    return dict.fromkeys(restating, f"it only restates {target}")


def weigh_target(rows: Rows, basis: Basis, target: str, seed: int, progress: Progress = silent) -> Evidence:
    """Only the target's pairs have a probability. Other links of the graph say what effects hold fixed."""
    p, node = len(rows.names), rows.names.index(target)
    known = np.flatnonzero(~np.isnan(rows.values[:, node]))
    features = Features(rows if len(known) == len(rows) else rows.take(known), basis)
    if len(features.gappy) and len(features.gram) <= MOST_FILLED:
        for _ in range(MAX_PASSES):
            features.complete(Regressions.saturated(features, SHRINKAGE), seed)
    tests = _Tests(features, node)
    chosen, odds, statistics, inflation = _stepwise(tests)
    progress(0.5)
    probability, graph = np.zeros((p, p)), _roughly_linked(features, np.flatnonzero(chosen))
    probability[node] = probability[:, node] = _with_stand_ins(tests, chosen, odds)
    graph[node] = graph[:, node] = chosen
    links = np.argwhere(np.triu(graph))
    own, others, top = (links == node).any(axis=1), (links.sum(axis=1) - node) % p, features.blocks.n_orders
    squares = statistics[others].reshape(-1, top, top) * own[:, None, None]
    squares[links[:, 1] == node] = squares[links[:, 1] == node].mT
    inflation = np.where(own, inflation[others], 1) * len(rows) / len(known)
    # The effects are of what was tested: the target's features become its responses.
    blocks, responses = features.blocks, tests.responses(chosen)
    first, last = blocks.starts[node], blocks.starts[node + 1]
    kept = np.r_[: first + len(responses), last : blocks.starts[-1]]
    gram, starts = features.gram[np.ix_(kept, kept)], kept.searchsorted(blocks.starts)
    block = slice(first, first + len(responses))
    gram[block] = (responses @ features.series.T)[:, kept] / responses.shape[1]
    gram[block, block] = responses @ responses.T / responses.shape[1]
    gram[:, block] = gram[block].T
    return Evidence(graph, probability, squares, inflation, top, (), gram, starts)


class _Tests:
    """Of every column against the target's mean, and against the size of its residuals."""

    def __init__(self, features: Features, node: int) -> None:
        blocks, rows = features.blocks, features.rows
        self.features, self.node, self.noise = features, node, max(RANK_ERROR / len(rows), LEAST_NOISE)
        self.response = features.series[blocks[node]][blocks.orders[blocks[node]] == 0]
        # The spread of a column of few values follows from its mean.
        self.spread = 1 in blocks.orders[blocks[node]] and not normal_axis(rows.values[:, node]).discrete
        counts = blocks.counts.copy()
        counts[node, 1:] = self.spread * (np.arange(1, blocks.n_orders) == 1)
        self.orders = np.repeat(np.eye(blocks.n_orders), counts[node].astype(int), axis=0)
        self.eligible = features.comparable[node] & (np.arange(len(blocks)) != node) & counts.any(axis=1)
        self.prior = Prior(counts, np.full(len(blocks), node), np.arange(len(blocks)), len(rows))
        self.own = blocks.diagonal(features.gram)
        self.squares = np.square(features.series[:, -NUISANCE_ROWS:])
        self.serial = autocorrelations(features.series[:, : len(rows)]) if rows.timed else None
        self.observed = 1 - np.isnan(rows.values).mean(axis=0)

    def responses(self, chosen: Bools) -> Floats:
        """The target's line or indicators, and the standardised size of what the chosen columns leave."""
        if not self.spread:
            return self.response
        sizes = np.abs(self._regressed(self.response, chosen)[1])
        return np.vstack([self.response, (sizes - sizes.mean()) / sizes.std()])

    def _regressed(self, values: Floats, chosen: Bools) -> tuple[Floats, Floats, Floats]:
        """The slopes, the residuals, and the inverse of the chosen columns' covariance."""
        held = np.flatnonzero(chosen[self.features.blocks.owners])
        precision = np.linalg.inv(self.features.gram[held[:, None], held] + self.noise * np.eye(len(held)))
        regressors = self.features.series[held]
        slopes = precision @ (regressors @ values.T / values.shape[1])
        return slopes, values - slopes.T.astype(np.float32) @ regressors, precision

    def given(self, chosen: Bools) -> tuple[Floats, Floats]:
        """Each column's statistics for the prior, given the other chosen ones, and its inflation."""
        blocks, gram, series = self.features.blocks, self.features.gram, self.features.series
        held, n = np.flatnonzero(chosen[blocks.owners]), len(self.features.rows)
        responses = self.responses(chosen)
        slopes, left, precision = self._regressed(responses, chosen)
        # From the Gram matrix, which also counts how uncertain the missing cells are.
        moments = series @ responses.T / n
        whitener = _whitener(responses @ responses.T / n - moments[held].T @ slopes, self.noise)
        # A chosen column is judged by its slopes, and any other by what it shares with the residuals.
        scores = np.pad((moments - gram[:, held] @ slopes) @ whitener.T, ((0, 1), (0, 0)))
        slopes, left = slopes @ whitener.T, whitener.astype(np.float32) @ left
        scores[held], variances = slopes, np.pad(self._variances(left), ((0, 1), (0, 0)), constant_values=1)
        cross = np.pad(gram[held], ((0, 0), (0, 1))).T
        through, inverse = cross @ precision, np.zeros((len(scores), len(held)))
        inverse[held] = precision
        picks = np.arange(len(scores))[:, None] == held
        # A row says little about a column if it lacks that one, or a chosen one that could explain it away.
        others = np.where(np.arange(len(blocks))[:, None] == np.flatnonzero(chosen), 1, self.observed[chosen])
        observed = (self.observed * others.min(axis=1, initial=1)).clip(1 / n)
        statistics, inflation = np.zeros((len(blocks), *self.orders.shape[1:] * 2)), np.ones(len(blocks))
        for room, some in blocks.by_room(np.arange(len(blocks))):
            own, inside = blocks.features[some, :room], chosen[some]
            spread = self.own[some, :room, :room] - through[own] @ cross[own].mT
            padding = np.eye(room) * (own[inside] < 0)[:, None]
            spread[inside] = np.linalg.inv(inverse[own[inside]] @ picks[own[inside]].mT + padding)
            score = np.where(inside[:, None, None], spread @ scores[own], scores[own])
            white = _whitener(spread, self.noise) @ score
            factors = variances[own] / observed[some, None, None]
            squares = max(free_rows(self.features.rows) - len(held), 0) * np.log1p(white**2 / factors)
            orders = blocks.of_order[some, :room]
            statistics[some] = np.copysign(
                np.sqrt(self.orders.T @ squares.mT @ orders), self.orders.T @ white.mT @ orders
            )
            inflation[some] = (squares * factors).sum(axis=(1, 2)) / squares.sum(axis=(1, 2)).clip(1e-30)
        return statistics.reshape(len(blocks), -1) * self.eligible[:, None], inflation

    def _variances(self, white: Floats) -> Floats:
        """Features x responses: how much more their product varies than for independent normal rows."""
        n, squares = len(self.features.rows), np.square(white[:, -NUISANCE_ROWS:])
        fourth = self.squares @ squares.T / self.squares.sum(axis=1, keepdims=True).clip(1e-9)
        variances = (fourth - 1.5 * (8 / n) ** 0.5).clip(1)
        if self.serial is None:
            return variances
        shared = self.serial @ autocorrelations(white[:, :n]).T
        return variances * (1 + 2 * (shared - self.serial.shape[1] ** 0.5 / n).clip(0))


def _stepwise(tests: _Tests) -> tuple[Bools, Floats, Floats, Floats]:
    """The chosen columns; and under them each column's log odds, statistics and inflation."""
    chosen, seen = np.zeros(len(tests.eligible), bool), set()
    while True:
        statistics, inflation = tests.given(chosen)
        odds = tests.prior.fit(statistics, max(tests.eligible.sum(), 1), np.zeros(len(chosen)))
        odds = np.where(tests.eligible, odds, -np.inf)
        leaving, entering = chosen & (odds < 0), ~chosen & (odds > 0)
        if not (leaving.any() or entering.any()) or chosen.tobytes() in seen:
            return chosen, odds, statistics, inflation
        seen.add(chosen.tobytes())
        chosen[
            np.where(leaving, -odds, -np.inf).argmax()
            if leaving.any()
            else np.where(entering, odds, 0).argmax()
        ] ^= True


def _with_stand_ins(tests: _Tests, chosen: Bools, odds: Floats) -> Floats:
    """Probabilities over the models that add a column, drop one, or put a look-alike in its place."""
    everyone, probability = np.arange(len(chosen)), expit(odds)
    for link in np.flatnonzero(chosen):
        without = tests.prior.log_odds(tests.given(chosen & (everyone != link))[0], everyone)
        rivals = np.flatnonzero(tests.eligible & ~chosen & (without > odds + 1))
        gains = np.logaddexp(0, without[rivals]) - np.logaddexp(0, odds[rivals])
        weights = np.array(
            [without[link], 0, *np.minimum(gains, without[link]) + np.log(-np.expm1(-gains) + 1e-300)]
        )
        shares = np.exp(weights - logsumexp(weights))
        probability[link] = shares[0]
        probability[rivals] += (1 - probability[rivals]) * shares[2:]
    return probability


def _roughly_linked(features: Features, variables: Ints) -> Bools:
    """p x p: these variables' clear partial correlations with any other, in lines and first curves."""
    blocks, n = features.blocks, len(features.rows)
    used = np.flatnonzero(blocks.orders < 2)
    precision = np.linalg.inv(features.gram[np.ix_(used, used)] + np.eye(len(used)) * len(used) / n / 10)
    diagonal, owners, graph = np.diag(precision), blocks.owners[used], np.zeros((len(blocks),) * 2, bool)
    for s in variables:
        squares = n * precision[owners == s] ** 2 / diagonal[owners == s, None] / diagonal
        gains = np.bincount(owners, (squares - TERM_PRICE).sum(axis=0), len(blocks))
        gains[s] = 0
        strongest = np.argsort(-gains)[: n // ROWS_PER_FEATURE]
        graph[s, strongest] = gains[strongest] > 2 * np.log(len(blocks))
    return graph | graph.T


def _whitener(covariance: Floats, noise: float) -> Floats:
    """Triangular, so that the first whitened features span the lowest orders."""
    return np.linalg.inv(np.linalg.cholesky(covariance + noise * np.eye(covariance.shape[-1])))
