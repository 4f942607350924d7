import numpy as np
import pandas as pd
import pytest
from adefgm.explore.refitting import Refitter, on_variables
from scipy.stats import norm

import adefgm
from adefgm import DataError
from adefgm.explore import changes
from adefgm.explore.shock import shock, similar_rows
from adefgm.explore.windows import slide_window
from adefgm.simulate import simulate

FIRST, SECOND = ("2000-01-01", "2000-12-31"), ("2001-01-01", "2001-12-31")


def links(network):
    return {frozenset(edge) for edge in network.edges()[["source", "target"]].to_numpy().tolist()}


def chain(n=2000, p=6, seed=0):
    return simulate("chain", "gaussian", p=p, n=n, strength=3, seed=seed).table


def dated(table):
    return table.set_axis(pd.date_range("2000-01-01", periods=len(table)))


def rewired():
    """A chain in 2000, and in 2001 the same chain with its columns in another order."""
    later = chain(365, seed=1)
    later.columns = ["X1", "X2", "X4", "X6", "X3", "X5"]
    return dated(pd.concat([chain(366), later]))


def with_factor(p, n=3000, seed=0):
    """Independent columns but for a common factor, and a direct link between the first two."""
    rng = np.random.default_rng(seed)
    own = rng.standard_normal((n, p))
    own[:, 1] = 0.6 * own[:, 0] + 0.8 * own[:, 1]
    return pd.DataFrame(own + np.outer(rng.standard_normal(n), rng.uniform(0.8, 1.2, p))).add_prefix("c")


@pytest.mark.parametrize("options", [{}, {"estimator": "glasso"}, {"lam": 0.2}, {"select": "ebic"}])
@pytest.mark.parametrize("table", [chain(300), with_factor(16, 1000)], ids=["sparse", "factor"])
def test_refitting_the_whole_table_gives_its_network_back(table, options):
    network = adefgm.fit(table, **options)
    assert network.n_edges > 4
    assert changes.Change(network, Refitter.like(table, network)(table)).share < 0.05


def test_a_refit_keeps_a_column_that_is_empty_in_those_rows_as_a_lone_node():
    table = chain()
    refitted = Refitter.like(table, adefgm.fit(table))(table.assign(X1=np.nan))
    assert refitted.names == tuple(table)
    assert {"X2", "X3"} in links(refitted)
    assert not refitted.adjacency[0].any()


def test_a_network_moved_to_other_variables_keeps_its_links_and_their_ranking():
    network = adefgm.fit(chain(), estimator="glasso", lam=0.3)
    moved = on_variables(network, ["X4", "new", "X3", "X1", "X2"])
    old = np.ix_([3, 2, 0, 1], [3, 2, 0, 1])
    assert np.array_equal(moved.strength[np.ix_([0, 2, 3, 4], [0, 2, 3, 4])], network.strength[old])
    assert (moved.ranking()[-4:] == 1).any(axis=1).all()


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_without_the_factor_only_the_direct_link_is_kept():
    table = with_factor(20)
    change = changes.without_factor(table, adefgm.fit(table))
    assert {"c0", "c1"} in links(change.after)
    assert change.after.n_edges < 5 < 40 < change.counts["lost"]


def test_dropping_the_middle_of_a_chain_links_its_neighbours():
    table = chain()
    change = changes.without_variables(table, adefgm.fit(table), ["X3"])
    assert change.counts == {"kept": 3, "gained": 1, "lost": 0}
    assert change.edges().iloc[0][["source", "target", "change", "before"]].tolist() == [
        "X2",
        "X4",
        "gained",
        0,
    ]


def test_a_real_change_between_periods_exceeds_every_reshuffle():
    table = rewired()
    network = adefgm.fit(table, estimator="neighborhood", lam=0.2)
    change = changes.between_periods(table, network, FIRST, SECOND)
    before, after = (links(adefgm.fit(table.loc[year], network.settings)) for year in ("2000", "2001"))
    expected = {"kept": len(before & after), "gained": len(after - before), "lost": len(before - after)}
    assert change.counts == expected == change.edges()["change"].value_counts().to_dict()
    assert change.share == pytest.approx(len(before ^ after) / len(before | after))
    assert change.share > changes.reshuffled_changes(table, network, FIRST, SECOND).max()


def test_periods_that_differ_only_by_noise_seldom_beat_the_reshuffles():
    alarms = 0
    for seed in range(8):
        table = dated(chain(731, 10, seed))
        network = adefgm.fit(table, estimator="neighborhood", lam=0.03)
        share = changes.between_periods(table, network, FIRST, SECOND).share
        assert share > 0
        alarms += share > changes.reshuffled_changes(table, network, FIRST, SECOND).max()
    assert alarms <= 3


