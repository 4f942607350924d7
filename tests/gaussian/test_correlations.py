import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from adefgm.gaussian import correlations
from adefgm.gaussian.correlations import kendall, pearson, repair, spearman

pytestmark = pytest.mark.filterwarnings("error")

REFERENCES = {pearson: stats.pearsonr, spearman: stats.spearmanr, kendall: stats.kendalltau}
each_measure = pytest.mark.parametrize("measure", REFERENCES)


def table(n, missing=0.0, seed=0):
    """Correlated columns: continuous, rounded, binary and mostly zero. The first two have no gaps."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((n, 1)) + rng.standard_normal((n, 8))
    values[:, 1:3] = values[:, 1:3].round()
    values[:, 3] = values[:, 3] > 0
    values[:, 4] = np.maximum(values[:, 4], 0.5)
    values[:, 2:][rng.random((n, 6)) < missing] = np.nan
    values[np.isnan(values[:, 6]), 7] = np.nan
    values[np.isnan(values[:, 7]), 6] = np.nan
    return values


def pair_by_pair(measure, values):
    matrix = np.eye(values.shape[1])
    for s, t in itertools.combinations(range(len(matrix)), 2):
        pair = values[:, [s, t]]
        matrix[s, t] = matrix[t, s] = REFERENCES[measure](*pair[~np.isnan(pair).any(axis=1)].T).statistic
    return matrix


@each_measure
@pytest.mark.parametrize("missing", [0.0, 0.25])
@pytest.mark.parametrize("n", [60, 201, 6000])
def test_matches_scipy_on_shared_rows(measure, missing, n):
    values = table(n, missing)
    matrix = measure(values)
    assert_allclose(matrix, pair_by_pair(measure, values), atol=1e-12)
    assert_array_equal(matrix, matrix.T)


def test_kendall_adds_up_across_blocks(monkeypatch):
    monkeypatch.setattr(correlations, "SIGN_BLOCK_CELLS", 1000)
    values = table(90, missing=0.1)
    assert_allclose(kendall(values), pair_by_pair(kendall, values), atol=1e-12)


@each_measure
@pytest.mark.parametrize("n", [30, 6000])
def test_undefined_pairs_are_zero(measure, n):
    values = np.random.default_rng(0).standard_normal((n, 6))
    values[:, 1] = 0.1
    assert_array_equal(measure(values)[1], np.eye(6)[1])
    values[:, 2] = np.nan
    values[2:, 3] = np.nan
    values[:10, 4], values[10:, 5] = 0.7, np.nan  # column 4 is constant wherever column 5 is observed
    matrix = measure(values)
    assert_array_equal(matrix[1:4], np.eye(6)[1:4])
    assert matrix[4, 5] == 0
    assert matrix[0, 4] != 0


@each_measure
@pytest.mark.parametrize("shape", [(0, 3), (1, 3), (2, 3), (9, 1)])
def test_tables_too_small_to_correlate(measure, shape):
    assert_array_equal(measure(np.random.default_rng(0).random(shape)), np.eye(shape[1]))


@each_measure
@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_units_do_not_matter(measure, missing):
    values = table(80, missing)
    rescaled = values * [1e300, 1e-300, 1, 1e-9, 1e9, 1, 1e160, 1e-160] + [0, 0, 1e12, 0, 0, 0, 0, 0]
    assert_allclose(measure(rescaled), measure(values), atol=1e-12)


def test_an_outlier_in_an_unshared_row_does_not_matter():
    values = table(50)
    values[0, 0], values[0, 5] = 1e15, np.nan
    assert pearson(values)[0, 5] == pytest.approx(pearson(values[1:])[0, 5], abs=1e-12)


def test_repair_makes_an_indefinite_matrix_a_correlation():
    matrix = np.sin(np.pi / 2 * kendall(np.random.default_rng(0).standard_normal((20, 15))))
    repaired, lowest = repair(matrix)
    assert lowest == pytest.approx(np.linalg.eigvalsh(matrix)[0])
    assert lowest < -0.01
    assert np.linalg.eigvalsh(repaired)[0] > -1e-12
    assert_array_equal(np.diag(repaired), 1.0)
    assert_array_equal(repaired, repaired.T)
    assert np.abs(repaired - matrix).max() < -lowest


@pytest.mark.parametrize("n", [5, 100])
def test_repair_leaves_semidefinite_matrices_alone(n):
    matrix = pearson(np.random.default_rng(0).standard_normal((n, 40)))
    repaired, lowest = repair(matrix)
    assert_array_equal(repaired, matrix)
    assert lowest == 0.0
