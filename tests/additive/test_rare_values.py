"""Columns that are mostly one value, and categories with many levels."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, truncnorm
from tables import as_rows, chain

import adefgm
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.proximal_newton import minimise
from adefgm.bases import Copula, Fourier, Kernel, Product
from adefgm.bases.axes import normal_axis
from adefgm.bases.encoding import encode


def policies(seed, n=3000):
    """Six rare kinds of insurance: how many policies each customer holds, and the band of their premium."""
    rng, columns = np.random.default_rng(seed), {}
    wealth = rng.normal(size=n)
    for kind, share in enumerate(np.geomspace(0.002, 0.05, 6)):
        holds = 0.5 * wealth + rng.normal(size=n) > 1.12 * norm.isf(share)
        count = holds * rng.geometric(0.7, n)
        columns |= {f"count {kind}": count, f"band {kind}": holds * (count + rng.poisson(1.5, n))}
    return pd.DataFrame(columns | {"wealth": wealth})


def regions(seed, n=1500):
    rng = np.random.default_rng(seed)
    town = rng.choice(24, n, p=rng.dirichlet(np.ones(24)))
    price = rng.normal(size=24)[town] + 0.5 * rng.normal(size=n)
    columns = {"town": [f"town {k}" for k in town], "county": [f"county {k // 4}" for k in town]}
    return pd.DataFrame(columns | {"price": price, "rent": price + rng.normal(size=n), "odd": rng.random(n)})


@pytest.mark.parametrize("zeros", [0.3, 0.9, 0.98])
def test_every_node_lies_where_the_zeros_leave_room(zeros):
    column = np.maximum(np.arange(1, 5001) - 5000 * zeros, 0)
    axis = normal_axis(column)
    nodes, weights, _ = axis.quadrature((np.arange(24) + 0.5) / 24)
    assert weights[0] == pytest.approx(zeros) and nodes[1:].min() > norm.ppf(zeros)
    mean = truncnorm(norm.ppf(zeros), axis.domain[1]).mean()
    assert np.average(nodes[1:], weights=weights[1:]) == pytest.approx(mean, abs=0.01)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(3))
def test_rare_values_that_come_together_converge(seed):
    network = adefgm.fit(policies(seed))
    links = set(map(frozenset, network.edges()[["source", "target"]].to_numpy()))
    assert network.converged
    assert all({f"count {kind}", f"band {kind}"} in links for kind in range(6))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(3))
def test_nested_categories_converge(seed):
    network = adefgm.fit(regions(seed))
    links = set(map(frozenset, network.edges()[["source", "target"]].to_numpy()))
    assert network.converged
    assert links == set(map(frozenset, [("town", "county"), ("town", "price"), ("price", "rent")]))


@pytest.mark.parametrize("tied", [True, False])
def test_the_curvature_is_the_hessian_beside_a_category_of_many_levels(tied):
    rows = adefgm.fit(regions(0, 300), estimator="pseudolikelihood", lam=1.0).rows
    encoding = encode(Copula(2), rows)
    loss = ConditionalLoss(encoding, rows.values, features=encoding.features(rows.values, np.float64))
    point = loss.zeros(tied).on(np.array([1, 2, 13, 19] if tied else [1, 2, 10, 13, 19]))
    direction = np.random.default_rng(0).normal(size=point.vector.size)

    def gradient(step):
        slope = loss.evaluate(point.with_vector(step * direction))
        return slope.gradient(point.index)

    product = loss.evaluate(point).curvature(point.index, None)(direction)
    assert np.allclose(product, (gradient(1e-6) - gradient(-1e-6)) / 2e-6, atol=0.01)


def test_a_step_does_not_rule_out_a_rare_value_for_the_sake_of_the_usual_rows():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 1)) + 0.3 * rng.normal(size=(2000, 4))
    values[:, 2:] = np.arange(2000)[:, None] < [6, 8]
    loss = ConditionalLoss(encode(Copula(1), as_rows(values)), values)
    start, penalty = loss.zeros().on(np.array([1, 11])), GroupPenalty(0.0, support=np.array([1, 11]))
    stepped = minimise(loss, penalty, start, max_rounds=1).coefficients
    assert loss.evaluate(stepped).value < loss.evaluate(start).value
    assert loss.conditionals(stepped).log_density.min() > -10


def test_a_slip_in_a_tight_link_is_ruled_out_in_few_steps():
    values = np.random.default_rng(0).normal(size=(8000, 2)) @ [[1, 1], [0, 0.05]]
    values[values[:, 0].argmax(), 1] = -9
    loss = ConditionalLoss(encode(Product(), as_rows(values)), values)
    fit = minimise(loss, GroupPenalty(0.01), loss.zeros(), max_rounds=40)
    assert fit.converged and fit.slope.worst > 500


def with_towns(n_towns):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(chain(600, 8)).add_prefix("x")
    return table.assign(
        town=pd.qcut(table["x0"] + rng.normal(size=600), n_towns, labels=False).map("t{}".format)
    )


@pytest.mark.parametrize("basis", [Copula(2), Fourier(8), Kernel()])
def test_a_category_widens_only_its_own_links(basis):
    rows = adefgm.fit(with_towns(30), basis=basis, lam=10.0).rows
    encoding = encode(basis, rows)
    loss = ConditionalLoss(encoding, rows.values, features=encoding.features(rows.values, np.float64))
    point, (r, d, _) = loss.zeros().on(np.array([1, 8, 17])), basis.pair_terms.shape
    assert point.index.edges.sizes.tolist() == [r, 29 * d, 29 * d]
    point = point.with_vector(np.random.default_rng(0).normal(0, 0.1, point.vector.size))
    slope, direction = loss.evaluate(point), np.random.default_rng(1).normal(size=point.vector.size)
    up, down = (loss.evaluate(point.with_vector(point.vector + h * direction)).value for h in (1e-6, -1e-6))
    gradient = point.with_vector(slope.gradient(point.index))
    assert gradient.vector @ direction == pytest.approx((up - down) / 2e-6, abs=1e-5)
    assert slope.gradient_norms.ravel()[point.pairs] == pytest.approx(gradient.norms)


def test_a_category_of_many_levels_does_not_enter_a_path_by_chance():
    table = with_towns(30)
    table["faint"] = 0.1 * table["x7"] + np.random.default_rng(1).normal(size=600)
    path = adefgm.fit_path(table, basis=Copula(1), n_lambdas=12, min_ratio=0.05)
    first = next(network for network in path if network.adjacency[9].any())
    assert np.flatnonzero(first.adjacency[8]).tolist() == [0]
