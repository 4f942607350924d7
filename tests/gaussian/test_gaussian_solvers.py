"""The graphical lasso (both routes) and the neighbourhood lassos."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import graphical_lasso
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import Lasso

from adefgm.errors import DataError
from adefgm.gaussian.admm import admm
from adefgm.gaussian.correlations import kendall, pearson, repair
from adefgm.gaussian.glasso import glasso
from adefgm.gaussian.lasso import neighborhood_lassos

pytestmark = pytest.mark.filterwarnings("error")

both_routes = pytest.mark.parametrize("solve", [glasso, admm])
every_solver = pytest.mark.parametrize("solve", [glasso, admm, neighborhood_lassos])


def factor_data(n, p, shared=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return np.sqrt(shared) * rng.standard_normal((n, 1)) + np.sqrt(1 - shared) * rng.standard_normal((n, p))


def with_copy(noise):
    values = factor_data(100, 6)
    values[:, 1] = values[:, 0] + noise * values[:, 1]
    return values


def with_gaps():
    values = factor_data(40, 10, 0.5)
    return np.where(np.random.default_rng(1).random(values.shape) < 0.4, np.nan, values)


def random_mask(p, density, seed=0):
    upper = np.triu(np.random.default_rng(seed).random((p, p)) < density, 1)
    return upper | upper.T


def estimate(fit):
    if hasattr(fit, "precision"):
        return fit.precision
    coefficients = np.zeros_like(fit.pull)
    coefficients[fit.sources, fit.targets] = fit.slopes
    return coefficients


def assert_optimal(fit, correlation, lam, allowed=None):
    """Check the optimality conditions from the estimate alone."""
    values, diagonal = estimate(fit), np.eye(len(correlation), dtype=bool)
    tolerance = 1.001e-3 * (lam or 1e-3)
    free = ~diagonal if allowed is None else allowed & ~diagonal
    if hasattr(fit, "precision"):
        assert_array_equal(values, values.T)
        assert np.linalg.eigvalsh(values)[0] > 0
        assert_allclose(fit.covariance, np.linalg.inv(values), atol=1e-8)
        gradient = correlation - np.linalg.inv(values)
        assert np.abs(gradient[diagonal]).max() <= tolerance
    else:
        assert not values[diagonal].any()
        gradient = correlation @ values - correlation
        assert_allclose(fit.pull.T, np.abs(gradient) * free, atol=1e-8)
    assert not values[~free & ~diagonal].any()
    assert np.all(np.abs(gradient[free]) <= lam + tolerance)
    assert np.all(np.abs(gradient + lam * np.sign(values))[free & (values != 0)] <= tolerance)
    assert fit.converged
    assert 0 <= fit.violation <= 1e-3


HARD_CASES = {
    "equicorrelated": (lambda: pearson(factor_data(60, 30, 0.8)), 0.01),
    "equicorrelated, more rows": (lambda: pearson(factor_data(250, 30, 0.8)), 0.1),
    "breast cancer": (lambda: pearson(load_breast_cancer().data), 0.01),
    "two rows": (lambda: np.corrcoef(factor_data(2, 5).T), 0.009),
    "covariance of two rows": (lambda: np.cov(factor_data(2, 5).T), 0.009),
    "noise": (lambda: pearson(factor_data(100, 50)), 0.01),
    "5 x 10": (lambda: pearson(factor_data(5, 10)), 0.01),
    "10 x 20": (lambda: pearson(factor_data(10, 20)), 0.01),
    "10 x 120": (lambda: pearson(factor_data(10, 120)), 0.1),
    "10 x 120, dense": (lambda: pearson(factor_data(10, 120)), 0.01),
    "2 x 2 covariance": (lambda: np.array([[6.0, 2.0], [2.0, 1.0]]), 0.1),
    "tiny units": (lambda: pearson(0.01 * factor_data(250, 10, 0.5)), 0.01),
    "repaired Kendall": (lambda: repair(np.sin(np.pi / 2 * kendall(factor_data(20, 15))))[0], 0.01),
    "repaired pairwise": (lambda: repair(pearson(with_gaps()))[0], 0.05),
    "resample": (lambda: pearson(factor_data(27, 37, 0.3)[np.arange(43) % 27]), 0.02),
    "constant column": (lambda: pearson(factor_data(50, 4, 0.5) * [0, 1, 1, 1]), 0.01),
    "duplicate column": (lambda: pearson(with_copy(0.0)), 0.001),
    "near duplicate": (lambda: pearson(with_copy(1e-6)), 0.001),
}


@every_solver
@pytest.mark.parametrize("case", HARD_CASES)
def test_hard_cases_from_a_cold_start(solve, case):
    build, lam = HARD_CASES[case]
    correlation = build()
    fit = solve(correlation, lam)
    assert_optimal(fit, correlation, lam)
    assert np.triu(estimate(fit), 1).any()


@both_routes
def test_matches_scikit_learn(solve):
    correlation = pearson(factor_data(200, 12, 0.3))
    _, expected = graphical_lasso(correlation, 0.2, tol=1e-10, enet_tol=1e-12, max_iter=1000)
    precision = solve(correlation, 0.2).precision
    assert_allclose(precision, expected, atol=1e-3)
    assert_array_equal(precision != 0, expected != 0)
    assert 12 < np.count_nonzero(precision) < 144


@both_routes
def test_two_variables_shrink_their_correlation_by_lam(solve):
    fit = solve(np.array([[1.0, -0.6], [-0.6, 1.0]]), 0.25)
    assert_allclose(fit.covariance, [[1.0, -0.35], [-0.35, 1.0]], atol=3e-4)


def test_both_routes_agree_when_columns_outnumber_rows():
    correlation = pearson(factor_data(20, 40, 0.5))
    assert_allclose(glasso(correlation, 0.1).precision, admm(correlation, 0.1).precision, atol=5e-3)


@pytest.mark.parametrize(("n", "p", "lam"), [(80, 15, 0.08), (80, 5, 0.08), (30, 60, 0.05), (300, 70, 0.002)])
def test_neighborhoods_match_scikit_learn(n, p, lam):
    values = factor_data(n, p, 0.4)
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    allowed = np.random.default_rng(0).random((p, p)) < 0.9
    np.fill_diagonal(allowed, False)
    fit = neighborhood_lassos(pearson(values), lam, neighborhood_lassos(pearson(values), 1.2 * lam), allowed)
    assert fit.converged
    slopes = estimate(fit).T
    assert not slopes[~allowed].any()
    for s in range(0, p, 4):
        lasso = Lasso(alpha=lam, tol=1e-12, max_iter=100_000).fit(values[:, allowed[s]], values[:, s])
        assert_allclose(slopes[s, allowed[s]], lasso.coef_, atol=1e-4)


@every_solver
@pytest.mark.parametrize("shared", [0.0, 0.5])
def test_a_path_runs_from_empty_to_dense_and_leaves_its_starts_alone(solve, shared):
    correlation = pearson(factor_data(60, 40, shared))
    lams = np.abs(correlation - np.eye(40)).max() * np.geomspace(1, 0.02, 12)
    fits = [solve(correlation, lams[0])]
    for lam in lams[1:]:
        fits.append(solve(correlation, lam, start=fits[-1]))
    for fit, lam in zip(fits, lams, strict=True):
        assert_optimal(fit, correlation, lam)
    edges = [np.count_nonzero(np.triu(estimate(fit), 1)) for fit in fits]
    assert edges[0] == 0 < edges[1] < edges[-1]


@every_solver
def test_any_start_will_do(solve):
    correlation, allowed = pearson(factor_data(15, 20, 0.6)), random_mask(20, 0.4)
    unrelated = solve(pearson(factor_data(30, 20, seed=5)), 0.01)
    assert_optimal(solve(correlation, 0.1, unrelated), correlation, 0.1)
    assert_optimal(solve(correlation, 0.1, unrelated, allowed), correlation, 0.1, allowed)


@every_solver
def test_no_penalty_refits_a_graph_by_maximum_likelihood(solve):
    # On a chain the answer is known: each variable depends on its two neighbours through S's own entries.
    correlation = pearson(factor_data(8, 12).cumsum(axis=1))
    chain = np.abs(np.subtract.outer(np.arange(12), np.arange(12))) == 1
    fit = solve(correlation, 0.0, allowed=chain)
    assert_optimal(fit, correlation, 0.0, chain)
    if solve is not neighborhood_lassos:
        neighbours = np.diag(correlation, 1)
        assert_allclose(np.diag(fit.precision, 1), -neighbours / (1 - neighbours**2), rtol=1e-3)


@every_solver
def test_reordering_variables_reorders_the_result(solve):
    groups = [factor_data(150, size, 0.6, seed=size) for size in (1, 2, 5, 9)]
    correlation = pearson(np.hstack(groups))
    order = np.random.default_rng(0).permutation(17)
    cells = np.ix_(order, order)
    fit = solve(correlation[cells], 0.3)
    assert_optimal(fit, correlation[cells], 0.3)
    assert_allclose(estimate(fit), estimate(solve(correlation, 0.3))[cells], atol=2e-3)


@pytest.mark.parametrize("solve", [glasso, neighborhood_lassos])
@pytest.mark.parametrize("seed", range(40))
def test_random_problems_are_solved(solve, seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([4, 12, 200]), rng.choice([1, 2, 7, 35])
    values = factor_data(n, p, rng.choice([0.0, 0.5, 0.99]), seed)
    correlation = pearson([values, values.cumsum(axis=1), (values > 0.5) * 1.0][seed % 3])
    allowed = random_mask(p, 0.6, seed) if seed % 2 else None
    fit = None
    for lam in 10 ** rng.uniform(-3, 0, size=3):
        fit = solve(correlation, lam, fit, allowed)
        assert_optimal(fit, correlation, lam, allowed)


@every_solver
@pytest.mark.parametrize(
    "matrix",
    [[[96, 12], [12, -61]], [[1, np.nan], [np.nan, 1]], [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]],
)
def test_invalid_matrices_are_refused(solve, matrix):
    with pytest.raises(DataError, match="positive semidefinite"):
        solve(np.array(matrix, dtype=float), 0.1)


@both_routes
def test_running_out_of_steps_is_reported_with_a_valid_matrix(solve, monkeypatch):
    monkeypatch.setattr("adefgm.gaussian.glasso.MAX_SWEEPS", 1)
    monkeypatch.setattr("adefgm.gaussian.admm.MAX_STEPS", 5)
    fit = solve(pearson(factor_data(60, 30, 0.8)), 0.01)
    assert not fit.converged
    assert fit.violation > 1e-3
    assert np.linalg.eigvalsh(fit.precision)[0] > 0
    assert_allclose(fit.precision @ fit.covariance, np.eye(30), atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_a_likelihood_without_a_maximum_is_not_called_solved(seed):
    fit = glasso(pearson(factor_data(5, 10, seed=seed)), 0.0)
    assert not fit.converged
    assert np.linalg.eigvalsh(fit.precision)[0] > 0


@pytest.mark.parametrize("seed", range(8))
def test_a_sparse_graph_can_be_refitted_from_fewer_rows_than_columns(seed):
    correlation = pearson(factor_data(10, 60, seed=seed))
    selected = glasso(correlation, 0.5)
    graph = selected.precision != 0
    assert_optimal(glasso(correlation, 0.0, selected, graph), correlation, 0.0, graph)
