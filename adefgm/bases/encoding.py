"""A basis together with what it learned from a table, so that new rows get the same features."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases.axes import Axis, nominal_axis, straight_axis
from adefgm.bases.basis import Basis, all_products
from adefgm.constants import MOST_LEVELS
from adefgm.errors import DataError
from adefgm.table.rows import Rows

NO_WEIGHT = -1e4
"""The log weight of the nodes that pad short rules. Finite, so that products with it stay finite."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Every variable's quadrature rule, padded to m nodes. Arrays are p x m."""

    positions: Floats
    widths: Floats
    """The cell that each node stands for; zero where the node is one exact value."""
    log_weights: Floats
    features: Floats
    """p x m x D."""

    @cached_property
    def lengths(self) -> Ints:
        """Each variable's number of nodes before the padding."""
        return np.count_nonzero(self.log_weights > NO_WEIGHT, axis=1)


@dataclass(frozen=True, eq=False)
class Encoding:
    """Variable s has the D features (basis.features(axes[s].position(x)) - shift[s]) @ mixing[s]."""

    basis: Basis
    axes: tuple[Axis, ...]
    shift: Floats
    mixing: Floats
    means: Floats
    """p x D: the features' means on the table. They stand in for a missing cell."""
    _grids: dict[tuple[tuple[int, ...], type], Grid] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def terms(self) -> Floats:
        """The pair terms M_l, r x d x d."""
        return self.basis.pair_terms

    @cached_property
    def live(self) -> Bools:
        """p x d: the pair features that are not zero throughout."""
        return np.asarray(self.mixing[:, :, : self.terms.shape[1]].any(axis=1))

    @cached_property
    def starts(self) -> Ints:
        """p + 1 offsets: variable s has the rows starts[s] to starts[s + 1] of `pair_matrix`."""
        return np.concatenate([[0], self.live.sum(axis=1).cumsum()])

    @cached_property
    def orders(self) -> Ints:
        """For each row of `pair_matrix`, the feature's number in the basis or among the levels, from 0."""
        return np.nonzero(self.live)[1]

    def pair_matrix(self, values: Floats, dtype: type = np.float32) -> Floats:
        """F x n: the pair features of an n x p table. A column that is constant has none."""
        matrix: Floats = np.empty((self.starts[-1], len(values)), dtype)
        evaluate = _Evaluator(self.basis)
        for variable, axis in enumerate(self.axes):
            own, live = (
                matrix[self.starts[variable] : self.starts[variable + 1]],
                np.flatnonzero(self.live[variable]),
            )
            order = np.argsort(values[:, variable])  # interpolating in order is several times faster
            positions = axis.position(values[order, variable])
            seen = ~np.isnan(positions)
            centred = evaluate(axis, positions[seen]) - self.shift[variable]
            own[:, order[seen]] = self.mixing[variable][:, live].T @ centred.T
            own[:, order[~seen]] = self.means[variable, live, None]
        return matrix

    @property
    def given_basis(self) -> Basis:
        return self.basis.inner if isinstance(self.basis, Widened) else self.basis

    def at(self, variable: int, positions: Floats) -> Floats:
        """One variable's features at the given positions, along a new last axis."""
        return (_features(self.basis, self.axes[variable], positions) - self.shift[variable]) @ self.mixing[
            variable
        ]

    def pair_features(self, variable: int, values: Floats) -> Floats:
        """The d features that one variable's edges use, at values in its own units."""
        return self.at(variable, self.axes[variable].position(values))[..., : self.terms.shape[1]]

    def features(self, values: Floats, dtype: type = np.float32, width: int | None = None) -> Floats:
        """p x D x n features of an n x p table, or the first `width` of them.

        Single precision is enough for fitting, and twice as fast.
        """
        features: Floats = np.empty((*self.means[:, :width].shape, len(values)), dtype)
        evaluate = _Evaluator(self.basis)
        for variable, axis in enumerate(self.axes):
            order = np.argsort(values[:, variable])  # interpolating in order is several times faster
            positions = axis.position(values[order, variable])
            seen = ~np.isnan(positions)
            own = (
                self.mixing[variable, :, :width].T
                @ (evaluate(axis, positions[seen]) - self.shift[variable]).T
            )
            features[variable][:, order[seen]] = own
            features[variable][:, order[~seen]] = self.means[variable, :width, None]
        return features

    def grid(
        self, n_nodes: int | Ints, dtype: type = np.float32, rng: np.random.Generator | None = None
    ) -> Grid:
        """Midpoint rules, of one size or of one for each variable. `rng` gives the paper's random rule."""
        sizes = tuple(np.broadcast_to(n_nodes, len(self.axes)).tolist())
        if rng is not None:
            return self._grid_at([np.sort(rng.random(sizes[0]))] * len(sizes), dtype)
        if (sizes, dtype) not in self._grids:
            self._grids[sizes, dtype] = self._grid_at([(np.arange(m) + 0.5) / m for m in sizes], dtype)
        return self._grids[sizes, dtype]

    def _grid_at(self, fractions: list[Floats], dtype: type) -> Grid:
        rules = [axis.quadrature(own) for axis, own in zip(self.axes, fractions, strict=True)]
        shape = (len(rules), max(len(nodes) for nodes, _, _ in rules))
        positions, widths, log_weights = np.empty(shape), np.zeros(shape), np.full(shape, NO_WEIGHT)
        for variable, (nodes, weights, cells) in enumerate(rules):
            positions[variable] = nodes[0]
            positions[variable, : len(nodes)] = nodes
            widths[variable, : len(nodes)] = cells
            log_weights[variable, : len(nodes)] = np.log(weights)
        features = self.basis.features(positions)
        for variable, axis in enumerate(self.axes):
            if axis.form != "basis":
                features[variable] = _features(self.basis, axis, positions[variable])
        features = (features - self.shift[:, None]) @ self.mixing
        return Grid(positions, widths, log_weights.astype(dtype), features.astype(dtype))


