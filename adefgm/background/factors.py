"""Which factors of a table are hidden causes.

Factors are proposed one at a time, and fitted together with a sparse graph. The search maximises

    log pseudolikelihood - log n × (links + LOADING_PRICE × loadings)

over the factors that move nearly every variable. One stays if it also predicts held-out rows clearly better.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.held_out import clearly_better
from adefgm.background.sparse_low_rank import (
    FactorModel,
    by_block,
    fit_model,
    logarithm,
    same_owner,
    uncertainty,
    whitening,
)
from adefgm.constants import (
    COLUMNS_PER_FACTOR,
    LEAST_PARTICIPATION,
    LOADING_PRICE,
    MAX_FACTORS,
    MOVED_BY_MIXTURES,
    MOVED_SHARE,
    NEGLIGIBLE,
    OUTLYING,
)
from adefgm.gaussian.correlations import pearson, repair

# These bound the work.
N_PROPOSALS = 3
MOST_HUBS = 4
N_FOLDS = 4
MAX_COMPLETED = 150
N_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class Sample:
    rows: Floats
    """n x F standardised features, with each gap at its expected value."""
    seen: Bools
    correlation: Floats
    owners: Ints

    @classmethod
    def of(cls, features: Floats, owners: Ints | None = None) -> "Sample":
        """From n x F features with gaps. Without `owners`, each is a variable."""
        owners = np.arange(features.shape[1]) if owners is None else owners
        rows, covariance = completed(features)
        spread = np.sqrt(np.diag(covariance))
        # The ridge is for a column that repeats another on its working scale, such as its logarithm.
        correlation = covariance / np.outer(spread, spread) + 1e-4 * np.eye(len(owners))
        return cls(rows / spread, ~np.isnan(features), correlation, owners)

    @cached_property
    def n(self) -> int:
        """The rows of a typical pair."""
        return max(int(np.square(self.seen.mean(axis=1)).sum()), 2)

    @cached_property
    def related(self) -> Bools:
        """The features of the variables that depend on any other. The rest must have no say."""
        others = self.owners[:, None] != self.owners
        shares = self.seen.mean(axis=0)
        squares = np.square(self.correlation) * others * np.minimum.outer(shares, shares) * len(self.rows)
        size = len(self.owners)
        related = squares.max(axis=1) > np.log(self.n) + 4 * np.log(size)
        related |= squares.sum(axis=1) > size + 4 * (2 * size) ** 0.5
        return np.isin(self.owners, self.owners[related])

    @cached_property
    def price(self) -> float:
        return float(np.log(self.n) + 2 * np.log(max(self.related.sum(), 2)))

    def fit(self, start: Floats) -> FactorModel:
        return fit_model(self.correlation, self.owners, self.n, self.price, start)

    @cached_property
    def n_related(self) -> int:
        return len(np.unique(self.owners[self.related]))

    def scores(self, model: FactorModel, fitted: Ints | slice = slice(None), most: float = np.inf) -> Floats:
        """Each row's log pseudolikelihood, with the errors' covariances taken from the `fitted` rows."""
        errors, (first, second) = model.errors(self.rows, self.owners) * self.seen, same_owner(self.owners)
        known = errors[fitted].T
        covariances = np.vecdot(known[first], known[second]) / self.seen[fitted].sum(axis=0).clip(1)[first]
        whitener = by_block(covariances, self.owners, whitening)
        squares = np.square(errors @ whitener.T).clip(max=most**2)
        return (
            ((by_block(covariances, self.owners, logarithm).diagonal() + squares) * self.seen)
            @ self.related
            / -2
        )

    def held_out_scores(self, model: FactorModel) -> Floats:
        """The `scores` of each fold of the rows, under a model like this one that the other folds gave."""
        # Dealing the rows out by their size makes the folds alike, whatever the table's order.
        order = np.argsort(np.square(self.rows[:, self.related]).sum(axis=1))
        scores, whole = np.empty(len(order)), self.rows.T @ self.rows
        for unseen in (order[first::N_FOLDS] for first in range(N_FOLDS)):
            fitted = np.setdiff1d(order, unseen)
            change = (whole - self.rows[unseen].T @ self.rows[unseen]) / len(fitted) - whole / len(order)
            n = self.n * len(fitted) // len(order)
            refitted = fit_model(self.correlation + change, self.owners, n, self.price, model)
            scores[unseen] = self.scores(refitted, fitted, OUTLYING)[unseen]
        return scores

    def given(self, variables: Ints) -> tuple["Sample", Floats]:
        """The other variables' residuals on these, and the matrix that gives them."""
        own = np.isin(self.owners, variables)
        to_residuals = np.eye(len(own))[:, ~own]
        to_residuals[own] = -np.linalg.lstsq(
            self.correlation[np.ix_(own, own)], self.correlation[own][:, ~own]
        )[0]
        covariance = to_residuals.T @ self.correlation @ to_residuals
        spread = np.sqrt(np.diag(covariance).clip(1e-6))
        to_residuals /= spread
        correlation = covariance / np.outer(spread, spread)
        return Sample(
            self.rows @ to_residuals, self.seen[:, ~own], correlation, self.owners[~own]
        ), to_residuals


