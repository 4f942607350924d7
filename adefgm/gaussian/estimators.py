"""The four classic estimators, which all start from a correlation matrix."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from adefgm.arrays import Bools, Floats
from adefgm.bases import Copula
from adefgm.errors import DataError
from adefgm.estimate import Estimate
from adefgm.estimator import Estimator, join_sides
from adefgm.gaussian.admm import admm
from adefgm.gaussian.correlations import kendall, pearson, repair, spearman
from adefgm.gaussian.glasso import glasso
from adefgm.gaussian.lasso import neighborhood_lassos
from adefgm.settings import SMALLEST_LAMBDA, Settings
from adefgm.table.checking import list_names
from adefgm.table.rows import Rows


class GaussianEstimator(Estimator):
    _held_out: tuple[Floats, Floats] | None = None

    def __init__(self, rows: Rows, settings: Settings) -> None:
        """A column that still holds the effect of the covariates is replaced by its residuals on them."""
        super().__init__(rows, settings)
        if (terms := rows.covariates) is not None:
            same = np.isnan(rows.values) | (
                rows.values == (rows.values if rows.recorded is None else rows.recorded)
            )
            recorded, self.values = same.all(axis=0), rows.values.copy()
            centred = np.nan_to_num(rows.values[:, recorded] - np.nanmean(rows.values[:, recorded], axis=0))
            self.values[:, recorded] -= terms @ (terms.T @ centred) / len(terms)

    @classmethod
    def check(cls, rows: Rows) -> None:
        if rows.nominal.any():
            raise DataError(
                f"{cls.title} needs ordered values, and {list_names(np.array(rows.names)[rows.nominal])} "
                "holds categories without an order. Use an additive estimator such as the default, "
                "adjust for the column, or leave it out."
            )

    def correlate(self, values: Floats) -> Floats:
        """The p x p correlations, each from the rows that have both columns."""
        return pearson(values)

    @cached_property
    def _repaired(self) -> tuple[Floats, float]:
        matrix = self.correlate(self.values)
        return repair(matrix) if self.conditional else (matrix, 0.0)

    @property
    def correlation(self) -> Floats:
        return self._repaired[0]

    @property
    def notes(self) -> tuple[str, ...]:
        if (smallest := self._repaired[1]) > -1e-8:
            return ()
        return (
            f"The correlation matrix was not a valid one (smallest eigenvalue {smallest:.3g}), "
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


class Glasso(GaussianEstimator):
    title = "Graphical lasso"
    summary = "The classic Gaussian model. It sees straight-line dependence only."
    options = ("solver",)

    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Estimate]:
        solve = admm if self.settings.solver == "admm" else glasso
        fit = None
        for lam in lambdas:
            fit = solve(self.correlation, lam, fit, allowed)
            scale = np.sqrt(np.diag(fit.precision))
            yield self.estimate(
                lam,
                fit.converged,
                -fit.precision / np.outer(scale, scale),
                np.abs(self.correlation - fit.covariance) / lam,
                sparse_precision=sparse.csr_array(fit.precision),
                weight_name="partial_correlation",
                diagnostics={"violation": fit.violation},
                notes=self.notes,
            )

    def loss(self, estimate: Estimate, values: Floats) -> float:
        precision = estimate.precision
        assert precision is not None
        return float(np.vdot(self.correlation_of(values), precision) - np.linalg.slogdet(precision)[1]) / 2


class Skeptic(Glasso):
    title = "Nonparanormal (SKEPTIC)"
    summary = "The graphical lasso on rank correlations. It sees any rising or falling dependence."
    test_basis = Copula(degree=1)

    def correlate(self, values: Floats) -> Floats:
        return np.sin(np.pi / 2 * kendall(values))


class Neighborhood(GaussianEstimator):
    title = "Neighbourhood selection"
    summary = "A straight-line lasso regression of each variable on the rest, then the picks are joined."
    options = ("rule",)
    likelihood_weight = 0.5

    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Estimate]:
        fit, p = None, len(self.correlation)
        for lam in lambdas:
            fit = neighborhood_lassos(self.correlation, lam, fit, allowed)
            targets, sources, slopes = fit.targets, fit.sources, fit.slopes
            strength = np.zeros((p, p), np.float32)
            strength[targets, sources] = np.abs(slopes)
            joined, nearness = join_sides(
                strength, fit.pull.astype(np.float32) / float(lam), self.settings.rule
            )
            # At the optimum, b'Sb = b'S_s - lam |b|, which gives the residual variance without a product.
            explained = slopes * self.correlation[targets, sources] + lam * np.abs(slopes)
            spread = np.sqrt((1 - np.bincount(targets, explained, p)).clip(1e-6))
            # Each of a pair's two regressions gives half of its partial correlation.
            halves = (slopes * spread[sources] / spread[targets]).clip(-1, 1) * joined[targets, sources] / 2
            upper = np.minimum(targets, sources) * p + np.maximum(targets, sources)
            starts = np.searchsorted(targets, np.arange(p + 1))
            yield self.estimate(
                lam,
                fit.converged,
                np.bincount(upper, halves, p * p).reshape(p, p),
                nearness,
                regressions=sparse.csc_array((slopes, sources, starts), (p, p)).tocsr(),
                weight_name="partial_correlation",
                diagnostics={"violation": fit.violation},
                notes=self.notes,
            )

    def loss(self, estimate: Estimate, values: Floats) -> float:
        """The sum of the p regressions' Gaussian losses, with the residual variances of the fitted rows."""
        assert estimate.regressions is not None
        filters = sparse.eye_array(len(self.correlation)) - estimate.regressions.T
        fitted, seen = (
            (filters * (filters @ matrix)).sum(axis=1).clip(1e-6)
            for matrix in (self.correlation, self.correlation_of(values))
        )
        return float(np.sum(seen / fitted + np.log(fitted))) / 2


class Correlation(GaussianEstimator):
    title = "Plain correlation"
    summary = "Links any two variables whose rank correlation exceeds λ, without accounting for the others."
    conditional = False

    def correlate(self, values: Floats) -> Floats:
        return spearman(values)

    def walk(self, lambdas: Iterable[float], allowed: Bools | None = None) -> Iterator[Estimate]:
        size = np.abs(self.correlation)
        for lam in lambdas:
            kept = (size > lam + 1e-12) & (True if allowed is None else allowed)
            yield self.estimate(lam, True, kept * self.correlation, size, weight_name="correlation")

    def loss(self, estimate: Estimate, values: Floats) -> float:
        raise NotImplementedError("Marginal correlations define no likelihood.")
