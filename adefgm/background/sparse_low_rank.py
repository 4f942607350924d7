"""A sparse graph and hidden factors, fitted together to the correlations of the variables' features.

    u = L f + e,    f ~ N(0, I),    e ~ N(0, K⁻¹) with K sparse between variables

Structural EM alternates between the loadings L and a forward selection of each feature's neighbours. The
precision of u is K - K L (I + L'KL)⁻¹ L'K, and a model is scored by the conditionals that this implies.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from adefgm.arrays import Floats, Ints

# These bound the work, and hardly change the answer.
N_CANDIDATES, MAX_NEIGHBOURS = 24, 12
N_ROUNDS, EM_STEPS = 12, 4
LEAST_VARIANCE = 1e-5


class Layout:
    """Where the variables' own blocks lie in an F x F matrix."""

    def __init__(self, owners: Ints) -> None:
        """`owners` is sorted, and gives each feature's variable."""
        self.owners, self.cells = owners, np.nonzero(owners[:, None] == owners)
        self._places = np.arange(len(owners)) - np.searchsorted(owners, owners)
        self._starts = np.searchsorted(self.cells[0], np.arange(len(owners) + 1))

    def power(self, entries: Floats, function: Callable[[Floats], Floats]) -> sparse.csr_array:
        """A function of the symmetric block-diagonal matrix that has these entries in its `cells`."""
        (first, second), places = self.cells, self._places
        if places.any():
            blocks = np.tile(np.eye(places.max() + 1), (self.owners[-1] + 1, 1, 1))
            cells = self.owners[first], places[first], places[second]
            blocks[cells] = entries
            found = _of_matrix(blocks, function)[cells]
        else:
            found = function(entries.clip(LEAST_VARIANCE))
        return sparse.csr_array((found.astype(np.float32), second, self._starts))


def _of_matrix(matrices: Floats, function: Callable[[Floats], Floats]) -> Floats:
    """The floor is for features that the others all but fix."""
    values, vectors = np.linalg.eigh(matrices + matrices.mT)
    return np.asarray(vectors * function((values / 2).clip(LEAST_VARIANCE))[..., None, :] @ vectors.mT)


def inverse_root(values: Floats) -> Floats:
    return np.asarray(values**-0.5)


def uncertainty(loadings: Floats, weights: Floats) -> Floats:
    """(I + L'KL)⁻¹, the factors' posterior covariance. Separate regressions may not make L'KL valid."""
    return _of_matrix(loadings.T @ weights, lambda values: 1 / (1 + values))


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
        return _weights(self.precision, self.loadings)

    def errors(self, series: Floats, layout: Layout) -> Floats:
        """F x n: each variable's features less their prediction from all the other variables."""
        pulls = self.precision @ self.loadings.astype(np.float32)
        shared, (first, second) = (pulls @ uncertainty(self.loadings, pulls)).astype(np.float32), layout.cells
        own = self.precision[first, second] - np.vecdot(shared[first], pulls[second])
        whole = sparse.csr_array(self.precision) @ series - shared @ (pulls.T @ series)
        return np.asarray(layout.power(own, np.reciprocal) @ whole)


def rounds(
    correlation: Floats, layout: Layout, n: int, price: float, loadings: Floats
) -> Iterator[FactorModel]:
    """The model after each round, from rough loadings. `price` is the chi-square that a slope must bring.

    The price starts higher and falls, since links that entered to make up for rough loadings would keep them
    rough. The fewer the variables, the rougher the loadings.
    """
    dear = n * min(0.2, 4 / (layout.owners[-1] + 1)) * bool(loadings.size)
    for _ in range(N_ROUNDS):
        model = with_graph(correlation, layout, max(price, dear) / n, loadings)
        yield model
        loadings = _improved_loadings(correlation, model)
        # Within the loadings' sampling error, more rounds change nothing.
        left = np.diag(correlation) - np.square(loadings).sum(axis=1)
        if (
            dear <= price
            and np.square((loadings - model.loadings) / left[:, None]).sum() * n <= loadings.size / 9
        ):
            return
        dear /= 2


def refitted(correlation: Floats, layout: Layout, n: int, price: float, model: FactorModel) -> FactorModel:
    """A model of similar rows, with its loadings and its graph found anew."""
    return with_graph(correlation, layout, price / n, _improved_loadings(correlation, model))


