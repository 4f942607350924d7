import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

import adefgm
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.arrays import BLOCK_ROWS
from adefgm.bases import Copula
from adefgm.bases.axes import MOST_KNOTS, rank_axis
from adefgm.bases.encoding import encode
from adefgm.table.rows import Rows


def chain(n, p, slope=0.6):
    values = np.random.default_rng(0).normal(size=(n, p))
    for column in range(1, p):
        values[:, column] = slope * values[:, column - 1] + (1 - slope**2) ** 0.5 * values[:, column]
    return values


def test_blocks_add_up_to_the_loss_of_all_rows():
    values, rng = chain(2 * BLOCK_ROWS + 100, 3), np.random.default_rng(1)
    values[rng.random(values.shape) < 0.05] = np.nan
    encoding = encode(Copula(2), Rows.of(pd.DataFrame(values, columns=list("abc"))))
    loss = ConditionalLoss(encoding, values)
    point = loss.zeros().on(np.array([1, 5]))
    point = point.with_vector(rng.normal(0, 0.2, point.vector.size).astype(np.float32))
    slope, whole = loss.evaluate(point), loss.conditionals(point)
    assert slope.value == pytest.approx(-whole.log_density.sum(dtype=float) / len(values), abs=1e-5)
    assert slope.node_gradient == pytest.approx(whole.residuals.mean(axis=1), abs=1e-4)
    cross = whole.residuals[encoding.layout.pair_rows] @ loss.pair_features.T.astype(float)
    assert slope.cross == pytest.approx(cross / len(values), abs=1e-4)


def test_evaluating_a_long_table_takes_less_memory_than_the_table():
    values = chain(30 * BLOCK_ROWS, 4)
    loss = ConditionalLoss(encode(Copula(1), Rows.of(pd.DataFrame(values, columns=list("abcd")))), values)
    point = loss.zeros().on(np.array([1]))
    tracemalloc.start()
    loss.evaluate(point.with_vector(point.vector + 0.1)).gradient_norms.max()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2


def test_a_long_table_gives_the_true_links_and_effects():
    network = adefgm.fit(chain(4 * BLOCK_ROWS, 4))
    assert network.converged
    assert sorted(network.pairs.tolist()) == [[0, 1], [1, 2], [2, 3]]
    middle = network.edges().set_index("source").loc["x1", "effect"]
    assert middle == pytest.approx(0.6 / (1 + 0.6**2), abs=0.02)  # the partial correlation of an AR(1) chain


def test_an_axis_of_many_values_keeps_few_and_still_gives_their_ranks():
    column = np.random.default_rng(0).standard_cauchy(4 * MOST_KNOTS)
    axis = rank_axis(column)
    assert len(axis.values) < MOST_KNOTS
    assert np.abs(axis.position(column) * len(column) + 0.5 - rankdata(column)).max() < 5


def test_only_the_sharp_conditionals_get_more_quadrature_nodes():
    values = np.column_stack([chain(500, 2, slope=0.995), np.random.default_rng(1).normal(size=500)])
    model = adefgm.fit(values, basis=Copula(1), lam=0.001).model
    loss = ConditionalLoss(model.encoding, values)
    while loss.refine(model.coefficients):
        pass
    assert loss.rule_sizes[0] > loss.rule_sizes[2] == Copula(1).n_quadrature_nodes
