"""Where each variable's features lie in one ragged matrix, and how blocks of unequal width are batched."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from adefgm.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Blocks:
    """One block for each of the p variables, then any blocks that are only ever regressors."""

    starts: Ints
    """Block s has the features from `starts[s]` to `starts[s + 1]`."""
    orders: Ints
    """The order of each feature, from 0 for the straight line and for all of a category's indicators."""
    parents: Ints = field(default_factory=lambda: np.empty(0, int))
    """For each block of regressors, the variable whose further curves it holds."""

    def __len__(self) -> int:
        return len(self.starts) - 1 - len(self.parents)

    def extended(self, parents: Ints, widths: list[int]) -> "Blocks":
        starts = np.append(self.starts, self.starts[-1] + np.cumsum(widths))
        return Blocks(
            starts, np.pad(self.orders, (0, sum(widths)), constant_values=1), np.append(self.parents, parents)
        )

    def __getitem__(self, variable: int) -> slice:
        return slice(self.starts[variable], self.starts[variable + 1])

    @cached_property
    def owners(self) -> Ints:
        """The variable of each feature."""
        return np.repeat(np.append(np.arange(len(self)), self.parents), np.diff(self.starts))

    @cached_property
    def n_orders(self) -> int:
        return int(self.orders.max(initial=0)) + 1

    @cached_property
    def rooms(self) -> Ints:
        """Each block's width in a batch: rounded up by at most a factor of two, so that few widths occur."""
        widths = np.diff(self.starts).clip(1)
        rounded = self.n_orders * 2 ** np.ceil(np.log2(widths / self.n_orders))
        return np.ceil(rounded).astype(int).clip(max=widths.max())

    @cached_property
    def features(self) -> Ints:
        """Blocks x the widest room: each block's features, and then -1."""
        listed = self.starts[:-1, None] + np.arange(self.rooms.max())
        return np.where(listed < self.starts[1:, None], listed, -1)

    @cached_property
    def of_order(self) -> Floats:
        """p x the widest room x orders: 1 where that feature has that order."""
        return (
            np.append(self.orders, -1)[self.features[: len(self)], None] == np.arange(self.n_orders)
        ).astype(float)

    @cached_property
    def counts(self) -> Floats:
        """p x orders: how many features of each order a variable has."""
        return self.of_order.sum(axis=1)

    def by_room(self, variables: Ints) -> Iterator[tuple[int, Ints]]:
        """Each room among these variables, and the places of those that have it."""
        rooms = self.rooms[variables]
        for room in np.flatnonzero(np.bincount(rooms)).tolist():
            yield room, np.flatnonzero(rooms == room)

    def diagonal(self, gram: Floats) -> Floats:
        """Each variable's own block of a Gram matrix, with zeros up to the widest room."""
        features = self.features[: len(self)]
        return np.pad(gram, (0, 1))[features[:, :, None], features[:, None]].astype(float)

    def block_diagonal(self, squares: Floats) -> sparse.csr_array:
        """The reverse of `diagonal`."""
        real = self.features[: len(self)] >= 0
        variable, row, column = np.nonzero(real[:, :, None] & real[:, None])
        places = self.features[variable, row], self.features[variable, column]
        return sparse.csr_array(
            (squares[variable, row, column], places), (len(self.orders),) * 2, dtype=np.float32
        )
