"""The order of undated rows carries no information, unless the columns plainly follow their own past."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, filtfilt
from tables import chain, chain_graph, f_score

import adefgm
from adefgm.background.order import copied_rows, follows_own_past, resembles_neighbours
from adefgm.datasets import load_penguins, read_files
from adefgm.simulate.backgrounds import remembered

AWKWARD = Path(__file__).parents[1] / "datasets/awkward"


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def stacked(people, rows, p=10):
    return np.repeat(3 * noise(people, p, seed=1), rows, axis=0) + noise(people * rows, p)


@pytest.mark.parametrize("key", [lambda x: x.sum(axis=1), lambda x: x[:, 2], lambda x: np.abs(x).sum(axis=1)])
def test_sorting_the_rows_changes_no_link(key):
    for values in (noise(300, 6), chain(300, 6)):
        network = adefgm.fit(values[np.argsort(key(values))])
        assert not network.background.timed
        assert (network.adjacency == adefgm.fit(values).adjacency).all()


def test_marks_that_are_ranked_by_their_total_have_no_links():
    marks = read_files(AWKWARD / "ranked_marks.csv").dataset
    assert adefgm.fit(marks).n_edges == 0


def test_the_penguins_adjusted_for_their_blocks_keep_their_links_when_shuffled():
    table = load_penguins().table.dropna()
    tables = table, table.sample(frac=1, random_state=0)
    first, second = (adefgm.fit(rows, adjust_for=["species", "island"]) for rows in tables)
    assert first.n_edges > 2
    assert (first.adjacency != second.adjacency).sum() <= 2


@pytest.mark.parametrize("rows", [2, 3, 10, 100])
def test_stacked_groups_of_any_size_are_no_time_series(rows):
    assert not follows_own_past(stacked(1200 // rows, rows), pd.RangeIndex(1200))


def test_rows_sorted_by_a_cause_keep_its_links():
    age = np.sort(np.random.default_rng(0).uniform(20, 80, 400))
    assert adefgm.fit(np.column_stack([noise(400, 6) + age[:, None] / 6, age])).adjacency[-1].sum() == 6


def test_neighbouring_places_that_are_stacked_by_town_are_no_time_series():
    values = np.column_stack([remembered(noise(500, 5), 0.9), np.repeat(noise(100, 4, seed=1), 5, axis=0)])
    assert follows_own_past(values[:, :5], pd.RangeIndex(500))
    assert not follows_own_past(values, pd.RangeIndex(500))
    assert not resembles_neighbours(values, pd.RangeIndex(500))


def test_a_daily_profile_of_each_column_makes_no_arrows():
    values = noise(1000, 6) + 3 * noise(24, 6, seed=1)[np.arange(1000) % 24]
    network = adefgm.fit(pd.DataFrame(values, pd.date_range("2020", periods=1000, freq="h")))
    assert network.n_edges == 0
    assert network.arrows().query("source != target").empty


def test_running_totals_are_variables_and_a_counter_is_not():
    counts = np.random.default_rng(0).poisson(10 * np.exp(chain(300, 3) / 3)) + 1
    table = pd.DataFrame(counts.cumsum(axis=0), pd.date_range("2020", periods=300))
    network = adefgm.fit(table.assign(row=np.delete(np.arange(400), np.s_[::4])))
    assert f_score(network, chain_graph(3)) == 1


def test_prices_are_a_time_series_beside_any_number_of_noise_columns():
    values = np.column_stack([noise(400, 3).cumsum(axis=0), noise(400, 30, seed=1)])
    assert follows_own_past(values, pd.RangeIndex(400))


def test_two_undated_prices_are_a_time_series():
    assert follows_own_past(noise(300, 2).cumsum(axis=0), pd.RangeIndex(300))


def test_repeated_people_have_no_links_whether_or_not_they_are_named():
    table = pd.DataFrame(stacked(200, 5) / 2 + noise(1000, 10, seed=2))
    assert adefgm.fit(table).n_edges <= 1
    person = pd.Categorical(np.arange(1000) // 5)
    assert adefgm.fit(table.assign(who=person), adjust_for="who").n_edges == 0


def test_band_passed_series_have_no_links_and_no_arrows():
    series = filtfilt(*butter(2, [0.04, 0.32], "bandpass"), noise(300, 12), axis=0)
    for table in (series, read_files(AWKWARD / "band_passed_noise.csv").dataset):
        network = adefgm.fit(table)
        assert network.n_edges == 0
        assert network.arrows().query("source != target").empty


def test_band_passed_series_have_no_factor():
    assert adefgm.fit(read_files(AWKWARD / "band_passed_noise.csv").dataset).background.factors is None


def test_time_says_whether_the_rows_are_in_order():
    values = remembered(chain(400, 6), 0.9)
    shuffled = pd.DataFrame(values).assign(step=np.arange(400)).sample(frac=1, random_state=0)
    assert f_score(adefgm.fit(shuffled, time="step"), chain_graph(6)) == 1
    assert adefgm.fit(chain(400, 6), time=True).background.timed
    assert not adefgm.fit(values, time=False).background.timed
    with pytest.raises(adefgm.DataError, match="no column 'week'"):
        adefgm.fit(values, time="week")


def test_only_a_copied_block_counts_as_pasted_twice():
    values = np.exp(noise(500, 6))
    values[noise(500, seed=1) > 0.25] = 0
    values[400] = values[values.any(axis=1)][0]  # two respondents who answer alike
    assert not copied_rows(pd.DataFrame(values)).any()
    assert not copied_rows(pd.DataFrame(values[np.argsort(values[:, 0])])).any()
    pasted = copied_rows(pd.DataFrame(np.vstack([values, values[100:150]])))
    assert pasted[500:].all()
    assert pasted.sum() <= 55
