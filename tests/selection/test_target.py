"""The links of one outcome, against regressions whose answer is known."""

import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm.selection.certainty import undecided_pairs


def houses(n=1500, seed=0):
    """Price depends on size, age (a U), area (a category) and, in its spread, on risk. Rooms follow size."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 12))).add_prefix("noise")
    size, age, risk, area = (
        rng.normal(100, 20, n),
        rng.uniform(0, 80, n),
        rng.normal(size=n),
        rng.integers(3, size=n),
    )
    price = 2 * size + (age - 40) ** 2 / 20 + 30 * (area == 1) + 15 * np.exp(risk / 3) * rng.normal(size=n)
    table = table.assign(size=size, rooms=size + rng.normal(0, 10, n), age=age, risk=risk, price=price)
    return table.assign(area=np.array(["north", "lake", "south"])[area])


@pytest.fixture(scope="module")
def network():
    table = houses()
    return adefgm.fit(table.assign(log_price=np.log(table["price"]).round(4)), target="price")


def test_only_the_outcomes_links_are_found_and_its_logarithm_is_left_out(network):
    edges = network.edges()
    assert set(edges.source) | set(edges.target) == {"price", "size", "age", "area", "risk"}
    assert len(edges) == 4 and (edges.probability > 0.99).all()
    assert "Left out 'log_price': it only restates price." in network.notes
    assert (undecided_pairs(network)[["source", "target"]] == "price").any(axis=1).all()
    assert list(network.nodes().index) == ["price"]


def test_the_curves_are_in_the_outcomes_units_and_named(network):
    outcome = network.outcome()
    shapes = {"size": "rising", "age": "U-shaped", "area": "differs by level", "risk": "wider spread"}
    assert dict(zip(outcome.links.variable, outcome.links["shape"], strict=True)) == shapes
    assert outcome.links.effect.abs().is_monotonic_decreasing
    size, age = outcome.curves["size"], outcome.curves["age"]
    assert np.polyfit(size.x, size.mean, 1)[0] == pytest.approx(2, abs=0.15)
    assert age.x[age.mean.argmin()] == pytest.approx(40, abs=6)
    assert "highest where area is lake" in outcome.links.set_index("variable").words["area"]
    assert "rooms" in outcome.unlinked and len(outcome.unlinked) >= 11
    assert len(outcome.plot().layout.annotations) == 4


def test_effects_are_those_of_the_whole_network_also_with_gaps():
    rng = np.random.default_rng(1)
    precision = np.eye(12) - 0.4 * (np.eye(12, k=1) + np.eye(12, k=-1))
    table = pd.DataFrame(rng.multivariate_normal(np.zeros(12), np.linalg.inv(precision), 3000)).add_prefix(
        "x"
    )
    for rows in (table, table.mask(rng.random(table.shape) < 0.1)):
        edges = adefgm.fit(rows, target="x5").edges().query("probability > 0.75")
        assert set(edges.source) | set(edges.target) == {"x4", "x5", "x6"}
        np.testing.assert_allclose(edges.effect, 0.4, atol=0.05)


def test_a_category_can_be_the_outcome_and_a_copy_of_it_is_left_out():
    table = houses(600)[["area", "price", "size", "age", "noise0"]]
    network = adefgm.fit(table.assign(code=table["area"].str[:2]), target="area")
    assert "code" not in network.names
    assert network.outcome().curves["price"].level == "lake"


def test_look_alikes_share_the_probability():
    x, error, other, y = np.random.default_rng(2).normal(size=(4, 300))
    table = pd.DataFrame({"y": 0.4 * x + y, "one": x + error / 12, "two": x + other / 12})
    probability = adefgm.fit(table, target="y").probability[0, 1:]
    assert probability.max() < 0.95 < probability.sum()


@pytest.mark.parametrize("options", [{"estimator": "glasso"}, {"lam": 0.1}])
def test_other_routes_keep_only_the_outcomes_links(options):
    edges = adefgm.fit(houses(300)[["price", "size", "rooms"]], target="price", **options).edges()
    assert len(edges) and (edges.source == "price").all()


def test_a_target_that_cannot_be_fitted_is_refused():
    table = houses(100).assign(flat=1.0)
    for target, words in (("prize", "spelling"), ("flat", "cannot be fitted")):
        with pytest.raises(adefgm.DataError, match=words):
            adefgm.fit(table, target=target)
    with pytest.raises(adefgm.DataError, match="Name the outcome"):
        adefgm.fit(table[["price", "size"]]).outcome()
