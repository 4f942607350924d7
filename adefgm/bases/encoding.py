"""A basis together with what it learned from a table, so that new rows get the same features."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from adefgm.arrays import Floats
from adefgm.bases.axes import Axis
from adefgm.bases.basis import Basis
from adefgm.errors import DataError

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


@dataclass(frozen=True, eq=False)
class Encoding:
    """Variable s has the D features (basis.features(axes[s].position(x)) - shift[s]) @ mixing[s]."""

    basis: Basis
    axes: tuple[Axis, ...]
    shift: Floats
    mixing: Floats
    means: Floats
    """p x D: the features' means on the table. They stand in for a missing cell."""
    _grids: dict[tuple[int, type], Grid] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def terms(self) -> Floats:
        """The pair terms M_l, r x d x d."""
        return self.basis.pair_terms

    def at(self, variable: int, positions: Floats) -> Floats:
        """One variable's features at the given positions, along a new last axis."""
        return (self.basis.features(positions) - self.shift[variable]) @ self.mixing[variable]

    def pair_features(self, variable: int, values: Floats) -> Floats:
        """The d features that one variable's edges use, at values in its own units."""
        return self.at(variable, self.axes[variable].position(values))[..., : self.terms.shape[1]]

    def features(self, values: Floats, dtype: type = np.float32) -> Floats:
        """p x D x n features of an n x p table. Single precision is enough for fitting, and twice as fast."""
        features: Floats = np.empty((*self.means.shape, len(values)), dtype)
        for variable, axis in enumerate(self.axes):
            order = np.argsort(values[:, variable])  # interpolating in order is several times faster
            positions = axis.position(values[order, variable])
            seen = np.count_nonzero(~np.isnan(positions))
            features[variable][:, order[:seen]] = self.at(variable, positions[:seen]).T
            features[variable][:, order[seen:]] = self.means[variable][:, None]
        return features

    def grid(self, n_nodes: int, dtype: type = np.float32, rng: np.random.Generator | None = None) -> Grid:
        """Midpoint rules, or with `rng` the paper's Monte-Carlo rule of uniformly drawn nodes."""
        if rng is not None:
            return self._grid_at(np.sort(rng.random(n_nodes)), dtype)
        if (n_nodes, dtype) not in self._grids:
            self._grids[n_nodes, dtype] = self._grid_at((np.arange(n_nodes) + 0.5) / n_nodes, dtype)
        return self._grids[n_nodes, dtype]

    def _grid_at(self, fractions: Floats, dtype: type) -> Grid:
        rules = [axis.quadrature(fractions) for axis in self.axes]
        shape = (len(rules), max(len(nodes) for nodes, _, _ in rules))
        positions, widths, log_weights = np.empty(shape), np.zeros(shape), np.full(shape, NO_WEIGHT)
        for variable, (nodes, weights, cells) in enumerate(rules):
            positions[variable] = nodes[0]
            positions[variable, : len(nodes)] = nodes
            widths[variable, : len(nodes)] = cells
            log_weights[variable, : len(nodes)] = np.log(weights)
        features = (self.basis.features(positions) - self.shift[:, None]) @ self.mixing
        return Grid(positions, widths, log_weights.astype(dtype), features.astype(dtype))


def encode(basis: Basis, values: Floats, centre: bool = True) -> Encoding:
    """Learn the basis's axes and scaling from an n x p table with NaN for missing cells.

    Centring speeds up the solver and leaves the model as it is, provided the node terms span the
    pair features and are not penalised.
    """
    axes, means, mixings = [], [], []
    last_positions = np.empty(0)
    for column in values.T:
        observed = column[~np.isnan(column)]
        if len(observed) == 0:  # possible in a subsample; a constant is just as isolated
            observed = np.zeros(1)
        axis = basis.axis(observed)
        positions = axis.position(np.sort(observed))
        if not np.array_equal(positions, last_positions):  # ranks without ties are the same in every column
            last_positions, features = positions, basis.features(positions)
            if not np.isfinite(features).all():
                raise DataError("The basis gave a feature that is not a finite number. Check its `features`.")
            centred = features - features.mean(axis=0)
            mixing = _whitening(centred) if basis.orthonormal else np.eye(features.shape[1])
        axes.append(axis)
        means.append(features.mean(axis=0))
        mixings.append(mixing)
    mean = np.array(means)
    encoding = Encoding(basis, tuple(axes), np.zeros_like(mean), np.array(mixings), mean)
    return (
        replace(encoding, shift=mean, means=np.zeros_like(mean)) if centre or basis.orthonormal else encoding
    )


def _whitening(centred: Floats) -> Floats:
    """Gram-Schmidt in the features' order. A feature that the earlier ones span becomes zero."""
    covariance = centred.T @ centred / len(centred)
    mixing = np.eye(len(covariance))
    for k in range(len(covariance)):
        mixing[:, k] -= mixing[:, :k] @ (mixing[:, :k].T @ covariance[:, k])
        variance = mixing[:, k] @ covariance @ mixing[:, k]
        mixing[:, k] *= variance**-0.5 if variance > 1e-4 * covariance[k, k] + 1e-20 else 0.0
    return mixing
