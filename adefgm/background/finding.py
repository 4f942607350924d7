"""What the columns of a row share, found in turn: factors, volatility, and hidden causes of what is left."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background import Background, Layers
from adefgm.background.adjustment import orthonormal_terms
from adefgm.background.common import Factors, regress
from adefgm.background.memory import Drift
from adefgm.background.row_scale import RowScale
from adefgm.background.serial import rows_per_independent_row
from adefgm.constants import MOVED_SHARE, NUISANCE_ROWS
from adefgm.ranks import normal_scores
from adefgm.table.rows import as_numbers
from adefgm.table.timeline import times_of

U_CURVES = (1, 3)
"""The features of `Copula` that are a U and a wide U."""
WIDE = 100
"""In a table with more columns, the first of them is enough."""


def find_background(level: Background, parts: Collection[str] | None) -> Background:
    """Add the named `parts`, or with None those that the table shows, to what `find_level` gave."""
    factors, volatility = (parts is None or part in parts for part in ("factors", "volatility"))
    if not (factors or volatility):
        return level
    # Long tables are judged by evenly spaced rows, and so are those whose rows are far from independent.
    first = level.split(level.table)
    repeats = rows_per_independent_row(first.own[level.kept[-NUISANCE_ROWS:]]) if level.memory else 1
    some = level.kept[:: max(1 + len(level.kept) // NUISANCE_ROWS, repeats)]

    def search(force: bool) -> Background:
        found, layers = level, first
        if factors and (common := _factors(found, layers, some, force)):
            found = replace(found, factors=common)
            layers = found.split(found.table)
        if volatility:
            found, layers = _with_volatility(found, layers, some, force=parts is not None)
        return (
            replace(found, hidden=_hidden(found, layers, some)) if factors and not found.row_scale else found
        )

    found = search(force=level.shares is not None)
    return search(force=True) if parts is not None and factors and "factors" not in found.parts else found


def _additive(found: Background) -> Bools:
    """The `names` that a factor can add to. It changes the chances of ratings, and of what stops at zero."""
    opened = np.isin(found.names, found.shares.names if found.shares else ())
    return opened | found.smooth & (np.fmin.reduce(as_numbers(found.table[list(found.names)])) != 0)


def _factors(found: Background, layers: Layers, some: Ints, force: bool) -> Factors | None:
    """Factors of the columns' levels."""
    plain, own, additive = found.ordered.copy(), layers.own[some], _additive(found) | found.replaced
    plain[found.ordered] = additive
    table = found.table.iloc[some]
    rows = replace(found.rows_from(table, None), values=found.signs_of_factors(table, own, plain))
    # Series can be expected to share the shocks of their time, and counts the depth at which they were taken.
    counts = 2 * np.count_nonzero(found.units.offset) > len(found.variables)
    known, expected = found.known(table), times_of(table.index) is not None or bool(counts)
    factors = Factors.fit(rows, known, plain, (), force, expected=expected)
    if factors is None:
        return None
    # Coded columns, and those too short to have taken part, are regressed on the draws.
    drawn, spread = factors.draws(rows.values, known), np.nanstd(own, axis=0).clip(1e-9)
    loadings = regress(own - np.nanmean(own, axis=0), drawn - drawn.mean(axis=0))
    fitted, units = factors.feature_loadings[: plain.sum()], factors.spread[: plain.sum()]
    took_part = np.abs(fitted).max(axis=1) > 1e-6
    places = np.flatnonzero(additive)[took_part]
    loadings[places], spread[places] = (units[:, None] * fitted)[took_part], units[took_part]
    return replace(factors, loadings=loadings, correlations=loadings / spread[:, None])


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
    """Factors of how far out the columns lie, in all that is left."""
    rows, p = found.rows_from(found.table, layers).take(some), len(found.variables)
    known = found.known(found.table, layers.factors).iloc[some]
    if not _far_out_together(rows.values[:, found.ordered], orthonormal_terms(known)):
        return None
    return Factors.fit(rows, known, np.zeros(p, bool), U_CURVES[: 1 if p > WIDE else None])


def _far_out_together(values: Floats, known: Floats | None) -> bool:
    """Whether the squares of the normal scores correlate by half more than a Gaussian copula has them do.

    There the correlation of two squares is the square of the correlation.
    """
    n, p = values.shape
    lines = normal_scores(values).T
    both = np.stack([lines, lines**2])
    both = np.nan_to_num(both - np.nanmean(both, axis=2, keepdims=True))
    both[1] -= both[0] * (np.vecdot(*both) / np.vecdot(both[0], both[0]).clip(1e-9))[:, None]
    both = both if known is None else both - both @ known @ known.T / n
    lines, squares = both / np.linalg.norm(both, axis=2, keepdims=True).clip(1e-3)
    gaussian = np.square(lines @ lines.T).sum() - p - p * (p - 1) / n
    return bool(np.square(squares.sum(axis=0)).sum() - np.square(squares).sum() > 1.5 * gaussian)
