"""What an estimator returns: a weighted graph, and the fitted parameters behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import squareform

from adefgm.additive.model import AdditiveModel
from adefgm.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate:
    n_variables: int
    pairs: Ints
    """Edges x 2 column numbers, the smaller first; the strongest edge first."""
    weights: Floats
    """Each edge's strength."""
    signs: Floats
    """+1 where the two variables rise together on the whole, -1 where one falls as the other rises,
    and 0 where the link has no direction, as with a category without an order."""
    nearness: Floats
    """How near each pair is to being an edge, in the order of `numpy.triu_indices(p, 1)`."""
    lam: float | None = None
    """The penalty; None if the links were tested or given, and fitted without one."""
    converged: bool = True
    fitted: AdditiveModel | None = None
    sparse_precision: sparse.csr_array | None = None
    regressions: sparse.csr_array | None = None
    """For `neighborhood`: column s holds the slopes of standardised variable s on the others."""
    weight_name: str | None = None
    """What signs * weights is, where it has a name: "partial_correlation" or "correlation"."""
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """Plain sentences on anything the reader should know about this fit."""

    @property
    def model(self) -> AdditiveModel | None:
        return self.fitted

    @property
    def n_edges(self) -> int:
        return len(self.pairs)

    @property
    def adjacency(self) -> Bools:
        return self._matrix(np.ones(self.n_edges, bool))

    @property
    def strength(self) -> Floats:
        return self._matrix(self.weights)

    @property
    def signed_strength(self) -> Floats:
        return self._matrix(self.signs * self.weights)

    @property
    def precision(self) -> Floats | None:
        """The inverse covariance on the correlation scale, for the estimators that have one."""
        return None if self.sparse_precision is None else self.sparse_precision.toarray()

    @property
    def partial_correlation(self) -> Floats | None:
        """Signed, zero off the graph and on the diagonal, for the estimators that have one."""
        return self.signed_strength if self.weight_name == "partial_correlation" else None

    def ranking(self) -> Ints:
        """Every pair, as rows of two column numbers: the edges, then the rest by nearness.

        Edges that a penalty did not shrink go by their nearness too, which is steadier than their strength.
        """
        source, target = np.triu_indices(self.n_variables, 1)
        outside = np.flatnonzero(~self.adjacency[source, target])
        order = outside[np.argsort(-self.nearness[outside])]
        edges = self.pairs
        if self.lam is None:
            edges = edges[np.argsort(-squareform(self.nearness)[*edges.T], kind="stable")]
        return np.concatenate([edges, np.column_stack([source[order], target[order]])])

    def _matrix(self, entries: Floats) -> Floats:
        matrix = np.zeros((self.n_variables,) * 2, entries.dtype)
        matrix[self.pairs[:, 0], self.pairs[:, 1]] = matrix[self.pairs[:, 1], self.pairs[:, 0]] = entries
        return matrix


def estimate_from(signed: Floats, nearness: Floats, **more: Any) -> Estimate:
    """From the upper triangles of two p x p matrices; `signed` is zero off the graph."""
    upper = np.triu(np.ones(signed.shape, bool), 1)
    pairs = np.argwhere(upper & (signed != 0))
    entries = signed[pairs[:, 0], pairs[:, 1]].astype(float)
    order = np.argsort(-np.abs(entries), kind="stable")
    return Estimate(
        n_variables=len(signed),
        pairs=pairs[order],
        weights=np.abs(entries[order]),
        signs=np.sign(entries[order]),
        nearness=nearness[upper].astype(np.float32),
        **more,
    )
