import numpy as np
import pandas as pd
import pytest
from tables import as_rows, chain, chain_graph, f_score, spread, u_shaped

import adefgm
from adefgm.bases import Copula
from adefgm.datasets import load_stocks
from adefgm.metrics import category_curves
from adefgm.selection.features import Features, Regressions
from adefgm.selection.pair_tests import PairTests
from adefgm.selection.problem import prepare
from adefgm.selection.splits import folds, subsamples


def test_the_pair_statistic_is_standard_normal_for_a_missing_edge_and_is_fishers_test_for_one_pair():
    def statistics(values, edges):
        features = Features(as_rows(values), Copula(1))
        tests = PairTests(features, Regressions.of_empty_graph(features), edges)
        present = np.isin(tests.pairs, edges)
        tests.update(present[:, None].astype(float), np.arange(values.shape[1]))
        return tests.statistics[~present, 0, 0]

    def weak(parent, noise):
        return 0.3 * parent + noise

    nulls = [statistics(chain(200, 10, seed, weak), np.arange(9) * 11 + 1) for seed in range(15)]
    assert np.concatenate(nulls).std() == pytest.approx(1, abs=0.1)
    pair = chain(2000, 2, link=lambda parent, noise: 0.1 * parent + noise)
    fisher = np.arctanh(np.corrcoef(pair.T)[0, 1]) * 1997**0.5
    assert statistics(pair, np.empty(0, int))[0] == pytest.approx(fisher, rel=0.05)


@pytest.mark.parametrize("link", [u_shaped, spread])
def test_the_default_finds_what_the_gaussian_model_cannot(link):
    values = chain(400, 15, link=link)
    assert f_score(adefgm.fit(values), chain_graph(15)) > 0.95
    assert f_score(adefgm.fit(values, estimator="glasso"), chain_graph(15)) < 0.7


def test_gaussian_data_keep_the_plain_copula_whatever_their_units():
    values = chain(300, 12)
    network, bent = adefgm.fit(values), adefgm.fit(np.exp(3 * values) * 1e6)
    assert network.model.encoding.basis.degree == 1
    assert (network.adjacency == chain_graph(12)).all()
    assert (bent.strength == network.strength).all()


@pytest.mark.parametrize("estimator", ["pseudolikelihood", "glasso", "skeptic", "neighborhood"])
def test_a_long_chain_gives_exactly_its_edges(estimator):
    assert (adefgm.fit(chain(20_000, 10), estimator=estimator).adjacency == chain_graph(10)).all()


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.standard_cauchy((300, 30)),
        lambda rng: rng.random((300, 30)) < 0.05,
        lambda rng: rng.exponential(size=(300, 30)) * (rng.random((300, 30)) < 0.3),
        lambda rng: np.where(
            (np.arange(300)[:, None] < 200) & (np.arange(30) < 15), np.nan, rng.normal(5, 1, (300, 30))
        ),
    ],
    ids=["heavy tails", "rare events", "ties at zero", "shared gaps"],
)
def test_independent_columns_give_almost_no_edges(draw):
    assert sum(adefgm.fit(draw(np.random.default_rng(seed))).n_edges for seed in range(10)) <= 5


def test_missing_cells_hide_no_neighbour_and_are_counted():
    values = chain(3000, 8, link=lambda parent, noise: 0.9 * parent + 0.44 * noise)
    values[np.random.default_rng(1).random(values.shape) < 0.15] = np.nan
    network = adefgm.fit(values)
    assert (network.adjacency == chain_graph(8)).all()
    assert network.n_values == np.isfinite(values).sum()


def test_row_order_does_not_matter():
    values = np.round(chain(200, 6))
    assert np.allclose(adefgm.fit(values).strength, adefgm.fit(values[::-1]).strength, atol=0.01)


def test_the_strongest_links_of_all_the_stocks_stay_within_sectors():
    stocks = load_stocks()
    network = adefgm.fit(stocks.table)
    assert network.converged
    assert network.background.factors.loadings.shape[1] == 1
    precision = category_curves(network, stocks.groups).precision
    assert precision[499] >= 0.96
    assert precision[1999] >= 0.84


@pytest.mark.parametrize("select", ["holdout", "ebic", "cv", "stars"])
@pytest.mark.parametrize("estimator", ["pseudolikelihood", "glasso", "neighborhood"])
def test_each_rule_keeps_the_true_edges_and_follows_its_curve(select, estimator):
    network = adefgm.fit(chain(300, 12), estimator=estimator, select=select, n_lambdas=12, min_ratio=0.02)
    curve = network.selection
    assert network.adjacency[chain_graph(12)].all()
    assert network.n_edges < 50
    if select == "stars":
        assert np.interp(-np.log(network.lam), -np.log(curve.lambdas), curve.scores) == pytest.approx(0.05)
    else:
        assert network.lam == curve.lambdas[curve.scores.argmin()]


def test_an_empty_choice_and_one_at_the_end_of_the_grid_are_said():
    noise = np.random.default_rng(0).normal(size=(100, 8))
    assert "empty" in adefgm.fit(noise, estimator="glasso", select="ebic").selection.summary
    assert "smallest λ tried" in adefgm.fit(chain(300, 8), select="holdout", min_ratio=0.7).selection.summary


def test_dated_rows_are_split_in_blocks_even_when_shuffled():
    table = pd.DataFrame(chain(400, 3), pd.date_range("2020", periods=400)).sample(frac=1, random_state=0)
    rows = prepare(table, adefgm.Settings(lam=1)).rows
    periods = [rows.index[some] for some in folds(rows, 4, 0)]
    assert [(days.max() - days.min()).days for days in periods] == [99] * 4
    assert periods[-1].max() == table.index.max()
    half, rest = subsamples(rows, 2, 0.5, 0)
    assert sorted([*half, *rest]) == list(range(400))
    assert (rows.index[half].diff().days == 1).mean() > 0.85


@pytest.mark.parametrize("options", [{}, {"lam": 0.25}, {"estimator": "glasso", "lam": 0.12}])
def test_stability_tells_true_edges_from_false_and_survives_a_constant_subsample(options):
    values = np.column_stack([chain(300, 10), np.arange(300) == 7])
    shares = []
    network = adefgm.edge_stability(values, adefgm.fit(values, **options), 20, shares.append)
    truth = np.pad(chain_graph(10), (0, 1))
    assert shares[-1] == 1
    assert network.frequencies[truth].min() >= 0.9
    assert network.edges().stability.max() == 1
    stable, bound = adefgm.stable_edges(network, 0.9)
    assert f_score(stable, truth) > 0.85
    assert bound == pytest.approx(np.triu(network.frequencies).sum() ** 2 / (0.8 * 55))


def test_the_comparison_says_whether_nonlinearity_helps():
    curved = adefgm.compare_nonlinearity(chain(300, 6, link=u_shaped))
    assert curved.sentence.startswith("Yes")
    assert curved.table.low.max() > 0.1
    assert adefgm.compare_nonlinearity(chain(300, 6)).sentence.startswith("No")
