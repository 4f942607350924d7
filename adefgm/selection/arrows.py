"""Which variables' pasts predict which: the arrows, with the prior and the effects that links have.

Each pass screens every series at every lag for a few candidates into each variable. The arrows then enter and
leave their equations one at a time, by their odds. Later passes also use the same row's surprises.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtri, expit

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background import ARROW_COLUMNS, Background
from adefgm.background.held_out import clearly_better
from adefgm.background.memory import Memory
from adefgm.background.subjects import Responses, pair_weights
from adefgm.constants import NEGLIGIBLE
from adefgm.selection.canonical import Side, partial_effects
from adefgm.selection.equation import Equation, Shape
from adefgm.selection.past import N_CANDIDATES, Candidate, Past
from adefgm.selection.prior import Prior
from adefgm.table.rows import Rows
from adefgm.table.timeline import run_lengths

FEWEST_ROWS, SHORTEST = 16, 2.5
"""Rows with a past, in all and for a subject. With two each, a slope cannot be told from a level."""
# These bound the work.
MOST_ROWS, MOST_CELLS = 20_000, 4_000_000
ALL_TESTED = 40
"""In a wider table, a variable gets an equation only if the screen shows something for it."""
MAX_PASSES, MAX_MOVES, SETTLED = 3, 12, 0.001


def with_arrows(background: Background, told: bool = True) -> Background:
    """With its arrows, and with their memory if that predicts held-out rows clearly better than none.

    Unless dates or the user `told` the order, the past must also explain most of some variable. Milder memory
    then only widens the tests, which suits a slow signal under noise: a filter would keep mostly the noise.
    """
    table = background.table
    variables = Rows.of(table.drop(columns=list(background.adjust_for)), timed=True)
    rows = replace(variables, values=background.series(table))
    rows = rows.take(np.arange(len(rows))[-min(MOST_ROWS, MOST_CELLS // len(rows.names)) :])
    follows, subjects = run_lengths(rows.index) > 0, rows.subjects
    if follows.sum() < max(
        FEWEST_ROWS, 0 if subjects is None else SHORTEST * len(np.unique(subjects[follows]))
    ):
        return background
    smooth = np.zeros(len(rows.names), bool)
    smooth[~rows.nominal] = background.smooth
    search = ArrowSearch(Past(rows, smooth))
    units = np.ones(len(smooth))
    units[~rows.nominal] = background.units.spread
    memory = search.memory() if search.predicts_clearly() and (told or search.least_left < 1 / 2) else None
    return replace(background, memory=memory, arrows=search.table(units))


@dataclass(frozen=True, eq=False)
class _Fitted:
    """An equation with what its terms stand for."""

    equation: Equation
    candidates: list[Candidate]
    features: Ints
    lags: Ints

    @property
    def slopes(self) -> Floats:
        """Of the equation's `past`, for the features and the level as `Past` has them."""
        own = self.equation
        return np.asarray(own.slopes()[:, 0] * own.spreads[-1] / own.spreads[own.past])