class Candidate:
    """A model and its scores, each worked out when it is first needed."""

    def __init__(self, sample: Sample, start: Floats) -> None:
        self.sample, self.start = sample, start

    @cached_property
    def model(self) -> FactorModel:
        return self.sample.fit(self.start)

    @cached_property
    def fit(self) -> float:
        """The log pseudolikelihood less the price of the links. Both count each dependence twice."""
        return float(self.sample.scores(self.model).sum() - np.log(self.sample.n) * self.model.n_slopes / 2)

    @property
    def objective(self) -> float:
        """A variable's further features pay only what their loadings gain by chance."""
        size, features = self.sample.n_related, self.sample.related.sum()
        return float(
            self.fit - (LOADING_PRICE * np.log(self.sample.n) * size + features - size) * self.model.n_factors
        )

    @cached_property
    def held_out(self) -> Floats:
        return self.sample.held_out_scores(self.model)

    def beats(self, other: "Candidate") -> bool:
        """Parameters have a price here too: with many rows, enough links predict as well as any factor."""
        added = (self.model.n_factors - other.model.n_factors) * self.sample.n_related
        saved = (other.model.n_slopes - self.model.n_slopes) / 2 - added
        return clearly_better(self.held_out - other.held_out, LOADING_PRICE * np.log(self.sample.n) * saved)


