import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from adefgm.ranks import mid_ranks, normal_scores


def test_mid_ranks_match_scipy_with_ties_and_gaps():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 6, (40, 5)).astype(float)
    values[rng.random(values.shape) < 0.2] = np.nan
    untouched = values.copy()
    expected = (stats.rankdata(values, axis=0, nan_policy="omit") - 0.5) / np.isfinite(values).sum(axis=0)
    assert_allclose(mid_ranks(values), expected)
    assert_allclose(values, untouched)


def test_constant_and_empty_columns():
    values = np.array([[3.0, np.nan], [3.0, np.nan]])
    assert_allclose(mid_ranks(values), [[0.5, np.nan], [0.5, np.nan]])


def test_normal_scores_keep_gaps():
    scores = normal_scores(np.array([[5.0], [np.nan], [-1.0], [2.0]]))
    assert_allclose(scores[:, 0], stats.norm.ppf([5 / 6, np.nan, 1 / 6, 3 / 6]))


def test_ties_do_not_make_independent_columns_correlate():
    rng = np.random.default_rng(1)
    values = rng.random((5000, 2)) * (rng.random((5000, 2)) > 0.7)
    assert abs(np.corrcoef(normal_scores(values).T)[0, 1]) < 0.05
