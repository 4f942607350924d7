import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import adefgm
from adefgm.datasets import load_penguins, load_stocks
from adefgm.sklearn import GraphicalModel

RETURNS = load_stocks(["JPM", "BAC", "C", "XOM", "CVX", "COP", "KO", "PEP", "MRK", "PFE"]).table
CHAIN = np.linalg.inv(np.eye(6) - 0.4 * (np.eye(6, k=1) + np.eye(6, k=-1)))
UNITS = np.array([1e-3, 1, 1, 50, 1, 1e4])


def gaussian(covariance, n, seed=0):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(len(covariance)), covariance, n)


def true_scores(covariance, rows):
    precision = np.linalg.inv(covariance)
    own = np.diag(precision)
    return stats.norm.logpdf(rows @ precision / own, scale=own**-0.5).sum(axis=1)


def with_a_market(p):
    return np.linalg.inv(np.eye(p) - 0.3 * (np.eye(p, k=1) + np.eye(p, k=-1))) + 1.5


@pytest.fixture(scope="module")
def stocks():
    return GraphicalModel().fit(RETURNS[:900])


def test_it_passes_scikit_learns_checks():
    check_estimator(GraphicalModel(), on_skip=None)


def test_the_parameters_are_the_settings():
    assert GraphicalModel().get_params() == {field.name: field.default for field in fields(adefgm.Settings)}


def test_the_network_is_that_of_fit(stocks):
    pd.testing.assert_frame_equal(stocks.network_.edges(), adefgm.fit(RETURNS[:900]).edges())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"estimator": "glasso"},
        {"estimator": "skeptic"},
        {"basis": "product"},
        {"background": "volatility"},
    ],
    ids=str,
)
def test_the_score_is_the_true_one_in_the_datas_units(options):
    covariance = CHAIN * np.outer(UNITS, UNITS)
    fitted, new = gaussian(CHAIN, 2000) * UNITS, gaussian(CHAIN, 2000, seed=1) * UNITS
    shortfall = true_scores(covariance, new).mean() - GraphicalModel(**options).fit(fitted).score(new)
    assert -0.01 < shortfall / 6 < 0.03


@pytest.mark.parametrize("p", [6, 30])
def test_a_factor_earns_no_more_than_the_truth(p):
    fitted, new = gaussian(with_a_market(p), 1500), gaussian(with_a_market(p), 1500, seed=1)
    model = GraphicalModel(background="factors").fit(fitted)
    assert 0 < (true_scores(with_a_market(p), new).mean() - model.score(new)) / p < 0.08


def test_a_walk_in_logarithms_is_scored_by_its_steps():
    steps = gaussian(CHAIN, 1200) * 0.03
    prices = pd.DataFrame(np.exp(steps.cumsum(axis=0)), pd.date_range("2000", periods=1200))
    model, new = GraphicalModel().fit(prices[:1000]), prices[1000:]
    truth = true_scores(CHAIN * 0.03**2, steps[1000:]) - np.log(new).sum(axis=1)
    scores = model.score_samples(new)
    assert np.median(np.abs(scores - truth)) / 6 < 0.1
    np.testing.assert_allclose(model.score_samples(new[::-1]), scores[::-1], rtol=1e-5)
    np.testing.assert_allclose(model.score_samples(new[:1].reset_index(drop=True)), scores[:1], rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"lam": 0.2}, {"estimator": "glasso"}], ids=str)
@pytest.mark.parametrize("columns", [["JPM"], list(RETURNS)], ids=["one", "all"])
def test_the_score_keeps_falling_beyond_the_fitted_range(options, columns):
    model, day = GraphicalModel(**options).fit(RETURNS[:400]), RETURNS[400:401]
    scores = [model.score(day.assign(**dict.fromkeys(columns, fall))) for fall in (-0.02, -0.3, -1, -5, -50)]
    assert (np.diff(scores) < 0).all()


