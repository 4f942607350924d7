from functools import cache

import numpy as np
import pandas as pd
import pytest
from enumeration import Enumeration, statistics
from scipy.optimize import linprog
from tables import as_rows

import adefgm
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.bases import Copula, Cosine, Fourier, Polynomial, Product
from adefgm.datasets import load_sachs
from adefgm.estimator import PathEnd
from adefgm.estimators import ESTIMATORS
from adefgm.joint.chain_check import check
from adefgm.joint.importance_loss import effective_sample_size, log_partition, proposition_bound
from adefgm.joint.moments import table_target
from adefgm.metrics import ranking_curves
from adefgm.sampling.gibbs import Chains, independent_nodes
from adefgm.selection.problem import prepare
from adefgm.settings import Settings
from adefgm.simulate import simulate

BOTH = pytest.mark.parametrize("estimator", ["joint", "joint-importance"])
PAPER = {"basis": Fourier(size=8, period=10), "penalize_nodes": True}


@cache
def small_case(name):
    """A table, a held-out one, the settings and the nodes that exact sums need."""
    rng = np.random.default_rng(0)
    if name == "cosine":
        values = simulate("chain", p=3, n=600, strength=1.5).table.to_numpy()
        options, n_nodes = PAPER, 16
    elif name == "ising":
        values = 1.0 * (rng.normal(size=(600, 5)) @ (np.eye(5, 4) + np.eye(5, 4, -1)) > 0.4)
        options, n_nodes = {"basis": Product(node_degree=1)}, 2
    else:
        x = rng.normal(size=(600, 3))
        values = np.column_stack([x[:, 0], x[:, 0] ** 2 + x[:, 1], x[:, 0] + x[:, 2] > 0])
        options, n_nodes = {"basis": Cosine(degree=2)}, 20
    return values[:300], values[300:], options, n_nodes


def exact_for(estimator, n_nodes):
    encoding, q = estimator.encoding, estimator.encoding.basis.n_node_terms

    def moments(values):
        return statistics(encoding.features(values, float), encoding.basis.pair_terms, q).mean(axis=0)

    return Enumeration(encoding.grid(n_nodes, float), encoding.basis.pair_terms, q), moments


@pytest.mark.parametrize("case", ["cosine", "ising", "mixed"])
@pytest.mark.parametrize(
    "more",
    [
        {"estimator": "joint"},
        {"estimator": "joint-importance", "n_samples": 60_000},
        {"estimator": "joint-importance", "n_samples": 60_000, "proposal": "fitted"},
    ],
    ids=["chains", "uniform", "fitted"],
)
def test_fit_normaliser_and_held_out_loss_agree_with_enumeration(case, more):
    values, held_out, options, n_nodes = small_case(case)
    problem = prepare(values, Settings(n_lambdas=2, min_ratio=0.25, **options, **more), choosing=False)
    empty, network = problem.path()
    exact, moments = exact_for(problem.estimator, n_nodes)
    wanted = exact.fit(moments(values), network.lam, problem.settings.penalize_nodes)
    found = exact.vector(network.model.coefficients)
    assert empty.n_edges == 0
    assert network.converged
    assert network.n_edges >= 2
    assert np.linalg.norm(found - wanted) < 0.06 * np.linalg.norm(wanted)
    assert np.array_equal(exact.zero.with_vector(found).norms > 0, exact.zero.with_vector(wanted).norms > 0)
    assert network.diagnostics["log_partition"] == pytest.approx(exact.log_partition(found), abs=0.015)
    loss = exact.log_partition(found) - moments(held_out) @ found
    assert problem.estimator.loss(network, held_out) == pytest.approx(loss, abs=0.015)


@BOTH
def test_a_walk_confined_to_some_pairs_reaches_a_small_penalty_in_one_stride(estimator):
    values, _, options, n_nodes = small_case("cosine")
    fitter = prepare(values, Settings(estimator, **options), choosing=False).estimator
    allowed = np.array([[0, 1, 1], [1, 0, 0], [1, 0, 0]], bool)
    (network,) = fitter.walk([0.02], allowed)
    exact, moments = exact_for(fitter, n_nodes)
    wanted = exact.fit(moments(values), 0.02, True, free=np.array([True, True, False]))
    assert np.array_equal(network.adjacency, allowed)
    assert np.linalg.norm(exact.vector(network.model.coefficients) - wanted) < 0.15 * np.linalg.norm(wanted)


