"""Hidden factors, told apart from a sparse graph by fitting both at once.

The model is x = L f + e, with independent standard normal factors f and a sparse precision K for e.
Structural EM alternates between the loadings L and the graph of K, and BIC decides how many factors stay.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import eigh, null_space

from adefgm.arrays import Bools, Floats
from adefgm.constants import (
    COLUMNS_PER_FACTOR,
    DOMINANCE,
    EIGENVALUE_GAP,
    FADE,
    LEAST_PARTICIPATION,
    LOADING_PRICE,
    MAX_FACTORS,
    MOVED_SHARE,
    NEGLIGIBLE_LOADING,
    SHARED_TIME,
)
from adefgm.gaussian.correlations import pearson, repair

# These bound the work, and hardly change the answer.
N_CANDIDATES = 24
MAX_NEIGHBOURS = 12
N_ROUNDS = 10
MAX_COMPLETED = 150


@dataclass(frozen=True, eq=False)
class FactorModel:
    loadings: Floats
    """p x k."""
    precision: sparse.csr_array
    score: float
    """Twice the log pseudolikelihood, less the price of every link and loading."""
    strength: float = 1.0
    """From 0 to 1: how much of the factors to take out. They fade in with the evidence, without a cliff."""

    @property
    def n_factors(self) -> int:
        return self.loadings.shape[1]


def find_factors(
    correlation: Floats, n: int, force: bool = False, at_most: int = MAX_FACTORS, timed: bool = False
) -> FactorModel:
    """The best-scoring model whose factors are hidden and move nearly every column.

    With `force`, the model has one factor if it would otherwise have none.
    """
    p = len(correlation)
    # A column that is related to nothing has no say, so that adding one changes nothing.
    related = np.square(correlation - np.eye(p)).max(axis=1) * n > np.log(n) + 4 * np.log(p)
    related |= np.square(correlation).sum(axis=1) - 1 > (p + 4 * (2 * p) ** 0.5) / n
    size = max(int(related.sum()), 2)
    best = _fit(correlation, n, related, np.empty((p, 0)))
    at_most = max(int(force), min(at_most, size // COLUMNS_PER_FACTOR - 1))
    if at_most == 0 or not (force or related.any()):
        return best
    values, vectors = (
        part[..., ::-1] for part in eigh(correlation, subset_by_index=(p - at_most - 1, p - 1))
    )

    def hidden(model: FactorModel) -> bool:
        """False if the fit is as good with one factor set equal to a column. That column is then a hub."""
        weights = model.precision @ model.loadings
        uncertainty = np.linalg.inv(np.eye(model.n_factors) + _symmetric_part(model.loadings.T @ weights))
        shares = np.vecdot(weights @ uncertainty, weights) / model.precision.diagonal()
        if shares.max() < 0.1:  # no column comes close, which saves a fit
            return True
        hub = shares.argmax()
        others = model.loadings @ null_space(model.loadings[[hub]])
        rival = _fit(correlation, n, related, np.column_stack([0.999 * correlation[hub], others]))
        return model.score > rival.score + np.log(n)

    distinct = fallback = plain = best
    for k in range(1, at_most + 1):
        stands_clear = k == 1 or values[k - 1] > EIGENVALUE_GAP * values[k]
        if not (stands_clear or best.n_factors == k - 1):
            continue
        model = _fit(correlation, n, related, vectors[:, :k] * np.sqrt((values[:k] - values[k] / 2).clip(0)))
        # Correlated clusters give a broad leading component too, but not one that dwarfs the next.
        dominance = np.interp(values[k - 1] / max(values[k], 1e-9), DOMINANCE, (0, 1))
        # Series that run in the same time can be expected to share one shock.
        credit = max(dominance, SHARED_TIME * (timed and k == 1)) * (LOADING_PRICE - 1) * np.log(n) * size
        fallback = model if force and k == 1 else fallback
        credited = replace(model, score=model.score + credit)
        if credited.score > best.score and related.any() and _broad(model, related) and hidden(model):
            model = credited
            best, distinct = model, model if stands_clear else distinct
        elif model.score > best.score:
            # Clusters have come into view, and the last few factors were only mixtures of them.
            best = distinct
            break
    if not best.n_factors:
        return fallback
    return replace(best, strength=min(1.0, (best.score - plain.score) / (FADE * size * np.log(n))))


def _fit(correlation: Floats, n: int, related: Bools, loadings: Floats) -> FactorModel:
    (p, k), size = loadings.shape, max(int(related.sum()), 2)
    link_price = np.log(n) + 2 * np.log(size)
    rest = correlation - loadings @ loadings.T
    precision = sparse.diags_array(1 / np.diag(rest).clip(1e-3)).tocsr()
    for _ in range(N_ROUNDS):
        before = loadings
        for _ in range(3 if k else 0):
            weights = precision @ loadings
            uncertainty = np.linalg.inv(np.eye(k) + _symmetric_part(loadings.T @ weights))
            cross = correlation @ weights @ uncertainty
            moments = uncertainty + uncertainty @ weights.T @ cross
            loadings = np.linalg.solve(np.linalg.cholesky(moments), cross.T).T
        filters, variances = _neighbourhoods(correlation - loadings @ loadings.T, link_price / n)
        rows = filters.multiply(1 / variances[:, None])
        precision = ((rows + rows.T) / 2).tocsr()
        if np.abs(loadings - before).max(initial=0) < 0.3 / n**0.5:  # well within their sampling error
            break

    # Each variable's best prediction from the others, through its neighbours and through the factors.
    weights = rows @ loadings
    uncertainty = np.linalg.inv(np.eye(k) + _symmetric_part(loadings.T @ weights))
    shared = weights @ uncertainty
    whole = rows.toarray() - shared @ weights.T
    through = rows @ correlation - shared @ (weights.T @ correlation)
    errors = (np.vecdot(through, whole) / np.diag(whole) ** 2).clip(1e-6, 1)
    price = link_price * (filters.nnz - p) + LOADING_PRICE * np.log(n) * size * k
    return FactorModel(loadings, precision, float(-n * np.log(errors[related]).sum() - price))


def _symmetric_part(matrix: Floats) -> Floats:
    """Separate regressions need not make a valid precision, so negative eigenvalues are removed too."""
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return vectors * values.clip(0) @ vectors.T


def _neighbourhoods(covariance: Floats, price: float) -> tuple[sparse.csr_array, Floats]:
    """Forward selection for every variable at once: the rows of I - B, and the residual variances.

    A neighbour enters if it lowers the log of the residual variance by more than `price`.
    """
    p, own = len(covariance), np.arange(len(covariance))
    variances = np.diag(covariance).clip(1e-6)
    nearness = np.abs(covariance) / np.sqrt(variances)
    nearness[own, own] = -1
    m = min(N_CANDIDATES, p - 1)
    candidates = np.argpartition(-nearness, m - 1, axis=1)[:, :m]
    gram = covariance[candidates[:, :, None], candidates[:, None]]
    target = covariance[own[:, None], candidates]
    cross, spread, left = target.copy(), variances[candidates], variances.copy()
    swept, chosen = np.zeros((p, MAX_NEIGHBOURS, m)), np.zeros((p, m), bool)
    for step in range(min(MAX_NEIGHBOURS, m)):
        gains = np.where(chosen | (spread < 1e-5), 0, cross**2 / spread.clip(1e-5))
        best = gains.argmax(axis=1)
        enters = (gains[own, best] > -np.expm1(-price) * left) & (gains[own, best] < left)
        if not enters.any():
            break
        scale = enters / np.sqrt(spread[own, best].clip(1e-5))
        swept[:, step] = (gram[own, best] - (swept[own, :, best][:, None] @ swept)[:, 0]) * scale[:, None]
        explained = cross[own, best] * scale
        cross -= explained[:, None] * swept[:, step]
        spread -= swept[:, step] ** 2
        left -= explained**2
        chosen[own, best] |= enters
    active = np.where(chosen[:, :, None] & chosen[:, None], gram, np.eye(m))
    slopes = np.linalg.solve(active, (target * chosen)[:, :, None])[:, :, 0]
    regressions = sparse.csr_array((slopes[chosen], (chosen.nonzero()[0], candidates[chosen])), shape=(p, p))
    return (sparse.eye_array(p) - regressions).tocsr(), left.clip(1e-6)


def _broad(model: FactorModel, related: Bools) -> bool:
    """Whether every mixture of the factors moves nearly every column. One that does not is a cluster."""
    loadings = np.linalg.svd(model.loadings[related], full_matrices=False)[0]
    # The most concentrated mixtures are local maxima of the fourth moment: climb to them from each column.
    mixtures = loadings @ loadings[:: max(1, len(loadings) // 50)].T
    for _ in range(10):
        mixtures = loadings @ (loadings.T @ (mixtures / np.abs(mixtures).max(axis=0).clip(1e-30)) ** 3)
    sizes = np.abs(mixtures)
    typical = (sizes**2).sum(axis=0) / sizes.sum(axis=0).clip(1e-30)
    moved = (sizes > NEGLIGIBLE_LOADING * typical).mean(axis=0).min()
    participation = ((sizes**2).mean(axis=0) ** 2 / (sizes**4).mean(axis=0).clip(1e-30)).min()
    # Among several factors, some mixture cancels in a few columns by chance.
    return bool(moved >= MOVED_SHARE / model.n_factors**0.5 and participation >= LEAST_PARTICIPATION)


def completed_covariance(values: Floats) -> Floats:
    """The Gaussian estimate by EM. Correlations from different rows disagree, which looks like a factor."""
    (n, p), missing = values.shape, np.isnan(values)
    spread = np.nanstd(values, axis=0).clip(1e-9)
    correlation = pearson(values)
    if missing.any() and p <= min(MAX_COMPLETED, n / 2):
        scores = np.nan_to_num((values - np.nanmean(values, axis=0)) / spread)
        correlation, counts = (repair(correlation)[0] + 0.02 * np.eye(p)) / 1.02, missing.sum(axis=1)
        gaps = [
            (rows := np.flatnonzero(counts == k), missing[rows].nonzero()[1].reshape(-1, k))
            for k in np.unique(counts[counts > 0])
        ]
        for _ in range(N_ROUNDS):
            precision, unseen = np.linalg.inv(correlation + 1e-6 * np.eye(p)), np.zeros(p * p)
            pulls = scores @ precision
            for rows, columns in gaps:
                cells = columns[:, :, None] * p + columns[:, None]
                uncertainty = np.linalg.inv(precision.take(cells))
                scores[rows[:, None], columns] -= np.vecdot(
                    uncertainty, pulls[rows[:, None], columns][:, None]
                )
                unseen += np.bincount(cells.ravel(), uncertainty.ravel(), p * p)
            scores -= scores.mean(axis=0)
            correlation = (scores.T @ scores + unseen.reshape(p, p)) / n
    return correlation * np.outer(spread, spread)
