"""The graph search against enumeration, and the laws that its links must keep."""

from itertools import combinations, product

import numpy as np
import pytest
from tables import as_rows, chain, chain_graph

from adefgm.bases import Copula
from adefgm.selection.evidence import weigh_evidence


def evidence(values, degree=7):
    return weigh_evidence(as_rows(values), Copula(degree), seed=0)


def gaussian(partials, n, rng):
    return rng.multivariate_normal(
        np.zeros(len(partials)), np.linalg.inv(np.eye(len(partials)) - partials), n
    )


def every_graphs_bic(values):
    """All graphs as rows of flags, and their BIC. The exact likelihoods come from iterative scaling."""
    (n, p), sample = values.shape, np.corrcoef(values.T)
    pairs = list(combinations(range(p), 2))
    graphs = np.array(list(product([False, True], repeat=len(pairs))))
    precision = np.tile(np.eye(p), (len(graphs), 1, 1))
    for number, pair in list(enumerate(pairs)) * 12:
        block, has = np.ix_(pair, pair), np.flatnonzero(graphs[:, number])
        fitted = np.linalg.inv(precision[has])[:, *block]
        precision[has[:, None, None], *block] += np.linalg.inv(sample[block]) - np.linalg.inv(fitted)
    fit = np.linalg.slogdet(precision)[1] - (precision * sample).sum(axis=(1, 2))
    return graphs, n / 2 * fit - np.log(n) / 2 * graphs.sum(axis=1)


@pytest.mark.parametrize("seed", range(8))
def test_the_search_comes_within_one_links_price_of_the_best_of_all_graphs(seed):
    rng, upper = np.random.default_rng(seed), np.triu_indices(5, 1)
    partials = np.triu((rng.random((5, 5)) < 0.5) * rng.uniform(-0.4, 0.4, (5, 5)), 1)
    values = gaussian(partials + partials.T, 600, rng)
    found, (graphs, scores) = evidence(values, 1), every_graphs_bic(values)
    assert scores[(graphs == found.graph[upper]).all(axis=1)] > scores.max() - np.log(600) / 2
    weights = np.exp(scores - scores.max())
    assert np.abs(found.probability[upper] - weights @ graphs / weights.sum()).mean() < 0.15


@pytest.mark.parametrize(("hubs", "p", "n"), [(2, 20, 300), (3, 20, 300), (2, 60, 300), (2, 10, 10_000)])
def test_several_hubs_get_the_links_of_their_children(hubs, p, n):
    values = np.random.default_rng(0).normal(size=(n, p))
    values[:, hubs:] += 0.7 * values[:, :hubs].sum(axis=1)[:, None]
    truth = (np.minimum.outer(range(p), range(p)) < hubs) & ~np.eye(p, dtype=bool)
    assert (evidence(values).graph != truth).sum() / 2 <= 2


@pytest.mark.parametrize("n", [2000, 20_000])
@pytest.mark.parametrize("curve", [np.tanh, np.sin])
def test_sharp_curves_make_no_false_links(curve, n):
    values = chain(n, 8, link=lambda parent, noise: curve(2 * parent) + 0.3 * noise)
    assert (evidence(values).graph == chain_graph(8)).all()


@pytest.mark.parametrize("p", [4, 6])
def test_a_loop_gets_no_chord_from_many_rows_and_keeps_a_faint_true_one(p):
    ring, rng = 0.45 * np.roll(np.eye(p), 1, axis=0), np.random.default_rng(0)
    for chord in (0, -0.06):
        ring[0, 2] = chord
        assert (evidence(gaussian(ring + ring.T, 20_000, rng)).graph == (ring + ring.T != 0)).all()


@pytest.mark.parametrize("n", [500, 10_000])
@pytest.mark.parametrize("shape", [np.positive, np.square])
def test_cells_missing_by_another_columns_value_make_no_link(shape, n):
    for seed in range(2):
        values = chain(n, 3, seed, lambda parent, noise: 0.7 * (shape(parent) + noise))
        values[values[:, 0] > 0, 1] = np.nan
        assert (evidence(values).graph == chain_graph(3)).all()


def test_a_true_triangle_survives_such_gaps():
    partials = np.array([[0, 0.45, 0.2], [0.45, 0, 0.45], [0.2, 0.45, 0]])
    values = gaussian(partials, 3000, np.random.default_rng(0))
    values[values[:, 0] > 0, 1] = np.nan
    assert evidence(values).graph.sum() == 6


@pytest.mark.parametrize("length", [8, 15, 30, 100])
def test_a_short_column_changes_no_other_link_and_is_judged_by_its_own_rows(length):
    values = chain(1000, 8)
    short = values[:, 2] + values[:, 3] + np.random.default_rng(1).normal(size=1000)
    found = evidence(np.column_stack([values, np.where(np.arange(1000) < length, short, np.nan)]))
    assert (found.graph[:8, :8] == chain_graph(8)).all()
    assert set(np.flatnonzero(found.graph[8])) <= {2, 3}
    assert length < 100 or found.graph[8].sum() == 2


def test_with_gaps_neither_the_order_of_rows_and_columns_nor_their_units_matter():
    rng = np.random.default_rng(0)
    values = chain(300, 10, link=lambda parent, noise: 0.25 * parent + noise)
    values[rng.random(values.shape) < 0.15] = np.nan
    order = rng.permutation(10)
    changed = evidence(np.exp(rng.permutation(values)[:, order])).probability
    assert changed == pytest.approx(evidence(values).probability[np.ix_(order, order)], abs=0.01)
