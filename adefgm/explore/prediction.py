"""One variable regressed on its neighbours: how well they predict it, and its curve along each.

The normal score is z = sum_t f_t(x_t) + (sum_t g_t(x_t)) e, with f and g fitted by least squares. The mean in
the variable's own units averages its quantile function over the residuals, so effects that multiply are
followed too. A column of few values, or each indicator of a category, is regressed as it is.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adefgm.arrays import Floats, Ints
from adefgm.bases import Auto, Copula
from adefgm.bases.axes import normal_axis
from adefgm.bases.encoding import encode
from adefgm.constants import NUISANCE_ROWS
from adefgm.results import Result
from adefgm.selection.canonical import Z_95
from adefgm.selection.splits import N_BLOCKS, folds

N_FOLDS = 5
RIDGE_ROWS = 1.0
"""Imagined rows without any dependence. They settle the slopes of look-alike columns and of rare levels."""
LEAST_SCALE, LEAST_CHANCE = 0.3, 0.01
"""A straight line may predict a spread or a probability of zero or less, which no row could survive."""
N_REPRESENTATIVES = 64


class Predictors:
    """The features of some of a network's variables, on its rows or an even share of very many."""

    def __init__(self, network: Result, columns: Ints) -> None:
        self.network, self.rows = network, network.rows.thinned(NUISANCE_ROWS)
        self.nominal = network.rows.nominal
        self._places = {column: place for place, column in enumerate(columns.tolist())}
        assert network.tests is not None
        basis, some = Copula(min(network.tests.degree, Auto.degree)), self.rows.select(columns)
        self._encoding = encode(basis, some, for_tests=True)
        self._matrix = self._encoding.pair_matrix(some.values)

    def of(self, column: int) -> Floats:
        """d x n, the straight line first. A missing cell counts as a typical one."""
        place, starts = self._places[column], self._encoding.starts
        return self._matrix[starts[place] : starts[place + 1]]

    def at(self, column: int, values: Floats) -> Floats:
        """d x m, at values in the column's own units."""
        place, starts = self._places[column], self._encoding.starts
        table = np.full((len(values), len(self._places)), np.nan)
        table[:, place] = values
        return self._encoding.pair_matrix(table)[starts[place] : starts[place + 1]]


@dataclass(frozen=True, eq=False)
class Scoring:
    """Each row's prediction from a fit to the other folds. Rows in time order are held out in blocks."""

    observed: Floats
    predicted: Floats
    r_squared: float
    """For a category without an order: the share of errors saved over guessing the commonest level."""
    low: float
    high: float
    gain: float
    """Log-likelihood over a model without the neighbours, in nats per value."""


