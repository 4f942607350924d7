"""Rows in the data's own units, with some variables, or weighted sums of them, held at given values.

The background comes from `background.restore`, and its straight lines are the whole answer for tables like
stock returns: heavy tails on both sides, and links that do not bend. A model of ranks would flatten those
tails. In every other table the additive model's own sampler draws what the background leaves.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.special import chdtri

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background import find_background
from adefgm.background.restore import History, Scenarios, expected_and_moves, resample
from adefgm.errors import DataError
from adefgm.gaussian.correlations import pearson
from adefgm.joint.draw import redraw
from adefgm.joint.given import ENOUGH_ROWS, checked, levels_of, nearest_rows
from adefgm.ranks import normal_scores
from adefgm.results import Network
from adefgm.sampling.sample import WATCHED
from adefgm.table.checking import list_names
from adefgm.table.rows import Rows

MAX_CELLS = 10_000_000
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


def draw_outcomes(
    network: Network,
    n: int,
    given: Mapping[str, Any],
    seed: int = 0,
    past: pd.DataFrame | None = None,
    baskets: Mapping[str, Mapping[str, float]] = {},
) -> Outcomes:
    """n independent rows, each a possible next row of `past` if that is given.

    `given` may name variables, columns of `adjust_for`, and `baskets`, which are weighted sums of variables.
    """
    p = len(network.names)
    if not (isinstance(n, Integral) and 1 <= n <= MAX_CELLS // p):
        raise DataError(f"n is {n!r}. Use a whole number from 1 to {MAX_CELLS // p:,}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise DataError(f"seed is {seed!r}. Use a whole number, zero or more.")
    return source_of(network).draw(n, given, baskets, past, np.random.default_rng(seed))


def with_baskets(table: pd.DataFrame, baskets: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
    """With a column for each basket. The members that a row has stand in for those that it lacks."""
    sums = {}
    for name, weights in baskets.items():
        members, shares = table[list(weights)].to_numpy(float), np.array(list(dict(weights).values()))
        seen = np.isfinite(members) @ np.abs(shares) / np.abs(shares).sum()
        sums[name] = np.nan_to_num(members) @ shares / np.where(seen > 0, seen, np.nan)
    return pd.concat(
        [table.drop(columns=list(sums), errors="ignore"), pd.DataFrame(sums, table.index)], axis=1
    )


@dataclass(frozen=True, eq=False)
class _Held:
    """`weights @ row = values`, with a line for each variable or basket in `names`."""

    names: list[str]
    weights: Floats
    values: Floats
    columns: Ints
    """The variable of each line, or -1 for a basket."""


class Source:
    """What drawing needs to know of a network. Arrays run over its variables, with categories as numbers."""

    def __init__(self, network: Network) -> None:
        if network.model is None:
            raise DataError(
                f"The {network.settings.estimator} estimator fits no additive model to draw from. "
                "Fit with the default estimator instead."
            )
        rows, self.model = network.rows, network.model
        self.background = network.background or find_background(rows.labelled(rows.values), False, ())[0]
        self.table = self.background.table
        self.real = Rows.of(self.table[list(network.names)])
        self.numeric = numeric = ~rows.nominal
        self.links = network.adjacency[np.ix_(numeric, numeric)]
        self.continuous = np.array([levels_of(self.table[name]) is None for name in network.names])
        self.touched, self.smooth, self.logged = np.zeros((3, len(numeric)), bool)
        self.touched[numeric], self.smooth[numeric] = self.background.touched, self.background.smooth
        self.logged[numeric] = self.background.units.logged
        self.expected, moves = expected_and_moves(self.background, self.table)
        self.heavy = bool(self.continuous.any()) and _heavy_tailed(
            moves[:, self.continuous[numeric]], rows.in_time
        )
        self.linear = self.heavy and _links_are_straight(rows.values, network.pairs)
        self.straight = self.linear and bool(self.continuous.all())
        """Whether the scenarios are the whole answer, so that no chain is run."""

    @cached_property
    def history(self) -> History:
        return History(self.background, self.links, self.heavy, market=self.linear)

    def draw(
        self,
        n: int,
        given: Mapping[str, Any],
        baskets: Mapping[str, Mapping[str, float]],
        past: pd.DataFrame | None,
        rng: np.random.Generator,
    ) -> Outcomes:
        baskets = {name: baskets[name] for name in given if name in baskets}
        table = with_baskets(self.table, baskets) if baskets else self.table
        given = {name: self._checked(table, name, value) for name, value in given.items()}
        held = self._held(given, baskets)
        restoring = self.straight or self.touched.any()
        kept = self.history.kept if restoring else slice(None)

        # The scenarios hold the `lines`. What neither they nor the model can hold is matched by real rows.
        lines = self.straight | (
            np.count_nonzero(held.weights[:, ~(self.touched & self.smooth)], axis=1) == 0
        )
        modelled = lines | ((held.columns >= 0) & self._modelled[held.columns])
        matched = {name: given[name] for name in given if name not in np.array(held.names)[modelled]}
        prior = np.full(len(table.index[kept]), -np.inf)
        prior[nearest_rows(table.iloc[kept], matched, max(ENOUGH_ROWS, len(prior) // 10))] = 0

        scenarios = self._scenarios(given, past) if restoring else None
        if scenarios and self.straight:
            drawn = scenarios.draw(n, *self._on_working_scale(held, lines, scenarios), prior, rng)
            chosen, r_hat = drawn.scenarios, 1.0
            rows, unlinked = map(self.background.units.back, (drawn.rows, drawn.rows - drawn.linked))
        else:
            chosen, rows, unlinked, r_hat = self._by_model(
                max(n, WATCHED), held, lines, scenarios, prior, rng
            )
        frame = self.real.labelled(self._completed(rows[:n], held))
        numbers = [name for name in given if not isinstance(table[name].dtype, pd.CategoricalDtype)]
        beyond = [name for name in numbers if not table[name].min() <= given[name] <= table[name].max()]
        frame.attrs.update(r_hat=r_hat, extrapolated=tuple(beyond))
        return Outcomes(
            frame, self.real.labelled(unlinked[:n]) if restoring else None, len(np.unique(chosen))
        )

    @cached_property
    def _modelled(self) -> Bools:
        """The variables that the model may draw. Labels tied to a background stay those of a real row."""
        return self.smooth | ~(self.touched | (~self.numeric & self.touched.any()))

    def _checked(self, table: pd.DataFrame, name: str, value: Any) -> Any:
        if name not in table:
            raise DataError(f"There is no column {name!r} to hold fixed. Use one of the network's names.")
        positive = name in self.real.names and (self.logged & self.touched)[self.real.names.index(name)]
        return checked(table[name], value, name not in self.table, bool(positive))

    def _held(self, given: Mapping[str, Any], baskets: Mapping[str, Mapping[str, float]]) -> _Held:
        variables = pd.Index(self.real.names)
        names = [name for name in given if name in baskets or name in variables]
        weights, values = np.zeros((len(names), len(variables))), np.empty(len(names))
        for line, name in enumerate(names):
            shares, dtype = dict(baskets.get(name, {name: 1.0})), self.table.dtypes.get(name)
            weights[line, variables.get_indexer(list(shares))] = list(shares.values())
            is_label = isinstance(dtype, pd.CategoricalDtype)
            values[line] = dtype.categories.get_loc(given[name]) if is_label else given[name]
        if baskets and np.linalg.matrix_rank(weights) < len(names):
            raise DataError(f"Some of {list_names(names)} already fix the others. Hold fewer of them.")
        return _Held(names, weights, values, variables.get_indexer(names))

    def _scenarios(self, given: Mapping[str, Any], past: pd.DataFrame | None) -> Scenarios:
        scenarios = self.history.any_row if past is None else self.history.after(past)
        settings = {name: given[name] for name in self.background.adjust_for if name in given}
        if not (settings and (adjustment := self.background.adjustment)):
            return scenarios
        rows = self.table.iloc[self.history.kept] if past is None else past.ffill().iloc[-1:]
        shift = adjustment.expected(rows.assign(**settings)) - adjustment.expected(rows)
        return replace(scenarios, expected=scenarios.expected + shift)

    def _on_working_scale(self, held: _Held, lines: Bools, scenarios: Scenarios) -> tuple[Floats, Floats]:
        """Exact for variables. A basket of logged columns is replaced by its tangent at the expected row."""
        units, weights = self.background.units, held.weights[np.ix_(lines, self.numeric)]
        point = units.back(scenarios.expected.mean(axis=0)[None])
        single = held.columns[lines] >= 0
        point[0, weights[single].argmax(axis=1)] = held.values[lines][single]
        slopes = weights * units.spread * np.where(units.logged, point, 1)
        return slopes, held.values[lines] - weights @ point[0] + slopes @ units.forward(point)[0]

    def _by_model(
        self,
        n: int,
        held: _Held,
        lines: Bools,
        scenarios: Scenarios | None,
        prior: Floats,
        rng: np.random.Generator,
    ) -> tuple[Ints, Floats, Floats, float]:
        """The chosen scenarios, the rows, the rows without links, and R-hat. Scenarios hold the `lines`."""
        kept = self.history.kept if scenarios else slice(None)
        own, real, touched = self.model.values[kept], self.real.values[kept], self.touched
        # A variable is held at a wanted value, copied from the scenario's real row, or left to its chain.
        single = held.columns >= 0
        is_held, wanted = np.zeros(len(touched), bool), np.nanmax(real, axis=0, initial=1)[None]
        is_held[held.columns[single]], wanted[0, held.columns[single]] = True, held.values[single]
        is_held &= self._modelled | ~self.numeric
        copied = (~self._modelled | held.weights[~single & ~lines].any(axis=0)) & ~is_held
        base, volatility = self._layers(scenarios) if scenarios else (np.zeros_like(own), np.ones_like(own))

        # By Bayes' rule, a real row is a good start as often as the rest of it makes the held values likely.
        if (likely := is_held & self._modelled).any():
            tried = np.where(is_held, (self._forward(wanted) - base) / volatility, own)
            prior = prior + self.model.refitted.log_conditionals(tried)[:, likely].sum(axis=1, dtype=float)
        if scenarios:
            drawn = scenarios.draw(n, *self._on_working_scale(held, lines, scenarios), prior, rng)
            chosen, members = drawn.scenarios, held.weights[~single & lines].any(axis=0)
            is_held |= members  # a basket's members stay where the scenarios put them
            wanted = np.where(members, self._back(self._widened(drawn.rows)), wanted)
            base = base[chosen] + self._widened(drawn.common - scenarios.common[chosen])
            real = self._back(
                self._forward(real) + self._widened(scenarios.expected - self.history.any_row.expected)
            )
        else:
            chosen = resample(prior, n, rng)
            base = base[chosen]
        volatility = volatility[chosen]
        starts = np.where(is_held, (self._forward(wanted) - base) / volatility, own[chosen])
        starts = np.where(is_held | copied, _patched(starts, own).clip(*self._own_range), starts)
        values, r_hat = redraw(self.model, starts, is_held | copied, rng)

        rows = np.where(copied, _patched(real[chosen], real), self._back(base + volatility * values))
        unlinked = _patched(real[rng.integers(len(real), size=n)], real)
        if scenarios:  # The chains know nothing of the factors, so each row gets its scenario's back.
            rows = self._completed(rows, held)
            working = self.background.units.forward(rows[:, self.numeric])
            lost = self.history.factors_of(drawn.rows - working) @ scenarios.loadings.T
            rows = self._back(self._forward(rows) + self._widened(lost) * ~(is_held | copied))
            unlinked = np.where(touched, self._back(self._widened(drawn.rows - drawn.linked)), unlinked)
        return chosen, rows, self._snapped(unlinked), r_hat

    @cached_property
    def _own_range(self) -> tuple[Floats, Floats]:
        return np.nanmin(self.model.values, axis=0), np.nanmax(self.model.values, axis=0)

    def _layers(self, scenarios: Scenarios) -> tuple[Floats, Floats]:
        """For each scenario, `_forward(row) = base + volatility × the model's values`."""
        layers, fitted = self.background.split(self.table), self.history.any_row
        factors = self.background.factors
        base = (layers.expected + (layers.factors @ factors.loadings.T if factors else 0))[self.history.kept]
        base = np.where(np.isnan(base), fitted.common, base) + scenarios.common - fitted.common
        volatility = (
            (layers.drift * layers.scale)[self.history.kept] * scenarios.volatility / fitted.volatility
        )
        return self._widened(base), 1 + self._widened(volatility - 1)

    def _widened(self, values: Floats) -> Floats:
        """From the background's columns to all, with zero in those that it leaves as they are."""
        wide = np.zeros((len(values), len(self.numeric)))
        wide[:, self.numeric] = values
        return np.where(self.touched, wide, 0)

    def _forward(self, values: Floats) -> Floats:
        working = self._widened(self.background.units.forward(values[:, self.numeric]))
        return np.where(self.touched, working, values)

    def _back(self, values: Floats) -> Floats:
        plain = self._widened(self.background.units.back((values * self.touched)[:, self.numeric]))
        return np.where(self.touched, plain, values)

    def _completed(self, rows: Floats, held: _Held) -> Floats:
        """Whatever the rows still miss of the held values is made up along the table's straight lines."""
        lines = ~held.weights[:, ~self.numeric].any(axis=1)
        weights, values = held.weights[lines], held.values[lines]
        gaps = values - rows @ weights.T
        if not np.allclose(gaps, 0, atol=1e-9 * np.abs(values).max(initial=0)):
            moves = self.real.values.copy()
            moves[:, self.numeric] -= self.background.units.back(self.expected)
            moves = np.nan_to_num(moves - np.nanmean(moves, axis=0))
            sums = moves @ weights.T
            sizes = np.linalg.norm(sums, axis=0).clip(1e-300)
            rows = rows + gaps / sizes @ np.linalg.lstsq(sums / sizes, moves)[0] * self.continuous
        rows, single = self._snapped(rows), held.columns >= 0
        rows[:, held.columns[single]] = held.values[single]
        return rows

    def _snapped(self, rows: Floats) -> Floats:
        """With each column of few values at the nearest of them, and none below zero that never was."""
        rows = np.maximum(rows, np.where(np.nanmin(self.real.values, axis=0) >= 0, 0, -np.inf))
        for s in np.flatnonzero(~self.continuous):
            levels = np.unique(self.real.values[:, s])
            levels = levels[~np.isnan(levels)]
            rows[:, s] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, rows[:, s])]
        return rows


_SOURCES: WeakKeyDictionary[Network, Source] = WeakKeyDictionary()


def source_of(network: Network) -> Source:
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
    """Whether few of the strongest links owe clearly more to the squares of their ends than to a line."""
    n, p = values.shape
    source, target = pairs[:p].T
    scores = normal_scores(values)
    shares = np.square(pearson(np.hstack([scores, scores**2])))
    curved = shares[source, p + target] + shares[p + source, target] + shares[p + source, p + target]
    bent = curved - shares[source, target] > chdtri(3, 0.001) / n
    return bool(bent.sum() <= BENT_SHARE * p)
