"""How one column is placed on the line where its basis functions live, and integrated over."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from adefgm.arrays import Floats

FEW_VALUES = 32
"""A column with at most this many distinct values, each repeated, is summed over exactly."""
ATOM_SHARE = 0.05
"""In other columns, a value holding this share of the rows (the zeros of rainfall) is a node too."""
MOST_KNOTS, TAIL_KNOTS = 50_000, 1_000
"""Of a column with more values, an axis keeps an even share and both tails, and interpolates between them."""


@dataclass(frozen=True, eq=False)
class Axis:
    """A monotone map from a column's values to positions, with a base measure of mass one.

    The measure has a point mass at each heavily repeated value and spreads the rest over `domain`,
    uniformly or as a standard normal.
    """

    values: Floats
    positions: Floats
    domain: tuple[float, float]
    atoms: Floats
    atom_mass: Floats
    atom_spans: Floats
    """(k, 2): the stretches of the domain that ranking collapsed into atoms."""
    normal: bool = False
    form: Literal["basis", "indicators", "line"] = "basis"
    """The column's features: the basis's own, an indicator of each level, or only its standardised value."""

    @property
    def discrete(self) -> bool:
        return bool(self.atom_mass.sum() > 1 - 1e-9)

    def position(self, values: Floats) -> Floats:
        """Values beyond those learned from take the nearest end; NaN stays NaN, and so does a new level."""
        unknown = ~np.isin(values, self.values) if self.form == "indicators" else np.isnan(values)
        return np.where(unknown, np.nan, np.interp(values, self.values, self.positions))

    def value(self, positions: Floats) -> Floats:
        return np.interp(positions, self.positions, self.values)

    def quadrature(self, fractions: Floats) -> tuple[Floats, Floats, Floats]:
        """Nodes, weights and cell widths: the atoms, then a node at each fraction of what they leave."""
        if self.discrete:
            return self.atoms, self.atom_mass, np.zeros_like(self.atoms)
        low, high = self.domain
        stretches = np.concatenate([[low], self.atom_spans.ravel().clip(low, high), [high]]).reshape(-1, 2)
        reached = np.diff(stretches).cumsum()
        stretch = np.searchsorted(reached, fractions * reached[-1])
        nodes = stretches[stretch, 1] - (reached[stretch] - fractions * reached[-1])
        width = reached[-1] / len(nodes)
        weights = np.exp(-(nodes**2) / 2) if self.normal else np.ones(len(nodes))
        return (
            np.concatenate([self.atoms, nodes]),
            np.concatenate([self.atom_mass, weights * (1 - self.atom_mass.sum()) / weights.sum()]),
            np.concatenate([np.zeros_like(self.atoms), np.full(len(nodes), width)]),
        )


def rank_axis(column: Floats) -> Axis:
    """Position is the mid-rank in (0, 1). `column` holds the observed values only."""
    values, counts = np.unique(column, return_counts=True)
    shares = counts / len(column)
    ranks = np.cumsum(shares) - shares / 2
    few = len(values) <= min(FEW_VALUES, max(2, len(column) / 3))
    atom = few | ((shares >= ATOM_SHARE) & (counts >= 3))
    spans = ranks[atom, None] + shares[atom, None] * np.array([-0.5, 0.5])
    knots = atom | (len(values) <= MOST_KNOTS)
    knots[:: 1 + len(values) // MOST_KNOTS] = knots[:TAIL_KNOTS] = knots[-TAIL_KNOTS:] = True
    return Axis(values[knots], ranks[knots], (0.0, 1.0), ranks[atom], shares[atom], spans)


def normal_axis(column: Floats) -> Axis:
    """Position is the normal score. Nodes are even in the score: even in rank they miss the tails."""
    ranked = rank_axis(column)
    reach = float(-ndtri(0.5 / len(column))) + 0.75
    return replace(
        ranked,
        positions=ndtri(ranked.positions),
        domain=(-reach, reach),
        atoms=ndtri(ranked.atoms),
        atom_spans=ndtri(ranked.atom_spans.clip(ndtr(-reach - 1), ndtr(reach + 1))),
        normal=True,
    )


def linear_axis(column: Floats, origin: float, unit: float, margin: float = 0.0) -> Axis:
    """Position is (value - origin) / unit, on the column's range widened by `margin` units."""
    ranked = rank_axis(column)
    positions = (ranked.values - origin) / unit
    return replace(
        ranked,
        positions=positions,
        domain=(float(positions[0] - margin), float(positions[-1] + margin)),
        atoms=(ranked.value(ranked.atoms) - origin) / unit,
        atom_spans=np.empty((0, 2)),
    )


def nominal_axis(column: Floats) -> Axis:
    """Position is the number of the level among those that occur. Every level is summed over exactly."""
    values, counts = np.unique(column, return_counts=True)
    positions = np.arange(len(values), dtype=float)
    return Axis(
        values, positions, (0.0, 1.0), positions, counts / len(column), np.empty((0, 2)), form="indicators"
    )


def straight_axis(column: Floats) -> Axis:
    """Position is asinh of half the standardised value, so that a long tail needs few quadrature nodes."""
    plain = linear_axis(column, column.mean(), 2 * column.std() or 1.0, margin=0.375)
    low, high = np.arcsinh(plain.domain)
    return replace(
        plain,
        positions=np.arcsinh(plain.positions),
        domain=(low, high),
        atoms=np.arcsinh(plain.atoms),
        form="line",
    )
