"""Thresholded rank correlation: the marginal picture, for contrast."""

from collections.abc import Iterable, Iterator

import numpy as np

from adefgm.arrays import Bools, Floats
from adefgm.correlations import spearman
from adefgm.estimators.gaussian import GaussianEstimator
from adefgm.results import Network


class Correlation(GaussianEstimator):
    title = "Plain correlation"
    summary = "Links any two variables whose rank correlation exceeds λ, without accounting for the others."
    conditional = False

    def correlate(self, values: Floats) -> Floats:
        return spearman(values)

    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Network]:
        size = np.abs(self.correlation)
        for lam in lambdas:
            kept = (size > lam + 1e-12) & (True if allowed is None else allowed)
            yield self.network(lam, True, kept * self.correlation, size, weight_name="correlation")

    def loss(self, network: Network, values: Floats) -> float:
        raise NotImplementedError("Marginal correlations define no likelihood.")
