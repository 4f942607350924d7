"""Hidden causes behind columns of every kind make no links, and what can be seen stays in the picture."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from tables import chain, chain_graph, f_score

import adefgm
from adefgm.background.common import scattered
from adefgm.background.factors import Sample
from adefgm.datasets import load_penguins, load_sachs
from adefgm.simulate import simulate

CUTS = [-1.5, -0.5, 0.5, 1.5]


def paired(rng, n, p):
    """Noise in which columns 0 and 1, and 2 and 3, correlate. Disjoint pairs survive any rounding."""
    values = rng.normal(size=(n, p))
    values[:, [1, 3]] = 0.6 * values[:, [0, 2]] + 0.8 * values[:, [1, 3]]
    return values


def per_row(rng, values):
    return rng.normal(size=(len(values), 1))


def abundances(rng, values):
    return softmax(values + rng.normal(size=values.shape[1]), axis=1)


def sequenced(rng, values):
    depths = (800 * np.exp(0.8 * rng.normal(size=len(values)))).astype(int)
    return rng.multinomial(depths, abundances(rng, values))


def with_a_category(rng, values):
    trait = per_row(rng, values)
    level = np.digitize(trait[:, 0] + rng.normal(size=len(trait)), [-0.6, 0.6])
    return pd.DataFrame(values + trait).assign(kind=np.array(list("bca"))[level])


def overnight(rng, values):
    values[::78] *= 8
    return values


HIDDEN = {
    "a trait behind yes-or-no items": (2000, 20, lambda rng, x: x + per_row(rng, x) > rng.uniform(-1, 1, 20)),
    "a trait behind labels": (
        900,
        12,
        lambda rng, x: np.array(list("bca"))[np.digitize(x + per_row(rng, x), [-0.6, 0.6])],
    ),
    "a response style": (600, 16, lambda rng, x: np.digitize(x * np.exp(0.4 * per_row(rng, x)), CUTS)),
    "a t of six columns": (1000, 6, lambda rng, x: x / np.sqrt(rng.chisquare(4, (1000, 1)) / 4)),
    "two groups of six columns": (1000, 6, lambda rng, x: x + 2 * (per_row(rng, x) > 0)),
    "overnight gaps": (2340, 12, overnight),
    "a category that follows the factor": (800, 14, with_a_category),
    "sequencing depth": (400, 30, sequenced),
    "shares of a whole": (500, 12, abundances),
    "rarefied counts": (400, 30, lambda rng, x: rng.multinomial(1000, abundances(rng, x))),
    "few reads": (500, 20, lambda rng, x: rng.multinomial(300, abundances(rng, x))),
    "whole percents": (500, 12, lambda rng, x: np.round(100 * abundances(rng, x))),
    "rankings": (600, 10, lambda rng, x: x.argsort(axis=1).argsort(axis=1) + 1),
    "centred log-ratios": (500, 12, lambda rng, x: x - x.mean(axis=1, keepdims=True)),
}


@pytest.mark.parametrize("kind", HIDDEN)
def test_a_hidden_cause_makes_no_links_and_hides_none(kind):
    (n, p, dress), rng = HIDDEN[kind], np.random.default_rng(0)
    network = adefgm.fit(pd.DataFrame(dress(rng, paired(rng, n, p))))
    assert {(0, 1), (2, 3)} <= set(map(tuple, network.pairs.tolist()))
    assert network.n_edges <= 4
    assert network.n_rows == n and network.background.parts


def test_regimes_make_no_links():
    rng = np.random.default_rng(0)
    regime = (rng.random((1200, 1)) < 0.01).cumsum(axis=0) % 2
    table = pd.DataFrame(paired(rng, 1200, 10) + 2 * regime, pd.date_range("2020", periods=1200))
    assert sorted(adefgm.fit(table).pairs.tolist()) == [[0, 1], [2, 3]]


@pytest.mark.parametrize(("n_hubs", "n"), [(2, 300), (3, 1000)])
def test_observed_hubs_are_no_hidden_cause(n_hubs, n):
    values = np.random.default_rng(0).normal(size=(n, 20))
    values[:, n_hubs:] += 0.7 * values[:, :n_hubs].sum(axis=1, keepdims=True)
    network, is_hub = adefgm.fit(values), np.arange(20) < n_hubs
    assert network.background.parts == ()
    assert f_score(network, (is_hub[:, None] | is_hub) & ~np.eye(20, dtype=bool)) > 0.95


@pytest.mark.parametrize("curve", [lambda dose: dose, np.sqrt, lambda dose: 2 * np.tanh(dose / 2 - 2)])
def test_a_hub_of_any_distribution_and_shape_is_no_hidden_cause(curve):
    rng = np.random.default_rng(0)
    dose = rng.permutation(np.linspace(0, 10, 300))[:, None]
    network = adefgm.fit(np.hstack([dose, curve(dose) + rng.normal(size=(300, 7))]))
    assert network.background.parts == () and network.adjacency[0, 1:].all()


@pytest.mark.parametrize("market", [0, 1])
def test_sectors_stay_in_the_picture(market):
    rng, sector = np.random.default_rng(0), np.arange(24) % 3
    values = rng.normal(size=(600, 24)) + rng.normal(size=(600, 3))[:, sector]
    network = adefgm.fit(values + market * per_row(rng, values))
    assert network.background.parts == ("factors",) * market
    assert np.equal(*sector[network.pairs].T).mean() > 0.85 and network.n_edges > 40


def test_a_few_columns_that_move_together_keep_their_links():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 5))
    assert adefgm.fit(values + per_row(rng, values)).n_edges == 10


@pytest.mark.parametrize("seed", range(3))
def test_the_background_does_no_harm_on_a_dense_graph(seed):
    simulation = simulate(p=50, n=200, probability=0.1, seed=seed)
    default, bare = (adefgm.fit(simulation.table, background=asked) for asked in ("auto", "none"))
    assert f_score(default, simulation.adjacency) > f_score(bare, simulation.adjacency) - 0.05


def test_more_rows_bring_no_more_false_links():
    for n in (500, 20_000):
        rng = np.random.default_rng(n)
        values = paired(rng, n, 12)
        network = adefgm.fit(np.digitize(values + per_row(rng, values) + rng.uniform(-1, 1, 12), CUTS))
        assert sorted(network.pairs.tolist()) == [[0, 1], [2, 3]]


def test_the_sentence_names_what_was_found_and_the_settings_repeat_it():
    rng = np.random.default_rng(0)
    style = np.digitize(paired(rng, 600, 16) * np.exp(0.4 * rng.normal(size=(600, 1))), CUTS)
    for table, words in ((style, "spread"), (abundances(rng, paired(rng, 500, 12)), "fixed sum")):
        network = adefgm.fit(table)
        assert words in network.background.sentence and "common factor" not in network.background.sentence
        assert adefgm.fit(table, network.settings).edges().equals(network.edges())


def test_the_graph_and_the_loadings_are_fitted_together():
    rng = np.random.default_rng(0)
    loadings = rng.uniform(0.5, 1.2, 14)
    values = chain(5000, 14) + rng.normal(size=(5000, 1)) * loadings
    sample = Sample.of(values)
    size, axes = np.linalg.eigh(sample.correlation)
    model = sample.fit(axes[:, -1:] * (size[-1] - 0.5) ** 0.5)
    assert np.abs(model.loadings[:, 0]) == pytest.approx(loadings / values.std(axis=0), abs=0.05)
    assert ((model.precision != 0) == chain_graph(14) | np.eye(14, dtype=bool)).all()


def test_draws_are_as_uncertain_as_the_posterior():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(5000, 1))
    background = adefgm.fit(factor + rng.normal(size=(5000, 8))).background
    drawn = background.split(background.table).factors
    # Two draws from a posterior of variance 1 / (1 + 8) differ by twice that.
    assert np.var(drawn - factor) == pytest.approx(2 / 9, rel=0.1)
    assert drawn.var() == pytest.approx(1, abs=0.06)


def test_equal_rows_get_different_noise():
    noise = scattered(np.repeat([[0.1234], [-0.777]], 500, axis=0))
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.03)


def test_a_factor_that_would_fit_any_narrow_table_is_not_taken():
    network = adefgm.fit(load_penguins(), adjust_for="island")
    assert network.background.parts == () and network.n_edges > 8


@pytest.mark.parametrize("seed", range(6))
def test_the_residuals_of_a_strong_narrow_chain_share_no_scale(seed):
    covariance = np.linalg.inv(np.eye(6) - 0.4 * (np.eye(6, k=1) + np.eye(6, k=-1)))
    table = np.random.default_rng(seed).multivariate_normal(np.zeros(6), covariance, 2000)
    assert not adefgm.fit(table).background.row_scale


def test_no_hidden_cause_swallows_the_dense_network_of_the_sachs_proteins():
    assert len(adefgm.fit(load_sachs().table).edges()) > 30
