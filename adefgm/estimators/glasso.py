"""The graphical lasso on Pearson correlations, with the diagonal unpenalised."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from adefgm.arrays import Bools, Floats
from adefgm.correlations import pearson
from adefgm.estimators.gaussian import GaussianEstimator
from adefgm.results import Network
from adefgm.solvers.admm import admm
from adefgm.solvers.glasso import glasso


class Glasso(GaussianEstimator):
    title = "Graphical lasso"
    summary = "The classic Gaussian model. It sees straight-line dependence only."
    options = ("solver",)

    def correlate(self, values: Floats) -> Floats:
        return pearson(values)

    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Network]:
        solve = admm if self.settings.solver == "admm" else glasso
        fit = None
        for lam in lambdas:
            fit = solve(self.correlation, lam, fit, allowed)
            scale = np.sqrt(np.diag(fit.precision))
            yield self.network(
                lam,
                fit.converged,
                -fit.precision / np.outer(scale, scale),
                np.abs(self.correlation - fit.covariance) / lam,
                sparse_precision=sparse.csr_array(fit.precision),
                weight_name="partial_correlation",
                diagnostics={"violation": fit.violation},
                notes=self.notes,
            )

    def loss(self, network: Network, values: Floats) -> float:
        precision = network.precision
        assert precision is not None
        return float(np.vdot(self.correlation_of(values), precision) - np.linalg.slogdet(precision)[1]) / 2