class Regression:
    """Of `node` on the `given` neighbours. A neighbour enters as a curve if its link's effect has one."""

    def __init__(self, predictors: Predictors, node: int, given: list[int]) -> None:
        network, column = predictors.network, predictors.rows.values[:, node]
        self.predictors, self.known = predictors, np.flatnonzero(~np.isnan(column))
        self.observed, nominal = column[self.known], predictors.nominal
        self.axis, self.nominal = normal_axis(self.observed), bool(nominal[node])
        self.ranked = not (self.nominal or self.axis.discrete)
        if self.nominal:
            self.response = (self.observed[:, None] == self.axis.values).astype(float)
        else:
            self.response = (self.axis.position(self.observed) if self.ranked else self.observed)[:, None]
        touching = (network.pairs == node).any(axis=1)
        pairs, widths = network.pairs[touching], network.effects.widths[touching]
        curves = dict(zip(pairs.sum(axis=1) - node, (widths * ~nominal[pairs]).max(axis=1), strict=True))
        self.mean_terms = {t: predictors.of(t)[: None if nominal[t] else curves[t]] for t in given}
        self.scale_terms = {t: predictors.of(t)[: None if nominal[t] else 2] for t in given}

    def design(self, terms: dict[int, Floats], *more: Floats) -> Floats:
        """n x (1 + features), on the rows that have the variable."""
        return np.vstack([np.ones(len(self.predictors.rows)), *terms.values(), *more]).T[self.known]

    def in_own_units(self, fitted: Floats, residuals: Floats) -> Floats:
        """The mean of the variable, or each level's probability, where the regression gives `fitted`."""
        if not self.ranked:
            return fitted.clip(self.response.min(), self.response.max())
        scores = np.linspace(fitted.min(), fitted.max(), 48)
        means = self.axis.value(scores[:, None] + representatives(residuals)).mean(axis=1)
        return np.asarray(np.interp(fitted, scores, means))

    @cached_property
    def held_out(self) -> Scoring:
        design, spreads, response = self.design(self.mean_terms), self.design(self.scale_terms), self.response
        rows = self.predictors.rows.take(self.known)
        predicted, gains = np.empty((2, len(rows)))
        for unseen in folds(rows, min(N_FOLDS, len(rows)), seed=0):
            seen = np.delete(np.arange(len(rows)), unseen)
            fitted = design @ _least_squares(design[seen], response[seen])
            errors = response - fitted
            means = self.in_own_units(fitted[unseen], errors[seen])
            if self.nominal:
                predicted[unseen], chances = self.axis.values[means.argmax(axis=1)], means.clip(LEAST_CHANCE)
                ratios = chances / chances.sum(axis=1, keepdims=True) / response.mean(axis=0)
                gains[unseen] = np.log(np.vecdot(ratios, response[unseen]))
                continue
            sizes = np.abs(errors[:, 0]) / response.std() + 1e-6
            scales = np.ones(len(rows))
            if self.ranked:
                scales = spreads @ _least_squares(spreads[seen], sizes[seen] / sizes[seen].mean())
            scales = scales.clip(LEAST_SCALE)
            scales *= np.sqrt(np.mean((sizes / scales)[seen] ** 2))
            predicted[unseen] = means[:, 0]
            gains[unseen] = ((1 - (sizes / scales) ** 2) / 2 - np.log(scales))[unseen]
        return Scoring(self.observed, predicted, *self._share_saved(predicted, rows.in_time), gains.mean())

    def _share_saved(self, predicted: Floats, in_time: bool) -> tuple[float, float, float]:
        """Of the loss of a constant prediction, with a 95% interval by the delta method."""
        if self.nominal:
            commonest = self.axis.values[self.response.sum(axis=0).argmax()]
            loss, plain = (self.observed != np.array([predicted, np.full_like(predicted, commonest)])) * 1.0
        else:
            unit = np.abs(self.observed).max()  # squares of very large or very small units would overflow
            values = self.observed / unit
            loss, plain = (values - predicted / unit) ** 2, (values - values.mean()) ** 2
        left = max(loss.sum() / plain.sum(), 1e-12)
        influence = (loss / left - plain) / plain.sum()
        if in_time:
            influence = np.array([part.sum() for part in np.array_split(influence, N_BLOCKS)])
        share, low, high = (1 - left * np.exp(np.array([0, Z_95, -Z_95]) * np.linalg.norm(influence))).clip(0)
        return float(share), float(low), float(high)


def representatives(values: Floats) -> Floats:
    """Evenly spaced quantiles, which stand for the values in an average."""
    places = (np.arange(N_REPRESENTATIVES) + 0.5) / N_REPRESENTATIVES * values.size
    return np.sort(values, axis=None)[places.astype(int)]


def ridged_gram(design: Floats) -> Floats:
    """The first column of `design` is the constant, and the others have a variance of about 1."""
    return design.T @ design + RIDGE_ROWS * np.diag(np.arange(design.shape[1]) > 0)


def _least_squares(design: Floats, response: Floats) -> Floats:
    return np.linalg.solve(ridged_gram(design), design.T @ response)


def held_out_scorings(network: Result, nodes: Ints) -> dict[int, Scoring]:
    """For each of these variables that has links."""
    graph = network.adjacency
    linked = [node for node in nodes.tolist() if graph[node].any()]
    if not linked:
        return {}
    predictors = Predictors(network, np.flatnonzero(graph[linked].any(axis=0)))
    return {s: Regression(predictors, s, np.flatnonzero(graph[s]).tolist()).held_out for s in linked}