def _weights(precision: Floats, loadings: Floats) -> Floats:
    single = loadings.astype(np.float32)
    return np.asarray(precision @ single + (single.T @ precision).T, float) / 2


def _improved_loadings(correlation: Floats, model: FactorModel) -> Floats:
    """Parameter-expanded EM steps with the graph as it is."""
    loadings = model.loadings
    for _ in range(EM_STEPS if loadings.size else 0):
        weights = _weights(model.precision, loadings)
        unknown = uncertainty(loadings, weights)
        cross = correlation @ (weights @ unknown)
        loadings = cross @ _of_matrix(unknown + unknown @ weights.T @ cross, inverse_root)
    return loadings


def with_graph(correlation: Floats, layout: Layout, price: float, loadings: Floats) -> FactorModel:
    """Each variable's features are made uncorrelated, and then regressed one by one."""
    rest = (correlation - loadings @ loadings.T).astype(np.float32)
    whitener = layout.power(rest[layout.cells], inverse_root)
    filters, variances = _neighbourhoods(whitener @ (whitener @ rest).T, layout, price)
    precision = whitener @ (whitener @ (filters.T / variances)).T
    return FactorModel(loadings, precision, int(np.count_nonzero(filters)) - len(filters))


def _neighbourhoods(covariance: Floats, layout: Layout, price: float) -> tuple[Floats, Floats]:
    """Forward selection for every feature at once: the rows of I - B, and the residual variances.

    Each keeps the steps that minimise the log of its residual variance plus `price` for each step. A step
    that gains little may lead to one that gains much, as the two terms of a difference do.
    """
    size, own = len(covariance), np.arange(len(covariance))
    variances = np.diag(covariance).clip(LEAST_VARIANCE)
    nearness, owners = np.abs(covariance), layout.owners
    nearness[layout.cells] = -1
    m = min(N_CANDIDATES, size - 1)
    candidates = np.argpartition(nearness, -m, axis=1)[:, -m:]
    gram = covariance.take(candidates[:, :, None] * size + candidates[:, None])
    target = covariance[own[:, None], candidates]
    cross, spread, lefts = (
        target.copy(),
        variances[candidates] * (owners[candidates] != owners[:, None]),
        [variances],
    )
    swept, entered = np.zeros((size, MAX_NEIGHBOURS, m), gram.dtype), np.full((size, m), MAX_NEIGHBOURS)
    for step in range(min(MAX_NEIGHBOURS, m)):
        gains = np.where(spread < LEAST_VARIANCE, 0, cross**2 / spread.clip(LEAST_VARIANCE))
        best = gains.argmax(axis=1)
        enters = (gains[own, best] > 0) & (gains[own, best] < lefts[-1]) & (entered[own, best] > step)
        scale = enters / np.sqrt(spread[own, best].clip(LEAST_VARIANCE))
        swept[:, step] = (gram[own, best] - (swept[own, :, best][:, None] @ swept)[:, 0]) * scale[:, None]
        explained = cross[own, best] * scale
        cross -= explained[:, None] * swept[:, step]
        spread -= swept[:, step] ** 2
        lefts.append(lefts[-1] - explained**2)
        spread[own, best], entered[own[enters], best[enters]] = 0, step
    left = np.array(lefts).clip(LEAST_VARIANCE)
    n_steps = np.argmin(np.log(left) + price * np.arange(len(left))[:, None], axis=0)
    n_steps = np.minimum(n_steps, (entered < MAX_NEIGHBOURS).sum(axis=1))
    places = np.argsort(entered, axis=1)[:, : max(n_steps.max(), 1)]
    chosen, candidates = np.arange(places.shape[1]) < n_steps[:, None], candidates[own[:, None], places]
    active = gram[own[:, None, None], places[:, :, None], places[:, None]].astype(float)
    active = np.where(chosen[:, :, None] & chosen[:, None], active, np.eye(places.shape[1]))
    slopes = np.linalg.solve(active, (target[own[:, None], places] * chosen)[:, :, None])[:, :, 0]
    filters = np.eye(size, dtype=gram.dtype)
    filters[own[:, None], candidates] -= slopes
    return filters, left[n_steps, own]
