"""Rows in time: x_t = memory × x_(t-1) + the arrows' curves of earlier rows + surprises with a graph."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from adefgm.arrays import Floats, Ints

WARM_UP = 30
"""Rows that are drawn and thrown away, so that each series starts from its own distribution."""
MEMORY = (0.2, 0.7)
SLOPE = 0.3
CURVES: dict[str, Callable[[Floats], Floats]] = {
    "line": lambda x: x,
    "V": lambda x: 1.7 * (np.abs(x) - 1),
    "sine": lambda x: 1.7 * np.sin(1.5 * x),
    "bump": lambda x: 3.6 * (np.exp(-(x**2) / 2) - 0.6),
}
"""Each spreads about as much as the series that it is given."""


@dataclass(frozen=True, eq=False)
class Arrows:
    """An entry for each arrow between two columns, and each column's slope on its own last value."""

    sources: Ints
    targets: Ints
    lags: Ints
    slopes: Floats
    shapes: tuple[str, ...]
    memory: Floats

    @classmethod
    def draw(cls, p: int, count: int, lags: int, curved: bool, rng: Generator) -> "Arrows":
        """Arrows go from earlier columns to later ones in a random order, so that no loop can explode."""
        chosen = rng.choice(p * (p - 1) // 2, count, replace=False)
        sources, targets = rng.permutation(p)[np.array(np.triu_indices(p, 1))[:, chosen]]
        shapes = tuple(rng.choice(list(CURVES) if curved else ["line"], count).tolist())
        slopes = SLOPE * rng.choice([-1, 1], count)
        return cls(
            sources, targets, rng.integers(1, lags + 1, count), slopes, shapes, rng.uniform(*MEMORY, p)
        )

    def run(self, surprises: Floats) -> Floats:
        """Subjects x rows x p series from as many surprises, less the first `WARM_UP` rows."""
        series = surprises.copy()
        into = np.eye(series.shape[2])[self.targets] * self.slopes[:, None]
        shapes = {shape: np.array(self.shapes) == shape for shape in set(self.shapes)}
        for row in range(self.lags.max(initial=1), series.shape[1]):
            earlier = series[:, row - self.lags, self.sources]
            series[:, row] += self.memory * series[:, row - 1]
            for shape, some in shapes.items():
                series[:, row] += CURVES[shape](earlier[:, some]) @ into[some]
        return series[:, WARM_UP:]
