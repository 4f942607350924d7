"""The parameters of an additive model, stored for a list of pairs only."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from adefgm.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Coefficients:
    node: Floats
    """p x q."""
    pairs: Ints
    """Sorted keys s * p + t. When tied, s < t; otherwise the group of t in the conditional of s."""
    edge: Floats
    """One row of r coefficients for each key."""
    tied: bool = True

    @classmethod
    def zeros(cls, p: int, q: int, r: int, tied: bool = True, dtype: type = np.float32) -> "Coefficients":
        return cls(np.zeros((p, q), dtype), np.empty(0, int), np.empty((0, r), dtype), tied)

    @cached_property
    def ends(self) -> tuple[Ints, Ints]:
        return np.divmod(self.pairs, len(self.node))

    @cached_property
    def norms(self) -> Floats:
        return row_norms(self.edge)

    def on(self, pairs: Ints) -> "Coefficients":
        """The same coefficients listed for other sorted keys, zero where they are new."""
        edge = np.zeros((len(pairs), self.edge.shape[1]), self.edge.dtype)
        if len(pairs):
            place = np.searchsorted(pairs, self.pairs).clip(max=len(pairs) - 1)
            found = pairs[place] == self.pairs
            edge[place[found]] = self.edge[found]
        return replace(self, pairs=pairs, edge=edge)

    def pruned(self) -> "Coefficients":
        return self.on(self.pairs[self.norms > 0])

    def vector(self) -> Floats:
        return np.concatenate([self.node.ravel(), self.edge.ravel()])

    def with_vector(self, vector: Floats) -> "Coefficients":
        node, edge = vector[: self.node.size], vector[self.node.size :]
        return replace(self, node=node.reshape(self.node.shape), edge=edge.reshape(self.edge.shape))

    def blocks(self, terms: Floats) -> Floats:
        """The d x d block sum_l theta_l M_l of each key."""
        flat = terms.reshape(len(terms), -1).astype(self.edge.dtype)
        return (self.edge @ flat).reshape(-1, *terms.shape[1:])

    def coupling(self, terms: Floats) -> sparse.csr_array:
        """The pd x pd block matrix W. Rows s*d to (s+1)*d of W u are the field that acts on variable s."""
        live = self.pruned()
        (source, target), blocks = live.ends, live.blocks(terms)
        if self.tied:
            source, target = np.concatenate([source, target]), np.concatenate([target, source])
            blocks = np.concatenate([blocks, blocks.transpose(0, 2, 1)])
        order = np.argsort(source, kind="stable")
        starts = np.searchsorted(source[order], np.arange(len(self.node) + 1))
        size = len(self.node) * terms.shape[1]
        return sparse.bsr_array((blocks[order], target[order], starts), shape=(size, size)).tocsr()


def row_norms(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("er,er->e", rows, rows))