class ArrowSearch:
    def __init__(self, past: Past) -> None:
        self.past, self.fitted = past, dict[int, _Fitted]()
        self.probability: dict[tuple[int, int], float] = {}
        self.centred_levels, surprises = past.levels, past.rough_surprises()
        past.take_surprises(surprises)
        subjects = past.rows.subjects
        free = past.usable.sum(axis=1) - (
            0 if subjects is None else [len(np.unique(subjects[own])) for own in past.usable]
        )
        targets = np.flatnonzero((free >= FEWEST_ROWS) & past.levels.any(axis=1))
        wide = len(targets) > ALL_TESTED
        for number in range(MAX_PASSES if len(targets) else 0):
            gains = past.screen(targets, same_row=number > 0)
            self.n_lags = gains.shape[2]
            if not number and wide:
                promising = _beyond_chance(gains) | past.own_memory()[targets]
                targets, gains = targets[promising], gains[promising]
            if not len(targets):
                break
            before = self._arrows()
            self._pose(targets, gains, same_row=number > 0)
            self._move()
            if subjects is not None and not past.nominal[targets].all():
                self._correct_short_series()
            if self._arrows() == before if number else wide and not self.probability:
                break
            for s, fitted in self.fitted.items():
                surprises[s, past.usable[s]] = fitted.equation.surprise[0] * ~past.nominal[s]
            past.take_surprises(surprises)

    def _arrows(self) -> dict[int, dict[Candidate, Shape]]:
        return {
            s: {fitted.candidates[number]: shape for number, shape in fitted.equation.shapes.items()}
            for s, fitted in self.fitted.items()
        }

    def _pose(self, targets: Ints, gains: Floats, same_row: bool) -> None:
        """New equations, with the arrows so far and the screen's best candidates."""
        arrows = self._arrows()
        sources = {s: [series for series, _ in own] for s, own in arrows.items()} if same_row else None
        for s, gain in zip(targets.tolist(), gains, strict=True):
            gain = gain - 2 * np.log(np.arange(1, self.n_lags + 1))
            best = np.argsort(-gain, axis=None)[: min(N_CANDIDATES, np.isfinite(gain).sum())]
            known = arrows.get(s, {})
            found = [(k, lag + 1) for k, lag in (divmod(place, self.n_lags) for place in best.tolist())]
            # The next lags of a source that changes slowly are its closest rivals.
            rivals = [(k, at) for k, lag in known for at in (lag - 1, lag + 1) if 1 <= at <= self.n_lags]
            candidates = list(dict.fromkeys([*known, *found, *rivals]))
            equation, features, lags = self.past.equation(
                s, candidates, dict(enumerate(known.values())), sources
            )
            self.fitted[s] = _Fitted(equation, candidates, features, lags)

    def _move(self) -> None:
        """In each equation, drop the worst arrow or else add the best candidate, until the odds agree."""
        past, all_fitted = self.past, list(self.fitted.items())
        sizes = [len(fitted.candidates) for _, fitted in all_fitted]
        starts, total = np.cumsum([0, *sizes]), sum(sizes)
        sources, lags = np.concatenate([fitted.candidates for _, fitted in all_fitted]).T
        targets, ends = np.repeat(list(self.fitted), sizes), np.zeros((total, past.degree))
        ends[:, 0] = np.repeat([len(fitted.equation.own) for _, fitted in all_fitted], sizes)
        ends[:, 1] = past.smooth[targets] & (sources != targets)  # its own spread is a matter of volatility
        counts = np.vstack([*(fitted.equation.terms.of_order.sum(axis=1) for _, fitted in all_fitted), ends])
        prior = Prior(counts, np.arange(total), total + np.arange(total), int(np.count_nonzero(past.runs)))
        n_candidates, tried = len(past.levels) * len(past.variables) * self.n_lags, set()
        for move in range(MAX_MOVES + 1):
            chosen = [
                start + a
                for start, (_, own) in zip(starts, all_fitted, strict=False)
                for a in own.equation.shapes
            ]
            by_lag = (
                np.bincount(lags[chosen] - 1, minlength=self.n_lags)
                + 2 * np.arange(1.0, self.n_lags + 1) ** -2
            )
            statistics = np.vstack([fitted.equation.by_order(fitted.equation.z) for _, fitted in all_fitted])
            odds = prior.fit(
                statistics * (prior.terms > 0), n_candidates, np.log(by_lag / by_lag.mean())[lags - 1]
            )
            moved = False
            for start, (s, fitted) in zip(starts, all_fitted if move < MAX_MOVES else [], strict=False):
                equation = fitted.equation
                equation.z[[series == s for series, _ in fitted.candidates], :, 1] = 0
                own, inside = odds[start : start + len(fitted.candidates)], list(equation.shapes)
                shapes = {a: equation.shape_of(a) for a in inside}
                outside = [a for a in np.argsort(-own).tolist() if a not in inside]
                if inside and own[inside].min() < 0:
                    del shapes[inside[own[inside].argmin()]]
                elif (
                    outside
                    and own[outside[0]] > 0
                    and 3 * (len(equation.past) + past.degree) < equation.n_free
                ):
                    shapes[outside[0]] = equation.shape_of(outside[0])
                # An arrow may always leave, but no equation is entered twice, so the moves cannot circle.
                key, leaving = (s, *sorted(shapes.items())), len(shapes) < len(inside)
                if leaving or (shapes != equation.shapes and key not in tried and move < MAX_MOVES - 2):
                    tried.add(key)
                    equation.shapes, moved = shapes, True
                    equation.test()
            if not moved:
                break
        for start, (s, fitted) in zip(starts, all_fitted, strict=False):
            places = start + np.arange(len(fitted.candidates))
            others = ~np.isin(places - start, list(fitted.equation.shapes))
            for a, z in fitted.equation.z_without.items():
                # As for links: average over the graphs without the arrow, and with a look-alike in its place.
                instead = prior.log_odds(fitted.equation.by_order(z) * (prior.terms[places] > 0), places)
                gain = (np.logaddexp(0, instead) - np.logaddexp(0, odds[places]))[others]
                swaps = np.exp((gain - odds[start + a]).clip(max=0)) * -np.expm1(-gain.clip(0))
                self.probability[s, a] = 1 / (1 + np.exp(-max(odds[start + a], -50)) + swaps.sum())

    def _correct_short_series(self) -> None:
        """Add to each level the sum of lags that undoes the bias of centring, until the slopes settle."""
        past, p = self.past, len(self.past.levels)
        lags, has_past = np.arange(1, past.n_lags + 1), past.runs > 0
        lines = past.centred(past.lagged(np.tile(past.lines[:p], len(lags)), np.repeat(lags, p))).astype(
            float
        )
        lines *= np.tile(~past.nominal, len(lags))[:, None]
        if n_periods := len(past.series.calendar.periods):
            periods = past.centred(past.features[-n_periods:]).T.astype(float)
            lines -= (periods @ np.linalg.lstsq(periods, lines.T, rcond=1e-5)[0]).T
        duals = np.linalg.solve(lines @ lines.T + np.eye(len(lines)), lines)
        pairs, levels = pair_weights(past.rows.index, has_past, 1), self.centred_levels
        spread, least = past.series.spread, np.ones(p)
        past.levels = levels
        for s, own in self.fitted.items():
            own.equation.respond(past.responses(s)[-1, past.usable[s]])
        reached = [np.mean(past.runs[has_past] >= lag) for lag in lags]
        fitted = {s: own for s, own in self.fitted.items() if not past.nominal[s]}
        for _ in range(2 * MAX_MOVES):
            surprises = np.zeros(levels.shape)
            for s, own in fitted.items():
                surprises[s, past.usable[s]] = own.equation.surprise[0] * own.equation.spreads[-1]
            surprises += (levels - past.levels) * past.usable
            covariance = surprises @ surprises.T / (has_past.sum() - pairs[0])
            responses = Responses.of(self.memory().lines() * spread / spread[:, None], covariance)
            bias = np.vstack(
                [responses.centring_bias(pairs, lag) * reached[lag - 1] for lag in lags.tolist()]
            )
            corrected = (levels - bias.T @ duals).astype(np.float32)
            moves = np.abs(corrected - past.levels).mean(axis=1)
            # The very shortest series may have no solution. They come nearest where the moves stop shrinking.
            settling = moves < least
            least = np.minimum(least, moves)
            if not (settling & (moves > SETTLED)).any():
                break
            past.levels = np.where(settling[:, None], corrected, past.levels)
            for s, own in fitted.items():
                own.equation.respond(past.levels[s, past.usable[s]])

    @property
    def least_left(self) -> float:
        """The smallest share of a variable's variance that is surprise."""
        return min(float(fitted.equation.surprise.var()) for fitted in self.fitted.values())

    def predicts_clearly(self) -> bool:
        """Whether the equations predict each row, when it is left out, clearly better than the means do."""
        gains = np.zeros(len(self.past.runs))
        for s, fitted in self.fitted.items():
            own = fitted.equation
            if len(own.past) and not self.past.nominal[s]:
                terms = own.series[own.past]
                leverage = np.vecdot(terms.T, np.linalg.solve(own.gram[np.ix_(own.past, own.past)], terms).T)
                held_out = own.surprise[0] / (1 - leverage / terms.shape[1]).clip(NEGLIGIBLE)
                spread = max(held_out.std(), 1e-9)
                gains[self.past.usable[s]] += (own.series[-1] ** 2 - (held_out / spread) ** 2) / 2 - np.log(
                    spread
                )
        return clearly_better(gains)

    def memory(self) -> Memory:
        past, intercepts, parts = self.past, np.zeros(len(self.past.levels)), []
        for s, fitted in self.fitted.items():
            own = fitted.equation
            if past.nominal[s]:
                continue
            features, lags, slopes = fitted.features[own.past], fitted.lags[own.past], fitted.slopes
            left = (self.centred_levels[s] - slopes @ past.lagged(features, lags))[past.usable[s]].mean(
                dtype=float
            )
            intercepts[s] = (past.series.centre[s] + past.series.spread[s] * left) * bool(len(lags))
            unknown = np.where(
                past.carried[features], np.diff(past.features[features]).std(axis=1), own.spreads[own.past]
            )
            doubts = np.square(slopes * unknown / max(own.surprise.std() * own.spreads[-1], 1e-9))
            terms = np.full(len(lags), s), past.blocks.owners[features], past.orders[features], lags
            parts.append((*terms, past.means[features], slopes * past.series.spread[s], doubts))
        return Memory(past.series, intercepts, *map(np.concatenate, zip(*parts, strict=True)))

    def table(self, units: Floats) -> pd.DataFrame:
        """With `ARROW_COLUMNS`, the strongest first. `units` take the working scale to the variables' own."""
        records = [record for s in self.fitted for record in self._records(s, units)]
        table = pd.DataFrame(records, columns=list(ARROW_COLUMNS)).astype(ARROW_COLUMNS)
        return table.sort_values("effect", key=abs, ascending=False, ignore_index=True)

    def _records(self, s: int, units: Floats) -> list[tuple[object, ...]]:
        past, fitted = self.past, self.fitted[s]
        own, names = fitted.equation, past.rows.names
        # Each arrow: its series, lag, probability and terms, and whether it leads only the spread.
        chances = expit((own.chi_squares - past.price(fitted.lags[: len(own.held)].clip(1))) / 2)
        lines = own.held & (fitted.features[: len(own.held)] == past.lines[s]) & (chances > 1 / 2)
        arrows = [(s, int(fitted.lags[k]), chances[k], np.array([k]), False) for k in np.flatnonzero(lines)]
        for a, shape in own.shapes.items():
            terms, (series, lag) = own.features(spread=not shape.level)[a], fitted.candidates[a]
            straight = [k for k, arrow in enumerate(arrows) if arrow[:2] == (series, lag)]
            terms = np.concatenate([*(arrows.pop(k)[3] for k in straight), terms])
            if len(terms):  # a variable's own line is a plain term, which may have left
                probability = 1.0 if straight else self.probability[s, a]
                arrows.append((series, lag, probability, terms, not shape.level))
        if not arrows:
            return []
        used = np.unique(np.concatenate([own.past, own.own, *(arrow[3] for arrow in arrows)]))
        rows = np.vstack([own.series[used], own.sizes])
        level = Side(used.searchsorted(own.own), bool(past.nominal[s]), used.searchsorted(own.past))
        size, none = Side(np.array([len(used)]), False, np.empty(0, int)), np.empty(0, int)
        pairs = [
            (
                size if spread else level,
                Side(used.searchsorted(terms), bool(past.nominal[past.variables[series]]), none),
            )
            for series, _, _, terms, spread in arrows
        ]
        inflation = np.array([own.inflation[int(spread), terms].mean() for *_, terms, spread in arrows])
        effects = partial_effects(rows @ rows.T / rows.shape[1], pairs, own.n_free, inflation)
        slopes, scales, records = (
            dict(zip(own.past, fitted.slopes, strict=True)),
            past.series.spread * units,
            [],
        )
        for k, (series, lag, probability, terms, spread) in enumerate(arrows):
            source, sign = past.variables[series], 0 if spread else int(effects.sign[k])
            kind = (
                "category"
                if past.nominal[[source, s]].any()
                else "spread"
                if spread
                else "curve"
                if len(terms) > 1 or past.orders[fitted.features[terms[0]]]
                else "line"
            )
            sizes = np.array([effects.effect[k], effects.low[k], effects.high[k]])
            if spread or past.orders[fitted.features[terms[0]]] > 0:
                sizes, sign = (sizes if sizes[0] >= 0 else -sizes[[0, 2, 1]]).clip(0), 0
            step = np.append(np.ones(len(scales)), past.series.step_spread)[series]
            slope = slopes[terms[0]] * scales[s] / scales[source] / step if kind == "line" else np.nan
            records.append((names[source], names[s], lag, probability, *sizes, sign, kind, slope))
        return records


def _beyond_chance(gains: Floats) -> Bools:
    """The targets with a candidate that Benjamini and Hochberg's rule would take."""
    best = gains.max(axis=(1, 2))
    ranked = np.sort(best)[::-1]
    passing = ranked > chdtri(1, np.arange(1, len(best) + 1) * NEGLIGIBLE / gains.size)
    return np.asarray(best >= ranked[passing].min(initial=np.inf))