@dataclass(frozen=True)
class Widened(Basis):
    """Another basis with room for `width` pair features, which the indicators of a category need.

    The features that it adds are zero. With `every_product`, each product of two is a pair term.
    """

    inner: Basis
    width: int
    every_product: bool

    def axis(self, column: Floats) -> Axis:
        return self.inner.axis(column)

    def features(self, position: Floats) -> Floats:
        own, d = self.inner.features(position), self._inner_width
        wide = np.zeros((*position.shape, self.width + max(own.shape[-1] - d, 1)))
        wide[..., :d], wide[..., self.width : self.width + own.shape[-1] - d] = own[..., :d], own[..., d:]
        return wide

    @cached_property
    def _inner_width(self) -> int:
        return self.inner.pair_terms.shape[1]

    @property
    def pair_terms(self) -> Floats:
        return all_products(self.width) if self.every_product else self.inner.pair_terms

    @property
    def n_quadrature_nodes(self) -> int:
        return self.inner.n_quadrature_nodes


def encode(basis: Basis, rows: Rows, centre: bool = True, for_tests: bool = False) -> Encoding:
    """Learn each column's axis and the scaling of its features.

    Centring speeds up the solver and leaves the model as it is, provided the node terms span the
    pair features and are not penalised. `for_tests` makes the features orthonormal, with all their products.
    """
    orthonormal, categories = basis.orthonormal or for_tests, bool(rows.nominal.any())
    axes = tuple(
        (nominal_axis if nominal else straight_axis if straight else basis.axis)(_observed(column))
        for column, nominal, straight in zip(rows.values.T, rows.nominal, rows.straight, strict=True)
    )
    if for_tests or categories or rows.straight.any():
        contrasts = [min(len(axis.values), MOST_LEVELS) - 1 for axis in axes if axis.form == "indicators"]
        basis = Widened(basis, max([basis.pair_terms.shape[1], *contrasts]), for_tests or categories)

    means, mixings, evaluate, last = [], [], _Evaluator(basis), np.empty(0)
    for column, axis in zip(rows.values.T, axes, strict=True):
        features = evaluate(axis, axis.position(np.sort(_observed(column))))
        if features is not last:
            if not np.isfinite(features).all():
                raise DataError("The basis gave a feature that is not a finite number. Check its `features`.")
            last, mean = features, features.mean(axis=0)
            mixing = _whitening(features - mean) if orthonormal or axis.form != "basis" else np.eye(len(mean))
        means.append(mean)
        mixings.append(mixing)
    centred = np.array([centre or orthonormal or axis.form != "basis" for axis in axes])[:, None]
    return Encoding(basis, axes, np.array(means) * centred, np.array(mixings), np.array(means) * ~centred)


def _observed(column: Floats) -> Floats:
    """A column can be empty in a subsample, and a constant is just as isolated."""
    seen = column[~np.isnan(column)]
    return seen if len(seen) else np.zeros(1)


class _Evaluator:
    """`_features` that keeps its last answer, since sorted ranks without ties are alike in every column."""

    def __init__(self, basis: Basis) -> None:
        self.basis, self.positions, self.features = basis, np.array([np.nan]), np.empty(0)

    def __call__(self, axis: Axis, positions: Floats) -> Floats:
        if axis.form != "basis":
            return _features(self.basis, axis, positions)
        if not np.array_equal(positions, self.positions):
            self.positions, self.features = positions, self.basis.features(positions)
        return self.features


def _features(basis: Basis, axis: Axis, positions: Floats) -> Floats:
    if axis.form == "basis":
        return basis.features(positions)
    assert isinstance(basis, Widened)
    features = np.zeros((*positions.shape, basis.n_features))
    if axis.form == "line":
        features[..., 0], features[..., basis.width] = np.sinh(positions), np.sinh(positions) ** 2
    else:
        # The commonest level is the baseline, and the rest follow by frequency, whatever they are called.
        places = np.argsort(np.argsort(-axis.atom_mass, kind="stable")).clip(max=basis.width)
        features[..., : basis.width] = places[positions.round().astype(int), None] == 1 + np.arange(
            basis.width
        )
    return features


def _whitening(centred: Floats) -> Floats:
    """Gram-Schmidt in the features' order. A feature that the earlier ones span becomes zero."""
    covariance = centred.T @ centred / len(centred)
    mixing = np.eye(len(covariance))
    for k in range(len(covariance)):
        mixing[:, k] -= mixing[:, :k] @ (mixing[:, :k].T @ covariance[:, k])
        variance = mixing[:, k] @ covariance @ mixing[:, k]
        mixing[:, k] *= variance**-0.5 if variance > 1e-4 * covariance[k, k] + 1e-20 else 0.0
    return mixing
