"""The features of a table's past, and from them each variable's `Equation`."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.memory import carried_on, recent_mean
from adefgm.background.series import DEGREE, Series, features
from adefgm.constants import (
    ARROW_LAGS,
    CURVE_PRICE,
    DECAYS,
    MAX_LAGS,
    MOST_LEVELS,
    NEGLIGIBLE,
    OUTLYING,
    PRIOR_CELLS,
    ROWS_PER_FEATURE,
    TERM_PRICE,
)
from adefgm.selection.blocks import Blocks
from adefgm.selection.equation import Equation, Regressors, Shape
from adefgm.table.rows import Rows
from adefgm.table.timeline import run_lengths, within_subjects

# These bound the work.
N_CANDIDATES, N_NEIGHBOURS = 8, 5
SCREEN_PRODUCTS = 500_000_000

Candidate = tuple[int, int]
"""A source's series and a lag."""


class Past:
    def __init__(self, rows: Rows, smooth: Bools) -> None:
        """`rows` hold values as in `Series`. `smooth` marks the variables that have a spread to lead."""
        self.rows, self.nominal = rows, rows.nominal
        self.runs, n = run_lengths(rows.index), len(rows)
        self.series = Series.fit(rows.values, self.nominal, rows.index)
        series = self.series.of(rows.values, self.series.calendar.places(rows.index), self.runs)
        series = np.ascontiguousarray(series.T, np.float32)
        self.seen, self.variables = np.isfinite(series), self.series.variables
        reach = min(ARROW_LAGS if rows.subjects is not None else MAX_LAGS, n // 20 + 1)
        # A lag is tried if most of the rows that have any past have it.
        self.n_lags = max(1, min(reach, int(np.quantile(self.runs[self.runs > 0], 1 / 3))))

        self.degree = int(np.clip(n // ROWS_PER_FEATURE - 1, 2, DEGREE))
        orders = [self._orders(series[k], s, smooth[s]) for k, s in enumerate(self.variables)]
        orders += [np.zeros(1, int)] * (len(series) - len(orders))
        self.orders = np.concatenate(orders)
        self.blocks = Blocks(np.cumsum([0, *map(len, orders)]), self.orders.clip(0))
        found = features(carried_on(series, self.series.wandering)[self.blocks.owners], self.orders)
        seen = np.isfinite(found)
        found[~seen] = 0
        self.means = found.sum(axis=1) / seen.sum(axis=1, dtype=np.float32).clip(1)
        self.features = (found - self.means[:, None]) * seen
        """F x n, centred, with 0 for a missing cell."""
        self._windows = sliding_window_view(np.pad(self.features, ((0, 0), (self.n_lags, 0))), n, axis=1)
        self.lines = self.blocks.starts[:-1]
        self.carried = np.isin(self.blocks.owners, self.series.wandering)
        p = len(rows.names)
        self.components = self.lines[len(self.variables) : self.series.n_lagged]
        self.levels = self.features[self.lines[:p]]
        """p x n: what the equations of the ordered variables predict."""
        self.usable = self.seen[:p] & (self.runs > 0)
        self.usable[self.series.wandering, 1:] &= self.seen[self.series.wandering, :-1]
        self.smooth = smooth & (self.usable.sum(axis=1) >= 2 * ROWS_PER_FEATURE)

    def _orders(self, values: Floats, variable: int, smooth: bool) -> Ints:
        if self.nominal[variable]:
            counts = np.bincount(values[np.isfinite(values)].astype(int))
            return np.asarray(
                -1
                - np.argsort(-counts, kind="stable")[1 : max(2, min(np.count_nonzero(counts), MOST_LEVELS))]
            )
        n_values = DEGREE + 1 if smooth else len(np.unique(self.rows.values[self.seen[variable], variable]))
        return np.arange(np.clip(n_values - 1, 1, self.degree))

    def lagged(self, rows: Ints, lags: Ints | int) -> Floats:
        """These features, each so many rows earlier, and 0 where the past does not reach so far."""
        lags, short = np.broadcast_to(lags, len(rows)), np.flatnonzero(self.runs < np.max(lags, initial=0))
        found, runs = self._windows[rows, self.n_lags - lags], self.runs[short]
        firsts = self.features[rows[:, None], short - np.minimum(lags[:, None], runs)]
        found[:, short] = firsts * (self.carried[rows, None] | (runs >= lags[:, None]))
        return found

    def centred(self, series: Floats) -> Floats:
        """Around each subject's mean over the rows that have a past, and 0 in the other rows."""
        series = np.where(self.runs > 0, series, np.nan)
        subjects = self.rows.subjects
        series = (
            series - np.nanmean(series, axis=1, keepdims=True)
            if subjects is None
            else within_subjects(series.T, subjects).T
        )
        return np.asarray(np.nan_to_num(series))

    def rough_surprises(self) -> Floats:
        """p x n: each variable less its regression on its last value and on the components'."""
        own = np.stack([self.levels, self.lagged(self.lines[: len(self.levels)], 1)]) * self.usable
        if len(self.components):
            shared = np.linalg.qr(self.lagged(self.components, 1).T)[0]
            own -= own @ shared @ shared.T
        slopes = np.vecdot(own[0], own[1]) / np.vecdot(own[1], own[1]).clip(1e-9)
        return np.asarray((own[0] - slopes[:, None] * own[1]) * self.usable * ~self.nominal[:, None])

    def own_memory(self) -> Bools:
        """The variables with an autocorrelation that is worth its price, and that of searching them all."""
        squares, found = np.square(self.levels), np.zeros(len(self.levels), bool)
        for lag in range(1, self.n_lags + 1):
            products = np.vecdot(self.levels[:, lag:], self.levels[:, :-lag])
            found |= products**2 > (self.price(lag) + 2 * np.log(len(found))) * np.vecdot(
                squares[:, lag:], squares[:, :-lag]
            )
        return found

    def price(self, lags: Ints | int) -> Floats:
        """BIC, with a prior that falls with the square of the lag."""
        return np.asarray(np.log(len(self.runs)) + 4 * np.log(lags))

    def take_surprises(self, surprises: Floats) -> None:
        """The p x n surprises so far, from which the screen and the equations take the same row's news."""
        self.surprises = surprises / np.sqrt(np.square(surprises).mean(axis=1, keepdims=True)).clip(1e-9)
        known = self.usable & ~self.nominal[:, None]
        usual = np.abs(surprises).sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1)
        self.sizes = (
            np.where(known, np.abs(surprises) / usual.clip(1e-9), 1).clip(max=OUTLYING).astype(np.float32)
        )
        self.total_size = self.sizes.sum(axis=0)

    def screen(self, targets: Ints, same_row: bool) -> Floats:
        """Targets x series x lags: roughly the chi-square of each candidate, less the price of its shape."""
        n, p = len(self.runs), len(self.levels)
        scale = (self.total_size + PRIOR_CELLS) / (p + PRIOR_CELLS)
        level, spread = self.surprises[targets], self.sizes[targets] / scale
        for place, s in enumerate(targets if same_row else ()):
            near = self._same_row(s)
            level[place] -= np.linalg.solve(near @ near.T + np.eye(len(near)), near @ level[place]) @ near
        spread = (spread - recent_mean(spread.T, DECAYS[2]).T.astype(np.float32)) * self.usable[targets]
        level, spread = _unit(level / scale), _unit(spread * self.smooth[targets, None])
        indicators = [(place, _unit(self.responses(s))) for place, s in enumerate(targets) if self.nominal[s]]
        n_sources, owners = len(self.variables), self.blocks.owners
        wide = len(self.features) * len(targets) * n > SCREEN_PRODUCTS
        gains = np.zeros((len(targets), n_sources, min(self.n_lags, ARROW_LAGS)), np.float32)
        for lag in range(1, gains.shape[2] + 1):
            # A wide table is screened for lines, and at the first lag for a U and for spread.
            top = (2 if lag == 1 else 1) if wide else DEGREE
            rows = np.flatnonzero((owners < n_sources) & (self.orders < top))
            past, firsts = (
                _unit(self.lagged(rows, lag)) * n**0.5,
                np.searchsorted(owners[rows], np.arange(n_sources)),
            )
            squares = np.square(past @ level.T)
            for place, responses in indicators:
                squares[:, place] = np.square(past @ responses.T).sum(axis=1) - len(responses) + 1
            best = squares[firsts]
            for series in (squares, np.square(past @ spread.T)) if top > 1 else ():
                best = np.maximum(best, np.add.reduceat(series - TERM_PRICE, firsts) - CURVE_PRICE)
            gains[:, :, lag - 1] = best.T
        gains[
            targets[:, None] == self.variables * (np.arange(n_sources) >= p) - (np.arange(n_sources) < p)
        ] = -np.inf
        return gains

    def responses(self, target: int) -> Floats:
        return self.features[self.blocks[target]] if self.nominal[target] else self.levels[[target]]

    def _same_row(self, target: int) -> Floats:
        """The surprises of its nearest variables, and those of the components without it."""
        weights = self.series.components.T * (np.arange(len(self.surprises)) != target)
        shared = _unit(weights.astype(np.float32) @ self.surprises) * len(self.runs) ** 0.5
        return np.vstack([self.surprises[self._neighbours(target)], shared])

    def _neighbours(self, target: int) -> Ints:
        nearness = np.abs(self.surprises @ self.surprises[target])
        nearness[target] = 0
        return np.argsort(-nearness)[: min(N_NEIGHBOURS, np.count_nonzero(nearness))]

    @cached_property
    def _likeness(self) -> Floats:
        """Sources x sources: squared correlations, given the components."""
        lines, shared = self.features[self.lines[: len(self.variables)]], self.features[self.components].T
        lines = _unit(lines - (shared @ np.linalg.lstsq(shared, lines.T)[0]).T)
        return np.square(lines @ lines.T)

    @cached_property
    def _caution(self) -> Floats:
        """A level that wanders fits another's slow errors by chance: twice as well for a random walk."""
        caution, series = np.ones(len(self.variables)), self.series
        caution[series.wandering] += 2 / (1 + len(self.runs) * series.step_spread**2 / 10)
        return caution

    def plain_terms(self, target: int) -> tuple[Ints, Ints, Floats]:
        """The features, lags and prices of the terms that are no arrows between variables."""
        own = np.arange(1, self.n_lags + 1)[: None if not self.nominal[target] else 0]
        near, calendar = np.arange(1, min(self.n_lags, ARROW_LAGS) + 1), self.lines[self.series.n_lagged :]
        rows = np.concatenate(
            [np.full(len(own), self.lines[target]), np.tile(self.components, len(near)), calendar]
        )
        lags = np.concatenate([own, np.repeat(near, len(self.components)), np.zeros(len(calendar), int)])
        prices = self.price(lags.clip(1))
        # A component, season or period that is left out shows up as arrows. A random walk fits some trend.
        prices[len(own) :][lags[len(own) :] == 1] = 0
        prices[lags == 0] += 2 * np.log(max(self.series.calendar.degree, 1))
        prices[lags == 0] *= 2 if target in self.series.wandering else 1
        prices[len(prices) - len(calendar) + self.series.calendar.degree :] = 0
        if self.rows.subjects is not None:  # the bias of short series can hide a slope, and depends on it
            prices[: min(len(own), 1)] = 0
        return rows, lags, prices

    def equation(
        self,
        target: int,
        candidates: list[Candidate],
        shapes: dict[int, Shape],
        sources: dict[int, list[int]] | None,
    ) -> tuple[Equation, Ints, Ints]:
        """The equation, and the feature and the lag of each of its terms; -1 for a surprise.

        `sources` lists the series in each variable's equation. None leaves the same row's surprises out.
        """
        rows, lags, prices = self.plain_terms(target)
        near, news = np.empty(0, int), self.surprises[:0]
        if sources is not None:
            near, news = self._neighbours(target), self._same_row(target)
        series, at = np.array(candidates).T
        listed = self.blocks.features[series, : np.diff(self.blocks.starts)[series].max()].copy()
        listed[(series == target) & ~self.nominal[target], 0] = -1  # its own line is a plain term
        real, n_plain = listed >= 0, len(rows)
        blocks = np.where(real, n_plain + len(news) + real.cumsum().reshape(real.shape) - 1, -1)
        rows = np.concatenate([rows, np.full(len(news), -1), listed[real]])
        lags = np.concatenate([lags, np.zeros(len(news), int), np.repeat(at, real.sum(axis=1))])
        terms = self.lagged(rows, lags)
        terms[n_plain : n_plain + len(news)] = news

        # As if a little noise were added. Without it, the further lags of a series that was band-passed would
        # blow up the band that is empty, in which all series share the filter's errors.
        level, used = self.levels[target], self.usable[target]
        unexplained = 1 - (level[1:] @ level[:-1] / max(level @ level, 1e-9)) ** 2
        ridges = NEGLIGIBLE**2 * unexplained * ((rows == self.lines[target]) & (lags > 1))
        overlap = [self._likeness[np.ix_([s, *(sources or {}).get(s, [])], series)].max(axis=0) for s in near]
        overlap += [np.zeros(len(series))] * (len(news) - len(near))
        of_order = np.zeros((*real.shape, self.degree))
        of_order[:, :, : self.blocks.n_orders] = (
            self.blocks.of_order[series, : real.shape[1]] * real[:, :, None]
        )
        regressors = Regressors(
            terms[:, used],
            np.append(prices, self.price(np.ones(len(news)))),
            n_plain,
            0 if target in self.series.wandering else len(self.lines) - self.series.n_lagged,
            ridges,
            blocks,
            of_order,
            np.reshape(overlap, (len(news), len(series))),
            self._caution[series],
        )
        volatility = self._volatility(target)[:, used] if self.smooth[target] else None
        some = Rows((), np.empty((used.sum(), 0)), self.rows.index[used], (), np.empty(0, bool), timed=True)
        return Equation(self.responses(target)[:, used], regressors, volatility, some, shapes), rows, lags

    def _volatility(self, target: int) -> Floats:
        """The variable's own recent sizes and level, and the other variables' sizes now and of late."""
        own = self.sizes[target]
        both = np.column_stack([own, (self.total_size - own) / max(len(self.sizes) - 1, 1)])
        recent = [recent_mean(both, decay).T for decay in (0, *DECAYS[::2])]
        lines = self.lagged(
            np.append(self.components, np.arange(*self.blocks.starts[[target, target + 1]])), 1
        )
        return np.vstack([*recent, both[:, 1], lines])


def _unit(series: Floats) -> Floats:
    series = series - series.mean(axis=1, keepdims=True)
    return np.asarray(series / np.sqrt(np.vecdot(series, series)).clip(1e-9)[:, None])
