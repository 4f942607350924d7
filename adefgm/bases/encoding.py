"""A basis together with what it learned from a table, so that new rows get the same features.

    u_s(x) = (raw features at axis_s.position(x) - shift_s) @ mixing_s

The raw features are the basis's, or a category's indicators, or a line and its square.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from adefgm.arrays import Floats, Ints
from adefgm.bases.axes import Axis, nominal_axis, straight_axis
from adefgm.bases.basis import Basis
from adefgm.bases.grid import Grid, Rules
from adefgm.bases.layout import Layout, Shape
from adefgm.bases.ragged import Segments, classes
from adefgm.constants import MOST_LEVELS
from adefgm.errors import DataError
from adefgm.table.rows import Rows


@dataclass(frozen=True, eq=False)
class Column:
    axis: Axis
    shape: Shape
    shift: Floats
    mixing: Floats
    means: Floats
    """The features' means on the table. They stand in for a missing cell."""


@dataclass(frozen=True, eq=False)
class Encoding:
    basis: Basis
    columns: tuple[Column, ...]
    _rules: dict[tuple[int, int, type], Rules] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.basis.pair_terms, tuple(column.shape for column in self.columns))

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(column.axis for column in self.columns)

    @property
    def starts(self) -> Ints:
        """p + 1 offsets: variable s has the rows starts[s] to starts[s + 1] of `pair_matrix`."""
        return self.layout.pair.starts

    @property
    def orders(self) -> Ints:
        """For each row of `pair_matrix`, the feature's number in the basis or among the levels, from 0."""
        return np.array([order for column in self.columns for order in column.shape.orders], int)

    def at(self, variable: int, positions: Floats) -> Floats:
        """One variable's features at the given positions, along a new last axis."""
        column = self.columns[variable]
        return (_raw_features(self.basis, column.axis, positions) - column.shift) @ column.mixing

    def pair_features(self, variable: int, values: Floats) -> Floats:
        """The features that one variable's edges use, at values in its own units."""
        column = self.columns[variable]
        return self.at(variable, column.axis.position(values))[..., : len(column.shape.orders)]

    def features(self, values: Floats, dtype: type = np.float32) -> Floats:
        """The features of an n x p table, a row for each. Single precision is enough, and twice as fast."""
        return self._matrix(values, self.layout.features, dtype)

    def pair_matrix(self, values: Floats, dtype: type = np.float32) -> Floats:
        """F x n: only the pair features."""
        return self._matrix(values, self.layout.pair, dtype)

    def _matrix(self, values: Floats, segments: Segments, dtype: type) -> Floats:
        matrix: Floats = np.empty((segments.total, len(values)), dtype)
        evaluate = _Evaluator(self.basis)
        for variable, column in enumerate(self.columns):
            own = matrix[segments[variable]]
            order = np.argsort(values[:, variable])  # interpolating in order is several times faster
            positions = column.axis.position(values[order, variable])
            seen = ~np.isnan(positions)
            centred = evaluate(column.axis, positions[seen]) - column.shift
            own[:, order[seen]] = column.mixing[:, : len(own)].T @ centred.T
            own[:, order[~seen]] = column.means[: len(own), None]
        return matrix

    def grid(
        self, n_nodes: int | Ints, dtype: type = np.float32, rng: np.random.Generator | None = None
    ) -> Grid:
        """Midpoint rules, of one size or of one for each variable. `rng` gives the paper's random rule."""
        sizes = np.broadcast_to(n_nodes, len(self.columns)).tolist()
        if rng is None:
            rules = [self._midpoint_rule(variable, size, dtype) for variable, size in enumerate(sizes)]
        else:
            fractions = np.sort(rng.random(sizes[0]))
            rules = [self._rule(variable, fractions, dtype) for variable in range(len(sizes))]
        lengths = np.array([rule.n_nodes for rule in rules])
        alike = classes(self.layout.pair.sizes, self.layout.node.sizes, lengths)
        return Grid(tuple(Rules.joined([rules[variable] for variable in batch]) for batch in alike))

    def _midpoint_rule(self, variable: int, size: int, dtype: type) -> Rules:
        if (key := (variable, size, dtype)) not in self._rules:
            self._rules[key] = self._rule(variable, (np.arange(size) + 0.5) / size, dtype)
        return self._rules[key]

    def _rule(self, variable: int, fractions: Floats, dtype: type) -> Rules:
        positions, weights, widths = self.columns[variable].axis.quadrature(fractions)
        arrays: tuple[Floats, ...] = (
            positions,
            widths,
            np.log(weights).astype(dtype),
            self.at(variable, positions).astype(dtype),
        )
        return Rules(np.array([variable]), *(array[None] for array in arrays))


