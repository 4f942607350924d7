"""Putting the background back: the fitted rows as scenarios, moved to meet the values that are held.

On the working scale, a row like the fitted row i is

    x = expected_i + L (factors_i + blur_i × noise) + volatility_i × residuals

where the residuals are those of any fitted row, and their correlations follow the network's links. Given
linear combinations of x, each scenario's weight and the shift of its row have closed forms. So no chain has
to travel from calm to crash, and the answer does not flatten however far out the held values lie.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background import Background
from adefgm.background.common import regress, tamed
from adefgm.background.memory import Drift, recent_mean
from adefgm.gaussian.correlations import pearson, repair
from adefgm.table.rows import as_numbers

MAX_SCENARIOS = 5_000
N_SWEEPS = 6
HEAVY, LIGHT = 4, 100
"""The degrees of freedom of the t distribution around each scenario, for heavy tails and for light ones."""
BLUR = 0.4
"""The part of the factors' spread that is replaced by noise, which fills the gaps between scenarios."""
SHARED_DECAY, COLUMN_DECAY, LOADING_DECAY = 0.8, 0.98, 0.97
"""The weight that a row keeps, one row later, in the shared volatility, a column's own and its loadings."""
RESPONSE = 0.9
"""The share of a volatility forecast that comes from recent rows rather than from the long run."""
RECENT_ROWS = 300
"""Older rows have no weight left in a forecast."""
PRIOR_ROWS = 15
"""The fitted loadings count as this many recent rows."""
LOADING_ERROR = 0.2
"""How far a loading may be off on a given row, as a share of it."""
PRIOR_CELLS = 4
"""A row's forecast scale counts as this many of its cells."""


class Drawn(NamedTuple):
    scenarios: Ints
    rows: Floats
    common: Floats
    """The part of the rows that `expected` and the factors make up."""
    linked: Floats
    """The part that the links carried from the held values."""


@dataclass(frozen=True, eq=False)
class Scenarios:
    """The terms of the equation above, with a row for each scenario."""

    expected: Floats
    loadings: Floats
    factors: Floats
    usual: Floats
    """The factors' standard deviations at the time of each scenario."""
    shared: Floats
    """The forecast of the volatility that all columns share, around 1."""
    volatility: Floats
    residuals: Floats
    correlation: Floats
    heavy: bool
    """With heavy tails, a larger move is also a less certain one. With light tails, all are alike."""
    moves: Floats
    """The fitted rows less what was expected of them."""

    @property
    def common(self) -> Floats:
        return self.expected + self.factors @ self.loadings.T

    def draw(self, n: int, held: Floats, values: Floats, prior: Floats, rng: np.random.Generator) -> Drawn:
        """n rows x with `held @ x = values`. `prior` is the log weight that each scenario starts with."""
        # Weigh each scenario by the density of the held values under a t distribution around it.
        q, used, freedom = len(values), held.any(axis=0), HEAVY if self.heavy else LIGHT
        centres = self.factors * (1 - BLUR**2) ** 0.5
        blur = BLUR * np.sqrt(self.usual**2 + self.heavy * (self.factors**2 - self.usual**2) / 2)
        exposure, reach = held @ self.loadings, held[:, used] * self.volatility[:, None, used]
        through_links = np.tensordot(reach, self.correlation[np.ix_(used, used)], 1) @ reach.mT
        spread = through_links + (exposure * blur[:, None] ** 2) @ exposure.T
        precision = np.linalg.inv(spread * (1 + 1e-9 * np.eye(q)))
        expected, moves = self.expected @ held.T, self.moves @ held.T
        within = values.clip(expected.min(0) + moves.min(0), expected.max(0) + moves.max(0))
        gaps = within - expected - centres @ exposure.T
        surprise = freedom - 2 + np.vecdot(gaps, np.vecdot(precision, gaps[:, None]))
        likelihood = (np.linalg.slogdet(precision)[1] - (freedom + q) * np.log(surprise)) / 2
        chosen = resample(prior + likelihood, n, rng)
        volatility, blur = self.volatility[chosen], blur[chosen]
        precision, gaps = precision[chosen], gaps[chosen]

        # The part of a held value that lies beyond the largest fitted move follows the overall regression,
        # and the residuals' variance grows in proportion.
        variance, typical = np.mean(self.factors**2, axis=0), np.sqrt(np.mean(self.volatility**2, axis=0))
        carried = held * typical @ self.correlation * typical
        beyond = np.linalg.lstsq(carried @ held.T + exposure * variance @ exposure.T, values - within)[0]
        factors = centres[chosen] + variance * (beyond @ exposure)
        excess = np.abs(values - within) / np.abs(within - expected.mean(0)).clip(1e-12)

        # Where the factors move farther than in the scenario, errors in the loadings add to the residuals.
        likely = factors + blur**2 * (np.vecdot(precision, gaps[:, None]) @ exposure)
        farther = np.square(likely @ self.loadings.T) - np.square(self.factors[chosen] @ self.loadings.T)
        variances = (1 + excess.max(initial=0)) * volatility**2 + LOADING_ERROR**2 * farther.clip(0)
        own = np.sqrt(variances) if self.heavy else volatility
        own = own * self.residuals[resample(np.zeros(len(prior)), n, rng)]
        widening = np.sqrt(surprise[chosen] / (freedom - 2 + q) * (1 - 2 / freedom))[:, None]
        noise = widening * blur * rng.standard_t(freedom, blur.shape)

        # Matheron's rule: a free draw, plus its regression on what it misses, is a conditional draw.
        pull = np.vecdot(precision, (gaps - noise @ exposure.T - own @ held.T)[:, None])
        common = self.expected[chosen] + (factors + noise + blur**2 * (pull @ exposure)) @ self.loadings.T
        linked = volatility * ((pull @ held[:, used] * volatility[:, used]) @ self.correlation[used])
        linked += beyond @ carried
        return Drawn(chosen, common + own + linked, common, linked)


