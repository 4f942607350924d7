"""Cosines of the ranks."""

from dataclasses import dataclass

import numpy as np

from adefgm.arrays import Floats
from adefgm.bases.series import Series


@dataclass(frozen=True)
class Cosine(Series):
    """cos(k pi u) of the rank u for k = 1 to `degree`, and all their products as pair terms."""

    summary = "Waves over each variable's ranks: degree 1 sees rising or falling, degree 2 also U-shapes."

    def features(self, position: Floats) -> Floats:
        return np.cos(np.pi * position[..., None] * np.arange(1, self.n_features + 1))
