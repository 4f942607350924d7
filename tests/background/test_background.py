import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_wine
from tables import chain, chain_graph, f_score, u_shaped

import adefgm
from adefgm.background.factors import completed_covariance
from adefgm.datasets import default_tickers, load_sachs, load_stocks
from adefgm.simulate import simulate
from adefgm.simulate.backgrounds import BACKGROUNDS, remembered

N, P = 600, 24
TIME = np.arange(N)[:, None]


def weak(parent, noise):
    return 0.4 * parent + 0.92 * noise


def laid(name, link=weak, seed=0):
    values = chain(N, P, seed, link)
    return BACKGROUNDS[name].lay((values - values.mean(0)) / values.std(0), np.random.default_rng(seed + 1))


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("memory", {"memory"}),
        ("prices", {"memory"}),
        ("shared-scale", {"volatility"}),
        ("gross-rows", {"volatility"}),
        ("factor", {"factors"}),
        ("three-factors", {"factors"}),
        ("market", {"factors", "volatility"}),
    ],
)
def test_the_graph_is_found_under_each_background_and_lost_without_the_cure(name, parts):
    table = laid(name)
    network = adefgm.fit(table)
    assert set(network.background.parts) - {"memory"} == parts - {"memory"}
    assert parts <= set(network.background.parts)
    assert f_score(network, chain_graph(P)) > 0.93
    assert f_score(adefgm.fit(table, background="none"), chain_graph(P)) < 0.9
    assert (adefgm.fit(table, network.settings).strength == network.strength).all()


def test_curved_links_survive_the_removal_of_memory():
    assert f_score(adefgm.fit(laid("memory", u_shaped)), chain_graph(P)) > 0.95


def test_where_there_is_no_background_the_rows_are_untouched():
    values = np.exp(chain(N, P))
    network = adefgm.fit(values)
    assert network.settings.background == "none"
    assert (network.rows.values == values).all()


def test_a_given_penalty_and_a_path_take_the_rows_as_they_are_unless_told():
    table = laid("factor")
    assert adefgm.fit(table, lam=0.3).background.parts == ()
    assert adefgm.fit_path(table, n_lambdas=2)[-1].background.parts == ()
    member = adefgm.fit_path(table, adefgm.fit(table).settings, n_lambdas=2, min_ratio=0.3)[-1]
    assert member.background.parts == ("factors",)
    assert f_score(member, chain_graph(P)) > 0.9


def garch(shocks):
    series, variance = shocks.copy(), 1.0
    for row, shock in enumerate(shocks):
        series[row] = np.sqrt(variance) * shock
        variance = 0.02 + 0.12 * series[row] ** 2 + 0.86 * variance
    return series


