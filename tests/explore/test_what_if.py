import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm import DataError
from adefgm.datasets import default_tickers, load_stocks
from adefgm.explore import changes
from adefgm.explore.windows import slide_window
from adefgm.selection.refitting import fit_like, on_variables, settings_like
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
    assert network.n_edges > 0
    assert changes.Change(network, fit_like(settings_like(network), table)).share < 0.05


def test_a_refit_keeps_a_column_that_is_empty_in_those_rows_as_a_lone_node():
    table = chain()
    refitted = fit_like(settings_like(adefgm.fit(table)), table.assign(X1=np.nan))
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
def test_without_the_factor_only_the_direct_link_is_kept(gaps):
    table = with_factor(20)
    table = table.mask(np.random.default_rng(0).random(table.shape) < gaps)
    change = changes.without_factor(table, adefgm.fit(table))
    assert {"c0", "c1"} in links(change.after)
    assert change.after.n_edges < 5 < 40 < change.counts["lost"]


def test_dropping_the_middle_of_a_chain_links_its_neighbours():
    table = chain()
    change = changes.without_variables(table, adefgm.fit(table), ["X3"])
    assert change.counts == {"kept": 3, "gained": 1, "lost": 0}
    gained = change.edges().iloc[0]
    assert gained[["source", "target", "change"]].tolist() == ["X2", "X4", "gained"]
    precision = np.linalg.inv(table.drop(columns="X3").cov())
    assert gained["after"] == pytest.approx(
        -precision[1, 2] / (precision[1, 1] * precision[2, 2]) ** 0.5, abs=0.02
    )
    assert np.isnan(gained["before"])


def test_a_change_to_the_empty_graph_lists_every_link_as_lost():
    table = chain(300)
    network = adefgm.fit(table)
    change = changes.Change(network, adefgm.fit(table, lam=50))
    assert change.share == 1 and set(change.edges()["change"]) == {"lost"}
    assert change.edges()["before"].tolist() == sorted(network.edges()["effect"], key=abs, reverse=True)
    assert changes.Change(change.after, change.after).edges().empty


def test_a_real_change_between_periods_exceeds_every_reshuffle():
    table = rewired()
    network = adefgm.fit(table, estimator="neighborhood", lam=0.2)
    change = changes.between_periods(table, network, FIRST, SECOND)
    before, after = (links(adefgm.fit(table.loc[year], network.settings)) for year in ("2000", "2001"))
    expected = {"kept": len(before & after), "gained": len(after - before), "lost": len(before - after)}
    assert change.counts == expected == change.edges()["change"].value_counts().to_dict()
    assert change.share == pytest.approx(len(before ^ after) / len(before | after))
    assert change.share > changes.reshuffled_changes(table, network, FIRST, SECOND).max()


def test_periods_and_windows_of_stocks_are_about_as_dense_as_direct_fits():
    table = load_stocks(default_tickers("2016-2021")[:20], panel="2016-2021").table["2019-08-20":"2020-08-19"]
    network, periods = adefgm.fit(table), (("2019-08-20", "2020-02-19"), ("2020-02-20", "2020-08-19"))
    change = changes.between_periods(table, network, *periods)
    direct = [adefgm.fit(table[start:end]).n_edges for start, end in periods]
    assert [change.before.n_edges, change.after.n_edges] == pytest.approx(direct, rel=0.4)
    links = slide_window(table, network, len(table) - 3).table({})["links"]
    assert links.tolist() == pytest.approx([network.n_edges] * 4, rel=0.3)


def test_windows_are_shown_as_they_land_with_the_wildest_first():
    table, landed = rewired(), []
    table[300:400] *= 5
    network = adefgm.fit(table, estimator="neighborhood", lam=0.2)
    windows = slide_window(table, network, 100, landed=landed.append)
    assert [so_far.table({})["links"].count() for so_far in landed] == list(range(1, 25))
    assert landed[0].networks[windows.wildest] is not None
    assert abs(windows.starts[windows.wildest] - table.index[300]).days < 15


def test_short_windows_leave_no_row_out():
    table = rewired()[:610]
    windows = slide_window(table, adefgm.fit(table, estimator="neighborhood", lam=0.2), 20)
    assert all(((windows.starts <= day) & (day <= windows.ends)).any() for day in table.index)


def test_resampling_changes_less_with_more_rows():
    few, many = (
        changes.resampled_changes(adefgm.fit(table, estimator="neighborhood", lam=0.15)).mean()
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


@pytest.mark.parametrize(
    ("ask", "message"),
    [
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
