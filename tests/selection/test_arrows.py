from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import f_score

import adefgm
from adefgm.datasets import load_stocks, load_world_indices, read_files
from adefgm.simulate import simulate
from adefgm.simulate.backgrounds import remembered

DIARY = Path(__file__).parents[3] / "shared/data/reference/one_diary.csv.gz"


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def leads(arrows):
    return set(
        arrows.query("source != target")[["source", "target", "lag"]].itertuples(index=False, name=None)
    )


@pytest.fixture(scope="module")
def world():
    return adefgm.fit(load_world_indices().table["2008":"2012"])


@pytest.mark.parametrize("options", [{"lags": 3}, {"lags": 2, "curved": True}, {"background": "slow-factor"}])
def test_simulated_arrows_and_the_links_of_the_surprises_are_found(options):
    drawn = simulate("chain", "gaussian", p=12, n=700, arrows=10, **options)
    network = adefgm.fit(drawn.table)
    assert len(leads(network.arrows()) ^ leads(drawn.arrows())) <= 1
    assert f_score(network, drawn.adjacency) > 0.9


def test_a_common_lead_is_no_link_and_its_effect_is_the_partial_correlation():
    values = noise(600, 4)
    values[1:, 1:3] += 0.8 * values[:-1, :1]
    network = adefgm.fit(values * [1, 10, 1, 1], time=True)
    assert (network.n_edges, leads(network.arrows())) == (0, {("x0", "x1", 1), ("x0", "x2", 1)})
    arrow, (earlier, later) = network.arrow("x0", "x1"), (values[:-1, 0], values[1:, 1])
    assert arrow.arrow["effect"] == pytest.approx(np.corrcoef(earlier, later)[0, 1], abs=0.01)
    assert arrow.arrow["slope"] == pytest.approx(10 * np.polyfit(earlier, later, 1)[0], rel=0.02)
    assert arrow.arrow["effect_low"] < 0.8 / 1.64**0.5 < arrow.arrow["effect_high"]
    assert arrow.curve["mean"].corr(arrow.curve["source"]) > 0.95 and "need not be cause" in arrow.sentence
    assert adefgm.fit(values).arrows().empty  # nothing says that these rows are in time order
    with pytest.raises(adefgm.DataError, match="no such arrow"):
        network.arrow("x1", "x0")


def test_spread_ratings_and_categories_can_be_either_end():
    values, site = noise(700, 6), np.random.default_rng(1).integers(3, size=700)
    values[1:, 1] *= 0.4 + np.abs(values[:-1, 0])
    values[1:, 2] += site[:-1] == 1
    table = pd.DataFrame(values, columns=list("abcdef")).assign(
        site=np.array(list("xyz"))[site],
        choice=np.array(list("qpr"))[np.digitize(np.roll(values[:, 3], 1) + noise(700, seed=2), [-0.5, 0.5])],
        rating=np.digitize(np.roll(values[:, 4], 2) + noise(700, seed=3), [-1, 0, 1]),
    )
    arrows = (
        adefgm.fit(table, time=True)
        .arrows()
        .query("probability > 0.9")
        .set_index(["source", "target", "lag"])
    )
    assert arrows["shape"].to_dict() == {
        ("a", "b", 1): "spread",
        ("site", "c", 1): "category",
        ("d", "choice", 1): "category",
        ("e", "rating", 2): "line",
    }


def test_a_lead_between_returns_is_one_arrow_between_prices():
    returns = noise(500, 4)
    returns[1:, 1] += 0.5 * returns[:-1, 0]
    arrows = adefgm.fit(100 * np.exp(0.01 * returns.cumsum(axis=0))).arrows()
    assert leads(arrows.query("probability > 0.9")) == {("x0", "x1", 1)}


def test_seasons_trends_and_a_factor_with_memory_make_no_arrows():
    time, loadings = np.arange(600)[:, None], noise(3, 12, seed=1)
    seasons = 2 * np.sin(time / 8 + 3 * loadings[0]) + 3 * loadings[1] * time / 600
    factor = remembered(noise(600, 1, seed=2), 0.8) * (1 + loadings[2] / 4)
    assert (
        sum(len(leads(adefgm.fit(noise(600, 12) + laid, time=True).arrows())) for laid in (seasons, factor))
        <= 1
    )


def test_real_series_that_are_each_turned_in_time_have_no_links_and_no_lead():
    returns = load_stocks().table.iloc[:, ::15]
    network = adefgm.fit(
        returns.assign(**{name: np.roll(returns[name], 37 * k) for k, name in enumerate(returns)})
    )
    assert network.n_edges == 0
    assert network.lead == "No variable's past helps to predict another."


def test_new_york_leads_tokyo_and_hong_kong(world):
    assert {("S&P 500", "Nikkei 225", 1), ("S&P 500", "Hang Seng", 1)} <= leads(world.arrows())
    assert "a higher S&P 500 predicts a higher" in world.lead


@pytest.mark.skipif(not DIARY.exists(), reason="the diary is not bundled")
def test_a_diary_gives_its_arrows_from_the_file_alone():
    network = adefgm.fit(read_files(DIARY).dataset)
    assert len(network.arrows().query("source == target")) >= 5
    assert network.n_rows < 1476 - 200  # no day's first prompt has a past
