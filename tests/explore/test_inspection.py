"""Edges, nodes and structure, against laws known in closed form."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import adefgm
from adefgm.bases import Copula
from adefgm.datasets import Dataset, default_tickers, load_penguins, load_stocks
from adefgm.explore.edge import inspect_edge
from adefgm.explore.kinds import edge_kinds
from adefgm.explore.node import inspect_node
from adefgm.explore.structure import find_communities, hubs
from adefgm.explore.summary import describe, score_curves
from adefgm.plots.heat_maps import matrix_figure
from adefgm.plots.inspection import edge_figures, prediction_figure

N = 3000


@pytest.fixture(scope="module")
def shapes():
    """Four independent pairs, each of another kind, and a column alone."""
    rng = np.random.default_rng(0)
    a, b, c, d, e, f, g, h, alone = rng.normal(size=(9, N))
    scale = np.exp(rng.normal(size=N))
    columns = {"up": a, "with": 0.6 * a + 0.8 * b, "down": c, "against": -0.6 * c + 0.8 * d}
    columns |= {"wild": scale * e, "too": scale * f, "parent": g, "square": g**2 + h, "alone": alone}
    table = pd.DataFrame(columns)
    return table, adefgm.fit(table, basis=Copula(2), lam=0.2)


@pytest.fixture(scope="module")
def chain():
    """x -> y -> z with unit noise: given z = 0, y has mean x / 2 and variance 1 / 2."""
    return pd.DataFrame(np.random.default_rng(1).normal(size=(N, 3)).cumsum(axis=1), columns=list("xyz"))


@pytest.fixture(scope="module")
def stocks():
    dataset = load_stocks(default_tickers())
    return dataset, adefgm.fit(dataset.table, estimator="glasso", lam=0.45)


@pytest.mark.parametrize(
    ("source", "target", "kind", "words"),
    [
        ("up", "with", 0, "with rises from -1.2 to 1.2 as up goes from -1.9"),
        ("down", "against", 0, "against falls from"),
        ("wild", "too", 1, "as wide where wild is far out on either side"),
        ("parent", "square", 2, "square is U-shaped in parent: it is lowest near"),
        ("square", "parent", 2, "square is U-shaped in parent: it is lowest near"),
    ],
)
def test_each_kind_of_edge_is_recognised(shapes, source, target, kind, words):
    table, network = shapes
    view = inspect_edge(network, table, source, target)
    assert view.shares[kind] > 0.85
    assert view.shares.sum() == pytest.approx(1)
    assert words in view.sentence


@pytest.mark.parametrize("basis", ["cosine", "fourier", "product", "polynomial", "spline", "kernel"])
@pytest.mark.parametrize("estimator", ["pseudolikelihood", "nodewise"])
def test_a_straight_line_is_moving_together_in_every_basis(chain, basis, estimator):
    network = adefgm.fit_path(chain[:600], estimator=estimator, basis=basis, n_lambdas=2, min_ratio=0.5)[-1]
    assert network.n_edges
    assert (edge_kinds(network).main == 0).all()


@pytest.mark.parametrize("options", [{"estimator": "glasso"}, {"basis": Copula(2)}])
def test_the_conditional_is_the_true_one_despite_a_heavy_penalty(chain, options):
    view = inspect_edge(adefgm.fit(chain, lam=0.5, **options), chain, "x", "y")
    means = view.probabilities @ view.outcomes
    np.testing.assert_allclose(view.levels, [-1.28, 0, 1.28], atol=0.08)
    np.testing.assert_allclose(means, view.levels / 2, atol=0.08)
    # Each variance has a standard error of up to 0.03 at these rows, and the refit's ridge adds 0.025.
    variances = view.probabilities @ view.outcomes**2 - means**2
    np.testing.assert_allclose(variances, 0.5, atol=0.11)
    assert variances.mean() == pytest.approx(0.5, abs=0.065)
    assert np.corrcoef(view.surface.ravel(), np.outer(view.x, view.y).ravel())[0, 1] > 0.97


def test_plain_correlation_holds_nothing_fixed(chain):
    view = inspect_edge(adefgm.fit(chain, estimator="correlation", lam=0.3), chain, "x", "y")
    np.testing.assert_allclose(view.probabilities @ view.outcomes, view.levels, atol=0.12)


def test_the_surface_has_the_source_along_its_first_axis(shapes):
    table, network = shapes
    surface = inspect_edge(network, table, "parent", "square").surface
    assert min(surface[0, -1], surface[-1, -1]) > 0 > surface[len(surface) // 2, -1]


def test_a_binary_edge_with_gaps_gives_the_observed_frequencies():
    rng = np.random.default_rng(2)
    x = rng.random(N) < 0.5
    table = pd.DataFrame({"x": x, "y": rng.random(N) < np.where(x, 0.8, 0.3)}, dtype=float)
    table.loc[:99, "y"] = np.nan
    view = inspect_edge(adefgm.fit(table, basis="product", lam=0.01), table, "x", "y")
    np.testing.assert_allclose(view.probabilities @ view.outcomes, table.groupby("x")["y"].mean(), atol=0.01)
    assert len(view.points) == N - 100


def test_node_prediction_matches_the_closed_form(chain):
    view = inspect_node(adefgm.fit(chain, estimator="glasso", lam=0.3), chain, "y")
    assert view.neighbours == ("z", "x")
    assert view.r_squared == pytest.approx(0.75, abs=0.02)
    assert view.gain == pytest.approx(np.log(2), abs=0.04)


def test_shared_volatility_predicts_the_spread_but_not_the_mean(shapes):
    table, network = shapes
    view = inspect_node(network, table, "wild")
    assert view.r_squared < 0.02 < view.gain
    assert "no links" in inspect_node(network, table, "alone").sentence


def test_false_links_earn_nothing_on_held_out_rows():
    table = pd.DataFrame(np.random.default_rng(3).normal(size=(60, 12))).rename(columns=str)
    view = inspect_node(adefgm.fit(table, estimator="glasso", lam=0.001), table, "0")
    assert len(view.neighbours) > 8
    assert "does not help" in view.sentence


def test_a_category_is_inspected_by_its_levels_whatever_their_order():
    table = load_penguins().table[["species", "island", "bill_length_mm"]].dropna()
    means = table.groupby("species")["bill_length_mm"].mean()
    for levels in (["Adelie", "Chinstrap", "Gentoo"], ["Gentoo", "Adelie", "Chinstrap"]):
        table["species"] = table["species"].cat.reorder_categories(levels)
        network = adefgm.fit(table, background="none")
        view = inspect_edge(network, table, "species", "bill_length_mm")
        named = list(view.readings[0].levels)
        assert sorted(named) == sorted(levels)
        np.testing.assert_allclose(view.probabilities @ view.outcomes, means[named], atol=0.7)
        assert "lowest where it is Adelie" in view.sentence
        assert view.sentence == inspect_edge(network, table, "bill_length_mm", "species").sentence
        scatter, surface, curves = edge_figures(view)
        assert list(scatter.layout.xaxis.ticktext) == list(surface.layout.xaxis.ticktext) == named
        assert [curve.name for curve in curves.data] == named
        pairing = inspect_edge(network, table, "species", "island").sentence
        assert "Biscoe where species is Gentoo" in pairing or "Dream where species is Chinstrap" in pairing
        assert (edge_kinds(network).main == 3).all()
        assert np.isfinite(matrix_figure(network, {}).data[1].z).sum() == 2 * network.n_edges

    island = inspect_node(network, table, "island")
    best = pd.crosstab(table["species"], table["island"]).max(axis=1).sum() / len(table)
    assert np.mean(island.predicted == island.observed) == pytest.approx(best, abs=0.06)
    assert "against 49% for the commonest level" in island.sentence
    assert prediction_figure(island).layout.xaxis.ticktext == ("Biscoe", "Dream", "Torgersen")


def test_an_ordinal_keeps_its_sign_and_names_its_levels(chain):
    table = chain.assign(x=pd.qcut(chain["x"], 3, ["never", "sometimes", "often"]))
    view = inspect_edge(adefgm.fit(table), table, "x", "y")
    assert "y rises" in view.sentence and "from never to often" in view.sentence
    assert [curve.name for curve in edge_figures(view)[2].data][::2] == ["low (never)", "high (often)"]


def test_own_parts_are_in_the_datas_units_or_in_percent(chain):
    age = np.random.default_rng(5).normal(size=N)
    table = chain.add(3 * age, axis=0).assign(age=age) / 100
    network = adefgm.fit(table, adjust_for=["age"])
    for returns, size, title in ((False, 0.01, "x, own part"), (True, 1, "x, own part (%)")):
        view = inspect_edge(network, table, "x", "y", returns)
        assert np.std(view.points - size * chain[["x", "y"]].to_numpy()) < 0.1 * size
        assert view.sentence.startswith("With the background taken out")
        assert edge_figures(view)[0].layout.xaxis.title.text == title
    assert inspect_node(network, table, "y").r_squared == pytest.approx(0.75, abs=0.03)
    untouched = inspect_edge(adefgm.fit(chain), chain, "x", "y", returns=True)
    assert np.array_equal(untouched.points, chain[["x", "y"]]) and "background" not in untouched.sentence


def test_unknown_names_and_absent_edges_are_refused(shapes):
    table, network = shapes
    with pytest.raises(adefgm.DataError, match="not linked"):
        inspect_edge(network, table, "up", "alone")
    with pytest.raises(adefgm.DataError, match="no variable 'nobody'"):
        inspect_node(network, table, "nobody")


def test_hubs_agree_with_networkx(stocks):
    dataset, network = stocks
    table, graph = hubs(network, dataset.groups).set_index("variable"), network.to_networkx()
    assert table["links"].is_monotonic_decreasing
    assert table["links"].to_dict() == dict(graph.degree)
    assert table["total strength"].to_dict() == pytest.approx(dict(graph.degree(weight="weight")))
    for name, count in table["links to other groups"].items():
        assert count == sum(dataset.groups[other] != dataset.groups[name] for other in graph[name])


def test_communities_resemble_sectors_by_scikit_learns_index(stocks):
    dataset, network = stocks
    communities = find_communities(network)
    membership = communities.membership()
    expected = adjusted_rand_score(list(membership.values()), [dataset.groups[name] for name in membership])
    assert communities.agreement(dataset.groups) == pytest.approx(expected)
    assert expected > 0.3
    assert communities.agreement({}) is None
    linked = network.to_networkx().subgraph(membership)
    assert communities.modularity == pytest.approx(nx.community.modularity(linked, communities.members))
    assert communities.table(dataset.groups)["size"].sum() == len(membership)


def test_the_sentence_counts_what_the_picture_shows(shapes):
    table, network = shapes
    bare = Dataset(table, "Shapes")
    known = replace(bare, true_edges=(("up", "with"), ("too", "wild"), ("alone", "up")))
    grouped = replace(bare, groups={"up": "A", "with": "A", "down": "A", "against": "B"})
    bare_words, known_words, grouped_words = (
        describe(network, dataset, score_curves(network, dataset)) for dataset in (bare, known, grouped)
    )
    assert "The strongest joins" in bare_words
    assert "2 of the 3 known links" in known_words
    assert "2 among the 4 variables with a known group, 50% stay within a group" in grouped_words
    assert "where chance would give 50%" in grouped_words
