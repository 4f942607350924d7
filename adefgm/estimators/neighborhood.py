"""Meinshausen and Bühlmann's neighbourhood selection: one lasso regression for each variable."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from adefgm.arrays import Bools, Floats
from adefgm.correlations import pearson
from adefgm.estimators.estimator import join_sides
from adefgm.estimators.gaussian import GaussianEstimator
from adefgm.results import Network
from adefgm.solvers.lasso import neighborhood_lassos


class Neighborhood(GaussianEstimator):
    title = "Neighbourhood selection"
    summary = "A straight-line lasso regression of each variable on the rest, then the picks are joined."
    options = ("rule",)
    likelihood_weight = 0.5

    def correlate(self, values: Floats) -> Floats:
        return pearson(values)

    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Network]:
        fit = None
        for lam in lambdas:
            fit = neighborhood_lassos(self.correlation, lam, fit, allowed)
            slopes = fit.coefficients
            joined, nearness = join_sides(np.abs(slopes), np.abs(fit.gradient) / lam, self.settings.rule)
            # At the optimum, b'Sb = b'S_s - lam |b|, which gives the residual variance without a product.
            variance = 1 - np.einsum("ts,ts->s", slopes, self.correlation) - lam * np.abs(slopes).sum(axis=0)
            spread = np.sqrt(variance.clip(1e-6))
            partial = (slopes * spread[:, None] / spread).clip(-1, 1)
            yield self.network(
                lam,
                fit.converged,
                joined * (partial + partial.T) / 2,
                nearness,
                regressions=sparse.csr_array(slopes),
                weight_name="partial_correlation",
                diagnostics={"violation": fit.violation},
                notes=self.notes,
            )

    def loss(self, network: Network, values: Floats) -> float:
        assert network.regressions is not None
        filters = sparse.eye_array(len(self.names)) - network.regressions.T
        fitted, seen = (
            (filters * (filters @ matrix)).sum(axis=1).clip(1e-6)
            for matrix in (self.correlation, self.correlation_of(values))
        )
        return float(np.sum(seen / fitted + np.log(fitted))) / 2