def test_a_category_is_scored_by_its_probability():
    penguins = load_penguins().table
    model = GraphicalModel(links=[]).fit(penguins[["species", "island"]])
    new = pd.DataFrame({"species": ["Gentoo", " gentoo", "Emperor", None], "island": "Dream"})
    gentoo, dream = (penguins.species == "Gentoo").mean(), (penguins.island == "Dream").mean()
    expected = np.array([gentoo, gentoo, 0.5 / len(penguins), 1]) * dream
    np.testing.assert_allclose(np.exp(model.score_samples(new)), expected, rtol=0.01)


def test_mixed_columns_and_adjustment():
    penguins = load_penguins().table.dropna()
    model = GraphicalModel(adjust_for=["sex"]).fit(penguins[::2])
    assert model.covariance_.shape == (5, 5)
    scrambled = penguins[1::2].assign(species=penguins.species[1::2].array[::-1])
    assert model.score(penguins[1::2]) > model.score(scrambled) + 1


def test_pipelines_and_grid_searches():
    pipeline = make_pipeline(StandardScaler(), GraphicalModel())
    search = GridSearchCV(pipeline, {"graphicalmodel__lam": [0.2, 5.0]}, cv=2).fit(gaussian(CHAIN, 300))
    assert search.best_params_ == {"graphicalmodel__lam": 0.2}
    search = GridSearchCV(GraphicalModel(), {"background": ["none", "auto"]}, cv=TimeSeriesSplit(2))
    assert search.fit(RETURNS).best_params_ == {"background": "auto"}


def test_polars_rows_and_a_pickled_model_score_the_same(stocks):
    table = pl.from_pandas(RETURNS.reset_index())
    model = pickle.loads(pickle.dumps(GraphicalModel().fit(table[:900])))
    np.testing.assert_allclose(model.score_samples(table[900:]), stocks.score_samples(RETURNS[900:]))


@pytest.mark.parametrize("estimator", ["pseudolikelihood", "glasso"])
def test_the_covariance_is_nearer_the_truth_than_the_samples(estimator):
    truth = with_a_market(40) * np.outer(*[np.geomspace(0.01, 100, 40)] * 2)
    rows = gaussian(truth, 300)
    model = GraphicalModel(estimator).fit(rows)

    def divergence(covariance):
        ratio = np.linalg.solve(covariance, truth)
        return np.trace(ratio) - np.linalg.slogdet(ratio)[1] - 40

    assert divergence(model.covariance_) < divergence(np.cov(rows.T)) / 2
    np.testing.assert_allclose(np.diag(model.covariance_), rows.var(axis=0, ddof=1))
    np.testing.assert_allclose(model.precision_ @ model.covariance_, np.eye(40), atol=1e-6)


def test_an_equal_weight_portfolio_has_the_samples_volatility(stocks):
    assert stocks.covariance_.mean() ** 0.5 == pytest.approx(RETURNS[:900].mean(axis=1).std(), rel=0.1)


def test_common_variation_that_no_link_holds_is_kept():
    rows = gaussian(np.eye(40) + 0.5, 500)
    model = GraphicalModel(links=[], background="none").fit(rows)
    assert model.covariance_.mean() ** 0.5 == pytest.approx(rows.mean(axis=1).std(), rel=0.1)


def test_independent_columns_get_no_common_variation():
    covariance = GraphicalModel().fit(gaussian(np.eye(40), 300)).covariance_
    assert np.abs(np.triu(covariance, 1)).mean() < 0.002


def test_a_total_keeps_its_place_in_the_covariance():
    parts = gaussian(CHAIN, 500)
    model = GraphicalModel().fit(np.column_stack([parts[:, :3].sum(axis=1), parts]))
    assert "x0" not in model.network_.names
    np.testing.assert_allclose(model.covariance_[0], model.covariance_[1:4].sum(axis=0), atol=1e-8)
