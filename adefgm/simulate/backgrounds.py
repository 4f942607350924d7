"""What can be laid over a simulated graph: memory, hidden factors and volatility."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from adefgm.arrays import Floats


@dataclass(frozen=True)
class Overlay:
    title: str
    summary: str
    """One plain sentence for help texts."""
    lay: Callable[[Floats, Generator], Floats]
    """Takes n x p independent rows with mean 0 and variance 1."""


def remembered(shocks: Floats, slopes: Floats | float) -> Floats:
    """The AR(1) series x_t = slopes x_(t-1) + shocks_t, started with its stationary variance."""
    series = shocks.copy()
    series[0] /= np.sqrt(1 - np.square(slopes))
    for row in range(1, len(series)):
        series[row] += slopes * series[row - 1]
    return series


def _memory(rows: Floats, rng: Generator) -> Floats:
    return remembered(rows, rng.uniform(0.6, 0.95, rows.shape[1]))


def _prices(rows: Floats, rng: Generator) -> Floats:
    return 100 * np.exp(0.015 * rows.cumsum(axis=0))


def _shared_scale(rows: Floats, rng: Generator) -> Floats:
    return rows / np.sqrt(rng.chisquare(4, (len(rows), 1)) / 4)


def _gross_rows(rows: Floats, rng: Generator) -> Floats:
    return np.where(rng.random((len(rows), 1)) < 0.04, 6 * rng.standard_normal(rows.shape), rows)


def _factors(rows: Floats, rng: Generator, count: int) -> Floats:
    n, p = rows.shape
    loadings = rng.uniform(0.5, 1.2, (count, p))
    loadings[1:] *= rng.choice([-1, 1], (count - 1, p))
    return rows + rng.standard_normal((n, count)) @ loadings


def _slow_factor(rows: Floats, rng: Generator) -> Floats:
    return rows + remembered(rng.standard_normal((len(rows), 1)), 0.7) * rng.uniform(0.5, 1.2, rows.shape[1])


def _market(rows: Floats, rng: Generator) -> Floats:
    n, p = rows.shape
    volatility = np.exp(remembered(0.1 * rng.standard_normal((n, 1)), 0.98))
    market = rng.standard_t(4, (n, 1)) / 2**0.5
    return volatility * (market * rng.uniform(0.5, 1.5, p) + rows / np.sqrt(rng.chisquare(8, (n, 1)) / 8))


BACKGROUNDS = {
    "memory": Overlay("Memory", "Each column keeps 60% to 95% of its last value.", _memory),
    "prices": Overlay("Price levels", "Each column is a price whose returns follow the graph.", _prices),
    "shared-scale": Overlay(
        "Calm and wild rows", "Each row is scaled at random, as in a multivariate t.", _shared_scale
    ),
    "gross-rows": Overlay("Gross errors", "One row in 25 is replaced by large noise.", _gross_rows),
    "factor": Overlay(
        "One hidden factor", "An unseen variable moves every column.", partial(_factors, count=1)
    ),
    "three-factors": Overlay(
        "Three hidden factors", "Three unseen variables each move every column.", partial(_factors, count=3)
    ),
    "slow-factor": Overlay(
        "A factor with memory",
        "An unseen variable that keeps 70% of its last value moves every column.",
        _slow_factor,
    ),
    "market": Overlay("A market", "A long-tailed factor, with volatility that drifts over time.", _market),
}
