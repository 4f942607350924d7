"""Testing on rows that are not independent: what is held fixed, and how much more a mean product varies."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import fft
from scipy.linalg import orth

from adefgm.additive.conditional_loss import partial_out
from adefgm.arrays import Floats
from adefgm.constants import TREND_DEGREE
from adefgm.table.rows import Rows
from adefgm.table.timeline import moments_of, subjects_of, within_subjects

MOST_CLUSTERS = 100
"""More subjects are pooled into this many clusters, which bounds the work."""
MOST_SERIES = 50


def hold_fixed(series: Floats, rows: Rows) -> None:
    """Take the subjects' levels, the covariates and any trend out of F x n series, in place."""
    # An autoregression only tracks a trend, and leaves a little of it. A factor takes that with it.
    trend, subjects = trend_terms(rows.index) if rows.timed and not rows.blur else None, rows.subjects
    for own in np.array_split(series, 1 + series.size // 1_000_000):  # a copy of all would double the memory
        if subjects is not None:
            own[:] = within_subjects(own.T, subjects).T
        for terms in (rows.covariates, trend):
            if terms is not None:
                own[:] = partial_out(own, terms)


def trend_terms(index: pd.Index) -> Floats:
    """n x m uncorrelated polynomials in time, each with mean square 1, and one degree for 100 rows."""
    moments, n = moments_of(index), len(index)
    powers = np.polynomial.legendre.legvander(
        2 * moments / moments.max().clip(1) - 1, min(TREND_DEGREE, n // 100)
    )
    return orth(within_subjects(powers, subjects_of(index)).round(12), rcond=1e-8) * n**0.5


def serial_inflation(series: Floats, rows: Rows, products: Callable[[Floats], Floats]) -> Floats | float:
    """The factor on the variance of each wanted mean product of two standardised series of the latest rows.

    `products(a)` gives the wanted entries of a a'. In time the factor is 1 + 2 sum_h rho(h) rho'(h), by
    Bartlett's formula. In a panel it is at least the variance between the subjects' own sums. Only an excess
    beyond chance counts.
    """
    n, inflation = min(len(rows), series.shape[1]), 1.0
    if rows.serial:
        serial = autocorrelations(series[:, :n])
        # For rows that are stacked in groups, the formula gives only two thirds of the excess.
        inflation = 1 + (2 if rows.timed else 3) * (products(serial) - serial.shape[1] ** 0.5 / n).clip(0)
    if (subjects := rows.subjects) is None:
        return inflation
    subjects = np.unique(subjects[-n:], return_inverse=True)[1]
    clusters, series = subjects % MOST_CLUSTERS, series[:, :n]
    count, mean = clusters.max() + 1, products(series) / n
    parts = (series[:, clusters == cluster] for cluster in range(count))
    between = sum(np.square(products(part) - part.shape[1] * mean) for part in parts) / products(
        series**2
    ).clip(1)
    # Each subject's level was estimated from its own rows, which leaves one of them without news.
    least = n / max(n - subjects.max() - 1, 1)
    excess = between * count / max(count - 1, 1) - least * 2 * (2 / count) ** 0.5
    return np.maximum(inflation, np.maximum(excess, least))


def rows_per_independent_row(values: Floats) -> int:
    """Bartlett's factor for the mean autocorrelations of n x p values, rounded down."""
    some = values[:, :: 1 + values.shape[1] // MOST_SERIES]
    scores = np.nan_to_num((some - np.nanmean(some, axis=0)) / np.nanstd(some, axis=0).clip(1e-12))
    return int(1 + 2 * np.square(autocorrelations(scores.T).mean(axis=0)).sum())


def autocorrelations(series: Floats) -> Floats:
    """... x lags, from lag 1, of standardised ... x n series."""
    n = series.shape[-1]
    lags = max(1, min(n // 8, 200))
    size = fft.next_fast_len(n + lags, real=True)
    spectrum = fft.rfft(series, size)
    return fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[..., 1 : lags + 1] / n
