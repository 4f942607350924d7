"""What the shared figures contain."""

import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm.datasets import stock_directory
from adefgm.estimators import ESTIMATORS
from adefgm.explore.edge import inspect_edge
from adefgm.explore.node import inspect_node
from adefgm.layout import network_layout
from adefgm.metrics import category_curves, score_graph
from adefgm.plots import edge_sets
from adefgm.plots.curves import curves_figure
from adefgm.plots.heat_maps import matrix_figure
from adefgm.plots.inspection import edge_figures, prediction_figure
from adefgm.plots.network import MAX_DRAWN, NodeValues, network_figure
from adefgm.plots.penalty import coefficient_paths_figure
from adefgm.plots.theme import estimator_colour, group_markers

MARKUP = '<a href="x">$1$ %{y}</a>'


@pytest.fixture(scope="module")
def table():
    values = np.random.default_rng(0).normal(size=(200, 8)).cumsum(axis=1)
    return pd.DataFrame(values, columns=[MARKUP, *"bcdefgh"])


@pytest.fixture(scope="module")
def path(table):
    return adefgm.fit_path(table, estimator="glasso", n_lambdas=6)


def drawn_pairs(figure, positions):
    lines = [trace for trace in figure.data if trace.mode == "lines" and not trace.showlegend]
    points = np.concatenate([np.column_stack([line.x, line.y]) for line in lines]).reshape(-1, 3, 2)[:, :2]
    return set(map(tuple, np.linalg.norm(points[:, :, None] - positions, axis=-1).argmin(axis=-1).tolist()))


def test_lines_and_their_points_are_exactly_the_edges(path):
    network, positions = path[3], network_layout(path[-1])
    figure = network_figure(network.names, positions, edge_sets.edges_by_sign(network))
    assert drawn_pairs(figure, positions) == set(map(tuple, network.pairs.tolist()))
    (handles,) = figure.select_traces({"name": "links"})
    assert set(map(tuple, handles.customdata)) == set(map(tuple, network.pairs.tolist()))
    ends, points = positions[np.array(handles.customdata)], np.column_stack([handles.x, handles.y])
    via_handle = np.linalg.norm(ends - points[:, None], axis=2).sum(axis=1)
    np.testing.assert_allclose(via_handle, np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1), atol=1e-5)


def test_a_crowded_network_draws_its_strongest_edges_and_says_so():
    network = adefgm.fit(np.random.default_rng(0).normal(size=(30, 90)), estimator="correlation", lam=0.02)
    positions, edges = network_layout(network), edge_sets.plain_edges(network)
    figure = network_figure(network.names, positions, edges)
    strongest = network.pairs[np.argsort(-np.abs(network.effects.effect), kind="stable")[:MAX_DRAWN]]
    assert drawn_pairs(figure, positions) == set(map(tuple, strongest.tolist()))
    assert f"{MAX_DRAWN:,} of {network.n_edges:,}" in figure.layout.annotations[0].text
    focused = drawn_pairs(network_figure(network.names, positions, edges, focus=network.names[0]), positions)
    assert {tuple(pair) for pair in network.pairs.tolist() if 0 in pair} <= focused


def test_nodes_take_their_colour_and_size_from_given_values(path):
    network = path[3]
    moves = NodeValues("Move", {"b": -0.04, "c": 0.01, "d": 0.0}, "+.0%")
    figure = network_figure(
        network.names, network_layout(network), edge_sets.plain_edges(network), colours=moves, sizes=moves
    )
    (known,), (unknown,) = (figure.select_traces({"name": name}) for name in ("Move", "No value"))
    assert (known.customdata, len(unknown.customdata)) == ((1, 2, 3), 5)
    assert (known.marker.color, known.marker.cmin, known.marker.cmax) == ((-0.04, 0.01, 0.0), -0.04, 0.04)
    assert known.marker.size[0] > known.marker.size[1] > known.marker.size[2] > 0
    assert "Move: -4%" in known.hovertext[0]


