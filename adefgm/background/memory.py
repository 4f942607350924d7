"""Each column's own past: an autoregression for its level, and a GARCH-like recursion for its spread."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg.lapack import dtbtrs

from adefgm.arrays import Bools, Floats
from adefgm.background.serial import autocorrelations
from adefgm.constants import (
    DECAYS,
    FAINT_MEMORY,
    FILTER_GAIN,
    MAX_LAGS,
    NUISANCE_ROWS,
    OUTLYING,
    RESPONSES,
    STRONG_MEMORY,
    TREND_DEGREE,
)
from adefgm.ranks import normal_scores


@dataclass(frozen=True, eq=False)
class Memory:
    """The expected x_t is intercepts + sum_h slopes[h - 1] x_(t - h), column by column."""

    intercepts: Floats
    slopes: Floats

    @classmethod
    def fit(cls, values: Floats) -> "Memory | None":
        """A filter fades in as the share of variance that it explains grows, so that there is no cliff."""
        n, p = values.shape
        coefficients, explained = np.zeros((1 + MAX_LAGS, p)), np.zeros(p)
        for s, column in enumerate(values.T):
            own, gain = autoregression(column)
            # A search over p columns finds 2 log p by chance.
            coefficients[: len(own), s], explained[s] = own, 1 - np.exp(-max(gain - 2 * np.log(p), 0) / n)
        weights = (explained / FAINT_MEMORY - 1).clip(0, 1)
        mild = (weights > 0) & (explained < STRONG_MEMORY)
        if 2 * mild.sum() > p:
            # Where a slow signal lies under measurement noise, a filter keeps the noise and loses the links.
            # Where there are no links to lose, the 2 p decides for the filter.
            filtered = values - cls(coefficients[0], coefficients[1:]).expected(values)
            kept = (_visible_dependence(filtered) + 2 * p) / max(_visible_dependence(values), 1)
            weights[mild] *= np.clip((kept - 1) / FILTER_GAIN, 0, 1)
        coefficients *= weights
        used = np.flatnonzero(coefficients[1:].any(axis=1))
        return cls(coefficients[0], coefficients[1 : used[-1] + 2]) if len(used) else None

    @property
    def columns(self) -> Bools:
        return np.asarray(self.slopes.any(axis=0))

    def expected(self, values: Floats) -> Floats:
        """The first row is expected to be as it is. Nothing is expected of a cell just after a gap."""
        filled = pd.DataFrame(values).ffill().bfill().to_numpy()
        padded = np.vstack([np.repeat(filled[:1], len(self.slopes), axis=0), filled])
        expected = np.tile(self.intercepts, (len(values), 1))
        for lag, slopes in enumerate(self.slopes, start=1):
            expected += slopes * padded[len(self.slopes) - lag : -lag]
        expected[0] = np.where(self.columns, values[0], 0)
        expected[1:][np.isnan(values[:-1]) & self.columns] = np.nan
        return expected


def _visible_dependence(values: Floats) -> float:
    """The chi-square of each column's largest correlation, allowing for memory, summed over the columns."""
    scores = np.nan_to_num(normal_scores(values[-NUISANCE_ROWS:])).T
    trend = slow_curves(n := scores.shape[1])
    scores -= scores @ trend @ trend.T / n
    scores /= scores.std(axis=1, keepdims=True).clip(1e-9)
    serial = autocorrelations(scores)
    chi_square = np.square(scores @ scores.T) / n / (1 + 2 * serial @ serial.T).clip(1)
    np.fill_diagonal(chi_square, 0)
    return float(chi_square.max(axis=1).sum())


def slow_curves(n: int, rows_per_degree: int = 100) -> Floats:
    """n x (degree + 1) uncorrelated polynomials in the row number, each with mean square 1."""
    powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, n), min(TREND_DEGREE, n // rows_per_degree))
    return np.linalg.qr(powers)[0] * n**0.5


def autoregression(column: Floats) -> tuple[Floats, float]:
    """Least squares with the number of lags chosen by BIC: the intercept and slopes, and the gain in BIC."""
    seen = ~np.isnan(column)
    lags = min(MAX_LAGS, int(seen.sum()) // 20 + 1)
    # As in `Memory.expected`: the last value stands in for a missing one, except at lag 1.
    filled = column[np.maximum.accumulate(np.where(seen, np.arange(len(column)), seen.argmax()))]
    usable = (seen[lags:] & seen[lags - 1 : -1]).nonzero()[0]
    if len(usable) < 4 * lags + 4:
        return np.zeros(1), 0.0
    windows = sliding_window_view(filled, lags + 1)[usable[-NUISANCE_ROWS:]]
    design = windows[:, np.r_[lags - 1 : -1 : -1, lags]]
    means = design.mean(axis=0)
    gram = (design - means).T @ (design - means)
    factor = np.linalg.cholesky(gram + (1e-12 * np.trace(gram) + 1e-20) * np.eye(lags + 1))
    left = np.square(factor[-1, ::-1]).cumsum()[::-1]  # the residual sum of squares with 0, 1, ... lags
    gains = len(design) * np.log(left[0] / left) - np.log(len(design)) * np.arange(lags + 1)
    order = int(gains.argmax())
    slopes = np.linalg.solve(factor[:order, :order].T, factor[-1, :order])
    intercept = means[-1] - slopes @ means[:order] if order else 0.0
    return np.append(intercept, slopes), float(gains[order]) * len(column) / len(design)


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
            recent, seen = _recent(own, decay).astype(np.float32), ~np.isnan(own)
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
        return 1 - self.responses + self.responses * _recent(sizes, self.decay)


def _recent(sizes: Floats, decay: float) -> Floats:
    """m_t = decay m_(t-1) + (1 - decay) size_(t-1) from m_0 = 1, solved as a bidiagonal system."""
    inputs = np.vstack([np.ones(sizes.shape[1]), (1 - decay) * np.nan_to_num(sizes[:-1], nan=1.0)])
    return np.asarray(dtbtrs(np.repeat([[1.0], [-decay]], len(sizes), axis=1), inputs, uplo="L")[0])
