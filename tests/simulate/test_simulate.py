import itertools
from io import StringIO

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from adefgm import DataError, fit
from adefgm.cli import main
from adefgm.metrics import adjacency_of, score_graph
from adefgm.simulate import BACKGROUNDS, DEPENDENCES, GRAPHS, simulate


def graph_of(graph, p, **options):
    return nx.from_numpy_array(simulate(graph, "gaussian", p=p, n=10, **options).adjacency)


def test_graphs_have_their_textbook_shapes():
    assert nx.is_isomorphic(graph_of("chain", 7), nx.path_graph(7))
    assert nx.is_isomorphic(graph_of("grid", 12), nx.grid_2d_graph(3, 4))
    assert nx.is_isomorphic(graph_of("hub", 14), nx.disjoint_union(nx.star_graph(9), nx.star_graph(3)))
    assert nx.density(graph_of("erdos-renyi", 300, probability=0.1)) == pytest.approx(0.1, abs=0.005)
    tree = graph_of("scale-free", 600)
    degrees = np.array([degree for _, degree in tree.degree])
    assert nx.is_tree(tree)
    assert np.mean(degrees == 1) == pytest.approx(2 / 3, abs=0.05)  # uniform attachment would give 1/2


def test_clusters_are_the_groups():
    simulation = simulate("clusters", "gaussian", p=31, probability=1)
    groups = np.array([simulation.dataset.groups[name] for name in simulation.table])
    assert len(set(groups)) == 3
    assert np.array_equal(simulation.adjacency, (groups[:, None] == groups) & ~np.eye(31, dtype=bool))
    assert not simulate("chain", "gaussian").dataset.groups


@pytest.mark.parametrize("graph", GRAPHS)
def test_gaussian_partial_correlations_vanish_exactly_off_the_graph(graph):
    simulation = simulate(graph, "gaussian", p=20, n=40_000)
    precision = np.linalg.inv(simulation.table.cov())
    partial = -precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    assert simulation.adjacency.any()
    assert np.array_equal(np.triu(np.abs(partial) > 0.03, 1), np.triu(simulation.adjacency))
    assert np.allclose(simulation.table.std(), 1, atol=0.02)
    s, t = np.argwhere(simulation.adjacency)[0]
    assert simulation.pair_function(s, t, 1, 2) == pytest.approx(-2 * precision[s, t], abs=0.06)


def test_transformed_gaussian_is_a_rising_map_of_each_gaussian_column():
    plain, bent = (simulate("grid", dependence, p=9) for dependence in ("gaussian", "transformed"))
    assert plain.table.rank().equals(bent.table.rank())
    assert stats.shapiro(bent.table, axis=0).pvalue.max() < 1e-4
    for s, t in np.argwhere(plain.adjacency):
        surfaces = [each.pair_function(s, t, *each.table.to_numpy().T[[s, t]]) for each in (plain, bent)]
        assert np.allclose(*surfaces)


def bump(x):
    mean, spread = 0.5**0.5, (3**-0.5 - 0.5) ** 0.5
    return (mean - np.exp(-(x**2) / 2)) / spread


def midpoints(reach):
    return np.linspace(-reach, reach, 481)[1::2]


# Each law written out again: its values, its node function and its edge function.
LAWS = {
    "cosine": (midpoints(5), lambda x: 0 * x, lambda x, y: np.cos(np.pi * (x - y) / 5)),
    "ising": (np.array([-1.0, 1.0]), lambda x: 0 * x, lambda x, y: x * y / 3),
    "u-shaped": (midpoints(4), lambda x: -(x**2) / 2, lambda x, y: -((bump(x) - y) ** 2) / 2),
    "spread": (midpoints(4), lambda x: -(x**2) / 2, lambda x, y: -((bump(x) - bump(y)) ** 2) / 2),
}


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("dependence", LAWS)
def test_each_variable_follows_the_conditional_that_its_neighbours_give(dependence, graph):
    """Then its place in that conditional is uniform and independent of every other variable."""
    chance = {"probability": 0.5} if GRAPHS[graph].probability else {}
    simulation = simulate(graph, dependence, p=9, n=2000, strength=1.2, seed=1, **chance)
    (points, node, edge), rows = LAWS[dependence], simulation.table.to_numpy()
    rng = np.random.default_rng(0)
    assert simulation.mixed
    for s in range(9):
        logits = np.tile(node(points), (len(rows), 1))
        for t in np.flatnonzero(simulation.adjacency[s]):
            logits += 1.2 * (edge(points, rows[:, [t]]) if s < t else edge(rows[:, [t]], points))
        masses = special.softmax(logits, axis=1)
        cell = np.arange(len(rows)), np.abs(rows[:, [s]] - points).argmin(axis=1)
        place = masses.cumsum(axis=1)[cell] - masses[cell] * rng.random(len(rows))
        assert stats.kstest(place, "uniform").pvalue > 1e-5
        others = stats.rankdata(np.delete(rows, s, axis=1), axis=0) / len(rows)
        for k, j in itertools.product((1, 2), repeat=2):
            if dependence != "ising" or j == 1:
                left, right = (
                    stats.zscore(np.cos(k * np.pi * place)),
                    stats.zscore(np.cos(j * np.pi * others)),
                )
                assert np.abs(left @ right).max() / np.sqrt(len(rows)) < 4.6