def test_resampling_changes_less_with_more_rows():
    few, many = (
        changes.resampled_changes(table, adefgm.fit(table, estimator="neighborhood", lam=0.15)).mean()
        for table in (chain(60, 12), chain(4000, 12))
    )
    assert many < 0.1 < few


def test_windows_follow_a_change_of_graph():
    table = rewired().sample(frac=1, random_state=0).tz_localize("UTC")
    network = adefgm.fit(table, estimator="neighborhood", lam=0.2)
    windows = slide_window(table, network, 200)
    timeline = windows.table({f"X{k}": "low" if k < 4 else "high" for k in range(1, 7)})
    assert (timeline["start"].iloc[0], timeline["end"].iloc[-1]) == (table.index.min(), table.index.max())
    assert ((timeline["end"] - timeline["start"]).dt.days == 199).all()
    first = table.sort_index()[:200]
    assert links(windows.networks[0]) == links(adefgm.fit(first, network.settings))
    assert timeline["correlation"][0] == pytest.approx((first.corr().abs().sum().sum() - 6) / 30)
    assert timeline["within_group"].iloc[[0, -1]].tolist() == pytest.approx([4 / 5, 2 / 5])
    assert timeline["chance"][0] == pytest.approx(6 / 15)
    assert "within_group" not in windows.table({})


def test_a_shock_matches_the_gaussian_conditional_law_in_the_datas_units():
    simulation = simulate("chain", "gaussian", p=5, n=4000, strength=4)
    scale, centre = np.array([1, 100, 0.01, 5, 2]), np.array([0, 50, 1, -3, 0])
    table = simulation.table * scale + centre
    effects = shock(table, adefgm.fit(table, lam=0.3), {"X1": -1.5}).effects()

    slope = np.linalg.inv(simulation.law.precision)[0, 1:]
    shift, spread = -1.5 * slope, np.sqrt(1 - slope**2)
    assert list(effects.index) == ["X2", "X3", "X4", "X5"]
    assert effects["effect"].to_numpy() == pytest.approx(shift, rel=0.15, abs=0.1)
    assert effects["spread"].to_numpy() == pytest.approx(spread, rel=0.1)
    low = (effects["model_low"] - centre[1:]) / scale[1:]
    assert low.to_numpy() == pytest.approx(shift + spread * norm.ppf(0.1), abs=0.2)


def test_a_shock_ranks_a_change_in_spread_alone_above_no_change():
    table = simulate("chain", "spread", p=2, n=3000, strength=3).table
    table["alone"] = np.random.default_rng(0).standard_normal(len(table))
    effects = shock(table, adefgm.fit(table), {"X1": 1.5}).effects()
    assert list(effects.index) == ["X2", "alone"]
    near = table["X2"][(table["X1"].abs() - 1.5).abs() < 0.2]
    assert effects["spread"]["X2"] == pytest.approx(near.std() / table["X2"].std(), rel=0.15)
    assert effects["spread"]["X2"] > 1.3


def test_similar_rows_are_the_nearest_complete_ones_with_all_ties():
    table = pd.DataFrame({"a": np.arange(400.0), "b": np.arange(400.0) % 2})
    table.loc[100, "a"] = np.nan
    assert sorted(similar_rows(table, {"a": 100}).index) == [*range(90, 100), *range(101, 111)]
    assert len(similar_rows(table, {"b": 1})) == 200


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda t, n: shock(t, n, {"X1": 50.0}), "X1"),
        (lambda t, n: shock(t, n, {"X1": np.nan}), "X1"),
        (lambda t, n: shock(t, n, {"nobody": 0.0}), "nobody"),
        (lambda t, n: shock(t, n, {}), "at least one"),
        (lambda t, n: shock(t, n, dict.fromkeys(t, 0.0)), "leave at least one"),
        (lambda t, n: changes.without_factor(t, n), "fewer than 5 columns"),
        (lambda t, n: changes.without_variables(t, n, ["nobody"]), "nobody"),
        (lambda t, n: changes.without_variables(t, n, ["X1", "X2"]), "Drop fewer"),
        (lambda t, n: changes.between_periods(t, n, FIRST, SECOND), "no dates"),
        (lambda t, n: changes.between_periods(dated(t), n, FIRST, SECOND), "second period has 0 rows"),
        (lambda t, n: changes.between_periods(dated(t), n, FIRST, FIRST), "overlap"),
        (lambda t, n: slide_window(dated(t), n, 100), "room to slide"),
    ],
)
def test_questions_that_have_no_answer_are_refused(ask, message):
    table = chain(100, 3)
    with pytest.raises(DataError, match=message):
        ask(table, adefgm.fit(table, basis="cosine", lam=0.1))
