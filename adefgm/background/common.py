"""Hidden factors of columns of any kind, and a draw of them for each row.

With the features u of a row, f given u is normal with covariance V = (I + L'KL)⁻¹ and mean V L'K u. Given
draws from that posterior, the columns are related as they are given the true factors. Given the means they
would not be, since those are sums of the columns.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from scipy.special import ndtri

from adefgm.arrays import Bools, Floats, Ints, row_blocks
from adefgm.background.adjustment import N_CURVES, Adjustment, design_matrix
from adefgm.background.factors import Sample, find_factors, has_a_factor, leading
from adefgm.bases import Copula
from adefgm.bases.encoding import Encoding, encode
from adefgm.constants import CLEAR, OUTLYING, PRIOR_CELLS, ROWS_PER_FEATURE
from adefgm.ranks import mid_ranks
from adefgm.table.rows import Rows


@dataclass(frozen=True, eq=False)
class Indicators:
    """What factors are judged by: the `plain` variables' values, then the `coded` ones' features."""

    plain: Bools
    coded: Bools
    encoding: Encoding | None
    used: Bools
    """Which of the encoding's features count."""
    held: Adjustment | None = None
    """What the known columns explain, which is no hidden factor."""

    @classmethod
    def fit(cls, rows: Rows, known: pd.DataFrame, plain: Bools, curves: tuple[int, ...]) -> "Indicators":
        coded = ~plain & ~np.isin(rows.names, known.columns) & ~(rows.nominal & bool(curves))
        encoding = (
            encode(Copula(max(curves, default=0) + 1), rows.select(np.flatnonzero(coded)), for_tests=True)
            if coded.any()
            else None
        )
        used = np.empty(0, bool) if encoding is None else np.isin(encoding.orders, curves) | (not curves)
        found = cls(plain, coded, encoding, used)
        if known.shape[1] and 2 * design_matrix(known[:1], known).shape[1] < len(rows):
            return replace(found, held=Adjustment.fit(known, found(rows.values, known)))
        return found

    @cached_property
    def owners(self) -> Ints:
        first, coded = self.plain.sum(), np.empty(0, int)
        if self.encoding:
            coded = np.repeat(np.arange(self.coded.sum()), np.diff(self.encoding.starts))
            coded = coded[self.used]
        return np.append(np.arange(first), first + coded)

    @property
    def places(self) -> Ints:
        """Each feature's variable, as a column of the rows."""
        return np.append(np.flatnonzero(self.plain), np.flatnonzero(self.coded))[self.owners]

    def __call__(self, values: Floats, known: pd.DataFrame) -> Floats:
        """n x F, with NaN for a gap."""
        features = values[:, self.plain]
        if self.encoding:
            coded, first = values[:, self.coded], features.shape[1]
            gaps = np.isnan(coded)[:, self.owners[first:] - first]
            features = np.hstack(
                [
                    features,
                    np.where(gaps, np.nan, self.encoding.pair_matrix(coded)[self.used].T),
                ]
            )
        return features - self.held.expected(known) if self.held else features


