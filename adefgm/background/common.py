"""What all the columns of a row share: hidden factors, and the row's scale."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from adefgm.arrays import Bools, Floats
from adefgm.background.factors import FactorModel, completed_covariance, find_factors
from adefgm.constants import MAX_FACTORS, OUTLYING, PRIOR_CELLS
from adefgm.ranks import normal_scores
from adefgm.table.checking import MIN_ROWS

N_KNOTS = 201


@dataclass(frozen=True, eq=False)
class NormalMap:
    """The rising curve that takes a sample to standard normal scores."""

    knots: Floats

    @classmethod
    def fit(cls, sample: Floats) -> "NormalMap":
        return cls(np.quantile(sample, np.linspace(0, 1, N_KNOTS)))

    def __call__(self, values: Floats) -> Floats:
        return np.interp(values, self.knots, ndtri((np.arange(N_KNOTS) + 0.5) / N_KNOTS))


@dataclass(frozen=True, eq=False)
class Factors:
    loadings: Floats
    """p x k, for uncorrelated factors of variance about 1. The first is the strongest."""
    correlations: Floats
    """p x k: the same on the correlation scale."""
    weights: Floats
    """p x k: K L, the weights of generalised least squares."""
    errors: Floats
    """The standard error of each factor's estimate in a row of usual size."""
    usual: Floats
    """Each column's mean absolute residual."""
    strength: float
    normal: tuple[NormalMap, ...] = ()

    @classmethod
    def fit(cls, values: Floats, force: bool, timed: bool) -> "Factors | None":
        scores = tamed(values)
        model, spread = _factor_model(scores, force, timed=timed)
        if not model.n_factors:
            return None
        weights = model.precision @ model.loadings
        information, rotation = np.linalg.eigh((model.loadings.T @ weights + weights.T @ model.loadings) / 2)
        rotation = (rotation * np.where((model.loadings @ rotation).sum(axis=0) < 0, -1, 1))[:, ::-1]
        loadings, weights = spread[:, None] * model.loadings @ rotation, weights @ rotation / spread[:, None]
        factors = cls(
            loadings,
            model.loadings @ rotation,
            weights,
            information[::-1].clip(1e-3) ** -0.5,
            spread,
            model.strength,
        )
        usual = np.nanmean(np.abs(scores - factors.estimates(scores) @ loadings.T), axis=0).clip(1e-9)
        factors = replace(factors, usual=usual)
        estimates = factors.estimates(values)
        calm = estimates / factors.row_sizes(values, estimates)
        return replace(factors, normal=tuple(map(NormalMap.fit, calm.T)))

    def estimates(self, values: Floats) -> Floats:
        """n x k: each row's factors by generalised least squares on the cells that it has."""
        k = self.loadings.shape[1]
        products = (self.weights[:, :, None] * self.loadings[:, None]).reshape(-1, k * k)
        information = (np.isfinite(values) @ products).reshape(-1, k, k)
        # A row with few cells says little about its factors, and leans on their prior.
        unseen = 1 - np.trace(information, axis1=1, axis2=2) / np.vdot(self.weights, self.loadings)
        information += np.eye(k) * unseen.clip(1e-9)[:, None, None]
        return np.linalg.solve(information, (np.nan_to_num(values) @ self.weights)[:, :, None])[:, :, 0]

    def row_sizes(self, values: Floats, estimates: Floats) -> Floats:
        sizes = np.abs(values - estimates @ self.loadings.T) / self.usual
        return ((np.nansum(sizes, axis=1) + PRIOR_CELLS) / (np.isfinite(sizes).sum(axis=1) + PRIOR_CELLS))[
            :, None
        ]

    def scores(self, values: Floats) -> Floats:
        """n x k factors whose removal leaves the columns with the covariance K⁻¹.

        Removing the estimates would remove their errors too, and leave columns that are linearly dependent,
        and so all linked. An error of the right size is put back. It need only be uncorrelated with the
        residuals, which the estimate's own normal score is, so no random numbers are needed.
        """
        estimates = self.estimates(values)
        sizes = self.row_sizes(values, estimates)
        noise = [normal(calm) for normal, calm in zip(self.normal, (estimates / sizes).T, strict=True)]
        return self.strength * (estimates - sizes * self.errors * np.column_stack(noise))


