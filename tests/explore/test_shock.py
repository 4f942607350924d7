import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import adefgm
from adefgm import DataError
from adefgm.datasets import load_penguins, load_stocks
from adefgm.explore.importance import bad_day_losses, mean_effects
from adefgm.explore.shock import shock, similar_rows
from adefgm.simulate import simulate

TWENTY = "AAPL MSFT IBM INTC JPM BAC WFC GS XOM CVX SLB KO PEP PG WMT HD JNJ PFE CAT SO".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def stocks():
    table = load_stocks(TWENTY).table
    return table, adefgm.fit(table)


@pytest.fixture(scope="module")
def penguins():
    table = load_penguins().table
    return table, adefgm.fit(table)


def test_a_shock_matches_the_gaussian_conditional_law_in_the_datas_units():
    simulation = simulate("chain", "gaussian", p=5, n=4000, strength=4)
    scale, centre = np.array([1, 100, 0.01, 5, 2]), np.array([0, 50, 1, -3, 0])
    table = simulation.table * scale + centre
    network = adefgm.fit(table, lam=0.3)
    effects = shock(table, network, {"X1": -1.5}).effects()

    slope = np.linalg.inv(simulation.law.precision)[0, 1:]
    shift, spread = -1.5 * slope, np.sqrt(1 - slope**2)
    assert list(effects.index) == ["X2", "X3", "X4", "X5"]
    assert effects["effect"].to_numpy() == pytest.approx(shift, rel=0.15, abs=0.1)
    assert effects["spread"].to_numpy() == pytest.approx(spread, rel=0.1)
    low = (effects["model_low"] - centre[1:]) / scale[1:]
    assert low.to_numpy() == pytest.approx(shift + spread * norm.ppf(0.1), abs=0.2)
    far = shock(table, network, {"X1": -10})
    assert far.extrapolated == ("X1",)
    assert far.effects()["effect"].sort_index().to_numpy() == pytest.approx(-10 * slope, abs=0.5)


def test_a_hidden_factor_and_a_link_give_the_gaussian_answer_and_are_told_apart():
    rng = np.random.default_rng(0)
    own, loadings = np.eye(16), rng.uniform(0.8, 1.2, 16)
    own[0, 1] = own[1, 0] = 0.6
    covariance = own + np.outer(loadings, loadings)
    table = pd.DataFrame(rng.multivariate_normal(np.full(16, 5), covariance, 4000)).add_prefix("c")
    network = adefgm.fit(table)
    assert network.background.factors
    result = shock(table, network, {"c0": 2.0})
    effects, slopes = result.effects().loc[table.columns[1:]], covariance[0, 1:] / covariance[0, 0]
    assert effects["model_mean"].to_numpy() == pytest.approx(5 - 3 * slopes, abs=0.25)
    left = covariance[1:, 1:] - np.outer(slopes, covariance[0, 1:])
    assert result.draws.iloc[:, 1:].mean(axis=1).std() == pytest.approx(left.mean() ** 0.5, rel=0.12)
    assert effects["through_links"]["c1"] == pytest.approx(-3 * 0.6 / covariance[0, 0], abs=0.25)
    assert effects["through_links"][1:].abs().max() < 0.3
    assert network.sample(2000).mean(axis=1).std() == pytest.approx(covariance.mean() ** 0.5, rel=0.08)


def test_a_shock_ranks_a_change_in_spread_alone_above_no_change():
    table = simulate("chain", "spread", p=2, n=3000, strength=3).table
    table["alone"] = np.random.default_rng(0).standard_normal(len(table))
    effects = shock(table, adefgm.fit(table), {"X1": 1.5}).effects()
    assert list(effects.index) == ["X2", "alone"]
    near = table["X2"][(table["X1"].abs() - 1.5).abs() < 0.2]
    assert effects["spread"]["X2"] == pytest.approx(near.std() / table["X2"].std(), rel=0.15)
    assert effects["spread"]["X2"] > 1.3


