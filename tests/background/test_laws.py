"""What carries no information changes nothing, and nothing comes from nothing, on real tables."""

import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm.datasets import default_tickers, load_penguins, load_stocks
from adefgm.sklearn import GraphicalModel
from benchmarks.laws import CHANGES, moved, unrelated

TABLES = {
    "penguins": lambda: load_penguins().table,
    "stocks": lambda: load_stocks(default_tickers()[::3]).table,
}


@pytest.mark.parametrize("name", TABLES)
def test_what_carries_no_information_moves_few_links(name):
    table = TABLES[name]()
    network = adefgm.fit(table)
    assert network.n_edges > 10
    shares = {
        what: moved(network, adefgm.fit(change(table, np.random.default_rng(0))))
        for what, change in CHANGES.items()
    }
    assert max(shares.values()) <= 0.15, shares


@pytest.mark.parametrize("name", TABLES)
def test_columns_that_are_shuffled_or_turned_on_their_own_have_no_links(name):
    assert adefgm.fit(unrelated(TABLES[name](), np.random.default_rng(0))).n_edges <= 1


def test_a_short_column_leaves_the_covariance_alone():
    table = load_stocks(default_tickers()[:12]).table
    cut = table.assign(new=pd.Series(np.random.default_rng(0).normal(size=15), table.index[-15:]))
    before, after = (GraphicalModel("glasso").fit(each).covariance_[:12, :12] for each in (table, cut))
    assert after == pytest.approx(before, rel=0.1)
