from dataclasses import fields
from inspect import signature

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import adefgm
from adefgm.api import Options
from adefgm.datasets import load_penguins, load_stocks
from adefgm.explore.shock import shock
from adefgm.table.checking import screen_table

STOCKS = load_stocks(["JPM", "BAC", "XOM", "CVX", "KO"], end="2008-12-31")
SHUFFLED = STOCKS.table.reset_index().sample(frac=1, random_state=0).reset_index(drop=True)
AS_DAYS = SHUFFLED.assign(date=SHUFFLED["date"].dt.date)


def test_the_signatures_list_every_setting_with_its_default():
    defaults = {field.name: field.default for field in fields(adefgm.Settings)}
    assert Options.__optional_keys__ == defaults.keys()
    for function, absent in ((adefgm.fit, set()), (adefgm.fit_path, {"lam"})):
        listed = {name: parameter.default for name, parameter in signature(function).parameters.items()}
        assert {name for name, _ in defaults.items() - listed.items()} == absent


def test_the_second_argument_may_name_the_estimator():
    network = adefgm.fit(STOCKS, "glasso", lam=0.1)
    assert network.settings == adefgm.Settings("glasso", lam=0.1)
    with pytest.raises(adefgm.DataError, match="no estimator 'lasso'"):
        adefgm.fit(STOCKS, "lasso")
    with pytest.raises(adefgm.DataError, match=r"lam=0\.1"):
        adefgm.fit(STOCKS, 0.3)


def test_a_path_takes_a_members_settings_but_no_penalty():
    path = adefgm.fit_path(STOCKS, "glasso", n_lambdas=4)
    np.testing.assert_array_equal(adefgm.fit_path(STOCKS, path[2].settings).lambdas, path.lambdas)
    with pytest.raises(adefgm.DataError, match="takes no lam"):
        adefgm.fit_path(STOCKS, lam=0.1)


def test_a_bar_shows_only_when_asked_for(capsys):
    adefgm.fit(STOCKS, "glasso")
    assert capsys.readouterr() == ("", "")
    adefgm.fit(STOCKS, "glasso", progress=True)
    out, err = capsys.readouterr()
    assert out == "" and "Fitting" in err


@pytest.mark.parametrize(
    "table",
    [
        SHUFFLED,
        AS_DAYS,
        pl.from_pandas(SHUFFLED),
        pl.from_pandas(AS_DAYS).lazy(),
        pa.Table.from_pandas(AS_DAYS),
        SHUFFLED.convert_dtypes(dtype_backend="pyarrow"),
    ],
    ids=["pandas", "days", "polars", "lazy", "arrow", "pandas on arrow"],
)
def test_any_table_keeps_its_names_and_is_ordered_by_its_dates(table):
    network, expected = adefgm.fit(table, "glasso"), adefgm.fit(STOCKS.table, "glasso")
    assert network.background.timed
    assert list(network.rows.index) == list(STOCKS.table.index)
    pd.testing.assert_frame_equal(network.edges(), expected.edges())


def test_a_shock_takes_the_table_that_was_fitted():
    table = pl.from_pandas(SHUFFLED)
    network = adefgm.fit(table)
    draws = [shock(each, network, {"JPM": -0.05}, as_of="2008-06-30").draws for each in (table, STOCKS)]
    pd.testing.assert_frame_equal(*draws)


def test_polars_categories_and_gaps_are_those_of_pandas():
    penguins = load_penguins().table
    text = pl.from_pandas(penguins).with_columns(pl.col("sex").cast(pl.String))
    pd.testing.assert_frame_equal(screen_table(text)[0], screen_table(penguins)[0])


@pytest.mark.parametrize(
    ("table", "kinds"),
    [
        (SHUFFLED, {"date": "ignore"}),
        (SHUFFLED.assign(born=SHUFFLED["date"][::-1].array), {}),
    ],
    ids=["ignored", "two of them"],
)
def test_dates_that_give_no_order_are_left_out(table, kinds):
    checked, left_out = screen_table(table, kinds)
    assert "date" in left_out and checked.index.equals(SHUFFLED.index)


def test_an_unknown_keyword_is_named_with_the_nearest_option():
    with pytest.raises(adefgm.DataError, match=r"no option 'adjust'\. Did you mean adjust_for"):
        adefgm.fit([[1, 2]], adjust="age")
