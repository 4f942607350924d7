"""An order of the columns that depends on their content alone."""

import hashlib
from dataclasses import replace
from functools import cached_property

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.arrays import Floats, Ints
from adefgm.bases.encoding import Encoding


def canonical_order(values: Floats) -> Ints:
    """`values[:, canonical_order(values)]` is the same table however its columns were arranged.

    Work that spends random numbers column by column does so in this order, so that reordering the
    columns only reorders the result.
    """
    columns = np.where(np.isnan(values), np.inf, values).T  # NaN has many bit patterns
    digests = [hashlib.blake2b(column.tobytes(), digest_size=16).hexdigest() for column in columns]
    return np.argsort(digests, kind="stable")


class Canonical:
    """A table and its encoding with the columns in canonical order, and conversions to and from it."""

    def __init__(self, encoding: Encoding, values: Floats) -> None:
        terms = encoding.terms.reshape(len(encoding.terms), -1)
        transposed = encoding.terms.transpose(0, 2, 1).reshape(terms.shape)
        self._swap = transposed @ np.linalg.pinv(terms)
        """Turns a pair's coefficients into those of the same function with its ends swapped."""
        symmetric = np.allclose(self._swap @ terms, transposed) and np.allclose(self._swap, self._swap.T)
        # A basis that treats a pair's ends differently makes the order part of the model.
        self.order = canonical_order(values) if symmetric else np.arange(values.shape[1])
        self.place = np.argsort(self.order)
        self.values = values[:, self.order]
        self.encoding = replace(
            encoding,
            axes=tuple(encoding.axes[column] for column in self.order),
            shift=encoding.shift[self.order],
            mixing=encoding.mixing[self.order],
            means=encoding.means[self.order],
        )

    @cached_property
    def positions(self) -> Floats:
        """p x n, NaN where a cell is missing."""
        return np.array([a.position(x) for a, x in zip(self.encoding.axes, self.values.T, strict=True)])

    def restored(self, coefficients: Coefficients) -> Coefficients:
        """Coefficients for the canonical order, rewritten for the table's own."""
        return self._renamed(coefficients, self.order)

    def arranged(self, coefficients: Coefficients) -> Coefficients:
        """The reverse of `restored`."""
        return self._renamed(coefficients, self.place)

    def _renamed(self, coefficients: Coefficients, names: Ints) -> Coefficients:
        source, target = (names[end] for end in coefficients.ends)
        swapped = coefficients.edge @ self._swap.round(12).astype(coefficients.edge.dtype)
        edge = np.where((source > target)[:, None], swapped, coefficients.edge)
        keys = np.minimum(source, target) * len(names) + np.maximum(source, target)
        listed = np.argsort(keys)
        return Coefficients(coefficients.node[np.argsort(names)], keys[listed], edge[listed])