def find_factors(
    sample: Sample, force: bool = False, at_most: int = MAX_FACTORS, expected: bool = False
) -> tuple[Floats, Floats]:
    """F x k loadings L, and the weights K L.

    With `force`, there is one factor where there would be none. An `expected` first factor, such as the
    market behind dated returns, is judged by held-out rows alone.
    """
    nothing = np.empty((len(sample.owners), 0))
    best, at_most = Candidate(sample, nothing), min(at_most, sample.n_related // COLUMNS_PER_FACTOR - 1)
    while (count := best.start.shape[1]) < at_most:
        proposed = _proposals(sample, best.model.loadings if count else nothing, at_most)
        broad = [
            each for start in proposed if _broad((each := Candidate(sample, start)).model.loadings, sample)
        ]
        paying = [each for each in broad if (expected and not count) or each.objective > best.objective]
        finalists = sorted(paying, key=lambda each: -each.objective)[:2]
        if (better := next((each for each in finalists if each.beats(best)), None)) is None:
            break
        best = better
    if not best.start.size:
        if not force:
            return nothing, nothing
        values, vectors = leading(sample.correlation, 2)
        best = Candidate(sample, vectors[:, :1] * np.sqrt(values[0] - values[1] / 2))
    elif len(hubs := _hubs(best.model, sample)):
        others, to_residuals = sample.given(hubs)
        loadings, weights = find_factors(others, at_most=best.model.n_factors - 1)
        if loadings.size or not force:
            through = sample.correlation @ to_residuals
            return through @ np.linalg.lstsq(others.correlation, loadings)[0], to_residuals @ weights
    return best.model.loadings, best.model.weights


def leading(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues, first, and their vectors."""
    if len(matrix) > 20 * count:
        values, vectors = eigsh(matrix, count, which="LA", v0=np.abs(matrix).sum(axis=0), tol=1e-4)
    else:
        values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _proposals(sample: Sample, loadings: Floats, at_most: int) -> list[Floats]:
    """Where to start from: these loadings, with principal components of what they leave."""
    rest, room = sample.correlation - loadings @ loadings.T, at_most - loadings.shape[1]
    spread = np.sqrt(np.diag(rest).clip(1e-3))
    values, vectors = leading(rest / np.outer(spread, spread), max(room, min(at_most, N_PROPOSALS)) + 1)
    count = np.count_nonzero(values[:-1] > (1 + (len(rest) / sample.n) ** 0.5) ** 2)  # beyond chance
    components = spread[:, None] * vectors[:, :-1] * np.sqrt((values[:-1] - values[-1] / 2).clip(0))
    choices = [[k] for k in range(min(count, N_PROPOSALS))]
    # Several strong factors may be of no use one at a time, so all before the widest gap are tried together.
    gaps = (values[:-1] / values[1:].clip(1e-9))[: min(count, room)]
    if count and gaps.argmax():
        choices.append(list(range(gaps.argmax() + 1)))
    starts = [np.hstack([loadings, components[:, chosen]]) for chosen in choices]
    return [start for start in starts if _broad(start, sample)]


def _hubs(model: FactorModel, sample: Sample) -> Ints:
    """The few variables, if any, given which a factor is gone. It was then their sum, and not hidden."""
    weights = model.weights
    shares = np.vecdot(weights @ uncertainty(model.loadings, weights), weights) / model.precision.diagonal()
    shares = np.bincount(sample.owners, shares * sample.related)
    # A hub says far more about the factors than the typical variable does.
    likely = np.argsort(-shares)[:MOST_HUBS]
    likely = likely[shares[likely] > max(NEGLIGIBLE, 3 * np.median(shares[sample.owners[sample.related]]))]
    # Given their sum, causes depend on each other. Mere signs of a factor do not.
    linked = sample.owners[model.precision[np.isin(sample.owners, likely[:1])].any(axis=0)]
    likely = likely[np.isin(likely, linked)]
    for hubs in (likely[: last + 1] for last in range(len(likely))):
        others, to_residuals = sample.given(hubs)
        left, sizes, _ = np.linalg.svd(to_residuals.T @ model.loadings, full_matrices=False)
        start = left * np.sqrt(sizes)
        # By chance alone, each loading gains 1.
        if Candidate(others, start).fit - Candidate(others, start[:, :-1]).fit < 2 * len(start):
            return hubs
    return np.empty(0, int)


def _broad(loadings: Floats, sample: Sample) -> bool:
    """Whether every mixture of the factors moves nearly every variable. One that does not is a cluster."""
    owners = np.unique(sample.owners[sample.related], return_inverse=True)[1]
    by_variable = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))
    axes, strengths, _ = np.linalg.svd(loadings[sample.related], full_matrices=False)
    several = len(strengths) > 1
    # The most concentrated mixtures are local maxima of the fourth moment: climb to them from each feature.
    mixtures = axes @ axes[:: max(1, len(axes) // 50)].T if several else axes
    for _ in range(10 * several):
        mixtures = axes @ (axes.T @ (mixtures * (by_variable @ mixtures**2)[owners]))
        mixtures /= np.abs(mixtures).max(axis=0).clip(1e-30)
    sizes = np.sqrt(by_variable @ mixtures**2)
    typical = (sizes**2).sum(axis=0) / sizes.sum(axis=0).clip(1e-30)
    error = np.linalg.norm(axes.T @ mixtures / strengths[:, None].clip(1e-9), axis=0) / sample.n**0.5
    moved = (sizes > np.maximum(NEGLIGIBLE * typical, 2 * error * several)).mean(axis=0).min()
    participation = ((sizes**2).mean(axis=0) ** 2 / (sizes**4).mean(axis=0).clip(1e-30)).min()
    return bool(
        moved >= (MOVED_BY_MIXTURES if several else MOVED_SHARE) and participation >= LEAST_PARTICIPATION
    )


def completed_covariance(values: Floats) -> Floats:
    return completed(values)[1]


def completed(values: Floats) -> tuple[Floats, Floats]:
    """The Gaussian estimate by EM. Correlations from different rows disagree, which looks like a factor."""
    (n, p), missing = values.shape, np.isnan(values)
    spread = np.nanstd(values, axis=0).clip(1e-9)
    correlation = pearson(values)
    scores = np.nan_to_num((values - np.nanmean(values, axis=0)) / spread)
    if missing.any() and p <= min(MAX_COMPLETED, n / 2):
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
    return scores * spread, correlation * np.outer(spread, spread)
