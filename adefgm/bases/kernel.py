"""Several kernels in one group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adefgm.arrays import Floats
from adefgm.bases.basis import Basis, check_sizes
from adefgm.errors import DataError

LANDMARKS = (np.arange(128) + 0.5) / 128


@dataclass(frozen=True)
class Kernel(Basis):
    """One pair term exp(-(u - v)² / 2h²) on the ranks for each bandwidth h, centred and of unit variance.

    The kernels do not separate, so each is expanded in the `rank` leading eigenfunctions of their sum.
    """

    bandwidths: tuple[float, ...] = (0.5, 0.2, 0.1)
    rank: int = 5
    node_degree: int | None = None
    """q; defaults to `rank`."""

    summary = "How close two variables' ranks are, measured at several widths at once."
    size_field = "rank"
    sizes = (3, 4, 5, 6, 8)

    def __post_init__(self) -> None:
        check_sizes(rank=self.rank, node_degree=self.node_degree)
        object.__setattr__(self, "bandwidths", tuple(self.bandwidths))
        if not self.bandwidths or not all(0.02 <= width <= 2 for width in self.bandwidths):
            raise DataError("Give one or more bandwidths between 0.02 and 2, as shares of the rank scale.")

    @property
    def n_node_terms(self) -> int:
        return self.node_degree or self.rank

    def features(self, position: Floats) -> Floats:
        return np.stack([np.interp(position, LANDMARKS, curve) for curve in self._eigenfunctions.T], axis=-1)

    @property
    def pair_terms(self) -> Floats:
        leading = self._eigenfunctions[:, : self.rank]
        terms = leading.T @ self._kernels @ leading
        return terms / np.linalg.norm(terms, axis=(1, 2), keepdims=True)

    @cached_property
    def _kernels(self) -> Floats:
        distances = (LANDMARKS[:, None] - LANDMARKS) / np.array(self.bandwidths)[:, None, None]
        centring = np.eye(len(LANDMARKS)) - 1 / len(LANDMARKS)
        return centring @ np.exp(-(distances**2) / 2) @ centring

    @cached_property
    def _eigenfunctions(self) -> Floats:
        vectors = np.linalg.eigh(self._kernels.sum(axis=0))[1][:, ::-1]
        leading = vectors[:, : max(self.rank, self.n_node_terms)]
        return leading * np.sign(leading[-1]) * np.sqrt(len(LANDMARKS))
