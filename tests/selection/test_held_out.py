import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm.selection.problem import prepare
from adefgm.simulate import simulate
from adefgm.simulate.backgrounds import remembered

TABLE = simulate("chain", "gaussian", p=6, n=600).table


def test_neither_the_basis_nor_the_background_sees_held_out_rows():
    rng, held_out = np.random.default_rng(0), np.arange(400, 600)
    other = TABLE.copy()
    other[400:] = simulate("chain", "u-shaped", p=6, n=200, strength=4).table.to_numpy()
    other[400:] *= np.exp(rng.standard_normal((200, 1)))
    plain, spoilt = (prepare(table, adefgm.Settings(select="holdout")) for table in (TABLE, other))
    assert (
        plain.estimator.settings.basis != spoilt.estimator.settings.basis or plain.settings != spoilt.settings
    )
    (one, _), (another, unseen) = plain.without(held_out), spoilt.without(held_out)
    assert one.settings.basis == another.settings.basis
    assert np.array_equal(one.values, another.values) and np.array_equal(unseen, other[400:])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(remembered(TABLE.to_numpy(), 0.97)),
        TABLE.cumsum(),
        pd.concat([TABLE[:120]] * 5).sample(frac=1, random_state=0),
    ],
    ids=["memory", "random walks", "repeated rows"],
)
def test_curves_get_no_credit_for_memory_or_repeats(table):
    assert adefgm.compare_nonlinearity(table).sentence.startswith("No")


def test_curves_get_no_credit_for_a_column_that_is_adjusted_for():
    rng = np.random.default_rng(0)
    age = rng.uniform(-2, 2, 600)
    table = TABLE.assign(
        X1=TABLE["X1"] + 3 * age, X6=TABLE["X6"] + 3 * age**2, site=rng.choice(list("abc"), 600)
    )
    assert adefgm.compare_nonlinearity(table).sentence.startswith("Yes")
    assert adefgm.compare_nonlinearity(table.assign(age=age), adjust_for=["age"]).sentence.startswith("No")
