import numpy as np
import pandas as pd
import pytest
from tables import as_rows, chain, chain_graph, u_shaped

import adefgm
from adefgm.bases import BASES, Basis, Copula, Cosine, Fourier, Kernel, Polynomial, Spline, make_basis
from adefgm.bases.encoding import encode
from adefgm.table.rows import Rows


@pytest.mark.parametrize("name", BASES)
def test_new_rows_get_the_features_that_were_learned(name):
    values = chain(100, 3)
    encoding = encode(make_basis(name), as_rows(values))
    assert np.allclose(encoding.features(values[7:9]), encoding.features(values)[:, 7:9], atol=1e-5)
    assert np.allclose(
        encoding.features(values.max(axis=0)[None] + 99), encoding.features(values.max(axis=0)[None])
    )


@pytest.mark.parametrize("name", sorted(set(BASES) - {"product"}))
def test_every_curved_basis_finds_a_u_shaped_chain(name):
    found = adefgm.fit(chain(400, 6, link=u_shaped), basis=name).adjacency
    assert found[chain_graph(6)].all()
    if name == "polynomial" and np.triu(found & ~chain_graph(6)).sum() == 1:
        pytest.xfail("what a cubic cannot fit of a flattening U leaks into a second neighbour")
    assert (found == chain_graph(6)).all()


def test_the_papers_basis_holds_the_papers_interaction():
    basis = Fourier(size=8, period=10)
    assert basis.pair_terms.shape == (8, 4, 4)
    x, y = np.random.default_rng(0).uniform(-5, 5, (2, 50))
    terms = np.einsum("nk,rkl,nl->nr", basis.features(x / 10), basis.pair_terms, basis.features(y / 10))
    assert np.allclose(terms[:, 0] + terms[:, 3], np.cos(np.pi * (x - y) / 5))


def test_a_kernel_term_is_the_centred_kernel():
    basis, ranks = Kernel(bandwidths=(0.3,), rank=8), (np.arange(200) + 0.5) / 200
    kernel = np.exp(-((ranks[:, None] - ranks) ** 2) / (2 * 0.3**2))
    kernel = kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
    features = basis.features(ranks)
    assert np.allclose(features @ basis.pair_terms[0] @ features.T, kernel / kernel.std(), atol=0.05)


@pytest.mark.parametrize("kind", [Cosine, Polynomial, Spline])
@pytest.mark.parametrize(("degree", "node_degree"), [(3, 1), (1, 4)])
def test_q_and_r_are_set_separately(kind, degree, node_degree):
    network = adefgm.fit(chain(100, 3), basis=kind(degree, node_degree), lam=0.1)
    assert network.converged
    assert network.model.coefficients.node.size == 3 * node_degree
    assert network.model.coefficients.edge.size == network.n_edges * degree**2 > 0


def test_few_values_are_summed_over_exactly():
    values = np.digitize(chain(300, 3), [-1, 0, 0.5, 1.5]).astype(float)
    model = adefgm.fit(values, lam=0.05).model
    rows = np.array([[1, level, 3] for level in range(5)], float)
    shares = np.bincount(values[:, 1].astype(int)) / 300
    assert np.exp(model.log_conditionals(rows)[:, 1]) @ shares == pytest.approx(1, abs=1e-5)


def test_a_basis_of_ones_own_works_and_a_lopsided_one_is_refused():
    class Extremes(Basis):
        def features(self, position):
            return np.stack([position - 0.5, np.abs(position - 0.5)], axis=-1)

    class Lopsided(Extremes):
        pair_terms = np.array([[[0.0, 1.0], [0.0, 0.0]]])

    values = chain(400, 5, link=u_shaped)
    assert (adefgm.fit(values, basis=Extremes()).adjacency == chain_graph(5)).all()
    with pytest.raises(adefgm.DataError, match="transpose"):
        adefgm.fit(values, basis=Lopsided())


def test_each_variable_has_only_the_pair_features_that_it_needs():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "number": rng.normal(size=300),
            "town": pd.Categorical(rng.choice(list("abcdefgh"), 300)),
            "yes": rng.integers(2, size=300),
            "constant": 1.0,
        }
    )
    rows = Rows.of(table)
    encoding = encode(Copula(3), rows, for_tests=True)
    matrix = encoding.pair_matrix(rows.values, float)
    assert np.diff(encoding.starts).tolist() == [3, 7, 1, 0]
    for own in np.split(matrix, encoding.starts[1:-1]):
        assert np.allclose(own @ own.T / 300, np.eye(len(own)))
