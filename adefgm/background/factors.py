"""Which factors of a table are hidden causes.

Factors are proposed one at a time, and fitted together with a sparse graph. The search maximises

    log pseudolikelihood - log n × (links + LOADING_PRICE × loadings)

over the factors that move nearly every variable. One stays if it also predicts held-out rows clearly better.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import eigsh

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background.held_out import clearly_better, gain_in_errors
from adefgm.background.sparse_low_rank import (
    FactorModel,
    Layout,
    inverse_root,
    refitted,
    rounds,
    uncertainty,
    with_graph,
)
from adefgm.constants import (
    CLEAR,
    COLUMNS_PER_FACTOR,
    HELD_OUT_ERRORS,
    LOADING_PRICE,
    MAX_FACTORS,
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
        owners, seen = np.arange(features.shape[1]) if owners is None else owners, ~np.isnan(features)
        # A feature with few rows could be made to fit anything in the others, so it is left unrelated.
        long = 3 * seen.sum(axis=0) >= np.median(seen.sum(axis=0))
        rows, correlation = np.zeros(features.shape), np.eye(len(owners))
        filled, covariance = completed(features[:, long])
        spread = np.sqrt(np.diag(covariance)).clip(1e-9)
        rows[:, long], correlation[np.ix_(long, long)] = (
            filled / spread,
            covariance / np.outer(spread, spread),
        )
        # The ridge is for a column that repeats another on its working scale, such as its logarithm.
        return cls(rows, seen & long, correlation + 1e-4 * np.eye(len(owners)), owners)

    @cached_property
    def n(self) -> int:
        """The rows of a typical pair."""
        return max(int(np.square(self.seen[:, self.seen.any(axis=0)].mean(axis=1)).sum()), 2)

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

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.owners)

    def fit(self, start: Floats, hopeless: Callable[[Floats], bool] = lambda loadings: False) -> FactorModel:
        """From these loadings, but no further once they are `hopeless`."""
        for model in rounds(self.correlation, self.layout, self.n, self.price, start):
            if hopeless(model.loadings):
                break
        return model

    @cached_property
    def n_related(self) -> int:
        return len(np.unique(self.owners[self.related]))

    @cached_property
    def _series(self) -> tuple[Floats, Floats]:
        """The rows and where they are seen, each F x n, in single precision."""
        return np.ascontiguousarray(self.rows.T, np.float32), np.ascontiguousarray(self.seen.T, np.float32)

    def scores(self, model: FactorModel, unseen: Ints | None = None) -> Floats:
        """Each row's log pseudolikelihood. With `unseen`, that of these rows by the others' covariances."""
        (series, seen), layout = self._series, self.layout
        errors, (first, second) = model.errors(series, layout) * seen, layout.cells
        sums, counts = np.vecdot(errors[first], errors[second]), seen.sum(axis=1)
        if unseen is not None:
            errors, seen = errors[:, unseen], seen[:, unseen]
            sums, counts = sums - np.vecdot(errors[first], errors[second]), counts - seen.sum(axis=1)
        covariances = sums / counts.clip(1)[first]
        squares = np.square(layout.power(covariances, inverse_root) @ errors)
        # A value that the fitted rows all but ruled out must not decide alone.
        terms = layout.power(covariances, np.log).diagonal()[:, None] + (
            squares if unseen is None else squares.clip(max=OUTLYING**2)
        )
        return np.asarray(self.related @ (terms * seen).astype(float) / -2)

    @cached_property
    def folds(self) -> list[Ints]:
        """The rows are dealt out by their size. That makes the folds alike, whatever the table's order."""
        order = np.argsort(np.square(self.rows) @ self.related)
        return [order[first::N_FOLDS] for first in range(N_FOLDS)]

    def held_out_scores(self, model: FactorModel, fold: int) -> Floats:
        """The `scores` of a fold, under a model like this one that the other folds gave."""
        unseen, n = self.folds[fold], len(self.rows)
        series, share = self._series[0][:, unseen], len(unseen) / (n - len(unseen))
        correlation = self.correlation + share * (self._products - series @ series.T / len(unseen))
        return self.scores(
            refitted(correlation, self.layout, int(self.n / (1 + share)), self.price, model), unseen
        )

    @cached_property
    def _products(self) -> Floats:
        return np.asarray(self._series[0] @ self._series[0].T / len(self.rows))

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

    def __init__(
        self, sample: Sample, start: Floats, hopeless: Callable[[Floats], bool] = lambda _: False
    ) -> None:
        self.sample, self.start, self.hopeless = sample, start, hopeless
        self.held_out = cache(lambda fold: sample.held_out_scores(self.model, fold))

    @cached_property
    def model(self) -> FactorModel:
        return self.sample.fit(self.start, self.hopeless)

    @cached_property
    def fit(self) -> float:
        """The log pseudolikelihood less the price of the links. Both count each dependence twice."""
        return float(self.sample.scores(self.model).sum() - np.log(self.sample.n) * self.model.n_slopes / 2)

    @property
    def objective(self) -> float:
        """A variable's further features pay only what their loadings gain by chance."""
        size, features, k = self.sample.n_related, self.sample.related.sum(), self.model.n_factors
        price = np.log(self.sample.n) * LOADING_PRICE * k
        return float(self.fit - price * size - (features - size) * k)

    @property
    def identified(self) -> bool:
        """Whether its links and loadings leave a third of the pairs to test it. Else it fits any table."""
        owners, size = self.sample.owners, self.sample.n_related
        first, second = (owners[features] for features in np.nonzero(self.model.precision))
        n_links = (len(np.unique(first * (owners[-1] + 1) + second)) - len(np.unique(owners))) / 2
        return bool(n_links + self.model.n_factors * size <= size * (size - 1) / 3)

    @cached_property
    def n_visible(self) -> int:
        """The slopes with the faint ones, which the tests may also take for links."""
        sample = self.sample
        return with_graph(
            sample.correlation, sample.layout, sample.price / 2 / sample.n, self.model.loadings
        ).n_slopes

    def beats(self, other: "Candidate", expected: bool, errors: float) -> bool:
        """Whether it makes the graph simpler, and predicts held-out rows clearly better.

        Parameters have a price here too: with many rows, enough links predict as well as any factor.
        """
        if not expected and self.objective <= other.objective:
            return False
        if not self.identified:
            return False
        fewer = 1 - NEGLIGIBLE
        if self.model.n_slopes > fewer * other.model.n_slopes and self.n_visible > fewer * other.n_visible:
            return False
        added = (self.model.n_factors - other.model.n_factors) * self.sample.n_related * (not expected)
        saved = (other.model.n_slopes - self.model.n_slopes) / 2 - added
        gains, bonus = np.empty(0), LOADING_PRICE * np.log(self.sample.n) * saved / N_FOLDS
        for done in range(1, N_FOLDS + 1):
            gains = np.append(gains, self.held_out(done - 1) - other.held_out(done - 1))
            if not -1 < gain_in_errors(gains, done * bonus) < errors + CLEAR:  # no need for more folds
                break
        further = 0 < other.model.n_factors == self.model.n_factors - 1
        return clearly_better(gains, done * bonus, errors) and not (further and self._contrasts_clusters())

    def _contrasts_clusters(self) -> bool:
        """Beside a first factor, one cluster less another looks broad. A factor for each then does better."""
        *earlier, last = self.start.T
        parted = Candidate(self.sample, np.column_stack([*earlier, last.clip(min=0), last.clip(max=0)]))
        return _clustered(self.sample, parted.model.loadings) and parted.needs_more_than(self)

    def needs_more_than(self, fewer: "Candidate") -> bool:
        """Whether its last factor gains clearly more than chance does, which is 1 for each loading."""
        return self.fit - fewer.fit > len(self.start) + self.sample.n_related