def test_a_crowd_names_its_hub_and_leaves_out_names_that_would_collide():
    names = [f"variable {number}" for number in range(400)]
    positions = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    positions[7] = 1.2
    star = edge_sets.EdgeSet("", np.array([[7, 8], [7, 9], [7, 10]]), np.ones(3))
    figure = network_figure(names, positions, [star])
    named = figure.data[-1].text
    assert named[7] == "variable 7"
    assert 10 < sum(map(bool, named)) < 200
    focused = network_figure(names, positions, [star], focus="variable 20")
    assert np.ptp(focused.layout.xaxis.range) < np.ptp(figure.layout.xaxis.range) / 3


def test_edge_classes_count_right_and_differ_by_dash(path):
    before, after = path[1], path[-1]
    found, false, missed = edge_sets.edges_against_truth(before, after.adjacency)
    scores = score_graph(before.adjacency, after.adjacency)
    assert (len(found.pairs), len(false.pairs), len(missed.pairs)) == (
        scores.found,
        scores.false,
        scores.missed,
    )
    kept, gained, lost = edge_sets.edges_changed(before, after)
    assert (len(kept.pairs), len(gained.pairs), len(lost.pairs)) == (
        scores.found,
        scores.missed,
        scores.false,
    )
    assert scores.found * scores.missed > 0
    assert len({found.dash, false.dash, missed.dash}) == len({kept.dash, gained.dash, lost.dash}) == 3


def test_colours_are_distinct_and_do_not_depend_on_the_company_kept():
    markers = group_markers(stock_directory()["sector"])
    assert len({colour for colour, _ in markers.values()}) == 10
    assert group_markers(["Utilities", "Crypto"])["Utilities"] == markers["Utilities"]
    assert group_markers(["Technology"])["Technology"] == markers["Information Technology"]
    assert len(set(group_markers(map(str, range(40))).values())) == 40
    assert len(set(map(estimator_colour, ESTIMATORS))) == len(ESTIMATORS)


def test_the_curves_dot_is_the_networks_own_score(path):
    network = path[2]
    groups = {name: str(place // 4) for place, name in enumerate(network.names)}
    scores = score_graph(network.adjacency, np.arange(8)[:, None] // 4 == np.arange(8) // 4)
    dots = list(
        curves_figure({"glasso": category_curves(network, groups)}).select_traces({"mode": "markers"})
    )
    assert [dot.x[0] for dot in dots] == [network.n_edges] * 3
    assert [dot.y[0] for dot in dots] == pytest.approx([scores.precision, scores.recall, scores.f_score])


def test_the_matrix_is_the_tables_effect_in_group_order(path):
    groups = dict(zip(path[-1].names, "BABABABA", strict=True))
    del groups["d"]
    order = [1, 5, 7, 0, 2, 4, 6, 3]
    effects = np.zeros((8, 8))
    for link in path[-1].edges().itertuples():
        effects[path[-1].names.index(link.source), path[-1].names.index(link.target)] = link.effect * abs(
            link.sign
        )
    expected = (effects + effects.T)[np.ix_(order, order)]
    np.testing.assert_allclose(matrix_figure(path[-1], groups).data[0].z, expected, atol=1e-6)


def test_a_coefficient_path_follows_its_edge(path):
    (line,) = coefficient_paths_figure(path, path[2].lam).select_traces({"name": "g – h"})
    np.testing.assert_allclose(line.y, [network.signed_strength[6, 7] for network in path])


def test_names_stay_text_in_every_figure(table, path):
    network, words = path[-1], {MARKUP: MARKUP}
    figures = [
        network_figure(
            network.names, network_layout(network), edge_sets.plain_edges(network), words, words, MARKUP
        ),
        matrix_figure(network, words),
        coefficient_paths_figure(path, network.lam),
        *edge_figures(inspect_edge(network, table, "b", MARKUP)),
        prediction_figure(inspect_node(network, table, MARKUP)),
    ]
    for figure in figures:
        content = str(figure.to_dict())
        assert "&lt;a href" in content
        assert "<a href" not in content
        assert "$1$" not in content
