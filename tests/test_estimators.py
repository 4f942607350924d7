import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.covariance import graphical_lasso
from sklearn.linear_model import Lasso
from tables import chain, chain_graph

import adefgm
from adefgm.bases import BASES
from adefgm.estimators import ESTIMATORS
from adefgm.metrics import category_curves

TABLE = pd.DataFrame(chain(150, 6) * [1, -1, 1, 1, 1, 1], columns=list("abcdef"))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_reordering_columns_reorders_the_result_and_a_seed_repeats_it(estimator):
    order = [3, 0, 5, 1, 4, 2]
    first, again, moved = (
        adefgm.fit(table, estimator=estimator, seed=3) for table in (TABLE, TABLE, TABLE.iloc[:, order])
    )
    assert first.n_edges >= 4
    assert (first.strength == again.strength).all()
    assert (moved.adjacency == first.adjacency[np.ix_(order, order)]).all()
    assert np.allclose(moved.strength, first.strength[np.ix_(order, order)], atol=0.01)
    assert first.signed_strength[0, 1] < 0 < first.signed_strength[2, 3]


@pytest.mark.parametrize("estimator", ["pseudolikelihood", "nodewise", "glasso", "neighborhood"])
def test_a_networks_settings_fit_it_again(estimator):
    member = adefgm.fit_path(TABLE, estimator=estimator)[12]
    assert (adefgm.fit(TABLE, member.settings).strength == member.strength).all()


@pytest.mark.parametrize("solver", ["fast", "admm"])
def test_glasso_matches_scikit_learn(solver):
    network = adefgm.fit(TABLE * 0.01, estimator="glasso", lam=0.1, solver=solver)
    precision = graphical_lasso(TABLE.corr().to_numpy(), 0.1, tol=1e-8, enet_tol=1e-10)[1]
    assert np.allclose(network.precision, precision, atol=2e-3)
    expected = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert network.partial_correlation[1, 0] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("rule", "join"), [("and", np.logical_and), ("or", np.logical_or)])
def test_neighborhood_joins_scikit_learns_lassos(rule, join):
    values = chain(60, 12)
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    picks = np.array(
        [
            np.insert(Lasso(0.1, tol=1e-10).fit(np.delete(values, s, 1), values[:, s]).coef_, s, 0) != 0
            for s in range(12)
        ]
    )
    assert (picks != picks.T).any()
    assert (
        adefgm.fit(values, estimator="neighborhood", lam=0.1, rule=rule).adjacency == join(picks, picks.T)
    ).all()


def test_correlation_thresholds_spearman():
    expected = np.abs(spearmanr(TABLE).statistic - np.eye(6))
    assert np.allclose(
        adefgm.fit(TABLE, estimator="correlation", lam=0.3).strength, expected * (expected > 0.3)
    )


def test_skeptic_reports_a_repair():
    noise = np.random.default_rng(0).normal(size=(20, 15))
    network = adefgm.fit(noise, estimator="skeptic", lam=0.01)
    assert network.converged
    assert "eigenvalue" in network.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "glasso", "basis": "cosine"}, "basis does not apply"),
        ({"rule": "or"}, "nodewise or neighborhood"),
        ({"estimator": "correlation", "select": "cv"}, "no likelihood"),
        ({"estimator": "nodewise", "n_samples": 50}, "monte-carlo"),
        ({"estimator": "magic"}, "no estimator"),
        ({"basis": "product", "size": 3}, "no size"),
        ({"basis": "fourier", "size": 6}, "four terms"),
        ({"basis": adefgm.bases.Cosine(2), "size": 3}, "already has"),
        ({"lam": -1}, "positive"),
        ({"lam": float("nan")}, "positive"),
    ],
)
def test_senseless_settings_are_refused(options, message):
    with pytest.raises(adefgm.DataError, match=message):
        adefgm.fit(TABLE, **options)


def test_the_network_reads_the_same_as_matrix_table_and_graph():
    network = adefgm.fit(TABLE)
    assert (network.adjacency == chain_graph(6)).all()
    assert network.edges().strength.is_monotonic_decreasing
    assert np.allclose(nx.to_numpy_array(network.to_networkx()), network.strength)
    assert set(map(tuple, network.ranking()[:5])) == set(map(tuple, network.pairs))


@pytest.mark.parametrize("estimator", ["pseudolikelihood", "nodewise", "glasso", "neighborhood"])
def test_pairs_outside_the_graph_are_ranked_by_nearness(estimator):
    empty = adefgm.fit_path(TABLE.iloc[:, [3, 0, 5, 1, 4, 2]], estimator=estimator, n_lambdas=1)[0]
    best = {"".join(sorted(empty.names[end] for end in pair)) for pair in empty.ranking()[:5]}
    assert best == {"ab", "bc", "cd", "de", "ef"}


def test_category_curves_count_by_hand():
    network = adefgm.fit(TABLE)
    curves = category_curves(network, {"a": "x", "b": "x", "c": "y", "d": "y", "e": "y"})
    assert (len(curves.precision), curves.n_edges, curves.chance) == (10, 4, 0.4)
    assert (curves.precision[3], curves.recall[3], curves.recall[-1]) == (0.75, 0.75, 1)


DISTORTIONS = [
    lambda x: x,
    lambda x: x > 0,
    np.round,
    lambda x: x.clip(0),
    lambda x: x * 1e-100,
    lambda x: np.exp(5 * x),
    lambda x: x == x.max(),
    lambda x: x * 1e100,
    np.cumsum,
    np.sort,
    lambda x: np.where(x > 0.5, np.nan, x),
    lambda x: np.where(np.arange(len(x)) % 2, np.nan, x),
    lambda x: pd.Categorical(np.round(x)),
]


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    n=st.sampled_from([30, 90]),
    distortions=st.lists(st.sampled_from(DISTORTIONS), min_size=2, max_size=10),
    background=st.sampled_from(["auto", "none", "repeats, memory, factors, volatility"]),
    options=st.sampled_from(
        [{"basis": name} for name in BASES] + [{"estimator": name} for name in ESTIMATORS]
    ),
)
@pytest.mark.filterwarnings("error")
def test_an_odd_table_gives_a_sound_result(n, distortions, background, options):
    columns = zip(distortions, chain(n, len(distortions)).T, strict=True)
    table = pd.DataFrame({number: distort(column) for number, (distort, column) in enumerate(columns)})
    try:
        network = adefgm.fit(table, background=background, **options)
    except adefgm.DataError as error:
        # The only things wrong with these tables.
        assert re.search("needs ordered values|it repeats|fewer than 8|no minimum", str(error))
        reject()
    assert np.isfinite(network.strength).all()
    assert (network.adjacency == (network.strength > 0)).all()
    assert ((network.probability >= 0) & (network.probability <= 1)).all()