def resample(log_weights: Floats, n: int, rng: np.random.Generator) -> Ints:
    """Systematic resampling, which adds as little noise as it can."""
    rows = np.searchsorted(softmax(log_weights).cumsum()[:-1], (np.arange(n) + rng.random()) / n)
    return rng.permutation(rows)


def expected_and_moves(background: Background, table: pd.DataFrame) -> tuple[Floats, Floats]:
    """On the working scale: what the past and the adjusting columns foretell, and the rest."""
    values = background.units.forward(as_numbers(table[list(background.names)]))
    return background.expected(table, guess=True), values - background.expected(table)


class History:
    """What the fitted rows say about the size and shape of a row's moves."""

    def __init__(self, background: Background, links: Bools, heavy: bool, market: bool) -> None:
        """With `market`, the leading principal component is the factor if the fit needed none."""
        self.background = background
        expected, moves = expected_and_moves(background, background.table)
        self.centre, self.spread = np.nanmean(moves, axis=0), np.nanstd(moves, axis=0).clip(1e-9)
        moves -= self.centre
        self.changing = background.rows.in_time and bool(background.drift or Drift.fit(moves))
        if background.factors:
            self.directions = background.factors.loadings / self.spread[:, None]
        else:
            self.directions = np.linalg.eigh(pearson(tamed(moves)))[1][:, ::-1][:, : int(market)]
        factors = self.factors_of(moves)
        self.loadings = regress(moves, factors)
        rest = moves - factors @ self.loadings.T
        self.size = np.nanmean(np.abs(rest), axis=0).clip(1e-9 * self.spread)
        self.factor_size, self.factor_variance = np.abs(factors).mean(axis=0), factors.var(axis=0)

        scale, own, shared, market_wide = self._volatilities(rest, factors)
        residuals = rest / (scale * own[:-1])
        self.unit = np.nanstd(residuals, axis=0).clip(1e-9 * self.spread)
        residuals = (residuals - np.nanmean(residuals, axis=0)) / self.unit
        correlation = _along_links(repair(pearson(residuals))[0], links)
        self.kept = kept = slice(None, None, -(-len(moves) // MAX_SCENARIOS))
        self.calm_scale, self.calm_factors = (scale / shared[:-1])[kept], (factors / market_wide[:-1])[kept]
        self.any_row = Scenarios(
            (expected + self.centre)[kept],
            self.loadings,
            factors[kept],
            market_wide[:-1][kept] * self.calm_factors.std(axis=0),
            shared[:-1][kept],
            (scale * own[:-1] * self.unit)[kept],
            _filled(residuals[kept], correlation),
            self._without_factors(correlation),
            heavy,
            np.nan_to_num(moves),
        )

    def after(self, past: pd.DataFrame) -> Scenarios:
        """The scenarios for the row that follows `past`, at its levels, volatilities and loadings."""
        past = pd.concat([past.iloc[-RECENT_ROWS:], past.ffill().iloc[-1:]])
        expected, moves = expected_and_moves(self.background, past)
        moves = moves[:-1] - self.centre
        factors = self.factors_of(moves)
        rest = moves - factors @ self.loadings.T
        scale, own, shared, market_wide = self._volatilities(rest, factors)
        weights = self.changing * LOADING_DECAY ** np.arange(len(moves))[::-1] / scale[:, 0] ** 2
        return replace(
            self.any_row,
            expected=np.broadcast_to(expected[-1] + self.centre, self.any_row.expected.shape),
            loadings=self.loadings + regress(rest, factors, weights, PRIOR_ROWS * self.factor_variance),
            factors=self.calm_factors * market_wide[-1],
            usual=self.calm_factors.std(axis=0) * market_wide[-1],
            shared=np.broadcast_to(shared[-1], self.calm_scale.shape),
            volatility=self.calm_scale * shared[-1] * own[-1] * self.unit,
        )

    def later_moves(
        self, scenarios: Scenarios, chosen: Ints, moves: Floats, rng: np.random.Generator
    ) -> Iterator[Floats]:
        """What follows these `moves` from the `chosen` scenarios, row after row, on top of what is expected.

        Each is a fitted row's move, at the volatility that its path has reached.
        """
        shared = scenarios.shared[chosen]
        own = scenarios.volatility[chosen] / self.calm_scale[chosen] / shared
        market_wide = np.broadcast_to(scenarios.usual, scenarios.factors.shape)[
            chosen
        ] / self.calm_factors.std(axis=0)

        def renewed(forecast: Floats, sizes: Floats) -> Floats:
            return SHARED_DECAY * forecast + (1 - SHARED_DECAY) * (1 + self.changing * RESPONSE * (sizes - 1))

        factors = self.factors_of(moves)
        rest = moves - factors @ scenarios.loadings.T
        while True:
            mean = np.mean(np.abs(rest) / self.size, axis=1, keepdims=True)
            shared, market_wide = (
                renewed(shared, mean),
                renewed(market_wide, (mean + np.abs(factors) / self.factor_size) / 2),
            )
            rows = resample(np.zeros(len(self.calm_scale)), len(chosen), rng)
            factors = self.calm_factors[rows] * market_wide
            rest = self.calm_scale[rows] * scenarios.residuals[rows] * shared * own
            yield self.centre + factors @ scenarios.loadings.T + rest

    def factors_of(self, moves: Floats) -> Floats:
        return regress((moves / self.spread).T, self.directions)

    def _volatilities(self, rest: Floats, factors: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each row's scale, and three volatility forecasts: for each column, all columns and each factor.

        All are around 1. A forecast uses only earlier rows, and has one more row, for the row to come.
        """
        sizes = np.abs(rest) / self.size
        total, seen = np.nansum(sizes, axis=1)[:, None], np.isfinite(sizes).sum(axis=1)[:, None]
        mean = (total + 1e-9) / (seen + 1e-9)
        shared = self._forecast(mean, SHARED_DECAY)
        scale = (total + PRIOR_CELLS * shared[:-1]) / (seen + PRIOR_CELLS)
        # A factor gives one noisy reading of its volatility in each row, and the columns give a second.
        market_wide = self._forecast((mean + np.abs(factors) / self.factor_size) / 2, SHARED_DECAY)
        return scale, self._forecast(sizes / scale, COLUMN_DECAY), shared, market_wide

    def _forecast(self, sizes: Floats, decay: float) -> Floats:
        """An exponentially weighted mean of earlier sizes; always 1 if the volatility does not change."""
        average = recent_mean(np.vstack([sizes, sizes[-1]]), decay)
        return np.asarray(1 + self.changing * RESPONSE * (average - 1))

    def _without_factors(self, correlation: Floats) -> Floats:
        """The factors are estimated from the same rows, so the residuals have no part along them."""
        away = np.eye(len(self.unit)) - self.factors_of(np.diag(self.unit)) @ self.loadings.T / self.unit
        covariance = away.T @ correlation @ away
        norms = np.sqrt(np.diag(covariance).clip(1e-18))
        return covariance / np.outer(norms, norms)


def _along_links(correlation: Floats, links: Bools) -> Floats:
    """Dempster's covariance selection: the linked pairs keep their correlations, and the rest follow."""
    completed = correlation + 1e-3 * np.eye(len(links))
    for _ in range(N_SWEEPS):
        for s, near in enumerate(map(np.flatnonzero, links)):
            theirs = completed[near]
            row = np.linalg.solve(theirs[:, near], correlation[s, near]) @ theirs
            row[s] = completed[s, s]
            completed[s] = completed[:, s] = row
    return completed


def _filled(residuals: Floats, correlation: Floats) -> Floats:
    """With each gap drawn from its normal distribution given the rest of its row, by Gibbs sampling."""
    gaps, filled, rng = np.isnan(residuals), np.nan_to_num(residuals), np.random.default_rng(0)
    precision = np.linalg.inv(correlation)
    for s in np.tile(np.flatnonzero(gaps.any(axis=0)), N_SWEEPS):
        noise = rng.standard_normal(gaps[:, s].sum()) * precision[s, s] ** 0.5
        filled[gaps[:, s], s] += (noise - filled[gaps[:, s]] @ precision[s]) / precision[s, s]
    return filled