class Found(NamedTuple):
    loadings: Floats
    """F x k: L."""
    weights: Floats
    """K L."""


def has_a_factor(sample: Sample) -> bool:
    """Whether any factor, broad or not, gains clearly more than chance does."""
    return Candidate(sample, _first_component(sample)).needs_more_than(
        Candidate(sample, sample.correlation[:, :0])
    )


def _first_component(sample: Sample) -> Floats:
    values, vectors = leading(sample.correlation, 2)
    return np.asarray(vectors[:, :1] * np.sqrt(values[0] - values[1] / 2))


def find_factors(
    sample: Sample,
    force: bool = False,
    at_most: int = MAX_FACTORS,
    expected: bool = False,
    errors: float = HELD_OUT_ERRORS,
) -> Found:
    """With `force`, there is one factor where there would be none.

    An `expected` first factor, such as the market behind dated returns, does not pay for its loadings.
    """
    nothing, hopeless = np.empty((len(sample.owners), 0)), partial(_clustered, sample)
    best, at_most = Candidate(sample, nothing), min(at_most, sample.n_related // COLUMNS_PER_FACTOR - 1)
    while (count := best.start.shape[1]) < at_most:
        starts = _proposals(sample, best.model.loadings if count else nothing, at_most)
        fitted = (Candidate(sample, start, hopeless) for start in starts if not hopeless(start))
        broad = (each for each in fitted if not hopeless(each.model.loadings))
        if (
            better := next((each for each in broad if each.beats(best, expected and not count, errors)), None)
        ) is None:
            break
        if len(hubs := _hubs(better.model, sample)):
            found = _beyond(hubs, sample, at_most)
            if found.loadings.size or not force:
                return found
        best = better
    if not best.start.size:
        if not force:
            return Found(nothing, nothing)
        best = Candidate(sample, _first_component(sample))
    return Found(best.model.loadings, best.model.weights)


def _beyond(hubs: Ints, sample: Sample, at_most: int) -> Found:
    """The factors of the other variables given the hubs, in terms of all the features."""
    others, to_residuals = sample.given(hubs)
    loadings, weights = find_factors(others, at_most=at_most)
    loadings = sample.correlation @ to_residuals @ np.linalg.lstsq(others.correlation, loadings)[0]
    return Found(loadings, to_residuals @ weights)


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
    count = int(np.sum(values[:-1] > (1 + (len(rest) / sample.n) ** 0.5) ** 2))  # beyond chance
    components = spread[:, None] * vectors[:, :-1] * np.sqrt((values[:-1] - values[-1] / 2).clip(0))
    choices = [[k] for k in range(min(count, N_PROPOSALS))]
    # Several strong factors may be of no use one at a time, so all before the widest gap are tried together.
    gaps = (values[:-1] / values[1:].clip(1e-9))[: min(count, room)]
    if count and gaps.argmax():
        choices.insert(1, list(range(gaps.argmax() + 1)))
    return [np.hstack([loadings, components[:, chosen]]) for chosen in choices]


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
        if not Candidate(others, start).needs_more_than(Candidate(others, start[:, :-1])):
            return hubs
    return np.empty(0, int)


def _clustered(sample: Sample, loadings: Floats) -> bool:
    """Whether some mixture of the factors leaves many variables unmoved. It is then a cluster."""
    _, firsts, owners = np.unique(sample.owners[sample.related], return_index=True, return_inverse=True)
    axes, strengths, _ = np.linalg.svd(loadings[sample.related], full_matrices=False)
    several = len(strengths) > 1
    # The most concentrated mixtures are local maxima of the fourth moment: climb to them from each feature.
    mixtures = axes @ axes[:: max(1, len(axes) // 25)].T if several else axes
    for _ in range(6 * several):
        mixtures = axes @ (axes.T @ (mixtures * np.add.reduceat(mixtures**2, firsts)[owners]))
        mixtures /= np.abs(mixtures).max(axis=0).clip(1e-30)
    error = np.linalg.norm(axes.T @ mixtures / strengths[:, None].clip(1e-9), axis=0) / sample.n**0.5
    # Each further feature adds its sampling error to a variable's size.
    sizes = np.sqrt((np.add.reduceat(mixtures**2 - error**2, firsts) + error**2).clip(0))
    typical = (sizes**2).sum(axis=0) / sizes.sum(axis=0).clip(1e-30)
    moved = (sizes > np.maximum(NEGLIGIBLE * typical, 2 * error * several)).mean(axis=0).min()
    # A factor of very few variables is no simpler than their links, however many others it leaves alone.
    if (sizes > 2 * error).sum(axis=0).max() < 2 * COLUMNS_PER_FACTOR:
        return True
    # Among several factors, some mixture cancels in a few variables by chance.
    return bool(moved < MOVED_SHARE / len(strengths) ** (1 / 3))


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
