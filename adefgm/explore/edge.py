"""One edge up close: its interaction surface, what it does to a distribution, and its kind in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from adefgm.arrays import Floats
from adefgm.bases.encoding import Encoding
from adefgm.errors import DataError
from adefgm.explore.kinds import EdgeKinds, edge_kinds
from adefgm.explore.local import Reading, column_of, fit_local, local_encoding, neighbours_of, reading_of
from adefgm.results import Result

LEVELS = (0.1, 0.5, 0.9)
"""The quantiles that stand for low, middle and high."""
MOST_LEVELS_COMPARED = 6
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
    local = fit_local(local_encoding(network, columns), values[:, columns], len(columns) - 1)

    across, up = reading_of(network, s, returns), reading_of(network, t, returns)
    levels = _levels(values[:, s], across)
    rows = np.full((len(levels), len(columns)), np.nan)
    rows[:, 1] = levels
    outcomes, probabilities = local.distribution(rows)

    if network.model is None:
        encoding, ends, block = local.encoding, (1, 0), local.coefficients.blocks(local.encoding.terms)[0].T
    else:
        encoding, ends, block = network.model.encoding, (s, t), network.model.block(s, t)
    x, left = _side(encoding, ends[0], values[:, s], across)
    y, right = _side(encoding, ends[1], values[:, t], up)
    surface, kinds = left @ block @ right.T, edge_kinds(network, np.array([[s, t]]))
    points = values[:, [s, t]]
    points = points[~np.isnan(points).any(axis=1)]
    if across.ordered and up.ordered:
        sentence = _describe(kinds, source, target, network.model is not None)
    elif across.ordered:
        sentence = _describe_category(up, across, y, x, surface.T, points[:, ::-1])
    else:
        sentence = _describe_category(across, up, x, y, surface, points)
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


def _describe_category(
    category: Reading, other: Reading, x: Floats, y: Floats, surface: Floats, points: Floats
) -> str:
    """`x` holds the levels of the unordered `category`, which is first in `surface` and in `points`."""
    if not other.ordered:
        counts = np.histogram2d(points[:, 0], points[:, 1], [np.append(x, np.inf), np.append(y, np.inf)])[0]
        # Weighing by the rows keeps a rare pair of levels from speaking for the link.
        i, j = np.unravel_index(np.argmax(surface * counts), surface.shape)
        return (
            f"In this link, some levels go together. Above all, {other.name} is more often "
            f"{other.word(y[j])} where {category.name} is {category.word(x[i])}."
        )
    steps = np.arange(len(y)) - (len(y) - 1) / 2
    slopes = surface @ steps / np.linalg.norm(steps)
    if np.square(slopes).sum() < np.square(surface - surface.mean(axis=1, keepdims=True)).sum() / 2:
        return f"In this link, mostly the spread or shape of {other.name} differs by {category.name}."
    high, low = ("highest", "lowest") if len(x) > 2 else ("higher", "lower")
    return (
        f"In this link, {other.name} tends to be {high} where {category.name} is "
        f"{category.word(x[slopes.argmax()])}, and {low} where it is {category.word(x[slopes.argmin()])}."
    )


def _describe(kinds: EdgeKinds, source: str, target: str, sees_curves: bool) -> str:
    (trend, bend_of_target), (bend_of_source, size) = kinds.parts[0]
    together = f"{source} and {target} rise and fall together"
    moving = together if trend > 0 else f"one of {source} and {target} falls as the other rises"
    if not sees_curves:
        return f"In this link, {moving}. This estimator can see no other kind of dependence."
    if kinds.shares[0, 0] > 0.995:
        return f"In this link, {moving}. The fit finds no shared volatility or other shape in it."
    if kinds.main[0] == 0:
        meaning = moving
    elif kinds.main[0] == 1:
        outcome = "the other tends to be too" if size > 0 else "the other tends to be near its own"
        meaning = f"when one of {source} and {target} is far from its middle, {outcome}"
    elif max(bend_of_target**2, bend_of_source**2) > kinds.shares[0, 2] / 2:
        level, extreme = (source, target) if abs(bend_of_target) > abs(bend_of_source) else (target, source)
        side = "high" if max(bend_of_target, bend_of_source, key=abs) > 0 else "low"
        meaning = f"{level} tends to be {side} when {extreme} is far from its middle, on either side"
    else:
        meaning = f"{source} and {target} depend on each other in a curved way, which the surface shows"
    # Rounding the running total makes the three add up to 100%.
    moving_share, size_share, other_share = np.diff(kinds.shares[0, :3].cumsum().round(2), prepend=0)
    return (
        f"For the most part, {meaning}. The link is {moving_share:.0%} moving "
        f"{'together' if trend >= 0 else 'oppositely'}, {size_share:.0%} shared volatility "
        f"and {other_share:.0%} another shape."
    )
