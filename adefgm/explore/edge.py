"""One edge up close: its interaction surface, what it does to a distribution, and its kind in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from adefgm.additive.model import AdditiveModel
from adefgm.arrays import Floats
from adefgm.bases.encoding import Encoding
from adefgm.errors import DataError
from adefgm.explore.curves import Curve, curves_of
from adefgm.explore.kinds import kinds_from, link_parts
from adefgm.explore.local import (
    N_NODES,
    Reading,
    column_of,
    fit_local,
    local_encoding,
    neighbours_of,
    reading_of,
)
from adefgm.explore.shapes import describe_curve, shows_mean, shows_spread
from adefgm.results import Result

LEVELS = (0.1, 0.5, 0.9)
"""The quantiles that stand for low, middle and high."""
MOST_LEVELS_COMPARED = 6
FITTED_ROWS = 10_000
"""Enough for the pictures of a link."""
SURFACE_QUANTILES = ndtr(np.linspace(-2.5, 2.5, 61))


@dataclass(frozen=True, eq=False)
class EdgeView:
    """x is the source and y the target, each in the units of its reading."""

    readings: tuple[Reading, Reading]
    points: Floats
    """The rows that have both, as columns x and y."""
    x: Floats
    y: Floats
    surface: Floats
    """f(x[i], y[j]), less its mean along each axis: how much likelier the pair makes that combination."""
    levels: Floats
    """A low, a middle and a high x, without repeats; or the commonest levels of an unordered category."""
    outcomes: Floats
    probabilities: Floats
    """Levels x outcomes: y's distribution at each level, its other neighbours being typical."""
    shares: Floats
    """In the order of `adefgm.explore.kinds.KINDS`."""
    sentence: str


def inspect_edge(
    network: Result, table: pd.DataFrame | Floats, source: str, target: str, returns: bool = False
) -> EdgeView:
    """`table` is the one that `network` was fitted to. The view is of its rows less their background."""
    s, t = column_of(network, source), column_of(network, target)
    neighbours = neighbours_of(network, t)
    if s not in neighbours:
        raise DataError(f"{source} and {target} are not linked in this network. Choose one of its edges.")
    values = network.rows.values
    # Plain correlation holds nothing else fixed, so neither does its picture.
    others = [] if network.weight_name == "correlation" else neighbours[neighbours != s].tolist()
    columns = [t, s, *others]
    local = fit_local(local_encoding(network, columns), network.rows.thinned(FITTED_ROWS).values[:, columns])

    across, up = reading_of(network, s, returns), reading_of(network, t, returns)
    levels = _levels(values[:, s], across)
    rows = np.full((len(levels), len(columns)), np.nan)
    rows[:, 1] = levels
    outcomes, probabilities = local.distribution(rows)

    model = AdditiveModel(local.encoding, local.coefficients, np.array([1]), values[:, columns], N_NODES)
    x, left = _side(local.encoding, 1, values[:, s], across)
    y, right = _side(local.encoding, 0, values[:, t], up)
    # A model's block is the mean of a pair's two regressions, and only one was fitted here.
    surface = left @ (2 * model.block(1, 0)) @ right.T
    kinds = kinds_from(link_parts(model, np.array([[1, 0]])), network.rows.nominal[None, [s, t]])
    points = values[:, [s, t]]
    points = points[~np.isnan(points).any(axis=1)]
    if across.ordered or up.ordered:
        sentence = _describe(network, *((s, t) if up.ordered else (t, s)), returns)
    else:
        sentence = _describe_pairing(across, up, x, y, surface, points)
    if across.own or up.own:
        sentence = f"With the background taken out: {sentence[0].lower()}{sentence[1:]}"
    return EdgeView(
        readings=(across, up),
        points=points * (across.factor, up.factor),
        x=x * across.factor,
        y=y * up.factor,
        surface=surface,
        levels=levels * across.factor,
        outcomes=outcomes * up.factor,
        probabilities=probabilities,
        shares=kinds.shares[0],
        sentence=sentence,
    )


def _levels(column: Floats, reading: Reading) -> Floats:
    column = column[~np.isnan(column)]
    if not reading.ordered:
        levels, counts = np.unique(column, return_counts=True)
        return np.sort(levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS_COMPARED]])
    levels = np.unique(np.quantile(column, LEVELS, method="nearest"))
    # A column that is nearly always the same is compared with its extremes.
    return levels if len(levels) > 1 else np.unique([column.min(), *levels, column.max()])


def _side(encoding: Encoding, variable: int, column: Floats, reading: Reading) -> tuple[Floats, Floats]:
    """The values along one side of the surface, and their centred features. A category has all its levels."""
    column = column[~np.isnan(column)]
    sample = column if reading.levels else np.quantile(column, SURFACE_QUANTILES, method="nearest")
    distinct, counts = np.unique(sample, return_counts=True)
    features = encoding.pair_features(variable, distinct)
    return distinct, features - np.average(features, axis=0, weights=counts)


def _describe_pairing(
    category: Reading, other: Reading, x: Floats, y: Floats, surface: Floats, points: Floats
) -> str:
    """Of two categories without an order, whose levels are `x` and `y`."""
    counts = np.histogram2d(points[:, 0], points[:, 1], [np.append(x, np.inf), np.append(y, np.inf)])[0]
    # Weighing by the rows keeps a rare pair of levels from speaking for the link.
    i, j = np.unravel_index(np.argmax(surface * counts), surface.shape)
    return (
        f"In this link, some levels go together. Above all, {other.name} is more often "
        f"{other.word(y[j])} where {category.name} is {category.word(x[i])}."
    )


def _describe(network: Result, s: int, t: int, returns: bool) -> str:
    """The target along the source, or the reverse if only that has a curve, as when the source is a U."""

    def curve_of(node: int, along: int) -> Curve:
        alone = network.weight_name == "correlation"
        given = [along] if alone else neighbours_of(network, node).tolist()
        return curves_of(network, node, given, returns, [along])[along]

    curve = curve_of(t, s)
    directed = bool(network.effects.directed[np.isin(network.pairs, [s, t]).all(axis=1)][0])
    if not (directed or shows_mean(curve)) and curve.across.ordered and shows_mean(back := curve_of(s, t)):
        # A U one way round is a wider spread the other way round. A plain U is the simpler account.
        curve = curve if shows_spread(back) and shows_spread(curve) else back
    shape, words = describe_curve(curve, directed)
    return words + (". The surface shows how they depend on each other." if shape == "other" else ".")
