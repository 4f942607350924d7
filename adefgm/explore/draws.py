"""Rows in the data's own units, with some variables, or weighted sums of them, held at given values.

A draw starts from a scenario of `background.restore`: a fitted row, moved along straight lines to meet the
held values. That is the whole answer for tables like stock returns, whose columns are continuous and
heavy-tailed and whose links are straight, since a model of ranks would flatten their tails. In every other
table, Gibbs chains of the additive model then draw the part that the background does not explain.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.special import chdtri

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.memory import carried_on
from adefgm.background.restore import History, Scenarios, expected_and_moves, resample
from adefgm.background.units import Units
from adefgm.errors import DataError
from adefgm.explore.given import ENOUGH_ROWS, Baskets, Held, checked, levels_of, nearest_rows, with_baskets
from adefgm.gaussian.correlations import pearson
from adefgm.joint.draw import Sampler
from adefgm.ranks import normal_scores
from adefgm.results import Result
from adefgm.sampling.sample import WATCHED
from adefgm.table.rows import Rows, as_numbers, assigned
from adefgm.table.timeline import run_lengths

MAX_CELLS, MAX_STEPS = 10_000_000, 250
HEAVY_KURTOSIS = 3.5
"""A normal distribution has 3."""
BENT_SHARE = 0.2
"""Links count as straight if no more than this many for each variable bend."""


@dataclass(frozen=True, eq=False)
class Outcomes:
    rows: pd.DataFrame
    """`attrs["r_hat"]` is below about 1.1 if the chains mixed, or there were none. `attrs["extrapolated"]`
    names the values that were held outside the range of the fitted rows."""
    unlinked: pd.DataFrame | None
    """The same rows with only the background's answer to the held values; None if there is no background."""
    n_scenarios: int
    """The number of different real rows that they were made from."""
    later: tuple[pd.DataFrame, ...]
    """The rows that follow, step by step. Each continues the row of the same number."""