@pytest.mark.parametrize("case", ["observed", "no background", "exact mean", "gaps", "with a category"])
def test_the_worst_market_days_are_not_flattened(case):
    everything = load_stocks().table
    table = everything[TWENTY].assign(
        market=everything[TWENTY if case == "exact mean" else slice(None)].mean(axis=1)
    )
    days, portfolio = table["market"].nsmallest(12).index, TWENTY[::2] if case == "exact mean" else TWENTY
    real = table.loc[days, portfolio].mean(axis=None)
    if case == "gaps":
        table[TWENTY] = table[TWENTY].mask(np.random.default_rng(0).random((len(table), 20)) < 0.1)
    if case == "with a category":
        table["weekday"] = table.index.day_name()
    network = adefgm.fit(table, background="none" if case == "no background" else "auto")
    assert ("market" in network.names) == (case != "exact mean")
    worst = table["market"][days].mean()
    for times in (1, 3):
        result = shock(table, network, {"market": times * worst})
        assert result.draws[portfolio].mean(axis=None, skipna=False) == pytest.approx(times * real, rel=0.12)
        assert result.extrapolated == ("market",) * (times > 1)


def test_as_of_uses_the_volatility_of_that_time_and_no_later_row():
    table = load_stocks(["BAC", "CVX", "JPM", "KO", "PEP", "XOM"], panel="2016-2021").table
    network = adefgm.fit(table[:"2018"])
    calm, storm = (shock(table, network, {"JPM": -0.02}, as_of=day) for day in ("2019-12-31", "2020-03-20"))
    assert storm.draws["KO"].std() > 3 * calm.draws["KO"].std()
    assert storm.usual["KO"].std() == pytest.approx(table["KO"]["2020-03-09":"2020-04-03"].std(), rel=0.35)
    cut = shock(table[:"2019-12-31"][::-1], network, {"JPM": -0.02}, as_of="2020-01-01")
    assert cut.draws.equals(calm.draws)
    assert cut.similar.equals(calm.similar)
    assert repr(cut) == "<Shock JPM=-0.02, as of 2019-12-31: 4,000 draws>"


def test_prices_move_from_their_last_level_as_their_returns_do(stocks):
    returns, network = stocks
    prices, day = 50 * np.exp(returns.cumsum()), returns.index[700]
    drawn = shock(prices, adefgm.fit(prices), {"JPM": 0.95 * prices["JPM"][day]}, as_of=day).draws
    expected = shock(returns, network, {"JPM": np.log(0.95)}, as_of=day).draws.mean()
    assert np.log(drawn / prices.loc[day]).mean().to_numpy() == pytest.approx(expected, abs=0.006)


def test_a_sector_and_one_of_its_stocks_are_held_exactly(stocks):
    banks = dict.fromkeys(["JPM", "BAC", "WFC", "GS"], 0.25)
    result = shock(*stocks, {"banks": -0.1, "JPM": -0.02}, baskets={"banks": banks})
    assert result.draws[list(banks)].mean(axis=1).to_numpy() == pytest.approx(-0.1)
    assert (result.draws["JPM"] == -0.02).all()
    assert result.largest(same_units=True).index[0] == "BAC"


def test_a_bank_seldom_rises_when_another_falls_far_whatever_the_basis(stocks):
    table = stocks[0]
    draws = shock(table, adefgm.fit(table, basis="spline"), {"JPM": -0.08}).draws
    assert draws["BAC"].quantile(0.9) < 0


def test_adjusting_columns_are_put_back_and_can_be_held():
    rng = np.random.default_rng(0)
    age, own = rng.uniform(20, 80, 3000), rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 3000)
    table = pd.DataFrame({"age": age, "x": age / 10 + own[:, 0], "y": -age / 20 + own[:, 1]})
    table["ill"] = rng.random(3000) < age / 100
    network = adefgm.fit(table, adjust_for=["age"])
    both = shock(table, network, {"age": 70, "x": 8.5}).draws
    assert (both["y"].mean(), both["y"].std()) == pytest.approx((-3.5 + 0.6 * 1.5, 0.8), abs=0.15)
    assert both["ill"].astype(float).mean() == pytest.approx(0.7, abs=0.12)
    near = table["y"][(table["x"] - 7).abs() < 0.4]
    assert shock(table, network, {"x": 7}).draws["y"].mean() == pytest.approx(near.mean(), abs=0.2)