@dataclass(frozen=True, eq=False)
class Factors:
    """Uncorrelated factors of variance about 1, the strongest first."""

    indicators: Indicators
    centre: Floats
    spread: Floats
    """The features' units."""
    feature_loadings: Floats
    """F x k: L, for standardised features."""
    weights: Floats
    """F x k: K L."""
    usual: Floats | float = 1.0
    """Each plain column's mean absolute residual."""
    size_spread: float = 1.0
    """The standard deviation of `_log_sizes`."""
    chance_slopes: Floats | None = None
    """F x k: the chance regression of the draws' noise on the features, which is taken out of it."""
    loadings: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """p x k: the ordered columns' slopes on the factors, on the working scale."""
    correlations: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """p x k: the same on the correlation scale."""

    @classmethod
    def fit(
        cls,
        rows: Rows,
        known: pd.DataFrame,
        plain: Bools,
        curves: tuple[int, ...],
        force: bool = False,
        expected: bool = False,
    ) -> "Factors | None":
        """Coded variables have lines and indicators, or else these `curves`. The rest is `find_factors`."""
        indicators, n_plain = Indicators.fit(rows, known, plain, curves), int(plain.sum())
        if len(np.unique(indicators.owners)) < 3:
            return None
        features = indicators(rows.values, known)
        calm = np.hstack([tamed(features[:, :n_plain]), features[:, n_plain:]])
        sample = Sample.of(calm, indicators.owners)
        # A skewed column's U is much like its line, so a cause of spread could pass for much else.
        limits: dict[str, Any] = {"at_most": 1, "errors": CLEAR} if curves else {}
        loadings, weights = find_factors(sample, force, expected=expected, **limits)
        if not loadings.size or (
            not force and _follow_one_column(sample, weights, rows.values, indicators.places)
        ):
            return None
        rotation = np.linalg.eigh(loadings.T @ weights + weights.T @ loadings)[1][:, ::-1]
        rotation *= np.where((loadings @ rotation).sum(axis=0) < 0, -1, 1)
        centre, spread = np.nanmean(features, axis=0), np.nanstd(calm, axis=0).clip(1e-9)
        found = cls(indicators, centre, spread, loadings @ rotation, weights @ rotation)
        scores = (features - centre) / spread
        means, roots = found._posterior(scores)
        usual = np.nanmean(found._misses(scores, means), axis=0).clip(1e-9)
        found = replace(found, usual=usual, size_spread=float(found._log_sizes(scores).std()) or 1.0)
        if 4 * scores.shape[1] < len(scores):
            filled, noise = np.nan_to_num(scores), found._noise(scores, means, roots)
            found = replace(found, chance_slopes=np.linalg.lstsq(filled.T @ filled, filled.T @ noise)[0])
        return found

    @property
    def count(self) -> int:
        return self.weights.shape[1]

    @property
    def plain(self) -> Bools:
        return self.indicators.plain

    def draws(self, values: Floats, known: pd.DataFrame, noisy: bool = True) -> Floats:
        """n x k. A row's draw is a function of the row, so the rows' order has no say.

        Unless it is `noisy`, it is the posterior mean.
        """
        draws = np.empty((len(values), self.count))
        for rows in row_blocks(len(values)):
            scores = (self.indicators(values[rows], known[rows]) - self.centre) / self.spread
            draws[rows], roots = self._posterior(scores)
            if noisy:
                draws[rows] += self._noise(scores, draws[rows], roots)
            if noisy and self.chance_slopes is not None:
                draws[rows] -= np.nan_to_num(scores) @ self.chance_slopes
        return draws

    def _posterior(self, scores: Floats) -> tuple[Floats, Floats]:
        """Each row's posterior mean from the cells that it has, and a root of its covariance."""
        k = self.count
        products = (self.weights[:, :, None] * self.feature_loadings[:, None]).reshape(-1, k * k)
        information = (np.isfinite(scores) @ products).reshape(-1, k, k)
        values, vectors = np.linalg.eigh((information + information.mT) / 2)
        roots = vectors / np.sqrt(1 + values.clip(0))[:, None] @ vectors.mT
        return (roots @ roots @ (np.nan_to_num(scores) @ self.weights)[:, :, None])[:, :, 0], roots

    def _misses(self, scores: Floats, means: Floats) -> Floats:
        n_plain = self.plain.sum()
        return np.asarray(np.abs(scores[:, :n_plain] - means @ self.feature_loadings[:n_plain].T))

    def _log_sizes(self, scores: Floats) -> Floats:
        """A figure for each row that the columns' order and units, and unrelated columns, hardly change."""
        return np.asarray(
            np.log1p(np.abs(np.nan_to_num(scores)) @ np.square(self.feature_loadings).sum(axis=1))
        )

    def _noise(self, scores: Floats, means: Floats, roots: Floats) -> Floats:
        """Two turns of a wave within a standard deviation of the rows' sizes leave it unrelated to them.

        Random numbers would do as well, but a small change to the table would then change every draw.
        """
        turns = np.outer(
            self._log_sizes(scores) / self.size_spread, 2 * (1 + 2**0.5) ** np.arange(self.count)
        )
        wildness = row_sizes(
            self._misses(scores, means) / self.usual
        )  # a wild row is less sure of its factors
        return np.asarray(wildness * (roots @ scattered(turns)[:, :, None])[:, :, 0])


