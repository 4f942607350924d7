"""One effect for each pair: against least squares, and unmoved by penalties and cuts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import subspace_angles

import adefgm
from adefgm.datasets import default_tickers, load_penguins, load_sachs, load_stocks
from adefgm.selection.canonical import Side, partial_effects
from adefgm.selection.certainty import hidden_links, sure_links, undecided_pairs
from adefgm.selection.effects import pair_effects

FIGURES = ["probability", "sign", "effect", "effect_low", "effect_high"]


def residuals(values, given):
    given = np.column_stack([np.ones(len(values)), given])
    return values - given @ np.linalg.lstsq(given, values)[0]


def by_pair(network):
    return network.edges().set_index(["source", "target"])[FIGURES]


@pytest.fixture(scope="module")
def stocks():
    table = load_stocks(default_tickers()[:30]).table
    return table, adefgm.fit(table)


@pytest.mark.parametrize("seed", range(5))
def test_the_core_gives_the_largest_canonical_correlation_given_both_ends_neighbours(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(400, 10)) @ (np.eye(10) + rng.normal(size=(10, 10)) / 3)
    gram, (x, y, one, other) = np.corrcoef(values.T), np.split(np.arange(10), [2, 5, 8])
    left, right = (residuals(values[:, end], values[:, 5:]) for end in (x, y))
    for ends in (
        (Side(x, True, one), Side(y, True, other)),
        (Side(y, True, np.r_[x, other]), Side(x, True, one)),
    ):
        found = partial_effects(gram, [ends], 1e9, np.ones(1))
        assert found.effect[0] == pytest.approx(np.cos(subspace_angles(left, right).min()), abs=2e-3)


def test_a_straight_link_has_fishers_interval():
    gram = np.array([[1, -0.5, 0.3], [-0.5, 1, 0.2], [0.3, 0.2, 1]])
    ends = Side(np.array([0]), False, np.array([2])), Side(np.array([1]), False, np.empty(0, int))
    found, partial = partial_effects(gram, [ends], 1001, np.ones(1)), -0.56 / np.sqrt(0.91 * 0.96)
    expected = np.tanh(np.arctanh(partial) + np.array([0, -1.96, 1.96]) / np.sqrt(1000))
    np.testing.assert_allclose([*found.effect, *found.low, *found.high], expected, atol=1e-3)
    assert found.sign == -1


@pytest.mark.parametrize("levels", [3, 30])
def test_a_category_has_the_adjusted_partial_correlation_of_least_squares(levels):
    rng, n = np.random.default_rng(levels), 1200
    level, x = rng.integers(levels, size=n), rng.normal(size=n)
    y = np.linspace(-0.8, 0.8, levels)[level] + x + rng.normal(size=n)
    edges = by_pair(adefgm.fit(pd.DataFrame({"level": level, "x": x, "y": y}), kinds={"level": "nominal"}))
    full = np.sum(residuals(y, np.column_stack([x, np.eye(levels)[level]])) ** 2) / (n - levels - 1)
    adjusted = np.sqrt(1 - full / (np.sum(residuals(y, x) ** 2) / (n - 2)))
    assert edges.effect["level", "y"] == pytest.approx(adjusted, abs=0.015)


def test_no_penalty_and_no_cut_moves_a_pairs_figures(stocks):
    table, network = stocks
    path = adefgm.fit_path(table, network.settings, n_lambdas=3, min_ratio=0.2)
    cut = sure_links(network, probability=0.999)
    assert 0 < cut.n_edges < network.n_edges and cut.cut == {"probability": 0.999}
    for other in (path[1], path[2], cut, sure_links(path[2], 0.9)):
        shared = by_pair(other).index.intersection(by_pair(network).index)
        assert len(shared) and other.edges().effect.abs().is_monotonic_decreasing
        pd.testing.assert_frame_equal(by_pair(other).loc[shared], by_pair(network).loc[shared], atol=1e-6)


def test_a_sure_pair_that_a_penalty_leaves_out_is_hidden_and_not_undecided(stocks):
    table, network = stocks
    sparse = adefgm.fit_path(table, network.settings, n_lambdas=2, min_ratio=0.8)[-1]
    assert (undecided_pairs(sparse).probability < 0.9).all()
    assert len(hidden_links(sparse)) == (network.edges().probability >= 0.9).sum() - sparse.n_edges > 0


@pytest.mark.parametrize("load", [load_penguins, load_sachs])
def test_sure_links_exclude_zero_and_signs_agree_with_effects(load):
    edges = adefgm.fit(load().table[:2000]).edges()
    assert (edges.effect_low * edges.effect_high > 0)[edges.probability > 0.99].all()
    assert (np.where(edges.sign == 0, 1, edges.sign) == np.sign(edges.effect)).all()
    assert (edges.strength == edges.effect.abs()).all()


def test_an_interval_excludes_zero_where_the_test_is_sure_although_rows_count_for_little():
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    network = adefgm.fit(pd.DataFrame({"x": x, "y": noise - x / 2}))
    for probability, clear in ((0.999, True), (0.9, False)):
        doubtful = replace(
            network.tests, inflation=np.array([100.0]), probability=np.full((2, 2), probability)
        )
        effects = pair_effects(doubtful, network.rows, network.pairs)
        assert effects.low < effects.effect < min(effects.high, 0) and (effects.high < 0) == clear