@BOTH
def test_the_largest_lambda_is_where_the_first_edge_enters(estimator):
    problem = prepare(small_case("mixed")[0], Settings(estimator, basis="cosine"), choosing=False)
    top = problem.estimator.largest_lambda
    assert [fit.n_edges > 0 for fit in problem.walk(top * np.array([2, 1, 0.97]))] == [False, False, True]


@BOTH
@pytest.mark.parametrize("options", [PAPER, {"basis": Cosine(degree=2)}], ids=["paper", "cosine"])
def test_reordering_columns_reorders_the_result_and_the_seed_decides_the_rest(estimator, options):
    table = simulate("chain", p=7).table
    order = np.random.default_rng(0).permutation(7)

    def last(table, seed):
        return adefgm.fit_path(table, estimator=estimator, n_lambdas=3, min_ratio=0.5, seed=seed, **options)[
            -1
        ]

    network, shuffled = last(table, 0), last(table.iloc[:, order], 0)
    assert network.n_edges >= 3
    assert shuffled.signed_strength == pytest.approx(network.signed_strength[np.ix_(order, order)], rel=1e-6)
    for s, t in shuffled.pairs:
        assert np.array_equal(shuffled.model.block(s, t), network.model.block(order[s], order[t]))
    assert np.array_equal(last(table, 0).strength, network.strength)
    assert not np.array_equal(last(table, 1).strength, network.strength)


def test_joint_recovers_the_cosine_graph():
    simulation = simulate(p=150, probability=0.02, n=200, seed=1)
    path = adefgm.fit_path(simulation.table, estimator="joint", n_lambdas=7, min_ratio=0.27, **PAPER)
    assert max(ranking_curves(network, simulation.adjacency).f_score.max() for network in path) >= 0.93
    assert all(network.converged for network in path)
    assert path[-1].n_edges < 150 * 149 / 2 / 5


def test_fresh_chains_accept_the_empty_graph_only_where_it_is_the_optimum():
    values, _, options, _ = small_case("cosine")
    loss, largest_lambda, empty = ESTIMATORS["joint"](
        as_rows(values), Settings("joint", **options)
    ).independent
    grid, rng = loss.quadrature.grid, np.random.default_rng(0)
    nodes = independent_nodes(grid, 512, rng, empty.coefficients)
    for share, is_optimal in ((1.0, True), (0.7, False)):
        fresh, penalty = (
            Chains(grid, loss.target.layout, nodes, rng),
            GroupPenalty(share * largest_lambda, True),
        )
        verdict = check(loss.target, fresh, empty.coefficients, penalty, 16, 0.0)
        assert verdict.converged is is_optimal
    assert verdict.violation == pytest.approx(0.3 * largest_lambda, rel=0.1)


def test_the_path_ends_when_the_chains_cannot_be_steered():
    # Six alarms that go off together in one row of twenty: chains rarely cross between the two states.
    rng = np.random.default_rng(0)
    values = 1.0 * ((rng.random((600, 1)) < 0.05) ^ (rng.random((600, 6)) < 0.02))
    path = adefgm.fit_path(
        values, estimator="joint", basis="cosine", n_lambdas=2, min_ratio=0.5, n_samples=64
    )
    assert len(path) == 1
    assert "too few and too slow" in path.stop_reason


def test_the_path_on_the_sachs_proteins_outlasts_the_chains_visits_to_a_rare_mode():
    fitter = prepare(load_sachs().table, Settings("joint"), choosing=False).estimator
    networks = list(fitter.walk(fitter.largest_lambda * np.array([0.5, 0.3, 0.2, 0.1])))
    assert [network.converged for network in networks] == [True] * 4
    assert networks[-1].n_edges > networks[0].n_edges > 0


@BOTH
@pytest.mark.parametrize("penalize_nodes", [False, True])
def test_missing_constant_and_empty_columns_of_a_subsample(estimator, penalize_nodes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3))
    values = np.column_stack([x[:, 0], x[:, 0] + x[:, 1] / 2, x[:, 2], np.full(400, 3), np.full(400, np.nan)])
    values[rng.random(values.shape) < 0.15] = np.nan
    settings = Settings(estimator, basis="cosine", penalize_nodes=penalize_nodes)
    fitter = ESTIMATORS[estimator](as_rows(values), settings)
    empty, network = fitter.walk(fitter.largest_lambda * np.array([1, 0.3]))
    assert network.pairs.tolist() == [[0, 1]]
    assert network.converged
    assert fitter.loss(network, values) < fitter.loss(empty, values) - 0.1


