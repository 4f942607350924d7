from itertools import combinations

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from tables import as_rows, chain, u_shaped

import adefgm
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.bases import BASES, Cosine, Fourier, Product, make_basis
from adefgm.bases.encoding import encode
from adefgm.datasets import load_stocks
from adefgm.metrics import ranking_curves
from adefgm.simulate import simulate


def random_point(basis, tied, gaps=False, centre=True):
    rng = np.random.default_rng(1)
    values = chain(60, 4, link=u_shaped)
    values[:, 3] = values[:, 3] > 0.4
    if gaps:
        values[rng.random(values.shape) < 0.15] = np.nan
    encoding = encode(basis, as_rows(values), centre)
    loss = ConditionalLoss(encoding, values, features=encoding.features(values, np.float64))
    point = loss.zeros(tied).on(np.array([1, 3, 6, 11] if tied else [1, 4, 6, 11, 12]))
    return loss, point.with_vector(0.2 * rng.normal(size=point.vector.size))


def gradient_of(loss, point):
    return loss.evaluate(point).gradient(point.index)


@pytest.mark.parametrize("name", BASES)
@pytest.mark.parametrize(("tied", "gaps"), [(True, False), (False, True)])
def test_gradients_match_finite_differences(name, tied, gaps):
    loss, point = random_point(make_basis(name), tied, gaps)
    for direction in np.random.default_rng(2).normal(size=(3, point.vector.size)):
        up, down = (loss.evaluate(point.with_vector(point.vector + h * direction)) for h in (1e-6, -1e-6))
        assert gradient_of(loss, point) @ direction == pytest.approx((up.value - down.value) / 2e-6, abs=1e-5)
    norms = loss.evaluate(point).gradient_norms.ravel()[point.pairs]
    assert np.allclose(norms, point.with_vector(gradient_of(loss, point)).norms)


@pytest.mark.parametrize("tied", [True, False])
def test_the_curvature_is_the_hessian_where_no_edge_acts(tied):
    loss, point = random_point(Fourier(8), tied, centre=False)
    direction = point.vector.copy()
    point.edge[:] = 0
    up, down = (gradient_of(loss, point.with_vector(point.vector + h * direction)) for h in (1e-5, -1e-5))
    assert np.allclose(
        loss.evaluate(point).curvature(point.index, None)(direction), (up - down) / 2e-5, atol=1e-4
    )


@pytest.mark.parametrize("penalize_nodes", [False, True])
def test_a_small_fit_matches_a_slow_solution_of_the_same_objective(penalize_nodes):
    values, lam = chain(80, 4, link=u_shaped), 0.22
    waves = np.arange(1, 3) * np.pi
    data = np.cos(((rankdata(values, axis=0) - 0.5) / 80)[:, :, None] * waves)
    nodes, weights = np.polynomial.legendre.leggauss(40)
    grid, pairs = np.cos((nodes[:, None] + 1) / 2 * waves), list(combinations(range(4), 2))

    def objective(vector, smoothing):
        node, blocks = vector[:8].reshape(4, 2), vector[8:].reshape(6, 2, 2)
        fields = np.tile(node, (80, 1, 1))
        for (s, t), block in zip(pairs, blocks, strict=True):
            fields[:, s] += data[:, t] @ block.T
            fields[:, t] += data[:, s] @ block
        loss = (logsumexp(fields @ grid.T, b=weights, axis=2).sum() - (fields * data).sum()) / 80
        groups = [*blocks, *node] if penalize_nodes else blocks
        return loss + lam * sum(np.sqrt(np.square(group).sum() + smoothing) for group in groups)

    vector = np.zeros(32)
    for smoothing in (1e-3, 1e-7):
        vector = minimize(objective, vector, args=(smoothing,), method="BFGS").x
    expected = np.linalg.norm(vector[8:].reshape(6, 4), axis=1)
    network = adefgm.fit(values, basis=Cosine(2), lam=lam, penalize_nodes=penalize_nodes)
    assert network.converged
    assert 0 < network.n_edges < 6
    assert np.allclose(network.strength[np.triu_indices(4, 1)], expected, atol=0.02)


def test_the_path_starts_at_the_smallest_penalty_that_empties_the_graph():
    values = chain(150, 6, link=u_shaped)
    for options in (
        {},
        {"basis": "fourier", "penalize_nodes": True},
        {"estimator": "nodewise", "rule": "or"},
    ):
        path = adefgm.fit_path(values, n_lambdas=2, min_ratio=0.95, **options)
        assert path[0].n_edges == 0
        assert path[1].n_edges > 0


@pytest.mark.parametrize("basis", [Cosine(2), Fourier(8), make_basis("polynomial")])
def test_doubling_the_quadrature_nodes_leaves_the_graph_as_it_is(basis, monkeypatch):
    returns = load_stocks().table.iloc[:, ::20]
    coarse = adefgm.fit_path(returns, basis=basis, n_lambdas=4, min_ratio=0.3)[-1]
    monkeypatch.setattr(type(basis), "n_quadrature_nodes", 2 * coarse.model.n_nodes)
    fine = adefgm.fit_path(returns, basis=basis, n_lambdas=4, min_ratio=0.3)[-1]
    assert coarse.n_edges > 40
    assert (fine.adjacency == coarse.adjacency).all()


def test_sharp_conditionals_get_more_nodes_and_still_integrate_to_one():
    values = chain(300, 2, link=lambda parent, noise: parent + 0.1 * noise)
    model = adefgm.fit(values, basis="product", lam=0.002).model
    assert model.n_nodes > Product().n_quadrature_nodes
    axis = model.encoding.axes[1]
    length = np.ptp(axis.domain) * values[:, 1].std()
    total = quad(
        lambda y: np.exp(model.log_conditionals(np.array([[0.3, y]]))[0, 1]) / length, -1, 1.5, epsabs=1e-3
    )
    assert total[0] == pytest.approx(1, abs=0.01)


def test_nodewise_products_on_binary_data_are_l1_logistic_regressions():
    values, lam = (chain(400, 6) > 0.2).astype(float), 0.02
    fitted = adefgm.fit(values, estimator="nodewise", basis="product", lam=lam).model.coefficients
    slopes = np.zeros((6, 6))
    slopes[fitted.ends] = fitted.edge
    assert 8 < np.count_nonzero(slopes) < 30
    for s in range(6):
        peer = LogisticRegression(l1_ratio=1, C=1 / (400 * lam), solver="saga", tol=1e-8, max_iter=5000)
        peer.fit(np.delete(values, s, axis=1), values[:, s])
        assert np.allclose(np.delete(slopes[s], s), peer.coef_[0], atol=0.01)


def test_the_monte_carlo_normaliser_approaches_quadrature():
    values, options = chain(200, 5, link=u_shaped), {"estimator": "nodewise", "basis": "cosine", "lam": 0.1}
    exact = adefgm.fit(values, **options).strength
    few, many = (
        np.abs(adefgm.fit(values, normaliser="monte-carlo", n_samples=m, **options).strength - exact).max()
        for m in (20, 5000)
    )
    assert many < min(few, 0.05 * exact.max())


@pytest.mark.parametrize("estimator", ["pseudolikelihood", "nodewise"])
def test_the_cosine_model_is_ranked_almost_perfectly(estimator):
    simulation = simulate(p=150, n=200, probability=0.02)
    path = adefgm.fit_path(simulation.table, estimator=estimator, basis=Fourier(8, period=10), n_lambdas=10)
    assert all(network.converged for network in path)
    assert max(ranking_curves(net, simulation.adjacency).f_score.max() for net in path) >= 0.93
