"""A sparse graph and hidden factors, fitted together to the correlations of the variables' features.

    u = L f + e,    f ~ N(0, I),    e ~ N(0, K⁻¹) with K sparse between variables

Structural EM alternates between the loadings L and a forward selection of each feature's neighbours. The
precision of u is K - K L (I + L'KL)⁻¹ L'K, and a model is scored by the conditionals that this implies.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from adefgm.arrays import Floats, Ints

# These bound the work, and hardly change the answer.
N_CANDIDATES = 24
MAX_NEIGHBOURS = 12
N_ROUNDS, STEPS = 16, 5
FIRST_PRICE, FALL = 0.2, 0.6
LEAST_VARIANCE = 1e-5


@dataclass(frozen=True, eq=False)
class FactorModel:
    loadings: Floats
    """F x k."""
    precision: Floats
    """K, a row from each regression, and so only nearly symmetric."""
    n_slopes: int
    """The regressions' coefficients. A link has one at each end."""

    @property
    def n_factors(self) -> int:
        return self.loadings.shape[1]

    @property
    def weights(self) -> Floats:
        """K L."""
        return np.asarray(self.precision @ self.loadings + self.precision.T @ self.loadings) / 2

    def errors(self, rows: Floats, owners: Ints) -> Floats:
        """n x F: each variable's features less their prediction from all the other variables."""
        pulls = self.precision @ self.loadings
        shared = pulls @ uncertainty(self.loadings, pulls)
        first, second = same_owner(owners)
        own = self.precision[first, second] - np.vecdot(shared[first], pulls[second])
        return (
            by_block(own, owners, np.linalg.inv) @ (self.precision @ rows.T - shared @ (rows @ pulls).T)
        ).T


def fit_model(
    correlation: Floats, owners: Ints, n: int, price: float, start: Floats | FactorModel
) -> FactorModel:
    """From rough loadings, or from a model of similar rows. The sorted `owners` give each feature's variable.

    `price` is the chi-square that a slope must bring. After rough loadings it starts higher and falls, since
    links that entered to make up for them would keep them rough.
    """
    if isinstance(start, FactorModel):
        loadings, dear = _improved_loadings(correlation, start), 0.0
    else:
        loadings, dear = start, FIRST_PRICE * n * bool(start.size)
    for _ in range(N_ROUNDS):
        rest = correlation - loadings @ loadings.T
        model = FactorModel(loadings, *_graph(rest, owners, max(price, dear) / n))
        loadings = _improved_loadings(correlation, model)
        # Within the loadings' sampling error, more rounds change nothing.
        if dear <= price and (np.diag(rest) / n**0.5 / 2 > np.abs(loadings - model.loadings).T).all():
            break
        dear *= FALL
    return model


def _improved_loadings(correlation: Floats, model: FactorModel) -> Floats:
    """Parameter-expanded EM steps with the graph as it is."""
    loadings, precision = model.loadings, model.precision
    for _ in range(STEPS if loadings.size else 0):
        weights = (precision @ loadings + (loadings.T @ precision).T) / 2
        unknown = uncertainty(loadings, weights)
        cross = correlation @ weights @ unknown
        loadings = cross @ whitening(unknown + unknown @ weights.T @ cross)
    return loadings


def _graph(covariance: Floats, owners: Ints, price: float) -> tuple[Floats, int]:
    """K, and the number of its slopes. A variable's features are made uncorrelated first."""
    whitener = by_block(covariance[same_owner(owners)], owners, whitening)
    filters, variances = _neighbourhoods(whitener @ (whitener @ covariance).T, owners, price)
    return (whitener @ (whitener @ (filters.T / variances)).T), int(np.count_nonzero(filters)) - len(owners)


def uncertainty(loadings: Floats, weights: Floats) -> Floats:
    """(I + L'KL)⁻¹, the factors' posterior covariance. Separate regressions may not make L'KL valid."""
    information = loadings.T @ weights
    values, vectors = np.linalg.eigh((information + information.T) / 2)
    return vectors / (1 + values.clip(0)) @ vectors.T


