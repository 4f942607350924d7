import numpy as np
import pandas as pd
import pytest
from tables import f_score

import adefgm
from adefgm.background.subjects import Responses, pair_weights
from adefgm.simulate import simulate
from adefgm.simulate.backgrounds import remembered
from adefgm.table.arranging import arranged
from adefgm.table.timeline import run_lengths

SEARCH = adefgm.Settings(background="auto")
DRAWN = simulate("chain", "gaussian", p=6, n=3000, arrows=5, subjects=250)
TABLE = DRAWN.table.sample(frac=0.85, random_state=0)


def people(count, rows, p=5, seed=0):
    """Independent columns around each person's own levels and spreads, ordered by wave."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(count, p)) + rng.normal(size=(rows, count, p))
    return pd.DataFrame(values.reshape(-1, p)).rename(columns=str).assign(id=np.tile(np.arange(count), rows))


@pytest.fixture(scope="module")
def network():
    return adefgm.fit(TABLE)


def test_a_panel_gives_its_three_networks(network):
    arrows, ends = network.arrows(), ["source", "target", "lag"]
    assert sorted(arrows.query("source != target")[ends].values.tolist()) == sorted(
        DRAWN.arrows()[ends].values.tolist()
    )
    assert f_score(network, DRAWN.adjacency) == 1
    assert f_score(network.between, DRAWN.between) > 0.9
    assert (network.settings.subject, network.between.n_rows) == ("id", 250)


def test_short_series_leave_the_own_slopes_unbiased(network):
    own = network.arrows().query("source == target and lag == 1").sort_values("source")
    errors = own["slope"].to_numpy() - DRAWN.dynamics.memory
    assert abs(errors.mean()) < 0.03 and np.abs(errors).mean() < 0.05  # plain centring loses 0.17


def test_the_order_and_the_names_of_the_people_do_not_matter(network):
    named = TABLE.sort_index().assign(who=lambda rows: "p" + rows["id"].astype(str)).drop(columns="id")
    again = adefgm.fit(named.set_index(["who", "wave"]))
    assert (again.adjacency == network.adjacency).all()
    assert again.arrows()["effect"].to_numpy() == pytest.approx(network.arrows()["effect"], abs=0.01)


def test_dependence_within_people_is_none_between_them():
    table = simulate("chain", "gaussian", p=5, n=2400, arrows=3, strength=3, seed=1).table.reset_index(
        drop=True
    )
    table += 0.5 * np.repeat(np.random.default_rng(0).normal(size=(400, 5)), 6, axis=0)
    table = table.assign(id=table.index // 6, wave=table.index % 6)
    assert adefgm.fit(table.drop(columns="wave").groupby("id").mean()).n_edges >= 3
    assert adefgm.fit(table).between.n_edges <= 1


def test_the_biases_of_centring_are_those_of_a_simulation():
    series = remembered(np.random.default_rng(0).normal(size=(9, 40_000)), 0.5)
    index = pd.MultiIndex.from_product([[0], range(9)], names=["id", "wave"])
    responses = Responses.of(np.full((1, 1, 1), 0.5), np.eye(1))
    surprises = series[1:] - 0.5 * series[:-1]
    bias = responses.centring_bias(pair_weights(index, np.arange(9) > 0, 1), 1)
    assert bias.item() == pytest.approx(
        (series[:-1] * (surprises - surprises.mean(0))).sum(0).mean(), abs=0.04
    )
    noise = responses.noise_of_means(pair_weights(index, np.ones(9, bool), 2))
    assert noise.item() == pytest.approx(series.mean(axis=0).var(), rel=0.03)


def test_a_trait_is_a_variable_only_between_subjects():
    table = people(150, 4)
    levels = table.groupby("id")["0"].transform("mean")
    network = adefgm.fit(table.assign(age=levels + np.tile(np.random.default_rng(1).normal(size=150), 4)))
    assert "age" not in network.names and "'age'" in network.notes[0]
    assert network.between.edges()[["source", "target"]].values.tolist() == [["0", "age"]]


def test_people_who_are_ordered_by_wave_have_no_links_and_no_differences():
    tables = [people(100, 10, seed=seed) for seed in range(4)]
    assert sum(adefgm.fit(table).n_edges for table in tables) <= 1
    assert (
        sum(
            adefgm.compare(table[table["id"] < 50], table[table["id"] >= 50]).p_value < 0.05
            for table in tables
        )
        <= 1
    )


def test_ratings_that_were_centred_on_each_person_have_no_links_without_the_id():
    table = people(25, 40, p=6).sort_values("id", kind="stable")
    ratings = (table.drop(columns="id").mul(0.3 + table["id"] % 5 / 5, axis=0)).round()
    centred = ratings - ratings.groupby(table["id"]).transform("mean")
    network = adefgm.fit(centred)
    assert (network.n_edges, network.between) == (0, None)
    assert adefgm.fit(centred, network.settings).background.subject == network.background.subject


def test_intervals_widen_where_people_differ_in_a_link():
    def width(spread):
        table = people(30, 60, p=3)
        slopes = 0.6 + spread * np.tile([-1, 1], 900)
        edges = adefgm.fit(table.assign(**{"1": table["1"] + slopes * table["0"]})).edges()
        return (edges["effect_high"] - edges["effect_low"])[0]

    assert width(0.5) > 2 * width(0)


@pytest.mark.parametrize(
    ("times", "runs"),
    [
        (
            ["01-02 09:00", "01-02 11:10", "01-02 13:00", "01-02 17:00", "01-02 19:00", "01-03 09:00"],
            [0, 1, 2, 0, 1, 0],
        ),
        (["01-02", "01-03", "01-04", "01-05", "01-08", "01-09", "01-11"], [0, 1, 2, 3, 4, 5, 6]),
        (["01-02", "01-03", "01-04", "01-05", "01-06", "01-07", "01-08", "01-10"], [0, 1, 2, 3, 4, 5, 6, 0]),
    ],
    ids=["a skipped prompt and a night", "a weekend and a holiday", "a skipped day"],
)
def test_no_lag_crosses_a_gap_or_a_subject(times, runs):
    dates = pd.to_datetime([f"2024-{time}" for time in times])
    table = pd.DataFrame(
        {"x": np.arange(2.0 * len(runs)), "person": np.repeat(["b", "a"], len(runs))}, dates.append(dates)
    )
    assert run_lengths(arranged(table.assign(y=-table.x)[::-1], SEARCH)[0].index).tolist() == runs * 2


def test_days_and_prompts_are_one_time():
    table = pd.DataFrame(
        {
            "id": np.repeat([1, 2], 6),
            "beep": [1, 2, 3] * 4,
            "day": [1, 1, 1, 2, 2, 2] * 2,
            "x": np.arange(12.0),
        }
    ).assign(y=lambda table: -table.x)
    assert run_lengths(arranged(table, SEARCH)[0].index).tolist() == [0, 1, 2] * 4


def test_shocks_that_all_subjects_share_make_no_arrows():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(30, 20, 6)) + 2 * rng.normal(size=(20, 6))).cumsum(axis=1)
    table = pd.DataFrame(values.reshape(600, 6)).assign(id=np.arange(600) // 20, year=np.arange(600) % 20)
    network = adefgm.fit(table)
    assert network.n_edges == 0
    assert network.arrows().query("source != target").empty
    assert np.isfinite(network.shock({"0": 1.0}, steps=3).steps[-1].to_numpy()).all()


def test_a_guessed_subject_that_leaves_no_network_is_none():
    chick, day = np.divmod(np.arange(240), 12)
    weight = day * (1 + chick % 2) + np.random.default_rng(0).normal(size=240)
    network = adefgm.fit(pd.DataFrame({"weight": weight, "day": day, "chick": chick, "diet": chick % 2}))
    assert (network.background.subject, network.background.timed) == (None, False)
    assert network.adjacency[0, 1]


def test_a_flag_or_a_quarter_is_no_subject():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)))
    year, quarter = np.divmod(np.arange(80), 4)
    assert arranged(table.assign(person=year % 2), SEARCH)[1].subject is None
    assert arranged(table.assign(year=year, qtr=quarter), SEARCH)[1].subject is None


def test_a_category_or_a_count_is_no_subject():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "party_id": rng.integers(7, size=300),
            "age": rng.integers(18, 80, 300),
            "year": rng.integers(2000, 2010, 300),
        }
    )
    assert arranged(table, SEARCH)[1].subject is None
    assert adefgm.fit(people(20, 5), subject=False).background.subject is None
    with pytest.raises(adefgm.DataError, match="same 'year'"):
        adefgm.fit(table, time="year")
