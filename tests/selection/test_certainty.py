import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm.explore.structure import hub_intervals, hub_sentence
from adefgm.selection.certainty import expected_false, sure_links, undecided_pairs
from adefgm.simulate import simulate


def chain(n, partial=0.4, p=6, seed=0):
    precision = np.eye(p) - partial * (np.eye(p, k=1) + np.eye(p, k=-1))
    values = np.random.default_rng(seed).multivariate_normal(np.zeros(p), np.linalg.inv(precision), n)
    return pd.DataFrame(values).add_prefix("x")


@pytest.mark.parametrize(
    "options",
    [{}, {"lam": 0.3}, {"estimator": "nodewise"}, {"estimator": "skeptic"}]
    + [{"estimator": name, "lam": 0.3} for name in ("glasso", "neighborhood")],
)
def test_a_gaussian_links_effect_is_its_partial_correlation_whatever_the_penalty(options):
    edges = adefgm.fit(chain(3000, -0.4), **options).edges().query("probability > 0.5")
    assert len(edges) == 5
    assert np.allclose(edges.effect, -0.4, atol=0.04)
    assert np.allclose(edges.effect_high - edges.effect_low, 2 * 1.96 * 0.84 / 3000**0.5, rtol=0.2)


def test_the_effect_of_two_categories_is_that_of_their_contingency_table():
    rng = np.random.default_rng(0)
    first = rng.integers(3, size=2000)
    second = np.where(rng.random(2000) < 0.4, first, rng.integers(3, size=2000))
    joint = pd.crosstab(first, second, normalize=True).to_numpy()
    # Correspondence analysis: the first singular value is 1, and the second the maximal correlation.
    largest = np.linalg.svd(joint / np.sqrt(np.outer(joint.sum(1), joint.sum(0))), compute_uv=False)[1]
    labels = np.array(list("abc"))
    edges = adefgm.fit(pd.DataFrame({"one": labels[first], "other": labels[second]})).edges()
    assert edges.effect[0] == pytest.approx(largest, abs=0.015)


def test_a_link_without_a_direction_has_a_positive_effect():
    edges = adefgm.fit(simulate("chain", "spread", p=8, n=1500).table).edges()
    assert len(edges) >= 7 and (edges.effect_low[:7] > 0.2).all()


def test_links_that_a_penalty_lets_in_are_expected_to_be_false_and_can_be_dropped():
    network = adefgm.edge_stability(
        table := chain(1000, 0.49, 20), adefgm.fit(table, estimator="glasso", lam=0.25), 10
    )
    assert network.n_edges > 30
    assert expected_false(network) == pytest.approx(network.n_edges - 19, abs=1)
    sure = sure_links(network, probability=0.9)
    assert sure.n_edges == 19 == len(sure.edges()) and (np.diff(sure.pairs) == 1).all()
    stable, limit = adefgm.stable_edges(network)
    assert 5 < stable.n_edges - 19 <= limit


def test_few_rows_leave_pairs_undecided_and_many_rule_them_out():
    few, many = (adefgm.fit(chain(n)) for n in (40, 3000))
    assert len(undecided_pairs(few)) == 15 - few.n_edges
    assert len(undecided_pairs(many)) <= 1


def test_only_a_real_hub_is_called_one():
    values = np.random.default_rng(0).standard_normal((1500, 9))
    values[:, 1:] += 0.4 * values[:, :1]
    star = hub_intervals(adefgm.fit(pd.DataFrame(values).add_prefix("x"), background="none"))
    assert star.links_low[0] <= 8 <= star.links_high[0]
    assert hub_sentence(star).startswith("x0 clearly")
    assert "not reliable" in hub_sentence(hub_intervals(adefgm.fit(chain(500))))