@BOTH
def test_adjusting_for_a_common_cause_unlinks_two_categories(estimator):
    cause, *noise = np.random.default_rng(0).normal(size=(5, 600))
    a, b = (np.array(list("pqr"))[np.digitize(cause + 0.6 * own, [-0.5, 0.5])] for own in noise[:2])
    table = pd.DataFrame({"a": a, "b": b, "c": noise[2], "d": noise[2] + noise[3], "cause": cause})
    options = {"estimator": estimator, "basis": Copula(1), "lam": 0.25, "n_lambdas": 2}
    assert adefgm.fit(table.drop(columns="cause"), **options).adjacency[0, 1]
    assert adefgm.fit(table, adjust_for=["cause"], **options).pairs.tolist() == [[2, 3]]


def test_missing_cells_do_not_weaken_the_moments():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20_000, 2)) @ np.array([[1, 0.8], [0, 0.6]])
    encoding = prepare(values, Settings(basis="product"), choosing=False).estimator.encoding
    holed = np.where(rng.random(values.shape) < 0.4, np.nan, values)
    assert table_target(encoding, holed).moments.products[0, 1] == pytest.approx(0.8, abs=0.03)


def test_rare_values_and_near_copies_give_finite_fits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 0] + x[:, 1] / 50, "c": x[:, 2] > 2, "d": x[:, 2] > 2.2})
    path = adefgm.fit_path(table.astype(float), estimator="joint", basis=Polynomial(2), n_lambdas=4)
    assert sorted(path[-1].pairs[:2].tolist()) == [[0, 1], [2, 3]]
    assert path[-1].weights.max() < 20


def test_the_importance_path_ends_where_a_linear_programme_says_the_minimum_is_lost():
    # With one term in each group, a minimum exists just when some weights bring every moment within lambda.
    values = simulate("chain", "gaussian", p=8, n=300).table
    settings = Settings("joint-importance", Product(node_degree=1), penalize_nodes=True, n_samples=30)
    problem = prepare(values, settings, choosing=False)
    path, fitter = problem.path(), problem.estimator
    terms, canonical = fitter.encoding.basis.pair_terms, fitter.canonical
    draws = statistics(fitter.sample.features, terms, 1)
    wanted = statistics(canonical.encoding.features(canonical.values), terms, 1).mean(0)
    gaps, ones = (draws - wanted).T, np.ones((len(wanted), 1))
    reach = linprog(
        [0] * 30 + [1],
        np.block([[gaps, -ones], [-gaps, -ones]]),
        np.zeros(2 * len(gaps)),
        [[1] * 30 + [0]],
        1,
    ).fun
    assert path[-1].lam > reach > problem.lambdas[len(path)]
    assert "no minimum" in path.stop_reason
    with pytest.raises(PathEnd, match="use the joint estimator"):
        list(problem.walk(problem.approach(reach / 2)))


def test_importance_weights_collapse_along_the_path():
    path = adefgm.fit_path(simulate(p=40, probability=0.1).table, estimator="joint-importance", **PAPER)
    sizes, bounds = (
        [network.diagnostics[name] for network in path]
        for name in ("effective_sample_size", "proposition_bound")
    )
    assert path.stop_reason
    assert sizes[0] == pytest.approx(5000)
    assert sizes == sorted(sizes, reverse=True)
    assert bounds == sorted(bounds)


def test_importance_summaries_follow_their_formulas():
    weights = np.random.default_rng(0).lognormal(size=500)
    log_weights = np.log(weights) + 1000
    assert log_partition(log_weights) == pytest.approx(np.log(weights.mean()) + 1000)
    assert effective_sample_size(log_weights) == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert proposition_bound(log_weights) == pytest.approx(
        2.58 * weights.std() * 2 / weights.mean() / 500**0.5
    )


def test_a_sample_too_large_for_memory_is_refused():
    values = np.random.default_rng(0).normal(size=(40, 400))
    with pytest.raises(adefgm.DataError, match="Set n_samples to"):
        adefgm.fit(values, estimator="joint-importance", basis="fourier", lam=1, n_samples=200_000)


def test_a_sample_that_cannot_match_single_columns_is_refused():
    values = np.random.default_rng(0).normal(size=(100, 20))
    with pytest.raises(adefgm.DataError, match="no minimum at any λ"):
        adefgm.fit_path(values, estimator="joint-importance", basis="cosine", n_samples=10)
