import numpy as np
import pytest
from enumeration import Enumeration, statistics
from scipy.special import iv

from adefgm.additive.coefficients import Coefficients
from adefgm.joint.snapshot import Snapshot
from adefgm.sampling.gibbs import Chains, independent_nodes
from adefgm.sampling.order import canonical_order
from adefgm.sampling.sample import MIXED, even_grid, sample, split_r_hat, value_grid

TERMS = np.eye(4).reshape(4, 2, 2)


def waves(x):
    return np.stack([np.cos(np.pi * x / 5), np.sin(np.pi * x / 5)], -1)


def spins(p):
    return value_grid(p, np.array([-1, 1]), lambda x: x[:, None])


def random_model(seed):
    rng = np.random.default_rng(seed)
    return Coefficients.uniform(
        rng.normal(0, 0.5, (4, 2)), np.array([1, 2, 6, 11]), rng.normal(0, 0.8, (4, 4)), TERMS
    )


def run(grid, coefficients, n, n_sweeps, mirrored=0.0):
    rng = np.random.default_rng(0)
    chains = Chains(grid, coefficients.layout, independent_nodes(grid, n, rng), rng)
    chains.follow(coefficients)
    chains.sweep(n_sweeps, mirrored)
    return chains


@pytest.mark.parametrize("mirrored", [0.0, 0.75])
@pytest.mark.parametrize("seed", range(3))
def test_moments_agree_with_enumeration(seed, mirrored):
    grid, model = even_grid(4, -5, 5, waves, 7), random_model(seed)
    exact = Enumeration(grid, TERMS, 2)
    chains = run(grid, model, 20_000, 30, mirrored)
    drawn = statistics(chains.pair_features, TERMS, 2)
    assert drawn.mean(axis=0) == pytest.approx(exact.moments(exact.vector(model)), abs=0.02)
    assert chains.energy() == pytest.approx(drawn @ exact.vector(model) - 4 * np.log(7), abs=1e-4)


def test_conditional_means_give_the_same_moments():
    grid, model = even_grid(4, -5, 5, waves, 7), random_model(0)
    exact = Enumeration(grid, TERMS, 2)
    moments = Snapshot(run(grid, model, 20_000, 20)).moments()
    wanted = exact.zero.with_vector(exact.moments(exact.vector(model)))
    source, target = wanted.ends
    assert moments.node == pytest.approx(wanted.node, abs=0.015)
    blocks = moments.products.reshape(4, 2, 4, 2)[source, :, target]
    assert blocks.reshape(-1, 4) == pytest.approx(wanted.edge.reshape(-1, 4), abs=0.015)


def test_a_held_variable_gives_the_conditional_law():
    grid, model = even_grid(4, -5, 5, waves, 7), random_model(1)
    exact, position = Enumeration(grid, TERMS, 2), grid.of(2).positions[0, 5]
    weights = exact.probabilities(exact.vector(model)) * (exact.positions[2] == position)
    chains = Chains(grid, model.layout, np.full((4, 20_000), 5), np.random.default_rng(0))
    chains.hold(2, waves(position)[: TERMS.shape[1], None])
    chains.follow(model)
    chains.sweep(30)
    rows = chains.positions().T
    assert (chains.nodes[2] == 5).all()
    assert rows.mean(axis=0) == pytest.approx(exact.positions @ weights / weights.sum(), abs=0.07)


def test_a_long_cosine_chain_has_von_mises_steps_and_continuous_values():
    p = 80
    model = Coefficients.uniform(
        np.zeros((p, 2)), np.arange(p - 1) * (p + 1) + 1, np.ones((p - 1, 1)), np.eye(2)[None]
    )
    draws = sample(even_grid(p, -5, 5, waves), model, 300, 0, n_sweeps=64)
    steps = np.cos(np.pi * np.diff(draws.positions) / 5)
    assert steps.mean() == pytest.approx(iv(1, 1) / iv(0, 1), abs=0.012)
    assert np.abs(draws.positions).max() <= 5
    assert len(np.unique(draws.positions)) == draws.positions.size
    assert draws.r_hat < MIXED


def test_a_complete_ising_graph_has_the_curie_weiss_magnetisation():
    p, coupling = 70, 0.6 / 70
    pairs = np.flatnonzero(np.triu(np.ones((p, p)), 1))
    model = Coefficients.uniform(
        np.zeros((p, 1)), pairs, np.full((len(pairs), 1), coupling), np.ones((1, 1, 1))
    )
    rows = sample(spins(p), model, 6000, 0, n_sweeps=20).positions
    totals = np.arange(-p, p + 1, 2)
    weights = np.poly(-np.ones(p)) * np.exp(coupling * totals**2 / 2)
    assert set(np.unique(rows)) == {-1, 1}
    assert (rows.sum(axis=1) ** 2).mean() == pytest.approx(weights @ totals**2 / weights.sum(), rel=0.06)


def test_r_hat_exposes_chains_that_are_stuck():
    model = Coefficients.uniform(
        np.zeros((3, 1)), np.array([1, 2, 5]), np.full((3, 1), 3.0), np.ones((1, 1, 1))
    )
    assert sample(spins(3), model, 100, 0).r_hat > 3


def test_r_hat_exposes_a_common_drift():
    noise = np.random.default_rng(0).normal(size=(40, 50))
    assert split_r_hat(noise) == pytest.approx(1, abs=0.02)
    assert split_r_hat(noise + np.linspace(0, 4, 40)[:, None]) > MIXED


def test_the_seed_decides_the_rows():
    grid, model = even_grid(4, -5, 5, waves), random_model(0)
    first, again, other = (sample(grid, model, 5, seed, n_sweeps=8).positions for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_canonical_order_depends_on_content_alone():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((20, 9)) < 0.1, np.nan, rng.normal(size=(20, 9)))
    shuffled = np.asfortranarray(values[:, rng.permutation(9)])
    np.testing.assert_array_equal(values[:, canonical_order(values)], shuffled[:, canonical_order(shuffled)])
