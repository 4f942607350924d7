from itertools import product

import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm import DataError
from adefgm.datasets import default_tickers, load_stocks
from adefgm.selection.differences import _flip_tail
from adefgm.simulate.backgrounds import remembered


def chain(n, seed, cut=(), p=8):
    upper = 0.35 * np.eye(p, k=1)
    upper[list(cut)] = 0
    covariance = np.linalg.inv(np.eye(p) - upper - upper.T)
    return pd.DataFrame(
        np.random.default_rng(seed).multivariate_normal(np.zeros(p), covariance, n)
    ).add_prefix("x")


def changed(result):
    return set(result.changed()["source"] + result.changed()["target"])


def test_vanished_links_are_named_with_their_partial_correlations():
    first, second = chain(800, 0), chain(600, 1, cut=(1, 5))
    result = adefgm.compare(first, second)
    assert result.p_value < 0.001 and changed(result) == {"x1x2", "x5x6"}
    assert len(result.edges()) == 28 and result.edges()["p_value"].is_monotonic_increasing
    precision, pair = (
        np.linalg.inv(first.cov()),
        result.edges().set_index(["source", "target"]).loc["x1", "x2"],
    )
    assert pair["first"] == pytest.approx(
        -precision[1, 2] / (precision[1, 1] * precision[2, 2]) ** 0.5, abs=0.02
    )
    assert "2 pairs stand out" in result.sentence and len(repr(result)) < 300
    assert sum("<b>" in tick for tick in result.plot().layout.yaxis.ticktext) == 2
    assert adefgm.compare(second, first[first.columns[::-1]]).p_value == pytest.approx(
        result.p_value, rel=0.5
    )


def with_memory(table, rng):
    return remembered(table.to_numpy(), rng.uniform(0.5, 0.95))


@pytest.mark.parametrize(
    "spoil",
    [
        with_memory,
        lambda table, rng: table / np.sqrt(rng.chisquare(3, (len(table), 1))),
        lambda table, rng: table.mask(rng.random(table.shape) < rng.choice([0, 0.2])),
        lambda table, rng: table > 1.5,
    ],
    ids=["memory", "heavy tails", "gaps", "rare events"],
)
def test_equal_links_are_seldom_told_apart(spoil):
    rng = np.random.default_rng(0)
    samples = [[spoil(chain(n, [n, seed], p=5), rng) for n in (400, 120)] for seed in range(12)]
    assert sum(adefgm.compare(*pair).p_value <= 0.05 for pair in samples) <= 2


def test_a_stronger_market_and_wider_swings_are_not_changes_of_links():
    rng = np.random.default_rng(0)
    calm, wild = (chain(500, k, p=15) + k * rng.standard_normal((500, 1)) for k in (1, 2))
    result = adefgm.compare(calm, 2 * wild)
    assert result.p_value > 0.05 and (result.background["p_value"] < 0.01).all()
    assert result.background["second"]["volatility"] == pytest.approx(
        (2 * wild.std() / calm.std()).mean(), rel=0.05
    )
    assert (
        result.sentence.startswith("What changes is the background") and "common factors" in result.sentence
    )


@pytest.mark.parametrize("term", ["curve", "category"])
def test_a_lost_curve_or_category_is_found(term):
    first, second = chain(500, 0, p=4), chain(500, 1, p=4)
    for table, source in ((first, first["x0"]), (second, second["x0"].to_numpy()[::-1])):
        noisy = np.random.default_rng(2).standard_normal(500)
        labels = np.array(list("abc"))[np.digitize(source + noisy, [-0.7, 0.7])]
        table["y"] = 1.5 * np.abs(source) + noisy if term == "curve" else labels
    top = adefgm.compare(first, second).changed().iloc[0]
    assert top[["source", "target", "term"]].tolist() == ["x0", "y", term]


def test_a_confounder_that_is_adjusted_for_makes_no_difference():
    first, second, rng = chain(500, 0, p=5), chain(500, 1, p=5), np.random.default_rng(2)
    first["age"], second["age"] = rng.standard_normal((2, 500))
    second[["x0", "x4"]] += 1.5 * second[["age"]].to_numpy()
    assert "x0x4" in changed(adefgm.compare(first.drop(columns="age"), second.drop(columns="age")))
    assert adefgm.compare(first, second, adjust_for=["age"]).p_value > 0.05


def test_periods_and_groups_are_the_same_test_as_two_tables():
    table = pd.concat([chain(366, 0), chain(365, 1, cut=[3])]).set_axis(pd.date_range("2000", "2001-12-31"))
    expected = adefgm.compare(table[:366], table[366:]).edges()
    by_year = adefgm.compare(table.assign(year=table.index.year), by="year")
    assert by_year.titles == ("year = 2000", "year = 2001")
    pd.testing.assert_frame_equal(by_year.edges(), expected)
    pd.testing.assert_frame_equal(
        adefgm.compare(table, periods=[("2000", "2000"), ("2001", "2001")]).edges(), expected
    )


def test_the_crash_of_2020_raised_volatility_and_the_markets_share():
    table = load_stocks(default_tickers("2016-2021")[:20], panel="2016-2021").table
    result = adefgm.compare(table, periods=[("2019-08-20", "2020-02-19"), ("2020-02-20", "2020-08-19")])
    found = result.background
    assert (found["second"] > 1.5 * found["first"]).all() and (found["p_value"] < 0.05).all()
    assert (
        f"volatility is {found['second']['volatility']:.2f} times as high for the second" in result.sentence
    )
    assert f"to {found['second']['factor_share']:.0%}" in result.sentence


def test_a_column_that_one_sample_holds_constant_is_left_out_with_a_note():
    result = adefgm.compare(chain(100, 0), chain(100, 1).assign(x7=1.0))
    assert "x7" not in result.names and "'x7'" in result.notes[0]


def test_the_saddlepoint_tail_agrees_with_trying_every_sign():
    scores = np.random.default_rng(0).standard_normal(16)
    scores /= np.linalg.norm(scores)
    sums = np.abs(np.array(list(product([-1, 1], repeat=16))) @ scores)
    z = np.array([2.1, 2.5, 2.8])
    assert _flip_tail(np.tile(scores, (3, 1)), z) == pytest.approx((sums >= z[:, None]).mean(axis=1), rel=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give two tables"),
        ({"second": chain(10, 1)}, "the second table has 10"),
        ({"second": chain(50, 1, p=7)}, "Only one of the tables has 'x7'"),
        ({"by": "nobody"}, "no single column"),
        ({"by": "x0"}, "Choose two"),
        ({"periods": [("2000", "2001")]}, "no dates"),
    ],
)
def test_what_cannot_be_compared_is_refused(options, message):
    with pytest.raises(DataError, match=message):
        adefgm.compare(chain(50, 0), **options)


def test_a_column_with_ties_in_only_one_sample_is_treated_alike_in_both():
    first, second = (100 + chain(1500, seed, p=4) for seed in (0, 1))
    floors = first.quantile(0.06), second.quantile(0.04)
    assert adefgm.compare(first.clip(floors[0], axis=1), second.clip(floors[1], axis=1)).p_value > 0.05


def test_a_level_that_one_sample_lacks_is_no_change():
    rng, samples = np.random.default_rng(0), []
    for seed, levels in enumerate(("aabbc", "aaabb")):
        site = rng.choice(list(levels), 600)
        samples.append(chain(600, seed, p=3).assign(site=site, y=(site == "c") + rng.standard_normal(600)))
    assert adefgm.compare(*samples).p_value > 0.05
