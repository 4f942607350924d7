"""Rows from a fitted model in the data's own units, with some variables held at given values."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.special import softmax

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.model import AdditiveModel
from adefgm.arrays import Floats, Ints
from adefgm.bases.axes import Axis
from adefgm.bases.encoding import Grid
from adefgm.errors import DataError
from adefgm.joint.moments import table_target
from adefgm.joint.steering import Steering
from adefgm.results import Network
from adefgm.sampling.gibbs import Chains, nearest_nodes
from adefgm.sampling.order import Canonical
from adefgm.sampling.sample import MIXED, WATCHED, Draws, hold, watch

N_CHAINS = 1024
LEAD_ROUNDS = 12
AVERAGED_ROUNDS = 16


@dataclass(frozen=True, eq=False)
class Matched:
    """In the order of `canonical`."""

    canonical: Canonical
    grid: Grid
    coefficients: Coefficients
    mirrored: float
    """The share of mirrored draws at which its chains mix fastest."""


_MATCHED: WeakKeyDictionary[AdditiveModel, Matched] = WeakKeyDictionary()


def matched(model: AdditiveModel) -> Matched:
    """Computed once for each model, and kept for as long as the model is."""
    if model not in _MATCHED:
        _MATCHED[model] = _match(model.refitted)
    return _MATCHED[model]


def _match(refitted: AdditiveModel) -> Matched:
    canonical = Canonical(refitted.encoding, refitted.values)
    encoding, rng = canonical.encoding, np.random.default_rng(0)
    grid = encoding.grid(refitted.n_nodes)
    rows = np.resize(rng.permutation(len(refitted.values)), N_CHAINS)
    chains = Chains(grid, encoding.terms, nearest_nodes(grid, canonical.positions[:, rows], rng), rng)
    steering = Steering(table_target(encoding, canonical.values), chains)
    point = canonical.arranged(refitted.coefficients)
    point = steering.run(point, GroupPenalty(0.0), LEAD_ROUNDS, average=False).average
    point = steering.run(point, GroupPenalty(0.0), AVERAGED_ROUNDS).average
    return Matched(canonical, grid, point, steering.mirrored)


MAX_CELLS = 10_000_000
FIRST_SWEEPS = 16
MAX_SWEEPS = 256
PATIENCE = 5_000_000
"""The single-variable updates that one further, longer run may cost."""


def draw(network: Network, n: int, given: Mapping[str, float], seed: int) -> pd.DataFrame:
    """n independent rows. `frame.attrs["r_hat"]` is below about 1.1 if their chains mixed."""
    model, names = network.model, network.names
    if model is None:
        raise DataError(
            f"The {network.settings.estimator} estimator fits no additive model to draw from. "
            "Fit with the default estimator instead."
        )
    if not (isinstance(n, Integral) and 1 <= n <= MAX_CELLS // len(names)):
        raise DataError(f"n is {n!r}. Use a whole number from 1 to {MAX_CELLS // len(names):,}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise DataError(f"seed is {seed!r}. Use a whole number, zero or more.")
    held = {}
    for name, value in dict(given).items():
        if name not in names:
            raise DataError(f"There is no column {name!r} to hold fixed. Use one of the network's names.")
        held[names.index(name)] = _checked(name, value, model.encoding.axes[names.index(name)])

    fit, rng = matched(model), np.random.default_rng(seed)
    draws = _run(fit, held, _starting_rows(model.refitted, held, max(n, WATCHED), rng), rng)
    positions = draws.positions[:n, fit.canonical.place]
    values = np.column_stack(
        [axis.value(x) for axis, x in zip(model.encoding.axes, positions.T, strict=True)]
    )
    values[:, list(held)] = list(held.values())
    frame = pd.DataFrame(values, columns=list(names))
    frame.attrs["r_hat"] = draws.r_hat
    return frame


def _checked(name: str, value: float, axis: Axis) -> float:
    low, high = axis.values[[0, -1]]
    if not (isinstance(value, Real | np.bool_) and low <= value <= high):
        raise DataError(
            f"{name} cannot be held at {value!r}: the model knows nothing outside the data. "
            f"Use a number from {low:.6g} to {high:.6g}."
        )
    if axis.discrete and not np.isclose(axis.values, value, rtol=1e-5, atol=0).any():
        levels = ", ".join(f"{level:.6g}" for level in axis.values)
        raise DataError(f"{name} never takes the value {value!r}. Use one of {levels}.")
    return float(value)


def _starting_rows(model: AdditiveModel, held: dict[int, float], n: int, rng: np.random.Generator) -> Ints:
    """Rows of the table, each as often as the rest of it makes the held values likely.

    By Bayes' rule they already resemble the answer, which matters where a common factor moves slowly.
    """
    log_weights: Floats = np.zeros(len(model.values))
    if held:
        values = model.values.copy()
        values[:, list(held)] = list(held.values())
        log_weights = model.log_conditionals(values)[:, list(held)].sum(axis=1, dtype=float)
    # Systematic resampling, so that the starts add as little noise as they can.
    rows = np.searchsorted(softmax(log_weights).cumsum()[:-1], (np.arange(n) + rng.random()) / n)
    return rng.permutation(rows)


def _run(fit: Matched, held: dict[int, float], rows: Ints, rng: np.random.Generator) -> Draws:
    grid, encoding = fit.grid, fit.canonical.encoding
    for column, value in held.items():
        variable = fit.canonical.place[column]
        position = encoding.axes[variable].position(np.array([value]))
        grid = hold(grid, variable, position[0], encoding.at(variable, position)[0])
    chains = Chains(grid, encoding.terms, nearest_nodes(grid, fit.canonical.positions[:, rows], rng), rng)
    chains.follow(fit.coefficients)
    chains.sweep(FIRST_SWEEPS, fit.mirrored)
    n_sweeps = FIRST_SWEEPS
    while True:
        n_sweeps *= 2
        draws = watch(chains, n_sweeps, fit.mirrored)
        if draws.r_hat < MIXED or n_sweeps >= MAX_SWEEPS or 2 * n_sweeps * chains.nodes.size > PATIENCE:
            return draws
