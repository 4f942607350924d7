"""The parameters of an additive model, stored for a list of pairs only."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from adefgm.additive.pair_index import PairIndex
from adefgm.arrays import Floats, Ints
from adefgm.bases.grid import Rules
from adefgm.bases.layout import Layout

SPARSE_SHARE = 0.07
"""Below this share of non-zero couplings the sparse product beats BLAS."""


@dataclass(frozen=True, eq=False)
class Coefficients:
    index: PairIndex
    vector: Floats

    @classmethod
    def zeros(cls, layout: Layout, tied: bool = True, dtype: type = np.float32) -> "Coefficients":
        return cls(PairIndex(layout, np.empty(0, int), tied), np.zeros(layout.node.total, dtype))

    @classmethod
    def uniform(cls, node: Floats, pairs: Ints, edge: Floats, terms: Floats) -> "Coefficients":
        """For variables with the same features. `node` is p x q, `edge` pairs x r, and `terms` r x d x d."""
        layout = Layout.uniform(len(node), terms, node.shape[1])
        return cls(PairIndex(layout, pairs), np.append(node, edge))

    @property
    def layout(self) -> Layout:
        return self.index.layout

    @property
    def pairs(self) -> Ints:
        return self.index.pairs

    @property
    def ends(self) -> tuple[Ints, Ints]:
        return self.index.ends

    @property
    def node(self) -> Floats:
        return self.vector[: self.layout.node.total]

    @property
    def edge(self) -> Floats:
        return self.vector[self.layout.node.total :]

    @cached_property
    def group_norms(self) -> Floats:
        return self.index.groups.norms(self.vector)

    @property
    def norms(self) -> Floats:
        """Of each pair's coefficients."""
        return self.group_norms[len(self.layout) :]

    def on(self, pairs: Ints | PairIndex) -> "Coefficients":
        """The same coefficients listed for other pairs, zero where they are new."""
        index = pairs if isinstance(pairs, PairIndex) else self.index.of(pairs)
        return self if index is self.index else Coefficients(index, index.carried(self.vector, self.index))

    def pruned(self) -> "Coefficients":
        return self.on(self.pairs[self.norms > 0])

    def with_vector(self, vector: Floats) -> "Coefficients":
        return Coefficients(self.index, vector)

    def coupling(self) -> sparse.coo_array:
        """W, F x F. Variable s's rows of W u are the field that acts on it."""
        cells = self.index.cells
        entries = cells.weights @ self.edge
        used = np.flatnonzero(entries)
        places = cells.rows[used], cells.columns[used]
        return sparse.coo_array((entries[used], places), (self.layout.pair.total,) * 2)

    def block(self, s: int, t: int) -> Floats:
        """W_st, d_s x d_t."""
        return np.asarray(self._rows[self.layout.pair[s], self.layout.pair[t]].toarray())

    @cached_property
    def _rows(self) -> sparse.csr_array:
        return self.coupling().tocsr()

    def node_logits(self, rules: Rules) -> Floats:
        """b x m: the log weight of each node plus the variable's own terms there."""
        node = self.layout.node
        return rules.log_weights + np.vecdot(
            rules.leading(node), self.node[node.stacked(rules.variables)][:, None]
        )


def fastest_form(matrix: sparse.coo_array) -> Any:
    """Dense or sparse, whichever is the faster to multiply by."""
    return matrix.tocsr() if matrix.nnz < SPARSE_SHARE * matrix.shape[0] ** 2 else matrix.toarray()
