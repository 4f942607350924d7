"""What the past foretells of a row: an additive autoregression for its level, a recursion for its spread."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg.lapack import dtbtrs

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.series import Series, features
from adefgm.constants import DECAYS, NEGLIGIBLE, OUTLYING, RESPONSES
from adefgm.table.timeline import run_lengths


@dataclass(frozen=True, eq=False)
class Memory:
    """The expected x_t is a sum of terms, slope × (a feature of a series at t - lag, less its mean).

    Values are as in `Series`. The arrays have an entry for each term.
    """

    series: Series
    intercepts: Floats
    """One for each variable."""
    targets: Ints
    sources: Ints
    orders: Ints
    lags: Ints
    means: Floats
    slopes: Floats
    doubts: Floats
    """What a term adds to its target's variance where its series is missing, as a share of the surprise's."""

    @cached_property
    def columns(self) -> Bools:
        """The variables of which something is expected."""
        return np.isin(np.arange(len(self.intercepts)), self.targets)

    def terms(self, values: Floats, index: pd.Index, wanted: Bools) -> tuple[Floats, Bools]:
        """Terms x n: the `wanted` terms, and where each had to be guessed."""
        runs, sources, lags = run_lengths(index), self.sources[wanted], self.lags[wanted, None]
        series = self.series.of(values, self.series.calendar.places(index), runs).T
        earlier = sources[:, None], np.arange(len(values)) - np.minimum(lags, runs)
        guessed = np.isnan(series[earlier]) | (runs < lags)
        found = features(carried_on(series, self.series.wandering)[earlier], self.orders[wanted])
        found = np.nan_to_num(found - self.means[wanted, None]) * self.slopes[wanted, None]
        return found * (~guessed | np.isin(sources, self.series.wandering)[:, None]), guessed

    def expected(self, values: Floats, index: pd.Index, guess: bool) -> Floats:
        """n x p. Without `guess` it is NaN where too much of the past is missing, as just after a gap."""
        expected, doubts = np.tile(self.intercepts, (len(values), 1)), np.zeros(values.shape)
        n_parts = 1 + len(self.lags) * len(values) // max(4 * values.size, 1_000_000)  # bounds the memory
        for part in range(n_parts):
            wanted = np.arange(len(self.lags)) % n_parts == part
            terms, guessed = self.terms(values, index, wanted)
            expected += (self._sums[:, wanted] @ terms).T
            doubts += (self._sums[:, wanted] @ (guessed * self.doubts[wanted, None])).T
        return expected if guess else np.where(doubts > NEGLIGIBLE, np.nan, expected)

    def forecast(self, earlier: Callable[[int], Floats], places: Floats) -> Floats:
        """Paths x p, given each path's place in the calendar, and its values `earlier(lag)` from lag 1."""
        expected = np.tile(self.intercepts, (len(places), 1))
        for lag in np.unique(self.lags).tolist():
            some, rows = self.lags == lag, np.stack([earlier(lag + 1), earlier(max(lag, 1))], axis=1)
            series = self.series.of(rows, places[:, None], np.arange(2))[:, 1, self.sources[some]]
            terms = (
                np.nan_to_num(features(series.T, self.orders[some]).T - self.means[some]) * self.slopes[some]
            )
            expected += terms @ self._sums[:, some].T
        return expected

    def lines(self) -> Floats:
        """Lags x targets x sources: the slopes of the lines in the variables and their components."""
        series, p = self.series, len(self.intercepts)
        weights = np.vstack([np.eye(len(series.variables), p), series.components.T]) / series.spread
        slopes = np.zeros((self.lags.max(initial=1), p, p))
        some = (self.orders == 0) & (self.lags > 0)
        np.add.at(
            slopes,
            (self.lags[some] - 1, self.targets[some]),
            self.slopes[some, None] * weights[self.sources[some]],
        )
        return slopes

    @cached_property
    def _sums(self) -> sparse.csc_array:
        shape = len(self.intercepts), len(self.targets)
        return sparse.csc_array((np.ones(shape[1]), (self.targets, np.arange(shape[1]))), shape)


def carried_on(series: Floats, wandering: Ints) -> Floats:
    """Series x n. The best guess for a missing value of a series that wanders is its last one."""
    series = series.copy()
    series[wandering] = pd.DataFrame(series[wandering].T).ffill().to_numpy().T
    return series


@dataclass(frozen=True, eq=False)
class Drift:
    """The volatility of x_t is 1 - response + response × (a moving average of earlier |x| / usual)."""

    usual: Floats
    """Each column's mean absolute value."""
    decay: float
    responses: Floats

    @classmethod
    def fit(cls, residuals: Floats) -> "Drift | None":
        """One decay for the table and a response for each column, by the Laplace likelihood."""
        n, p = residuals.shape
        usual = np.nanmean(np.abs(residuals), axis=0).clip(1e-12)
        sizes = (np.abs(residuals) / usual).clip(max=OUTLYING)

        def gains(decay: float, columns: slice) -> Floats:
            """Responses x columns, as chi-square less the price of a parameter."""
            own = sizes[:, columns]
            recent, seen = recent_mean(own, decay).astype(np.float32), ~np.isnan(own)
            own, losses = np.nan_to_num(own).astype(np.float32), []
            for response in RESPONSES:
                volatility = 1 - response + response * recent
                losses.append((np.log(volatility) * seen + own / volatility).sum(axis=0, dtype=float))
            return 2 * (losses[0] - np.array(losses)) - np.log(n) * (np.array(RESPONSES) > 0)[:, None]

        some = slice(None, None, max(1, n * p // 50_000))
        decay = max(DECAYS, key=lambda decay: gains(decay, some).max(axis=0).sum())
        found = gains(decay, slice(None))
        if found.max(axis=0).sum() <= 2 * np.log(p):
            return None
        return cls(usual, decay, np.array(RESPONSES)[found.argmax(axis=0)])

    def volatility(self, residuals: Floats) -> Floats:
        """n x p multiples of the usual spread. Each row's is known before that row is."""
        sizes = (np.abs(residuals) / self.usual).clip(max=OUTLYING)
        return 1 - self.responses + self.responses * recent_mean(sizes, self.decay)


def recent_mean(sizes: Floats, decay: float) -> Floats:
    """m_t = decay m_(t-1) + (1 - decay) size_(t-1) from m_0 = 1, solved as a bidiagonal system."""
    if not sizes.size:  # LAPACK would write out of bounds
        return sizes
    inputs = np.vstack([np.ones(sizes.shape[1]), (1 - decay) * np.nan_to_num(sizes[:-1], nan=1.0)])
    return np.asarray(dtbtrs(np.repeat([[1.0], [-decay]], len(sizes), axis=1), inputs, uplo="L")[0])