def _follow_one_column(sample: Sample, weights: Floats, values: Floats, places: Ints) -> bool:
    """Whether no factor is left given the curves of the column that is nearest to them. That is then a hub.

    `places` gives each feature's column of `values`.
    """
    curves = np.nan_to_num(legvander(2 * mid_ranks(values) - 1, N_CURVES))
    curves[:, :, 0], estimates = 1, sample.rows @ weights
    slopes = np.linalg.pinv(np.einsum("npk,npl->pkl", curves, curves), hermitian=True) @ (
        products := np.tensordot(curves, estimates, (0, 0))
    )
    explained = (slopes * products).sum(axis=(1, 2)) / np.square(estimates).sum()
    if explained.max() < 1 / 2:
        return False
    terms, others = curves[:, explained.argmax()], places != explained.argmax()
    rest = sample.rows[:, others] - terms @ np.linalg.lstsq(terms, sample.rows[:, others])[0]
    usable = sample.seen[:, others] & ~np.isnan(values[:, [explained.argmax()]])
    given = Sample.of(np.where(usable, rest, np.nan), sample.owners[others])
    # Given one of several like signs of a factor, about half of the first eigenvalue's excess is left.
    before, after = (leading(each.correlation, 1)[0][0] - 1 for each in (sample, given))
    return after < before / 3 and not has_a_factor(given)


def interactions(factors: Floats) -> Floats:
    """Products of two and then three factors' ranks, as far as the rows allow.

    A column that is cut into levels is a curve of a sum of factors, and so no sum of curves of each.
    """
    ranks, terms = 2 * mid_ranks(factors) - 1, list[Floats]()
    for degree in (2, 3):
        mixed = [
            some
            for some in combinations_with_replacement(range(factors.shape[1]), degree)
            if len(set(some)) > 1
        ]
        if (len(terms) + len(mixed)) * ROWS_PER_FEATURE <= len(ranks):
            terms += [ranks[:, some].prod(axis=1) for some in mixed]
    return np.reshape(terms, (len(terms), len(ranks))).T


def row_sizes(sizes: Floats) -> Floats:
    """n x 1: the mean of each row's cell sizes, which are around 1, and of a few usual ones."""
    return ((np.nansum(sizes, axis=1) + PRIOR_CELLS) / (np.isfinite(sizes).sum(axis=1) + PRIOR_CELLS))[
        :, None
    ]


def scattered(turns: Floats) -> Floats:
    """n x k standard normal numbers from a triangle wave. Irrational steps spread out equal rows."""
    earlier = pd.Series(turns[:, 0]).groupby(turns[:, 0].round(9)).cumcount().to_numpy()
    steps = np.sqrt([5, 2, 3, 7, 11, 13, 17, 19][: turns.shape[1]]) / 2
    return ndtri(np.abs(2 * ((turns + earlier[:, None] * steps) % 1) - 1).clip(1e-4, 1 - 1e-4))


def regress(
    values: Floats, on: Floats, weights: Floats | float = 1.0, ridge: Floats | float = 1e-9
) -> Floats:
    """p x k slopes of n x p values, which may have gaps, on n x k regressors, by weighted least squares."""
    k, weighted = on.shape[1], (on.T * weights).T
    products = (weighted[:, :, None] * on[:, None]).reshape(len(on), k * k)
    gram = (np.isfinite(values).T @ products).reshape(values.shape[1], k, k) + ridge * np.eye(k)
    return np.linalg.solve(gram, (np.nan_to_num(values).T @ weighted)[:, :, None])[:, :, 0]


def excess_kurtosis(values: Floats) -> float:
    """Of the typical column. A scale that the columns share makes it positive."""
    squares = np.square(values - np.nanmean(values, axis=0))
    return float(np.median(np.nanmean(squares**2, axis=0) / np.nanmean(squares, axis=0).clip(1e-12) ** 2) - 3)


def tamed(values: Floats) -> Floats:
    """Centred columns in which no wild row or cell can decide a correlation."""
    if not values.size:
        return values
    gaps, centred = np.isnan(values), values - np.nanmean(values, axis=0)
    scaled = np.nan_to_num(centred / np.nanmean(np.abs(centred), axis=0).clip(1e-12))
    if (excess := excess_kurtosis(values)) > 0:
        calm = scaled / np.abs(scaled).mean(axis=1, keepdims=True).clip(1)
        axis = leading(calm.T @ calm, 1)[1]  # a large factor is no wildness
        rest = np.where(gaps, np.nan, np.abs(scaled - scaled @ axis @ axis.T))
        sizes = row_sizes(rest / np.nanmean(rest, axis=0).clip(1e-12)) ** min(excess, 1)
        # Centred again with the rows' new weights, or the old centre's error would pass for a factor.
        centred -= np.nansum(centred / sizes**2, axis=0) / (~gaps / sizes**2).sum(axis=0).clip(1e-12)
        centred /= sizes
    reach = OUTLYING * np.nanstd(centred, axis=0)
    centred = centred.clip(-reach, reach)
    return centred - np.nanmean(centred, axis=0)
