"""Rows from a fitted model in the data's own units, with some variables held at given values."""

from collections.abc import Mapping
from numbers import Integral

import numpy as np
import pandas as pd

from adefgm.errors import DataError
from adefgm.model import AdditiveModel
from adefgm.sampling.gibbs import MIRRORED, Chains, nearest_nodes
from adefgm.sampling.order import Canonical
from adefgm.sampling.sample import hold, watch

MAX_CELLS = 20_000_000


def draw(
    model: AdditiveModel, names: tuple[str, ...], n: int, given: Mapping[str, float], seed: int
) -> pd.DataFrame:
    _check_counts(n, seed, len(names))
    held = {_column(names, name): value for name, value in given.items()}
    model = model.refitted
    canonical = Canonical(model.encoding, model.values)
    encoding, rng = canonical.encoding, np.random.default_rng(seed)
    grid = encoding.grid(model.n_nodes)
    coefficients = canonical.arranged(model.coefficients)
    distance = np.zeros(len(model.values))
    for column, value in held.items():
        variable = canonical.place[column]
        position = encoding.axes[variable].position(np.array([value]))
        grid = hold(grid, variable, position[0], encoding.at(variable, position)[0])
        distance += (canonical.positions[variable] - position) ** 2
    rows = np.resize(rng.permutation(np.argsort(distance)[: len(distance) // (20 if held else 1)]), n)
    chains = Chains(grid, encoding.terms, nearest_nodes(grid, canonical.positions[:, rows], rng), rng)
    chains.follow(coefficients)
    chains.sweep(30, MIRRORED)
    draws = watch(chains, lambda: chains.sweep(1, MIRRORED), 30)
    values = np.column_stack(
        [axis.value(x) for axis, x in zip(encoding.axes, draws.positions.T, strict=True)]
    )
    frame = pd.DataFrame(values[:, canonical.place], columns=list(names))
    frame.attrs["r_hat"] = draws.r_hat
    for name, value in given.items():
        frame[name] = float(value)
    return frame


def _column(names: tuple[str, ...], name: str) -> int:
    if name not in names:
        raise DataError(f"There is no column {name!r} to hold fixed. Use one of the network's names.")
    return names.index(name)


def _check_counts(n: int, seed: int, p: int) -> None:
    if not (isinstance(n, Integral) and 1 <= n <= MAX_CELLS // p):
        raise DataError(f"n is {n!r}. Use a whole number from 1 to {MAX_CELLS // p:,}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise DataError(f"seed is {seed!r}. Use a whole number, zero or more.")
