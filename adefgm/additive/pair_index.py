"""Where the coefficients of some pairs lie: in one vector, and in the F x F matrix W of the blocks W_st."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from adefgm.arrays import Floats, Ints
from adefgm.bases.layout import Layout
from adefgm.bases.ragged import Segments

GATHER_SHARE = 0.02
"""Below this share of all cells, gathering their rows beats one dense product."""
GATHERED = 1 << 16
"""The numbers that are gathered at a time, so that they stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Cells:
    """The entries of W that the pairs have terms in. A tied pair has two blocks, W_st and its transpose."""

    rows: Ints
    columns: Ints
    places: Ints
    """The same in the flattened matrix."""
    weights: sparse.csr_array
    """Cells x edge coefficients: takes the coefficients to the entries."""

    @cached_property
    def _back(self) -> sparse.csc_array:
        return self.weights.T

    def to_terms(self, values: Floats) -> Floats:
        """From a gradient in the cells to that in the coefficients."""
        return np.asarray(self._back @ values)

    def to_diagonal(self, values: Floats) -> Floats:
        """From a diagonal Hessian in the cells to the diagonal of that in the coefficients."""
        return np.asarray(self._back_squared @ values)

    @cached_property
    def _back_squared(self) -> sparse.csc_array:
        back = self._back
        return sparse.csc_array((back.data**2, back.indices, back.indptr), back.shape)

    def of(self, matrix: Floats) -> Floats:
        """These entries of an F x F matrix."""
        return matrix.take(self.places)

    def of_product(self, left: Floats, right: Floats) -> Floats:
        """These entries of `left @ right.T`, where both are F x n."""
        if len(self.rows) > GATHER_SHARE * len(left) ** 2:
            return self.of(left @ right.T)
        entries, step = np.empty(len(self.rows), left.dtype), max(1, GATHERED // left.shape[1])
        for first in range(0, len(entries), step):
            some = slice(first, first + step)
            entries[some] = np.vecdot(left[self.rows[some]], right[self.columns[some]])
        return entries


class PairIndex:
    """The vector holds every variable's node coefficients, and then the pairs'. Each of these is a group."""

    def __init__(self, layout: Layout, pairs: Ints, tied: bool = True) -> None:
        """`pairs` has sorted keys s * p + t. When tied, s < t; otherwise t acts in the conditional of s."""
        self.layout, self.pairs, self.tied = layout, pairs, tied
        self.ends: tuple[Ints, Ints] = np.divmod(pairs, len(layout))
        self.edges = Segments(layout.block_terms.n_terms[layout.block_type(*self.ends)])
        self.groups = Segments(np.concatenate([layout.node.sizes, self.edges.sizes]))

    def of(self, pairs: Ints) -> "PairIndex":
        return self if np.array_equal(pairs, self.pairs) else PairIndex(self.layout, pairs, self.tied)

    def carried(self, vectors: Floats, source: "PairIndex", fill: float = 0.0) -> Floats:
        """Vectors of `source`, along the last axis, laid out for these pairs. New pairs get `fill`."""
        if source is self:
            return vectors
        here, there = (
            index.groups.repeat(np.append(np.ones(len(self.layout), bool), np.isin(index.pairs, other.pairs)))
            for index, other in ((self, source), (source, self))
        )
        moved = np.full((*vectors.shape[:-1], self.groups.total), fill, vectors.dtype)
        moved[..., here] = vectors[..., there]
        return moved

    @cached_property
    def cells(self) -> Cells:
        (source, target), table, starts = self.ends, self.layout.block_terms, self.layout.pair.starts
        types = self.layout.block_type(source, target)
        places, by_pair = table.cells.places(types), Segments(table.cells.sizes[types])
        rows = by_pair.repeat(starts[source]) + table.rows[places]
        columns = by_pair.repeat(starts[target]) + table.columns[places]
        first_terms = by_pair.repeat(self.edges.starts[:-1])
        if self.tied:  # the transposes come first, so that the columns of every row of W are in order
            rows, columns = np.concatenate([columns, rows]), np.concatenate([rows, columns])
            places, first_terms = np.tile(places, 2), np.tile(first_terms, 2)
        own = table.weights[places]
        terms = own.indices + np.repeat(first_terms, np.diff(own.indptr))
        weights = sparse.csr_array((own.data, terms, own.indptr), (len(rows), self.edges.total))
        return Cells(rows, columns, rows * starts[-1] + columns, weights)