def test_holding_a_category_gives_its_group(penguins):
    table, network = penguins
    result, gentoo = shock(table, network, {"species": "Gentoo"}), table[table["species"] == "Gentoo"]
    assert set(result.draws["species"]) == {"Gentoo"}
    effects = result.effects()
    assert effects["model_mean"]["body_mass_g"] == pytest.approx(gentoo["body_mass_g"].mean(), rel=0.03)
    assert effects["level"]["island"] == "Biscoe"
    assert effects["model_mean"]["island"] > 0.95
    assert effects["usual_mean"]["island"] == pytest.approx((table["island"] == "Biscoe").mean())
    assert "island: Biscoe" in result.plot().layout.yaxis.ticktext
    as_text = table.astype({"species": object, "island": object})
    assert shock(as_text, network, {"species": "Gentoo"}).effects().equals(effects)


def test_a_total_of_yes_no_answers_can_be_held():
    table = simulate("chain", "ising", p=6, n=1000).table
    table["total"] = table.sum(axis=1)
    draws = shock(table, adefgm.fit(table), {"total": 4}).draws.drop(columns="total")
    assert set(draws.sum(axis=1)) == {4}
    assert set(draws.to_numpy().ravel()) == {-1, 1}


def test_a_portfolios_figures_are_those_of_its_draws(stocks):
    result, weights = shock(*stocks, {"JPM": -0.08}), {"BAC": 0.7, "KO": 0.5, "XOM": -0.2}
    portfolio = result.portfolio(weights)
    moves = np.sort(sum(weight * (np.exp(result.draws[name]) - 1) for name, weight in weights.items()))
    assert portfolio.expected == pytest.approx(moves.mean()) == portfolio.holdings["contribution"].sum()
    assert portfolio.value_at_risk == pytest.approx(-moves[200], rel=0.01)
    assert portfolio.expected_shortfall == pytest.approx(-moves[:200].mean())
    lines = {name: np.polyfit(stocks[0]["JPM"], stocks[0][name], 1) for name in weights}
    by_beta = sum(weight * np.expm1(np.polyval(lines[name], -0.08)) for name, weight in weights.items())
    assert portfolio.beta_estimate == pytest.approx(by_beta)


@pytest.mark.parametrize("move", [-0.1, -0.5, 0.2])
def test_a_portfolio_that_is_the_held_basket_moves_just_as_it_is_held(stocks, move):
    baskets = {"market": dict.fromkeys(TWENTY, 1 / 20), "oil": {"XOM": 0.5, "CVX": 0.5}}
    given = {"market": np.log1p(move), "oil": np.log1p(1.2 * move), "JPM": np.log1p(1.5 * move)}
    result = shock(*stocks, given, baskets=baskets, log=True)
    assert result.portfolio(baskets["market"]).moves == pytest.approx(move, abs=1e-4)
    assert result.portfolio(baskets["oil"]).moves == pytest.approx(1.2 * move, abs=1e-4)
    assert result.portfolio({"JPM": 1}).moves == pytest.approx(1.5 * move)


def test_returns_in_percent_give_the_same_price_moves(stocks):
    table = stocks[0].iloc[:, :6]
    percent = 100 * np.expm1(table)
    plain = shock(table, adefgm.fit(table), {"JPM": np.log(1.08)}).portfolio({"BAC": 0.7, "IBM": 0.3})
    network = adefgm.fit(percent)
    portfolio = shock(percent, network, {"JPM": 8}).portfolio({"BAC": 0.7, "IBM": 0.3})
    assert portfolio.expected == pytest.approx(plain.expected, abs=0.005)
    assert bad_day_losses(percent, network)["real_loss"].between(0.01, 0.1).all()
    with pytest.raises(DataError, match="01 times the size"):
        shock(table, network, {"JPM": -0.08})