def draw_outcomes(
    network: Result,
    n: int,
    given: Mapping[str, Any],
    seed: int = 0,
    past: pd.DataFrame | None = None,
    baskets: Mapping[str, Mapping[str, float]] = {},
    steps: int = 1,
) -> Outcomes:
    """n independent rows, each a possible next row of `past` if that is given, and the rows after each.

    `given` may name variables, columns of `adjust_for`, and `baskets`.
    """
    p = len(network.names)
    if not (isinstance(n, Integral) and 1 <= n <= MAX_CELLS // p):
        raise DataError(f"n is {n!r}. Use a whole number from 1 to {MAX_CELLS // p:,}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise DataError(f"seed is {seed!r}. Use a whole number, zero or more.")
    most = min(MAX_STEPS, 5 * MAX_CELLS // (n * p))
    if not (isinstance(steps, Integral) and 1 <= steps <= most):
        raise DataError(f"steps is {steps!r}. Use a whole number from 1 to {most}.")
    if steps > 1 and not network.rows.timed:
        raise DataError("Further steps need rows in time order. Give the table dates, or fit with time=True.")
    baskets = {name: baskets[name] for name in given if name in baskets}
    return source_of(network).draw(n, given, baskets, past, steps, np.random.default_rng(seed))


class Source:
    """What drawing needs to know of a network. Arrays run over its variables, with categories as numbers."""

    def __init__(self, network: Result) -> None:
        if network.model is None or network.background is None:
            raise DataError(
                f"The {network.settings.estimator} estimator fits no additive model to draw from. "
                "Fit with the default estimator instead."
            )
        self.model, self.background, self.table = network.model, network.background, network.background.table
        self.variables = self.table[list(network.names)]
        self.real = Rows.of(self.variables)
        self.numeric = numeric = ~network.rows.nominal
        """The variables that the background knows."""
        self.links = network.adjacency[np.ix_(numeric, numeric)]
        self.continuous = np.array([levels_of(column) is None for _, column in self.variables.items()])
        self.touched, self.smooth = np.zeros((2, len(numeric)), bool)
        self.touched[numeric], self.smooth[numeric] = self.background.touched, self.background.smooth
        self.smooth[numeric] &= self.background.replaced | ~self.background.touched
        self.modelled = self.smooth | ~(self.touched | (~numeric & self.touched.any()))
        """The variables that chains may draw. Under a background, those of few values come from real rows."""
        units = self.background.units
        logged, centre, spread, offset = self._widened(
            np.array([units.logged, units.centre, units.spread, units.offset])
        )
        self.units = Units(logged > 0, centre, np.where(self.touched, spread, 1), offset)
        """The scale on which the model was fitted."""

        self.expected, moves = expected_and_moves(self.background, self.table)
        moves = moves[:, self.continuous[numeric]]
        self.heavy = bool(moves.size) and _heavy_tailed(moves, network.rows.in_time)
        self.linear = self.heavy and _links_are_straight(network.rows.values, network.pairs)
        self.straight = self.linear and bool(self.continuous.all())
        """Whether the scenarios are the whole answer, so that no chain is run."""

    @cached_property
    def history(self) -> History:
        return History(self.background, self.links, self.heavy, market=self.linear)

    @cached_property
    def own(self) -> Floats:
        """The model's values of every row of the table. One without a past borrows its neighbour's."""
        kept = self.background.kept
        return self.model.values[kept.searchsorted(np.arange(len(self.table))).clip(max=len(kept) - 1)]

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.model)

    def draw(
        self,
        n: int,
        given: Mapping[str, Any],
        baskets: Baskets,
        past: pd.DataFrame | None,
        steps: int,
        rng: np.random.Generator,
    ) -> Outcomes:
        table = with_baskets(self.table, baskets)
        given = {name: self._checked(table, name, value) for name, value in given.items()}
        held = Held.of(given, baskets, self.variables)
        scenarios = self._scenarios(given, past) if self.straight or self.touched.any() else None
        kept = self.history.kept if scenarios else slice(None)

        # The scenarios meet the `linear` equations, and the chains hold other variables that they model.
        # Any other value is met by starting only from the real rows that come nearest to it.
        linear = self.straight | (np.abs(held.weights) @ ~(self.touched & self.smooth) == 0)
        met = np.array(held.names)[linear | (held.single & self.modelled[held.columns])]
        matched = {name: value for name, value in given.items() if name not in met}
        prior = np.full(len(table.index[kept]), -np.inf)
        prior[nearest_rows(table.iloc[kept], matched, max(ENOUGH_ROWS, len(prior) // 10))] = 0

        if scenarios and self.straight:
            drawn = scenarios.draw(n, *self._on_working_scale(held, linear, scenarios), prior, rng)
            chosen, r_hat = drawn.scenarios, 1.0
            rows, unlinked = map(self.background.units.back, (drawn.rows, drawn.rows - drawn.linked))
        else:
            n_chains = max(n, WATCHED)
            chosen, rows, unlinked, r_hat = self._by_chains(n_chains, held, linear, scenarios, prior, rng)
        frame = self.real.labelled(rows := self._completed(rows[:n], held))
        numbers = [name for name in given if table[name].dtype != "category"]
        beyond = [name for name in numbers if not table[name].min() <= given[name] <= table[name].max()]
        frame.attrs.update(r_hat=r_hat, extrapolated=tuple(beyond))
        without_links = self.real.labelled(unlinked[:n]) if scenarios else None
        later = islice(self._later_rows(rows, scenarios, chosen[:n], past, rng), steps - 1)
        return Outcomes(frame, without_links, len(np.unique(chosen)), tuple(map(self.real.labelled, later)))

    def _later_rows(
        self,
        rows: Floats,
        scenarios: Scenarios | None,
        chosen: Ints,
        past: pd.DataFrame | None,
        rng: np.random.Generator,
    ) -> Iterator[Floats]:
        """Each is what the arrows expect of it, and a fresh move. A category is copied from any real row."""
        background, numeric, real = self.background, self.numeric, self.real.values
        while scenarios is None:
            yield _patched(real[rng.integers(len(real), size=len(rows))], real)
        table, memory = self.table if past is None else past, background.memory
        series = background.series(table)
        levels = background.units.forward(as_numbers(table[list(background.names)])) - series[:, numeric]
        # Without a date, a path follows the real rows that came before its scenario.
        starts = (
            np.arange(len(table))[self.history.kept][chosen]
            if past is None
            else np.full(len(rows), len(table))
        )
        levels = np.nan_to_num(_patched(levels, levels[:0]))[starts.clip(max=len(table) - 1)]
        runs = np.append(run_lengths(table.index), len(table))[starts]
        if memory:
            series, calendar = carried_on(series.T, memory.series.wandering).T, memory.series.calendar
            places = calendar.places(table.index)
            places = np.append(places, places[-1] + 1 / calendar.n_steps)[starts]
        drawn: list[Floats] = []

        def earlier(lag: int) -> Floats:
            return drawn[-lag] if lag <= len(drawn) else series[starts - np.minimum(lag - len(drawn), runs)]

        values = background.units.forward(rows[:, numeric])
        for moves in self.history.later_moves(scenarios, chosen, values - scenarios.expected[chosen], rng):
            drawn.append(rows.copy())
            drawn[-1][:, numeric], values = values - levels, levels + moves
            if memory:
                values += memory.forecast(earlier, places + len(drawn) / calendar.n_steps)[:, numeric]
            rows = _patched(real[rng.integers(len(real), size=len(rows))], real).copy()
            rows[:, numeric] = background.units.back(values)
            yield self._snapped(rows)

    def _checked(self, table: pd.DataFrame, name: str, value: Any) -> Any:
        if name not in table:
            raise DataError(f"There is no column {name!r} to hold fixed. Use one of the network's names.")
        positive = name in self.variables.columns[self.units.logged & (self.units.offset == 0)]
        return checked(table[name], value, name not in self.table, positive)

    def _scenarios(self, given: Mapping[str, Any], past: pd.DataFrame | None) -> Scenarios:
        """With the columns of `adjust_for` at their given values."""
        scenarios = self.history.any_row if past is None else self.history.after(past)
        settings = {name: given[name] for name in self.background.adjust_for if name in given}
        if not (settings and (adjustment := self.background.adjustment)):
            return scenarios
        rows = self.table.iloc[self.history.kept] if past is None else past.ffill().iloc[-1:]
        shift = adjustment.expected(assigned(rows, settings)) - adjustment.expected(rows)
        return replace(scenarios, expected=scenarios.expected + shift)

    def _on_working_scale(self, held: Held, linear: Bools, scenarios: Scenarios) -> tuple[Floats, Floats]:
        """The weights and values of the `linear` equations on the background's scale.

        That is exact for a variable. A basket of logged columns is replaced by its tangent at the mean row.
        """
        units, weights = self.background.units, held.weights[np.ix_(linear, self.numeric)]
        point = units.back(scenarios.expected.mean(axis=0)[None])
        single, values = held.single[linear], held.values[linear]
        point[0, weights[single].argmax(axis=1)] = values[single]
        slopes = weights * units.stretch(point)
        return slopes, values - weights @ point[0] + slopes @ units.forward(point)[0]

    def _by_chains(
        self,
        n: int,
        held: Held,
        linear: Bools,
        scenarios: Scenarios | None,
        prior: Floats,
        rng: np.random.Generator,
    ) -> tuple[Ints, Floats, Floats, float]:
        """The real rows that were chosen as starts, the drawn rows, those without links, and R-hat."""
        units, kept = self.units, self.history.kept if scenarios else slice(None)
        own, real = self.own[kept], self.real.values[kept]
        base, volatility = self._layers(scenarios) if scenarios else (np.zeros_like(own), np.ones_like(own))
        # Each variable is held at a wanted value, copied from its start's real row, or left to the chain.
        wanted = held.written_into(np.nanmax(real, axis=0, initial=1)[None])
        is_held = held.members(held.single) & (self.modelled | ~self.numeric)
        copied = (~self.modelled | held.members(~held.single & ~linear)) & ~is_held

        # By Bayes' rule, a real row is a good start as often as the rest of it makes the held values likely.
        if (scored := is_held & self.modelled).any():
            tried = np.where(is_held, (units.forward(wanted) - base) / volatility, own)
            prior = prior + self.model.refitted.log_conditionals(tried)[:, scored].sum(axis=1, dtype=float)
        if scenarios:
            drawn = scenarios.draw(n, *self._on_working_scale(held, linear, scenarios), prior, rng)
            chosen, members = drawn.scenarios, held.members(~held.single & linear)
            is_held |= members  # a basket's members stay where the scenarios put them
            wanted = np.where(members, units.back(self._widened(drawn.rows)), wanted)
            base = base[chosen] + self._widened(drawn.common - scenarios.common[chosen])
            real = self._shifted(real, scenarios.expected - self.history.any_row.expected)
        else:
            chosen = resample(prior, n, rng)
            base = base[chosen]

        fixed, volatility, r_hat = is_held | copied, volatility[chosen], 1.0
        values = np.where(is_held, (units.forward(wanted) - base) / volatility, own[chosen])
        fitted_range = np.nanmin(self.model.values, axis=0), np.nanmax(self.model.values, axis=0)
        values = np.where(fixed, _patched(values, own).clip(*fitted_range), values)
        if not fixed.all():
            values, r_hat = self.sampler.redraw(values, fixed, rng)
        rows = np.where(copied, _patched(real[chosen], real), units.back(base + volatility * values))
        unlinked = _patched(real[rng.integers(len(real), size=n)], real)
        if scenarios:  # The chains know nothing of the factors, so each row gets its scenario's back.
            rows = self._completed(rows, held)
            lost = self.history.factors_of(drawn.rows - self.background.units.forward(rows[:, self.numeric]))
            rows = self._shifted(rows, lost @ scenarios.loadings.T * ~fixed[self.numeric])
            unlinked = np.where(self.touched, units.back(self._widened(drawn.rows - drawn.linked)), unlinked)
        return chosen, rows, self._snapped(unlinked), r_hat

    def _layers(self, scenarios: Scenarios) -> tuple[Floats, Floats]:
        """For each scenario, `units.forward(row) = base + volatility × the model's values`."""
        layers, factors = self.background.split(self.table), self.background.factors
        fitted, kept = self.history.any_row, self.history.kept
        base = (layers.expected + (layers.factors @ factors.loadings.T if factors else 0))[kept]
        base = np.where(np.isnan(base), fitted.common, base) + scenarios.common - fitted.common
        volatility = (layers.drift * layers.scale)[kept] * scenarios.volatility / fitted.volatility
        return self._widened(base), 1 + self._widened(volatility - 1)

    def _widened(self, values: Floats) -> Floats:
        """From the background's columns to all, with zero in those that it leaves as they are."""
        wide = np.zeros((len(values), len(self.numeric)))
        wide[:, self.numeric] = values
        return np.where(self.touched, wide, 0)

    def _shifted(self, rows: Floats, shift: Floats) -> Floats:
        """Rows in the data's units, moved by `shift` on the background's scale."""
        return self.units.back(self.units.forward(rows) + self._widened(shift))

    def _completed(self, rows: Floats, held: Held) -> Floats:
        """Rows that meet the held values. Any gap is closed along the table's own regression lines."""
        of_numbers = ~held.weights[:, ~self.numeric].any(axis=1)
        weights, values = held.weights[of_numbers], held.values[of_numbers]
        gaps = values - rows @ weights.T
        if not np.allclose(gaps, 0, atol=1e-9 * np.abs(values).max(initial=0)):
            moves = self.real.values.copy()
            moves[:, self.numeric] -= self.background.units.back(self.expected)
            moves = np.nan_to_num(moves - np.nanmean(moves, axis=0))
            sums = moves @ weights.T
            sizes = np.linalg.norm(sums, axis=0).clip(1e-300)
            rows = rows + gaps / sizes @ np.linalg.lstsq(sums / sizes, moves)[0] * self.continuous
        return held.written_into(self._snapped(rows))

    def _snapped(self, rows: Floats) -> Floats:
        """With each column of few values at the nearest of them, and none below zero that never was."""
        rows = np.maximum(rows, np.where(np.nanmin(self.real.values, axis=0) >= 0, 0, -np.inf))
        for s in np.flatnonzero(~self.continuous):
            levels = np.unique(self.real.values[:, s])
            levels = levels[~np.isnan(levels)]
            rows[:, s] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, rows[:, s])]
        return rows


_SOURCES: WeakKeyDictionary[Result, Source] = WeakKeyDictionary()


def source_of(network: Result) -> Source:
    """Made once for each network, and kept for as long as the network is."""
    if network not in _SOURCES:
        _SOURCES[network] = Source(network)
    return _SOURCES[network]


def _patched(rows: Floats, spare: Floats) -> Floats:
    """Rows in random order, with each gap filled from an earlier row, or failing that from `spare`."""
    filled = pd.DataFrame(np.vstack([spare, rows])).ffill().bfill()
    return np.asarray(filled.to_numpy()[len(spare) :])


def _heavy_tailed(moves: Floats, in_time: bool) -> bool:
    """Whether the typical column has heavier tails than the normal on both sides of its median.

    One side is enough for a time series, in which a short stretch may have seen only falls or only rises.
    """
    centred = np.nan_to_num(moves - np.nanmedian(moves, axis=0))
    sides = np.stack([centred.clip(min=0), centred.clip(max=0)])
    squares = np.square(sides / np.abs(sides).max(axis=1, keepdims=True).clip(1e-300))
    kurtoses = (squares > 0).sum(axis=1) * (squares**2).sum(axis=1) / squares.sum(axis=1).clip(1) ** 2
    return bool(np.median(kurtoses.max(axis=0) if in_time else kurtoses.min(axis=0)) > HEAVY_KURTOSIS)


def _links_are_straight(values: Floats, pairs: Ints) -> bool:
    """Whether, in few of the p strongest links, squared terms explain clearly more than the line does."""
    n, p = values.shape
    source, target = pairs[:p].T
    scores = normal_scores(values)
    shares = np.square(pearson(np.hstack([scores, scores**2])))
    curved = shares[source, p + target] + shares[p + source, target] + shares[p + source, p + target]
    bent = curved - shares[source, target] > chdtri(3, 0.001) / n
    return bool(bent.sum() <= BENT_SHARE * p)