def tamed(values: Floats) -> Floats:
    """Centred columns in which no wild row or cell can decide a correlation."""
    centred = (
        values - np.nanmedian(values, axis=0)
        if np.isnan(values).any()
        else values - np.median(values, axis=0)
    )
    usual = np.nanmean(np.abs(centred), axis=0).clip(1e-12)
    sizes = np.sqrt(np.abs(centred) / usual)
    # Only rows that are wilder than nine in ten are scaled down, so that Gaussian rows stay Gaussian.
    wildness = np.square(np.nansum(sizes, axis=1) / np.isfinite(sizes).sum(axis=1).clip(1))
    centred = centred / (wildness / np.quantile(wildness, 0.9).clip(1e-12)).clip(1)[:, None]
    reach = OUTLYING * np.nanstd(centred, axis=0)
    centred = centred.clip(-reach, reach)
    return centred - np.nanmean(centred, axis=0)


def _factor_model(
    scores: Floats, force: bool = False, at_most: int = MAX_FACTORS, timed: bool = False
) -> tuple[FactorModel, Floats]:
    covariance = completed_covariance(scores)
    spread = np.sqrt(np.diag(covariance))
    n = max(int(np.square(np.isfinite(scores).mean(axis=1)).sum()), MIN_ROWS)  # the rows of a typical pair
    return find_factors(covariance / np.outer(spread, spread), n, force, at_most, timed), spread


@dataclass(frozen=True, eq=False)
class RowScale:
    """A row's size is the log of its mean square root of |x| / usual, doubled. Chance alone spreads the size
    by `chance`, so the scale is what brings the sizes back to a normal distribution with that spread."""

    members: Bools
    """The columns that share the scale."""
    filters: sparse.csr_array
    """Gives each member's residual on its neighbours, in units of its usual size."""
    chance: float
    normal: NormalMap
    strength: float

    @classmethod
    def fit(cls, values: Floats, force: bool) -> "RowScale | None":
        """Rows share a scale if the sizes of their residuals have a common factor."""
        scores = normal_scores(values)
        precision = _factor_model(scores, at_most=0)[0].precision
        sizes = normal_scores(np.abs(scores @ precision))
        known = np.flatnonzero(np.isfinite(sizes).sum(axis=0) > MIN_ROWS)
        if len(known) < 3:
            return None
        model = _factor_model(sizes[:, known], force, at_most=1)[0]
        if not model.n_factors:
            return None
        loadings, members = model.loadings[:, 0], np.ones(len(scores.T), bool)
        members[known] = loadings / np.average(loadings, weights=loadings**2) >= 1 / 3
        filters = precision[:, members].multiply(1 / np.nanmean(np.abs(values), axis=0).clip(1e-12)[:, None])
        roots = _roots(values, filters, members)
        usual = np.nanmean(roots, axis=0).clip(1e-12)
        means, counts = _row_means(roots / usual)
        within = np.nansum((roots / usual / means[:, None] - 1) ** 2) / (counts - 1).clip(0).sum().clip(1)
        chance = 2 * float(within / counts.mean()) ** 0.5
        return cls(
            members,
            filters.multiply(usual**-2.0).tocsr(),
            chance,
            NormalMap.fit(2 * np.log(means)),
            model.strength,
        )

    def __call__(self, values: Floats) -> Floats:
        """n: each row's scale, around 1."""
        size = 2 * np.log(_row_means(_roots(values, self.filters, self.members))[0])
        return np.exp(self.strength * (size - self.chance * self.normal(size)))


def _roots(values: Floats, filters: sparse.sparray, members: Bools) -> Floats:
    return np.where(np.isnan(values[:, members]), np.nan, np.sqrt(np.abs(np.nan_to_num(values) @ filters)))


def _row_means(values: Floats) -> tuple[Floats, Floats]:
    counts = np.isfinite(values).sum(axis=1)
    return np.where(counts > 0, np.nansum(values, axis=1) / counts.clip(1), 1).clip(1e-3), counts