def whitening(covariances: Floats) -> Floats:
    """Inverse square roots. The floor is for features that the others all but fix."""
    values, vectors = np.linalg.eigh(covariances)
    return vectors / np.sqrt(values.clip(LEAST_VARIANCE))[..., None, :] @ vectors.mT


def logarithm(covariances: Floats) -> Floats:
    """Matrix logarithms, whose traces are the log determinants."""
    values, vectors = np.linalg.eigh(covariances)
    return vectors * np.log(values.clip(LEAST_VARIANCE))[:, None] @ vectors.mT


def same_owner(owners: Ints) -> tuple[Ints, ...]:
    """The cells of an F x F matrix that lie in the variables' own blocks."""
    return np.nonzero(owners[:, None] == owners)


def by_block(entries: Floats, owners: Ints, function: Callable[[Floats], Floats]) -> sparse.csr_array:
    """A function of each diagonal block, whose entries are given in the order of `same_owner`."""
    first, second = same_owner(owners)
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)
    blocks = np.tile(np.eye(places.max() + 1), (owners[-1] + 1, 1, 1))
    cells = owners[first], places[first], places[second]
    blocks[cells] = entries
    return sparse.csr_array((function(blocks)[cells], (first, second)), shape=(len(owners),) * 2)


def _neighbourhoods(covariance: Floats, owners: Ints, price: float) -> tuple[Floats, Floats]:
    """Forward selection for every feature at once: the rows of I - B, and the residual variances.

    Each keeps the steps that minimise the log of its residual variance plus `price` for each step. A step
    that gains little may lead to one that gains much, as the two terms of a difference do.
    """
    size, own = len(covariance), np.arange(len(covariance))
    variances = np.diag(covariance).clip(LEAST_VARIANCE)
    nearness = np.where(owners[:, None] == owners, -1, np.abs(covariance) / np.sqrt(variances))
    m = min(N_CANDIDATES, size - 1)
    candidates = np.argpartition(-nearness, m - 1, axis=1)[:, :m]
    gram = covariance[candidates[:, :, None], candidates[:, None]]
    target = covariance[own[:, None], candidates]
    cross, spread, lefts = (
        target.copy(),
        variances[candidates] * (owners[candidates] != owners[:, None]),
        [variances],
    )
    swept, entered = np.zeros((size, MAX_NEIGHBOURS, m)), np.full((size, m), MAX_NEIGHBOURS)
    for step in range(min(MAX_NEIGHBOURS, m)):
        gains = np.where(spread < LEAST_VARIANCE, 0, cross**2 / spread.clip(LEAST_VARIANCE))
        best = gains.argmax(axis=1)
        enters = (gains[own, best] > 0) & (gains[own, best] < lefts[-1])
        scale = enters / np.sqrt(spread[own, best].clip(LEAST_VARIANCE))
        swept[:, step] = (gram[own, best] - (swept[own, :, best][:, None] @ swept)[:, 0]) * scale[:, None]
        explained = cross[own, best] * scale
        cross -= explained[:, None] * swept[:, step]
        spread -= swept[:, step] ** 2
        lefts.append(lefts[-1] - explained**2)
        entered[own[enters], best[enters]] = step
    left = np.array(lefts).clip(LEAST_VARIANCE)
    n_steps = np.argmin(np.log(left) + price * np.arange(len(left))[:, None], axis=0)
    chosen = entered < n_steps[:, None]
    active = np.where(chosen[:, :, None] & chosen[:, None], gram, np.eye(m))
    slopes = np.linalg.solve(active, (target * chosen)[:, :, None])[:, :, 0]
    filters = np.eye(size)
    filters[own[:, None], candidates] -= slopes
    return filters, left[n_steps, own]
