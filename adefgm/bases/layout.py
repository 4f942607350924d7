"""Which features each variable has, where they lie in one matrix, and which terms they make.

    f_s(x) = theta_s . u_s(x)        f_st(x, y) = u_s(x)' W_st u_t(y),    W_st = sum_l theta_stl M_l

Variable s has D_s rows of the feature matrix. The first q_s are its node terms, and the first d_s its pair
features, of which all variables together have F. Between numbers, the M_l are the basis's r, less those that
use only features which an end is too coarse to have. A category's indicators each make a term with every
indicator of another category, and with every feature of a number that the basis's terms use. If that gives
k > r terms, they are scaled down by the root of the ratio of two chi-square quantiles, with k and r degrees
of freedom. Chance then pulls such a pair into a penalised fit no sooner than a pair of numbers.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import sparse
from scipy.special import chdtri

from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases.ragged import Segments, classes

CHANCE = 0.001
"""The tail at which the quantiles are taken: about one false link among the pairs of 45 variables."""


@dataclass(frozen=True)
class Shape:
    """The features of one variable."""

    orders: tuple[int, ...]
    """Each pair feature's number in the basis, or among a category's indicators."""
    n_node_terms: int
    nominal: bool = False


@dataclass(frozen=True, eq=False)
class BlockTerms:
    """The entries of W_st that have a term, for every two shapes of s and t in turn."""

    cells: Segments
    rows: Ints
    columns: Ints
    weights: sparse.csr_array
    """Cells x terms: the entries of the M_l."""
    n_terms: Ints


class Layout:
    def __init__(self, terms: Floats, shapes: tuple[Shape, ...]) -> None:
        """`terms` is r x d x d: the basis's M_l."""
        self.terms, self.shapes = terms, shapes
        self.pair = Segments(np.array([len(shape.orders) for shape in shapes]))
        self.node = Segments(np.array([shape.n_node_terms for shape in shapes]))
        self.features = Segments(np.maximum(self.pair.sizes, self.node.sizes))
        self.pair_rows, self.node_rows = self.features.leading(self.pair), self.features.leading(self.node)
        self._distinct = list(dict.fromkeys(shapes))
        self._numbers = np.array([self._distinct.index(shape) for shape in shapes])

    @classmethod
    def uniform(cls, p: int, terms: Floats, n_node_terms: int) -> "Layout":
        return cls(terms, (Shape(tuple(range(terms.shape[1])), n_node_terms),) * p)

    def __len__(self) -> int:
        return len(self.shapes)

    def block_type(self, source: Ints, target: Ints) -> Ints:
        """Each pair's place in `block_terms`."""
        return self._numbers[source] * len(self._distinct) + self._numbers[target]

    @cached_property
    def block_terms(self) -> BlockTerms:
        parts = [self._block_terms(*shapes) for shapes in product(self._distinct, repeat=2)]
        rows, columns, n_entries, terms, weights = (np.concatenate(part) for part in zip(*parts, strict=True))
        n_terms = np.array([part[3].max(initial=-1) + 1 for part in parts])
        matrix = sparse.csr_array(
            (weights.astype(np.float32), terms, Segments(n_entries).starts), (len(rows), n_terms.max())
        )
        return BlockTerms(
            Segments(np.array([len(part[0]) for part in parts])), rows, columns, matrix, n_terms
        )

    def _block_terms(self, first: Shape, second: Shape) -> tuple[Ints, Ints, Ints, Ints, Floats]:
        """Each cell's row, column and number of terms, and then the terms and weights of all cells."""
        if first.nominal or second.nominal:
            rows, columns = np.nonzero(np.outer(self._used(first), self._used(second)))
            return (
                rows,
                columns,
                np.ones_like(rows),
                np.arange(len(rows)),
                np.full(len(rows), self._scale(len(rows))),
            )
        by_cell = self._between(first, second).transpose(1, 2, 0)
        rows, columns = np.nonzero(by_cell.any(axis=2))
        used = by_cell[rows, columns]
        return rows, columns, np.count_nonzero(used, axis=1), used.nonzero()[1], used[used != 0]

    def _scale(self, n_terms: int) -> float:
        r = len(self.terms)
        return float(np.sqrt(chdtri(r, CHANCE) / chdtri(max(n_terms, r), CHANCE)))

    def _used(self, shape: Shape) -> Bools:
        return np.array([shape.nominal or self.terms[:, order].any() for order in shape.orders], bool)

    def _between(self, first: Shape, second: Shape) -> Floats:
        terms = self.terms.take(np.array(first.orders, int), 1).take(np.array(second.orders, int), 2)
        return terms[terms.any(axis=(1, 2))]

    def term_norms(self, matrix: Floats) -> Floats:
        """p x p: for each block G_st of an F x F matrix, the norm of its inner products with the M_l."""
        squares = np.empty((len(self),) * 2, matrix.dtype)
        alike = [(self.shapes[own[0]], own, self.pair.stacked(own).T) for own in classes(self._numbers)]
        for first, sources, rows in alike:
            strip = matrix[rows]
            for second, targets, columns in alike:
                cells = np.empty((len(columns), *rows.shape, len(targets)), matrix.dtype)
                for own, column in zip(cells, columns, strict=True):
                    strip.take(column, axis=2, out=own, mode="clip")  # the default mode would buffer `out`
                if first.nominal or second.nominal:
                    cells = cells[np.outer(self._used(second), self._used(first))]
                    cells *= self._scale(len(cells))
                else:
                    cells = np.tensordot(self._between(first, second).mT.astype(matrix.dtype), cells)
                squares[sources[:, None], targets] = np.einsum("lst,lst->st", cells, cells)
        return np.sqrt(squares)

    def block_sums(self, cells: sparse.coo_array, values: Floats) -> Floats:
        """p x p: the sum in each block of values that lie in these cells of an F x F matrix."""
        source, target = (self.pair.owners[places] for places in cells.coords)
        return (
            np.bincount(source * len(self) + target, values, len(self) ** 2)
            .reshape(len(self), -1)
            .astype(float)
        )