@pytest.mark.parametrize(
    "dress",
    [
        lambda noise: remembered(noise, 0.9),
        lambda noise: remembered(noise, 0.3),
        lambda noise: noise.cumsum(axis=0),
        lambda noise: noise + 4 * noise[0] * TIME / N,
        lambda noise: noise + 2 * np.sin(TIME / 8 + 3 * noise[0]),
        garch,
        lambda noise: np.tile(noise[: N // 2], (2, 1)),
        lambda noise: np.repeat(np.round(noise[: N // 2]), 2, axis=0),
        lambda noise: remembered(noise, 0.9) > 0,
    ],
    ids=["memory", "faint", "walks", "trends", "seasons", "garch", "pasted", "answers twice", "yes or no"],
)
def test_independent_series_get_no_links(dress):
    tables = (dress(np.random.default_rng(seed).normal(size=(N, 20))) for seed in range(3))
    assert sum(adefgm.fit(table).n_edges for table in tables) <= 2


def test_equal_rows_of_a_coarse_table_are_no_repeats():
    assert adefgm.fit(chain(N, 6) > 0).n_rows == N


def test_a_graph_of_strong_curved_links_that_moves_as_one_is_no_factor():
    simulation = simulate(p=30, n=400, probability=0.1, seed=1)
    assert adefgm.fit(simulation.table).background.parts == ()


def test_a_calm_year_of_stocks_has_a_market():
    year = load_stocks(default_tickers(panel="2016-2021")[::2], "2017-01-01", "2017-12-31", panel="2016-2021")
    assert adefgm.fit(year.table).background.following.mean() > 0.25


def test_clusters_are_no_factor():
    rng = np.random.default_rng(0)
    traits = rng.multivariate_normal(np.zeros(5), 0.3 + 0.7 * np.eye(5), N)
    network = adefgm.fit(np.round(np.repeat(traits, 5, axis=1) + rng.normal(size=(N, 25))).clip(-2, 2))
    same_trait = np.equal(*(network.pairs // 5).T)
    assert network.background.factors is None
    assert same_trait.sum() >= 45
    assert same_trait[:45].mean() > 0.95  # the traits correlate, so faint links between them are true


@pytest.mark.parametrize("tie", [0.5, 0.7, 0.9])
def test_a_hub_with_half_its_cells_missing_is_no_factor_but_one_left_out_is(tie):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(800, 10))
    values[:, 1:] = tie * values[:, :1] + (1 - tie**2) ** 0.5 * values[:, 1:]
    values[rng.random(800) < 0.5, 0] = np.nan
    assert sorted(adefgm.fit(values).pairs.tolist()) == [[0, leaf] for leaf in range(1, 10)]
    hidden = adefgm.fit(values[:, 1:])
    assert (hidden.background.parts, hidden.n_edges) == (("factors",), 0)
    assert hidden.background.following.to_numpy() == pytest.approx(tie, abs=0.08)


def test_a_category_is_no_factor_and_keeps_its_links_beside_one():
    rng = np.random.default_rng(0)
    site = rng.integers(3, size=N)
    table = pd.DataFrame(laid("factor")).assign(site=np.array(list("abc"))[site])
    table.iloc[:, :3] += 2 * site[:, None]
    network = adefgm.fit(table)
    assert network.background.parts == ("factors",)
    # The middle column's neighbours carry most of its shift, so its own link to the site is faint.
    assert {0, 2} <= set(np.flatnonzero(network.adjacency[-1])) <= {0, 1, 2, 3}


def test_an_order_that_is_not_time_changes_nothing():
    values = chain(N, 10)
    for table in (values[np.argsort(values[:, 4])], load_wine().data, load_sachs().table[::3]):
        network = adefgm.fit(table)
        shuffled = adefgm.fit(np.random.default_rng(0).permutation(np.asarray(table)))
        assert "memory" not in network.background.parts
        assert (network.adjacency == shuffled.adjacency).all()


def test_dates_give_the_order_and_a_counting_column_does_not_hide_it():
    table = pd.DataFrame(laid("memory"), pd.date_range("2020", periods=N))
    assert f_score(adefgm.fit(table.sample(frac=1, random_state=0)), chain_graph(P)) > 0.93
    assert adefgm.fit(table.reset_index(drop=True).assign(year=TIME[:, 0] / 12)).background.memory


def test_later_rows_are_split_by_the_fitted_background():
    own = chain(2 * N, P, link=weak)
    rng = np.random.default_rng(1)
    table = pd.DataFrame(remembered(own + rng.normal(size=(2 * N, 1)), 0.8)).rename(columns=str)
    background = adefgm.fit(table[:N]).background
    layers = background.split(table)
    whole = layers.expected + layers.factors @ background.factors.loadings.T
    rebuilt = background.units.back(whole + layers.drift * layers.scale * layers.own)
    assert np.allclose(rebuilt[1:], table[1:])  # the first row has no past
    later = np.corrcoef(layers.own[N:].T)
    assert np.abs(later - np.corrcoef(own[N:].T)).mean() < 0.03
    # Removing the factor's best estimate would leave a singular matrix.
    assert np.linalg.eigvalsh(later)[0] > 0.2


def test_the_autoregression_finds_its_order_and_coefficients():
    series = 3 + lfilter([1], [1, -0.9, 0.4], np.random.default_rng(0).normal(size=20_000))
    table = np.column_stack([series, np.random.default_rng(1).normal(size=20_000)])
    arrows = adefgm.fit(table, time=True).arrows().sort_values("lag")
    assert arrows["lag"].tolist() == [1, 2]
    assert arrows["slope"].tolist() == pytest.approx([0.9, -0.4], abs=0.03)


def test_em_recovers_a_covariance_when_gaps_depend_on_another_column():
    values = chain(20_000, 3)
    gappy = values.copy()
    gappy[values[:, 0] > 0.5, 1] = np.nan
    scale = np.sqrt(np.diag(covariance := completed_covariance(gappy)))
    assert covariance / np.outer(scale, scale) == pytest.approx(np.corrcoef(values.T), abs=0.02)


@pytest.mark.parametrize(
    "total", [lambda parts: parts.sum(axis=1), lambda parts: parts.mean(axis=1).round(2)]
)
def test_a_total_is_left_out_by_name(total):
    table = pd.DataFrame(chain(300, 6), columns=list("abcdef"))
    network = adefgm.fit(table.assign(score=total(table[list("abcd")]))[["score", *table]])
    assert network.names == tuple("abcdef")
    assert (network.adjacency == chain_graph(6)).all()
    assert "'score': it is a total of 'a', 'b', 'c', 'd'" in network.notes[0]


@pytest.mark.parametrize("background", ["market", ["memory", "weather"], 3])
def test_an_unknown_part_is_refused(background):
    with pytest.raises(adefgm.DataError, match="memory, factors"):
        adefgm.fit(chain(50, 3), background=background)
