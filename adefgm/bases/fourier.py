"""The paper's two-dimensional Fourier basis."""

from dataclasses import dataclass

import numpy as np

from adefgm.arrays import Floats
from adefgm.bases.axes import Axis, linear_axis, rank_axis
from adefgm.bases.basis import MAX_FEATURES, Basis, all_products, check_sizes
from adefgm.errors import DataError


@dataclass(frozen=True)
class Fourier(Basis):
    """cos and sin at size / 4 frequencies; each frequency's four products are pair terms.

    With a `period`, the waves run over the values themselves, as in the paper. Without one they run
    over the ranks, which fill half the longest wave so that the lowest and highest values stay apart.
    """

    size: int = 8
    """r."""
    period: float | None = None
    node_size: int | None = None
    """q; defaults to both waves at every frequency."""

    summary = "The paper's sines and cosines; size 8 is two frequencies."
    size_field = "size"
    sizes = (4, 8, 12, 16)

    def __post_init__(self) -> None:
        if self.size not in range(4, 2 * MAX_FEATURES + 1, 4):
            raise DataError(
                f"The Fourier size is {self.size!r}. Each frequency has four terms: "
                f"use 4, 8, 12, … {2 * MAX_FEATURES}."
            )
        if self.period is not None and not 0 < self.period < np.inf:
            raise DataError(f"The Fourier period is {self.period!r}. Use a positive number.")
        check_sizes(node_size=self.node_size)

    @property
    def n_node_terms(self) -> int:
        return self.node_size or self.size // 2

    def axis(self, column: Floats) -> Axis:
        if self.period is None:
            return rank_axis(column)
        return linear_axis(column, 0.0, self.period, margin=max(0.0, 1 - np.ptp(column) / self.period) / 2)

    def features(self, position: Floats) -> Floats:
        index = np.arange(max(self.size // 2, self.n_node_terms))
        turns = position if self.period else position / 2
        return np.cos(2 * np.pi * turns[..., None] * (index // 2 + 1) - np.pi / 2 * (index % 2))

    @property
    def pair_terms(self) -> Floats:
        frequency = np.arange(self.size // 2) // 2
        return all_products(len(frequency))[(frequency[:, None] == frequency).ravel()]