def test_a_shock_on_the_second_day_has_a_beta_and_similar_days(stocks):
    result = shock(*stocks, {"JPM": -0.08}, as_of="2008-01-04")
    assert len(result.similar) >= 20
    slope, level = np.polyfit(stocks[0]["JPM"], stocks[0]["BAC"], 1)
    assert result.portfolio({"BAC": 1}).beta_estimate == pytest.approx(np.expm1(level - 0.08 * slope))


@pytest.mark.parametrize("seed", range(3))
def test_links_of_spread_alone_shift_no_mean(seed):
    table = simulate("chain", "spread", p=8, n=400, strength=2, seed=seed).table
    effects = shock(table, adefgm.fit(table), {"X4": table["X4"].quantile(0.95)}).largest()
    assert not effects["shifted"].any()
    assert set(effects.index[effects["rescaled"]]) & {"X3", "X5"}


def test_nobody_matters_among_unrelated_columns():
    table = pd.DataFrame(0.01 * np.random.default_rng(0).standard_t(5, (300, 8))).add_prefix("s")
    network = adefgm.fit(table)
    assert not mean_effects(table, network)["clear"].any()
    assert not bad_day_losses(table, network)["clear"].any()


def test_levels_that_no_row_has_together_are_marked(penguins):
    assert shock(*penguins, {"species": "Gentoo", "island": "Dream"}).extrapolated == ("species", "island")
    assert not shock(*penguins, {"species": "Gentoo", "island": "Biscoe"}).extrapolated


def test_stocks_that_follow_the_market_closely_matter_most():
    rng, closeness = np.random.default_rng(0), np.linspace(0.2, 0.9, 12)
    moves = (
        np.outer(rng.standard_normal(3000), closeness)
        + rng.standard_normal((3000, 12)) * (1 - closeness**2) ** 0.5
    )
    table = pd.DataFrame(0.01 * moves * (6 / rng.chisquare(6, (3000, 1))) ** 0.5).add_prefix("s")
    ranking = bad_day_losses(table, adefgm.fit(table))
    assert ranking["clear"].all()
    assert np.corrcoef(ranking["loss"][table.columns], closeness)[0, 1] > 0.95
    assert ranking["loss"].to_numpy() == pytest.approx(ranking["real_loss"], abs=0.0025)


def test_the_year_matters_least_to_penguins(penguins):
    ranking = mean_effects(*penguins)
    assert ranking.index[-1] == "year"
    assert ranking["effect"]["species"] > 0.5 and ranking["clear"]["species"]


def test_similar_rows_are_the_nearest_complete_ones_with_all_ties():
    table = pd.DataFrame({"a": np.arange(400.0), "b": np.arange(400.0) % 2})
    table.loc[100, "a"] = np.nan
    assert sorted(similar_rows(table, {"a": 100}).index) == [*range(90, 100), *range(101, 111)]
    assert len(similar_rows(table, {"b": 1})) == 200


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ({"JPM": np.nan}, {}, "JPM cannot be held"),
        ({"JPM": -800}, {}, "units of the data"),
        ({"nobody": 0.0}, {}, "nobody"),
        ({}, {}, "at least one"),
        (dict.fromkeys(TWENTY, 0.0), {}, "leave at least one"),
        ({"JPM": 0.0}, {"as_of": "1999-01-01"}, "starts on 2008-01-03"),
        ({"JPM": 0.0}, {"as_of": "soon"}, "Use a date"),
        ({"b": 0.0}, {"baskets": {"b": {"NOPE": 1}}}, "NOPE"),
        ({"b": 0.0, "KO": 0.1}, {"baskets": {"b": {"KO": 2}}}, "already fix"),
    ],
)
def test_shocks_that_have_no_answer_are_refused(stocks, given, options, message):
    with pytest.raises(DataError, match=message):
        shock(*stocks, given, **options)


def test_an_unknown_level_and_a_date_without_dates_are_refused(penguins):
    with pytest.raises(DataError, match="Use one of Adelie, Chinstrap, Gentoo"):
        shock(*penguins, {"species": "Emperor"})
    with pytest.raises(DataError, match="one row for each date"):
        shock(*penguins, {"species": "Gentoo"}, as_of="2020-01-01")
