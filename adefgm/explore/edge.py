"""One edge up close: its interaction surface, what it does to a distribution, and its kind in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from adefgm.arrays import Floats
from adefgm.bases.encoding import Encoding
from adefgm.errors import DataError
from adefgm.explore.kinds import EdgeKinds, edge_kinds
from adefgm.explore.local import column_of, fit_local, local_encoding, neighbours_of
from adefgm.results import Network

LEVELS = (0.1, 0.5, 0.9)
"""The quantiles that stand for low, middle and high."""
SURFACE_QUANTILES = ndtr(np.linspace(-2.5, 2.5, 61))


@dataclass(frozen=True, eq=False)
class EdgeView:
    """Everything is in the data's own units; x is the source and y the target."""

    source: str
    target: str
    points: Floats
    """The rows that have both, as columns x and y."""
    x: Floats
    y: Floats
    surface: Floats
    """f(x[i], y[j]), less its mean along each axis: how much likelier the pair makes that combination."""
    levels: Floats
    """A low, a middle and a high x, without repeats."""
    outcomes: Floats
    probabilities: Floats
    """Levels x outcomes: y's distribution at each level, its other neighbours being typical."""
    shares: Floats
    """In the order of `adefgm.explore.kinds.KINDS`."""
    sentence: str


def inspect_edge(network: Network, table: pd.DataFrame | Floats, source: str, target: str) -> EdgeView:
    """`table` is the one that `network` was fitted to."""
    s, t = column_of(network, source), column_of(network, target)
    neighbours = neighbours_of(network, t)
    if s not in neighbours:
        raise DataError(f"{source} and {target} are not linked in this network. Choose one of its edges.")
    values = network.rows.values
    # Plain correlation holds nothing else fixed, so neither does its picture.
    others = [] if network.weight_name == "correlation" else neighbours[neighbours != s].tolist()
    columns = [t, s, *others]
    local = fit_local(local_encoding(network, columns), values[:, columns], len(columns) - 1)

    levels = np.unique(np.nanquantile(values[:, s], LEVELS, method="nearest"))
    if len(levels) == 1:  # a column that is nearly always the same
        levels = np.unique([np.nanmin(values[:, s]), *levels, np.nanmax(values[:, s])])
    rows = np.full((len(levels), len(columns)), np.nan)
    rows[:, 1] = levels
    outcomes, probabilities = local.distribution(rows)

    if network.model is None:
        block = local.coefficients.blocks(local.encoding.terms)[0].T
        x, y, surface = _surface(local.encoding, 1, 0, block, values[:, [s, t]])
    else:
        x, y, surface = _surface(network.model.encoding, s, t, network.model.block(s, t), values[:, [s, t]])
    kinds = edge_kinds(network, np.array([[s, t]]))
    points = values[:, [s, t]]
    return EdgeView(
        source=source,
        target=target,
        points=points[~np.isnan(points).any(axis=1)],
        x=x,
        y=y,
        surface=surface,
        levels=levels,
        outcomes=outcomes,
        probabilities=probabilities,
        shares=kinds.shares[0],
        sentence=_describe(kinds, source, target, network.model is not None),
    )


def _surface(
    encoding: Encoding, s: int, t: int, block: Floats, pair: Floats
) -> tuple[Floats, Floats, Floats]:
    sides = []
    for variable, column in zip((s, t), pair.T, strict=True):
        quantiles = np.nanquantile(column, SURFACE_QUANTILES, method="nearest")
        features = encoding.pair_features(variable, quantiles)
        distinct, first = np.unique(quantiles, return_index=True)
        sides.append((distinct, (features - features.mean(axis=0))[first]))
    (x, left), (y, right) = sides
    return x, y, left @ block @ right.T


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
    moving_share, size_share, other_share = np.diff(kinds.shares[0].cumsum().round(2), prepend=0)
    return (
        f"For the most part, {meaning}. The link is {moving_share:.0%} moving "
        f"{'together' if trend >= 0 else 'oppositely'}, {size_share:.0%} shared volatility "
        f"and {other_share:.0%} another shape."
    )