def encode(basis: Basis, rows: Rows, centre: bool = True, for_tests: bool = False) -> Encoding:
    """Learn each column's axis and the scaling of its features.

    Centring speeds up the solver and leaves the model as it is, provided the node terms span the
    pair features and are not penalised. `for_tests` makes the features orthonormal, whatever the basis.
    """
    columns, evaluate, last = [], _Evaluator(basis), np.empty(0)
    of_basis = basis.pair_terms.shape[1], basis.n_node_terms
    for values, nominal, straight in zip(rows.values.T, rows.nominal, rows.straight, strict=True):
        seen = _observed(values)
        axis = (nominal_axis if nominal else straight_axis if straight else basis.axis)(seen)
        raw = evaluate(axis, axis.position(np.sort(seen)))
        orthonormal = basis.orthonormal or for_tests or axis.form != "basis"
        if raw is not last:
            if not np.isfinite(raw).all():
                raise DataError("The basis gave a feature that is not a finite number. Check its `features`.")
            last, mean = raw, raw.mean(axis=0)
            mixing = _whitening(raw - mean) if orthonormal else np.eye(len(mean))
        d, q = (len(mean), len(mean)) if nominal else (1, 2) if straight else of_basis
        kept = np.flatnonzero(np.diagonal(mixing)[: max(d, q)])
        shape = Shape(tuple(kept[kept < d].tolist()), int((kept < q).sum()), bool(nominal))
        shift = mean * (centre or orthonormal)
        columns.append(Column(axis, shape, shift, mixing[:, kept], (mean - shift)[kept]))
    return Encoding(basis, tuple(columns))


def _observed(column: Floats) -> Floats:
    """A column can be empty in a subsample, and a constant is just as isolated."""
    seen = column[~np.isnan(column)]
    return seen if len(seen) else np.zeros(1)


class _Evaluator:
    """`_raw_features` that keeps its last answer: sorted ranks without ties are alike in every column."""

    def __init__(self, basis: Basis) -> None:
        self.basis, self.positions, self.features = basis, np.array([np.nan]), np.empty(0)

    def __call__(self, axis: Axis, positions: Floats) -> Floats:
        if axis.form != "basis":
            return _raw_features(self.basis, axis, positions)
        if not np.array_equal(positions, self.positions):
            self.positions, self.features = positions, self.basis.features(positions)
        return self.features


def _raw_features(basis: Basis, axis: Axis, positions: Floats) -> Floats:
    if axis.form == "basis":
        return basis.features(positions)
    if axis.form == "line":
        return np.sinh(positions)[..., None] ** [1, 2]
    # The commonest level is the baseline, and the rest follow by frequency, whatever they are called.
    places = np.argsort(np.argsort(-axis.atom_mass, kind="stable")).clip(max=MOST_LEVELS - 1)
    return np.eye(places.max() + 1)[places[positions.round().astype(int)], 1:]


def _whitening(centred: Floats) -> Floats:
    """Gram-Schmidt in the features' order. A feature that the earlier ones span becomes zero."""
    covariance = centred.T @ centred / len(centred)
    mixing = np.eye(len(covariance))
    for k in range(len(covariance)):
        mixing[:, k] -= mixing[:, :k] @ (mixing[:, :k].T @ covariance[:, k])
        variance = mixing[:, k] @ covariance @ mixing[:, k]
        mixing[:, k] *= variance**-0.5 if variance > 1e-4 * covariance[k, k] + 1e-20 else 0.0
    return mixing
