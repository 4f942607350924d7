"""The series from which a row is predicted, and their features.

They are the variables, the steps of those that wander, the leading principal components, and the calendar.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy import fft, sparse
from scipy.sparse.linalg import svds

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.held_out import clearly_better
from adefgm.bases import Copula
from adefgm.constants import FALSE_ALARM, MAX_FACTORS, NEGLIGIBLE, OUTLYING, TREND_DEGREE
from adefgm.table.timeline import moments_of, run_lengths, subject_means, subjects_of, times_of

DEGREE = 5
N_NODES = 4001
MOST_SEASONS = 30
"""Enough for any daily profile of half-hourly rows."""
MOST_PERIODS, PERIOD_ROWS = 200, 6
BAND = 25
"""The spectrum's local level is the median of this many frequencies."""


@dataclass(frozen=True, eq=False)
class Calendar:
    """A polynomial trend, which stays level outside the fitted times, and waves. Time runs from 0 to 1.

    Where the subjects of a panel share each period's shocks, it is a level for each period instead.
    """

    first: float
    span: float
    n_steps: int
    degree: int
    cycles: Floats
    """How often each wave repeats within the span."""
    periods: Floats

    @classmethod
    def fit(cls, surprises: Floats, index: pd.Index) -> "Calendar":
        """The waves are the lines in the spectra of n x p series that have little other memory."""
        times, n_steps = times_of(index), max(int(moments_of(index).max()), 1)
        times = moments_of(index) if times is None else times
        moments, period = np.unique(times, return_inverse=True)
        degree = min(TREND_DEGREE, 1 + len(times) // 100, len(moments) - 1)
        plain = cls(moments[0], np.ptp(moments) or 1.0, n_steps, degree, np.empty(0), np.empty(0))
        if subjects_of(index) is not None and _share_shocks(surprises, period):
            return replace(plain, degree=0, periods=np.unique(plain.places(index)))
        size = round(plain.span / np.median(np.diff(moments))) if len(moments) > 1 else 0
        if not 2 * BAND <= size <= 10 * len(times):
            return plain
        places, n = plain.places(index), len(times)
        onto_grid = sparse.csr_array(
            (np.ones(n, np.float32), (np.round(places * size).astype(int), np.arange(n)))
        )
        even = onto_grid @ surprises
        power = np.square(
            np.abs(fft.rfft(even[:size] * np.hanning(size)[:, None].astype(np.float32), axis=0))
        )
        n_bands = len(power) // BAND
        levels = np.median(power[: n_bands * BAND].reshape(n_bands, BAND, -1), axis=1) / np.log(2)
        ratios = power / levels[(np.arange(len(power)) // BAND).clip(max=n_bands - 1)].clip(1e-20)
        ratios[:3], cycles = 0, list[float]()  # slower waves are a trend
        while len(cycles) < MOST_SEASONS and ratios.max() > np.log(ratios.size / FALSE_ALARM):
            peak, column = np.unravel_index(
                np.where(ratios > ratios.max() / 2, power, 0).argmax(), ratios.shape
            )
            near = peak + np.linspace(-1, 1, 101)
            cycles.append(
                near[np.abs(np.exp(2j * np.pi * np.outer(near, places)) @ surprises[:, column]).argmax()]
            )
            ratios[max(peak - 2, 0) : peak + 3] = 0
        return replace(plain, cycles=np.array(cycles))

    def places(self, index: pd.Index) -> Floats:
        times = times_of(index)
        return moments_of(index) / self.n_steps if times is None else (times - self.first) / self.span

    def terms(self, places: Floats) -> Floats:
        trend = np.polynomial.legendre.legvander(2 * places.clip(0, 1) - 1, self.degree)[..., 1:]
        angles = 2 * np.pi * places[..., None] * self.cycles
        period = self.periods[:-1].searchsorted(places)[..., None] == np.arange(len(self.periods))
        return np.concatenate([trend, np.cos(angles), np.sin(angles), period], axis=-1)


def _share_shocks(surprises: Floats, period: Ints) -> bool:
    """Whether the other rows of its period predict a row's surprises clearly better than none."""
    counts = np.bincount(period)
    if len(counts) > min(MOST_PERIODS, len(period) / PERIOD_ROWS):
        return False
    scores = (surprises - surprises.mean(axis=0)) / surprises.std(axis=0).clip(1e-9)
    sizes = counts[period, None]
    others = (subject_means(scores, period)[period] * sizes - scores) / sizes
    return clearly_better((scores**2 - (scores - others) ** 2).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Series:
    """Arrays of values are ... x rows x variables, on the working scale, with a category's level numbers."""

    centre: Floats
    spread: Floats
    wandering: Ints
    """The variables whose steps are under half of their spread."""
    step_spread: Floats
    components: Floats
    """p x k weights. They stand in for the hidden factors, whose memory would otherwise look like arrows."""
    calendar: Calendar

    @classmethod
    def fit(cls, values: Floats, nominal: Bools, index: pd.Index) -> "Series":
        centre = np.where(nominal, 0, np.nanmean(values, axis=0))
        spread = np.where(nominal, 1, np.nanstd(values, axis=0).clip(1e-12))
        scores = ((values - centre) / spread * ~nominal).astype(np.float32)
        steps = np.diff(scores, axis=0)[run_lengths(index)[1:] > 0]
        sizes = np.sqrt(np.nansum(steps**2, axis=0) / np.isfinite(steps).sum(axis=0).clip(1))
        wandering = np.flatnonzero((sizes > 0) & (sizes < 0.5) & (subjects_of(index) is None))
        surprises = np.nan_to_num(scores)
        surprises[1:] -= (1 - sizes**2 / 2) * surprises[:-1]
        surprises = surprises.clip(-OUTLYING, OUTLYING) * (run_lengths(index) > 0)[:, None]
        components = _least_noisy(_broad_components(surprises), np.nan_to_num(scores))
        return cls(centre, spread, wandering, sizes[wandering], components, Calendar.fit(surprises, index))

    @property
    def variables(self) -> Ints:
        """The variable behind each of the first series: each in turn, and then those with steps."""
        return np.append(np.arange(len(self.centre)), self.wandering)

    @property
    def n_lagged(self) -> int:
        """The series before the calendar, which alone is known for the row itself."""
        return len(self.variables) + self.components.shape[1]

    def of(self, values: Floats, places: Floats, runs: Ints) -> Floats:
        """... x rows x series. `places` are the calendar's, and `runs` the rows' run lengths."""
        scores = (values - self.centre) / self.spread
        steps = np.diff(scores[..., self.wandering], axis=-2, prepend=np.nan) / self.step_spread
        steps[..., runs == 0, :] = np.nan
        calendar = self.calendar.terms(places)
        calendar = np.broadcast_to(calendar, (*scores.shape[:-1], calendar.shape[-1]))
        return np.concatenate([scores, steps, np.nan_to_num(scores) @ self.components, calendar], axis=-1)


def features(series: Floats, orders: Ints) -> Floats:
    """Of m x n series, each in its own order: 0 is the line, 1 and up a curve, and -1 - k says "level k"."""
    found, curved, levels = np.array(series), orders > 0, orders < 0
    nodes = np.nan_to_num(series[curved]).clip(-OUTLYING, OUTLYING) * (N_NODES // 2 / OUTLYING) + N_NODES / 2
    found[curved] = _curves().take(nodes.astype(np.int32) + N_NODES * orders[curved, None].astype(np.int32))
    found[levels] = series[levels] == -1 - orders[levels, None]
    found[np.isnan(series)] = np.nan
    return found


@cache
def _curves() -> Floats:
    """The links' own curves on a fine grid, since looking them up is much faster than working them out."""
    return Copula(DEGREE).features(np.linspace(-OUTLYING, OUTLYING, N_NODES)).T.astype(np.float32).ravel()


def _broad_components(surprises: Floats) -> Floats:
    """The principal components up to the last that is twice the next, and beyond chance."""
    n, p = surprises.shape
    k = min(MAX_FACTORS, p // 4, n // 4)
    spread = surprises.std(axis=0)
    if not k or np.count_nonzero(spread) <= k + 1:
        return np.empty((p, 0))
    scores = (surprises - surprises.mean(axis=0)) / np.where(spread > 0, spread, 1)
    _, sizes, vectors = svds(scores, k + 1, tol=0.05, v0=np.ones(min(n, p), np.float32))
    order = np.argsort(-sizes)
    values, vectors = sizes[order] ** 2 / n, vectors[order]
    clear = np.flatnonzero((values[:-1] > 2 * values[1:]) & (values[:-1] > (1 + (p / n) ** 0.5) ** 2))
    k = clear.max(initial=-1) + 1
    return np.asarray(vectors[:k].T / np.sqrt(values[:k]) * (spread > 0)[:, None], float)


def _least_noisy(weights: Floats, scores: Floats) -> Floats:
    """Each variable counts by its loading over its own variance, as in Bartlett's factor scores."""
    for _ in range(2 * bool(weights.size)):
        factors = scores @ weights.astype(np.float32)
        loadings = np.linalg.solve(factors.T @ factors, factors.T @ scores)
        weights = loadings.T / (scores - factors @ loadings).var(axis=0).clip(2 * NEGLIGIBLE)[:, None]
        weights /= (scores @ weights).std(axis=0)
    return weights
