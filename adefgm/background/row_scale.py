"""The scale that the columns of a row share: x_t = scale_t × own_t, as in a multivariate t."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from adefgm.arrays import Bools, Floats
from adefgm.background.common import excess_kurtosis
from adefgm.background.factors import Sample, find_factors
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
class RowScale:
    """A row's size is the log of its mean square root of |x| / usual, doubled. Chance alone spreads the size
    by `chance`, so the scale is what brings the sizes back to a normal distribution with that spread."""

    members: Bools
    """The columns that share the scale."""
    filters: sparse.csr_array
    """Gives each member's residual on its neighbours, in units of its usual size."""
    chance: float
    normal: NormalMap

    @classmethod
    def fit(cls, values: Floats, force: bool) -> "RowScale | None":
        """Rows share a scale if the sizes of their residuals have a common factor."""
        # A shared scale fattens the tails. Within a standard error of the normal's, no pair could show it.
        if not force and excess_kurtosis(values) <= (24 / len(values)) ** 0.5:
            return None
        scores = normal_scores(values)
        precision = sparse.csr_array(Sample.of(scores).fit(np.empty((scores.shape[1], 0))).precision.T)
        sizes = normal_scores(np.abs(scores @ precision))
        known = np.flatnonzero(np.isfinite(sizes).sum(axis=0) > MIN_ROWS)
        if len(known) < 3:
            return None
        loadings = find_factors(Sample.of(sizes[:, known]), force, at_most=1, expected=True).loadings.ravel()
        if not loadings.size:
            return None
        members = np.ones(len(scores.T), bool)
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
        )

    def __call__(self, values: Floats) -> Floats:
        """n: each row's scale, around 1."""
        size = 2 * np.log(_row_means(_roots(values, self.filters, self.members))[0])
        return np.exp(size - self.chance * self.normal(size))


def _roots(values: Floats, filters: sparse.sparray, members: Bools) -> Floats:
    return np.where(np.isnan(values[:, members]), np.nan, np.sqrt(np.abs(np.nan_to_num(values) @ filters)))


def _row_means(values: Floats) -> tuple[Floats, Floats]:
    counts = np.isfinite(values).sum(axis=1)
    return np.where(counts > 0, np.nansum(values, axis=1) / counts.clip(1), 1).clip(1e-3), counts
