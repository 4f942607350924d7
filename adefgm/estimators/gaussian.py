"""What the estimators that start from a correlation matrix share."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from adefgm.arrays import Floats
from adefgm.correlations import repair
from adefgm.estimators.estimator import Estimator
from adefgm.solvers.group_path import SMALLEST_LAMBDA


class GaussianEstimator(Estimator):
    @abstractmethod
    def correlate(self, values: Floats) -> Floats:
        """The p x p correlations, each from the rows that have both columns."""

    @cached_property
    def _repaired(self) -> tuple[Floats, float]:
        matrix = self.correlate(self.values)
        return repair(matrix) if self.conditional else (matrix, 0.0)

    @property
    def correlation(self) -> Floats:
        return self._repaired[0]

    @property
    def notes(self) -> tuple[str, ...]:
        if self._repaired[1] > -1e-8:
            return ()
        return (
            f"The correlation matrix was not a valid one (smallest eigenvalue {self._repaired[1]:.3g}), "
            "so its negative eigenvalues were raised before fitting.",
        )

    @property
    def largest_lambda(self) -> float:
        return max(float(np.abs(np.triu(self.correlation, 1)).max()), SMALLEST_LAMBDA)

    def correlation_of(self, values: Floats) -> Floats:
        """Held-out rows are scored on their own correlations, computed once for a whole path."""
        if values is self.values:
            return self.correlation
        if self._held_out is None or self._held_out[0] is not values:
            self._held_out = values, self.correlate(values)
        return self._held_out[1]

    _held_out: tuple[Floats, Floats] | None = None