@pytest.mark.parametrize("dependence", LAWS)
def test_on_a_loop_the_edges_and_only_they_are_conditionally_dependent(dependence):
    """From counts alone: in a square, given the other two corners, only adjacent corners are dependent."""
    simulation = simulate("grid", dependence, p=4, n=12_000)
    table = simulation.table.abs() if dependence == "spread" else simulation.table
    codes = (table.rank(pct=True, method="max") * 6).apply(np.ceil).to_numpy()
    for s, t in itertools.combinations(range(4), 2):
        statistic = freedom = 0
        for _, rows in pd.DataFrame(codes).groupby(list({0, 1, 2, 3} - {s, t})):
            counts = stats.contingency.crosstab(rows[s], rows[t]).count
            test = stats.chi2_contingency(counts, correction=False)
            statistic, freedom = statistic + test.statistic, freedom + test.dof
        excess = (statistic - freedom) / np.sqrt(2 * freedom)
        assert excess > 15 if simulation.adjacency[s, t] else excess < 4


@pytest.mark.parametrize("dependence", LAWS)
def test_pair_function_is_the_laws_interaction(dependence):
    simulation = simulate("chain", dependence, p=3, n=10, strength=2)
    points, _, edge = LAWS[dependence]
    x, y = points[:, None], points
    surface = simulation.pair_function(0, 1, x, y)
    assert np.allclose(np.diff(np.diff(surface - 2 * edge(x, y), axis=0), axis=1), 0)
    assert np.abs(np.diff(np.diff(surface, axis=0), axis=1)).max() > 1e-4
    assert np.array_equal(simulation.pair_function(1, 0, y, x), surface)
    assert not simulation.pair_function(0, 2, x, y).any()


def test_the_default_is_the_papers_model_and_rows_are_independent():
    table = simulate("chain", p=2, n=8000).table
    agreement = np.cos(np.pi * (table.X1 - table.X2) / 5)
    assert agreement.mean() == pytest.approx(special.i1(1) / special.i0(1), abs=0.02)
    assert stats.kstest(table.X1, "uniform", (-5, 10)).pvalue > 1e-3
    assert abs(table.X1.autocorr()) < 0.04


def test_spread_leaves_no_correlation():
    table = simulate("chain", "spread", p=2, n=8000).table
    assert abs(table.X1.corr(table.X2)) < 0.05 < 0.3 < table.X1.abs().corr(table.X2.abs())


def test_a_frozen_lattice_is_reported_as_unmixed():
    frozen = simulate("grid", "ising", p=225, n=100, strength=5)
    assert not frozen.mixed
    assert "has not mixed" in frozen.dataset.notes[0]
    assert not simulate("grid", "ising", p=225, n=100, strength=0.5).dataset.notes


@pytest.mark.parametrize("dependence", DEPENDENCES)
def test_the_dataset_carries_its_graph_and_code_that_rebuilds_it(dependence):
    simulation = simulate("clusters", dependence, p=12, n=30, strength=0.7, seed=5)
    dataset, rebuilt = simulation.dataset, {}
    exec(dataset.code, rebuilt)
    assert rebuilt["table"].equals(simulation.table)
    assert np.array_equal(adjacency_of(list(dataset.table), dataset.true_edges), simulation.adjacency)
    assert np.array_equal(simulate("clusters", "gaussian", p=12, seed=5).adjacency, simulation.adjacency)
    assert not simulate("clusters", dependence, p=12, n=30, strength=0.7).table.equals(simulation.table)


@pytest.mark.parametrize("dependence", DEPENDENCES)
def test_a_graph_without_edges_can_be_drawn(dependence):
    simulation = simulate(dependence=dependence, p=2, n=10, probability=0)
    assert simulation.dataset.true_edges == ()
    assert np.isfinite(simulation.table.to_numpy()).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph": "ring"}, "Choose from erdos-renyi"),
        ({"dependence": "wavy"}, "Choose from cosine"),
        ({"p": 1}, "p is 1"),
        ({"n": 20.5}, "n is 20.5"),
        ({"seed": -1}, "seed is -1"),
        ({"p": 2000, "n": 100_000}, "Lower n or p"),
        ({"strength": 0}, "strength is 0"),
        ({"strength": float("nan")}, "strength is nan"),
        ({"probability": 1.5}, "probability is 1.5"),
        ({"graph": "chain", "probability": 0.1}, "does not apply"),
    ],
)
def test_senseless_settings_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        simulate(**options)


def test_the_command_prints_the_table_that_python_draws_and_writes_its_links(tmp_path, capsys):
    truth = tmp_path / "links.csv"
    assert main(["simulate", "--graph", "chain", "-p", "3", "-n", "20", "--truth", str(truth)]) == 0
    printed = capsys.readouterr()
    pd.testing.assert_frame_equal(pd.read_csv(StringIO(printed.out)), simulate("chain", p=3, n=20).table)
    assert truth.read_text().split() == ["source,target", "X1,X2", "X2,X3"]
    assert "2 true links" in printed.err
    assert main(["simulate", "--out", str(truth), "--truth", str(truth)]) == 2
    assert "same file" in capsys.readouterr().err


@pytest.mark.parametrize("background", BACKGROUNDS)
def test_a_background_lies_over_the_same_rows_and_the_default_fit_sees_through_it(background):
    design = {"graph": "chain", "dependence": "gaussian", "p": 30, "n": 600, "seed": 3}
    plain, laid = simulate(**design), simulate(**design, background=background)
    assert np.array_equal(laid.own, plain.table) and not np.allclose(laid.table, plain.table)
    assert score_graph(fit(laid.table).adjacency, plain.adjacency).f_score > 0.85
    repeated = {}
    exec(laid.dataset.code, repeated)
    assert repeated["table"].equals(laid.table)


def test_an_unknown_background_is_refused():
    with pytest.raises(DataError, match="Choose from none, memory"):
        simulate(background="fog")
