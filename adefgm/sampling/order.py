"""An order of the columns that depends on their content alone."""

import hashlib
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import lsqr

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.pair_index import PairIndex
from adefgm.arrays import Floats, Ints
from adefgm.bases.encoding import Encoding
from adefgm.bases.layout import Layout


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
        self.order = canonical_order(values)
        self.place = np.argsort(self.order)
        self.values, self._original = values[:, self.order], encoding.layout
        self.encoding = replace(encoding, columns=tuple(encoding.columns[s] for s in self.order))

    @cached_property
    def positions(self) -> Floats:
        """p x n, NaN where a cell is missing."""
        return np.array([a.position(x) for a, x in zip(self.encoding.axes, self.values.T, strict=True)])

    def restored(self, coefficients: Coefficients) -> Coefficients:
        """Coefficients for the canonical order, rewritten for the table's own."""
        return _reordered(coefficients, self.place, self._original)

    def arranged(self, coefficients: Coefficients) -> Coefficients:
        """The reverse of `restored`."""
        return _reordered(coefficients, self.order, self.encoding.layout)


def _reordered(coefficients: Coefficients, order: Ints, layout: Layout) -> Coefficients:
    """The same model for a `layout` whose variable s was `order[s]`."""
    source, target = np.sort(np.argsort(order)[np.array(coefficients.ends)], axis=0)
    index, old = PairIndex(layout, np.sort(source * len(order) + target)), coefficients.layout
    rows, cells = old.pair.places(order), index.cells
    entries = coefficients.coupling().toarray()[rows[cells.rows], rows[cells.columns]]
    # Where a pair's ends change places, its block is transposed, which other terms may be needed to express.
    edge = lsqr(cells.weights.astype(float), entries.astype(float), atol=1e-12, btol=1e-12)[0]
    vector = np.append(coefficients.node[old.node.places(order)], edge)
    return Coefficients(index, vector.astype(coefficients.vector.dtype))
