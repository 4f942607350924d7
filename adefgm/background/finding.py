"""What the columns of a row share, found in turn: factors, volatility, and hidden causes of what is left."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background import Background, Layers
from adefgm.background.common import Factors, regress, tamed
from adefgm.background.memory import Drift
from adefgm.background.row_scale import RowScale
from adefgm.constants import MOVED_SHARE, NUISANCE_ROWS, ROWS_PER_FEATURE
from adefgm.table.rows import as_numbers
from adefgm.table.timeline import times_of

# These bound the work.
HIGHEST_DEGREE = 4
USUAL_FEATURES = 200


def find_background(level: Background, parts: Collection[str] | None) -> Background:
    """Add the named `parts`, or with None those that the table shows, to what `find_level` gave."""
    factors, volatility = (parts is None or part in parts for part in ("factors", "volatility"))
    if not (factors or volatility):
        return level
    # Long tables are judged by evenly spaced rows.
    some = level.kept[:: 1 + len(level.kept) // NUISANCE_ROWS]

    def search(force: bool) -> Background:
        found, layers = level, level.split(level.table)
        if factors and (common := _factors(found, layers, some, force)):
            found = replace(found, factors=common)
            layers = found.split(found.table)
        if volatility:
            found, layers = _with_volatility(found, layers, some, force=parts is not None)
        return replace(found, hidden=_hidden(found, layers, some)) if factors else found

    found = search(force=level.shares is not None)
    return search(force=True) if parts is not None and factors and "factors" not in found.parts else found


def _additive(found: Background) -> Bools:
    """The `names` that a factor can add to. It changes the chances of ratings, and of what stops at zero."""
    return found.smooth & (np.fmin.reduce(as_numbers(found.table[list(found.names)])) != 0)


def _factors(found: Background, layers: Layers, some: Ints, force: bool) -> Factors | None:
    """Factors of the columns' levels."""
    plain, own, additive = found.ordered.copy(), layers.own[some], _additive(found) | found.replaced
    plain[found.ordered] = additive
    table = found.table.iloc[some]
    rows = replace(found.rows_from(table, None), values=found.signs_of_factors(table, own, plain))
    known, dated = found.known(table), times_of(table.index) is not None
    if not (factors := Factors.fit(rows, known, plain, range(1), force, expected=dated)):
        return None
    drawn, spread = factors.draws(rows.values, known), np.nanstd(own, axis=0)
    loadings: Floats = regress(own - np.nanmean(own, axis=0), drawn - drawn.mean(axis=0))
    loadings[additive] = factors.feature_loadings[: plain.sum()]
    spread[additive] = np.nanstd(tamed(own[:, additive]), axis=0)
    return replace(factors, loadings=loadings, correlations=loadings / spread[:, None].clip(1e-9))


def _with_volatility(found: Background, layers: Layers, some: Ints, force: bool) -> tuple[Background, Layers]:
    smooth = found.smooth
    if found.timed and smooth.any() and (drift := Drift.fit(layers.own[-NUISANCE_ROWS:, smooth])):
        found, force = replace(found, drift=drift), False
        layers = found.split(found.table)
    # A scale can be divided out of numbers only. If many other columns share it, it is a hidden cause.
    divisible = smooth.sum() >= 3 and (force or _additive(found).sum() >= MOVED_SHARE * len(found.variables))
    if divisible and (row_scale := RowScale.fit(layers.own[some][:, smooth], force)):
        found = replace(found, row_scale=row_scale)
        layers = found.split(found.table)
    return found, layers


def _hidden(found: Background, layers: Layers, some: Ints) -> Factors | None:
    """Factors of the curves of all that is left."""
    rows, p = found.rows_from(found.table, layers).take(some), len(found.variables)
    degree = np.clip(min(USUAL_FEATURES // p, len(rows) // (2 * ROWS_PER_FEATURE)), 2, HIGHEST_DEGREE)
    # In a wide table one curve is enough, and the lines have been searched already.
    known = found.known(found.table, layers.factors).iloc[some]
    return Factors.fit(rows, known, np.zeros(p, bool), range(int(2 * p > USUAL_FEATURES), degree))
