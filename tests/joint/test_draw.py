import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm.datasets import default_tickers, load_stocks


@pytest.fixture(scope="module")
def mixed_table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    table = pd.DataFrame({"x": 50 + 10 * x, "yes": 1.0 * (x + rng.normal(size=400) > 0)})
    table["rain"] = np.maximum(x + rng.normal(size=400), 0)
    table["noise"] = np.where(rng.random(400) < 0.1, np.nan, rng.normal(size=400))
    return table


@pytest.fixture(scope="module")
def network(mixed_table):
    return adefgm.fit(mixed_table, basis="cosine", lam=0.1)


@pytest.mark.parametrize("estimator", ["pseudolikelihood", "nodewise", "joint"])
def test_a_heavy_penalty_does_not_understate_a_gaussian_shift(estimator):
    covariance = 0.75 ** np.abs(np.subtract.outer(np.arange(4), np.arange(4)))
    values = np.random.default_rng(1).multivariate_normal(np.zeros(4), covariance, 3000)
    table = pd.DataFrame(100 + 5 * values, columns=list("abcd"))
    network = adefgm.fit_path(table, estimator=estimator, n_lambdas=2, min_ratio=0.8)[-1]
    rows = network.sample(6000, given={"a": 107.5})
    assert (rows["a"] == 107.5).all()
    assert (rows.mean() - 100).to_numpy() == pytest.approx(7.5 * covariance[0], rel=0.15)
    assert 5 - rows["b"].std() == pytest.approx(5 - 5 * (1 - 0.75**2) ** 0.5, rel=0.15)
    assert rows.attrs["r_hat"] < 1.1


def test_a_change_in_spread_alone_is_recovered():
    def spread(x):
        return 1 + 0.5 * np.sin(np.pi * x / 2)

    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 6000)
    table = pd.DataFrame({"x": x, "y": spread(x) * rng.normal(size=6000), "z": rng.normal(size=6000)})
    network = adefgm.fit(table)
    calm, wild = (network.sample(6000, given={"x": value})["y"] for value in (-0.6, 0.6))
    assert wild.std() - calm.std() == pytest.approx(spread(0.6) - spread(-0.6), rel=0.15)
    assert max(abs(calm.mean()), abs(wild.mean())) < 0.1


def test_draws_keep_each_columns_kind_and_units(network, mixed_table):
    rows = network.sample(4000)
    assert list(rows) == list(mixed_table)
    assert set(rows["yes"]) == {0, 1}
    assert (rows["rain"] == 0).mean() == pytest.approx((mixed_table["rain"] == 0).mean(), abs=0.04)
    assert rows["x"].mean() == pytest.approx(mixed_table["x"].mean(), abs=0.6)
    assert (rows.min() >= mixed_table.min()).all()
    assert (rows.max() <= mixed_table.max()).all()


def test_holding_a_yes_no_column_gives_its_group(network, mixed_table):
    shift = network.sample(4000, given={"yes": 1})["x"].mean() - 50
    assert shift == pytest.approx(mixed_table["x"][mixed_table["yes"] == 1].mean() - 50, rel=0.15)


def test_the_seed_decides_the_rows(network):
    rows = network.sample(3, given={"x": 60}, seed=4)
    assert rows.shape == (3, 4)
    assert rows.equals(network.sample(3, given={"x": 60}, seed=4))
    assert not rows.equals(network.sample(3, given={"x": 60}, seed=5))


def test_the_empty_graph_and_holding_everything(mixed_table):
    empty = adefgm.fit(mixed_table, basis="cosine", lam=50)
    assert abs(empty.sample(3000).corr().loc["x", "yes"]) < 0.07
    given = {"x": 50.0, "yes": 0.0, "rain": 0.0, "noise": 0.5}
    assert empty.sample(2, given=given).iloc[1].to_dict() == given


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"given": {"y": 1}}, "no column 'y'"),
        ({"given": {"x": 1e6}}, "x cannot be held at 1000000"),
        ({"given": {"x": float("nan")}}, "x cannot be held"),
        ({"given": {"x": "high"}}, "x cannot be held"),
        ({"given": {"yes": 0.5}}, "Use one of 0, 1"),
        ({"n": 0}, "n is 0"),
        ({"n": 2.5}, "whole number"),
        ({"seed": -1}, "seed is -1"),
    ],
)
def test_unusable_requests_are_refused(network, arguments, message):
    with pytest.raises(adefgm.DataError, match=message):
        network.sample(**{"n": 10, **arguments})


def test_a_shock_moves_the_market_as_on_similar_real_days():
    returns = load_stocks(default_tickers()).table
    network = adefgm.fit(returns)
    market = network.sample(500).mean(axis=1)
    assert market.std() == pytest.approx(returns.mean(axis=1).std(), rel=0.3)
    shocked = network.sample(500, given={"JPM": -0.08}).mean()
    real = returns.loc[(returns["JPM"] + 0.08).abs().nsmallest(30).index].mean()
    assert shocked.mean() == pytest.approx(real.mean(), rel=0.3)
    assert shocked.corr(real) > 0.8
