"""The node table against NetworkX and closed forms, and the case-dropping coefficient."""

import numpy as np
import pandas as pd
import pytest

import adefgm

P = 10
PARTIALS = np.diag([0.45, -0.45, 0.4, 0.15, -0.2, 0.45, 0.3, -0.15, 0], k=1)
PARTIALS += PARTIALS.T
COVARIANCE = np.linalg.inv(np.eye(P) - PARTIALS)
GROUPS = {f"x{s}": "first" if s < 3 else "second" for s in range(P)}


def fitted(n, covariance=COVARIANCE):
    values = np.random.default_rng(0).multivariate_normal(np.zeros(P), covariance, n)
    return adefgm.fit(pd.DataFrame(values).add_prefix("x"))


@pytest.fixture(scope="module")
def network():
    return fitted(5000)


def test_centralities_are_sums_of_the_effects(network):
    table, graph = network.nodes(GROUPS), network.to_networkx()
    assert table.links.to_dict() == dict(graph.degree)
    assert table.strength.to_dict() == pytest.approx(dict(graph.degree(weight="strength")))
    assert table.expected_influence.to_dict() == pytest.approx(dict(graph.degree(weight="effect")))
    bridge = graph["x2"]["x3"]["strength"]
    np.testing.assert_allclose(table.bridge_strength, np.isin(np.arange(P), [2, 3]) * bridge)
    true = np.abs(PARTIALS).sum(axis=1)
    assert ((table.strength_low <= true) & (true <= table.strength_high)).sum() >= P - 1
    assert (table.strength_high - table.strength_low).max() < 0.15


def test_predictability_is_the_known_r_squared_and_that_of_an_inspected_node(network):
    table = network.nodes()
    np.testing.assert_allclose(table.predictability, 1 - 1 / np.diag(COVARIANCE), atol=0.03)
    assert table.predictability["x1"] == pytest.approx(network.node("x1").r_squared)
    assert table.predictability_low["x1"] < table.predictability["x1"] < table.predictability_high["x1"]


def test_bridges_need_groups_or_else_use_communities(network):
    assert network.nodes().group.nunique() > 1
    assert np.isnan(network.nodes({"x0": "a", "x1": "b"}).bridge_strength["x2"])
    with pytest.raises(adefgm.DataError, match="names no variable"):
        network.nodes({"nobody": "a"})


def test_centralities_survive_dropping_rows_only_if_they_differ_beyond_noise(network):
    assert network.case_dropping()["strength"] == 0.75
    ring = np.roll(np.eye(P), 1, axis=1)
    assert fitted(500, np.linalg.inv(np.eye(P) - 0.3 * (ring + ring.T))).case_dropping()["strength"] < 0.4


def test_a_network_without_links_has_a_table_of_zeros():
    network = fitted(200, np.eye(P))
    assert not network.nodes()[["links", "strength", "predictability"]].to_numpy().any()
    assert not network.case_dropping().any()
    assert "no direct link" in network.outcome("x0").sentence
