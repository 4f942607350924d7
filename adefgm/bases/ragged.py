"""Ragged arrays: a flat array, or the rows of a matrix, cut into consecutive segments of any sizes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from adefgm.arrays import Floats, Ints


class Segments:
    def __init__(self, sizes: Ints) -> None:
        self.sizes = sizes
        self.starts: Ints = np.concatenate([[0], sizes.cumsum()])
        self.total = int(self.starts[-1])

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, segment: int) -> slice:
        return slice(self.starts[segment], self.starts[segment + 1])

    @cached_property
    def owners(self) -> Ints:
        """The segment of each place."""
        return self.repeat(np.arange(len(self)))

    @cached_property
    def offsets(self) -> Ints:
        """How far into its segment each place is."""
        return np.arange(self.total) - self.repeat(self.starts[:-1])

    def repeat(self, values: Floats) -> Floats:
        """Each segment's value at all of its places."""
        return np.repeat(values, self.sizes, axis=0)

    def places(self, chosen: Ints) -> Ints:
        """The places of the chosen segments, one after the other."""
        taken = Segments(self.sizes[chosen])
        return np.arange(taken.total) + taken.repeat(self.starts[chosen] - taken.starts[:-1])

    def stacked(self, alike: Ints) -> Ints:
        """b x k: the places of b segments of size k."""
        return self.starts[alike, None] + np.arange(self.sizes[alike[0]])

    def leading(self, shorter: "Segments") -> Ints:
        """The first places of each segment, as many as `shorter` has."""
        return shorter.repeat(self.starts[:-1]) + shorter.offsets

    @cached_property
    def members(self) -> sparse.csr_array:
        """Segments x places, with a one where the place is in the segment."""
        ones = np.ones(self.total, np.float32)
        return sparse.csr_array((ones, np.arange(self.total), self.starts), (len(self), self.total))

    def sums(self, values: Floats) -> Floats:
        return np.asarray(self.members @ values)

    def norms(self, values: Floats) -> Floats:
        return np.sqrt(self.sums(values * values))

    def maxima(self, values: Floats) -> Floats:
        """Of values that are not negative."""
        largest = np.zeros(len(self), values.dtype)
        np.maximum.at(largest, self.owners, values)
        return largest

    @cached_property
    def squares(self) -> "Segments":
        """The entries of a k x k matrix for each segment of size k, row after row."""
        return Segments(self.sizes**2)

    @cached_property
    def square_cells(self) -> tuple[Ints, Ints]:
        """The row and the column of each of those entries in a block-diagonal matrix."""
        row, column = np.divmod(self.squares.offsets, self.squares.repeat(self.sizes))
        first = self.squares.repeat(self.starts[:-1])
        return first + row, first + column


@dataclass(frozen=True, eq=False)
class BlockDiagonal:
    """A matrix with one square block for each segment."""

    segments: Segments
    entries: Floats
    """Laid out as `segments.squares`."""

    @classmethod
    def zeros(cls, segments: Segments) -> "BlockDiagonal":
        return cls(segments, np.zeros(segments.squares.total))

    @classmethod
    def gram(cls, segments: Segments, matrix: Floats) -> "BlockDiagonal":
        """The diagonal blocks of `matrix @ matrix.T`."""
        blocks = (matrix[segments[segment]] for segment in range(len(segments)))
        return cls(segments, np.concatenate([(block @ block.T).ravel() for block in blocks]))

    def __getitem__(self, alike: Ints) -> Floats:
        """b x k x k: the blocks of b segments of size k."""
        size = self.segments.sizes[alike[0]]
        return self.entries[self.segments.squares.stacked(alike)].reshape(len(alike), size, size)

    def __setitem__(self, alike: Ints, blocks: Floats) -> None:
        self.entries[self.segments.squares.stacked(alike)] = blocks.reshape(len(alike), -1)

    def __add__(self, other: "BlockDiagonal") -> "BlockDiagonal":
        return BlockDiagonal(self.segments, self.entries + other.entries)

    def __mul__(self, factor: float) -> "BlockDiagonal":
        return BlockDiagonal(self.segments, self.entries * factor)

    def __matmul__(self, vectors: Floats) -> Floats:
        return np.asarray(self.matrix @ vectors)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        segments = self.segments
        row_starts = Segments(segments.repeat(segments.sizes)).starts
        return sparse.csr_array((self.entries, segments.square_cells[1], row_starts), (segments.total,) * 2)

    def diagonal(self) -> Floats:
        return self.entries[np.equal(*self.segments.square_cells)]

    def plus_diagonal(self, values: Floats | float) -> "BlockDiagonal":
        entries = self.entries.copy()
        entries[np.equal(*self.segments.square_cells)] += values
        return BlockDiagonal(self.segments, entries)

    def astype(self, dtype: np.dtype | type) -> "BlockDiagonal":
        return BlockDiagonal(self.segments, self.entries.astype(dtype))

    def corner(self, shorter: Segments) -> "BlockDiagonal":
        """The leading rows and columns of each block, as many as `shorter` has."""
        kept = self.segments.offsets < self.segments.repeat(shorter.sizes)
        rows, columns = self.segments.square_cells
        return BlockDiagonal(shorter, self.entries[kept[rows] & kept[columns]])

    def inverse(self) -> "BlockDiagonal":
        inverse = BlockDiagonal(self.segments, np.empty_like(self.entries))
        for alike in classes(self.segments.sizes):
            inverse[alike] = np.linalg.inv(self[alike])
        return inverse


def classes(*keys: Ints) -> list[Ints]:
    """The places at which all the keys are equal, class by class."""
    order = np.lexsort(keys[::-1])
    changes = np.diff(np.array(keys)[:, order]).any(axis=0)
    return np.split(order, np.flatnonzero(changes) + 1) if len(order) else []
