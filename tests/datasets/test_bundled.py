import numpy as np
import pytest

from adefgm.datasets import default_tickers, load_penguins, load_stocks, stock_directory
from adefgm.datasets.bundled import PANELS, listed_companies
from adefgm.errors import DataError


@pytest.mark.parametrize(("panel", "shape"), [("2008-2012", (1183, 431)), ("2016-2021", (1334, 485))])
def test_a_panel_is_complete_and_spans_its_stated_days(panel, shape):
    stocks = load_stocks(panel=panel)
    assert stocks.table.shape == shape
    assert np.isfinite(stocks.table).all(axis=None)
    assert list(stocks.table.index.date[[0, -1]]) == [PANELS[panel].first_day, PANELS[panel].last_day]
    assert list(stocks.groups) == list(stocks.labels) == list(stocks.table.columns)
    assert stock_directory(panel).loc[default_tickers(panel), "sector"].value_counts().max() == 10


def test_the_recent_panel_has_the_oil_crash_and_its_code_rebuilds_it():
    stocks = load_stocks(["OXY", "TSLA"], "2020-01-01", panel="2016-2021")
    assert np.expm1(stocks.table.loc["2020-03-09", "OXY"]) == pytest.approx(-0.51, abs=0.02)
    names = {}
    exec(stocks.code, names)
    assert names["table"].equals(stocks.table)


@pytest.mark.parametrize("arguments", [{"panel": "2020"}, {"start": "2020-01-01"}])
def test_years_that_are_not_there_name_the_panels(arguments):
    with pytest.raises(DataError, match="2016-2021"):
        load_stocks(**arguments)


def test_tickers_may_be_one_text_and_a_mistyped_date_is_named():
    assert list(load_stocks("JPM BAC").table) == ["JPM", "BAC"]
    with pytest.raises(DataError, match="'2009-02-30' is no date"):
        load_stocks(end="2009-02-30")


def test_a_ticker_means_the_company_of_its_time():
    tickers = ["S", "AMT", "brk-b"]
    assert "Sprint" in listed_companies(tickers, 2010).loc["S", "company"]
    for year in (2024, None):
        sectors = listed_companies(tickers, year)["sector"].to_dict()
        assert sectors == {"AMT": "Real Estate", "brk-b": "Financials"}


def test_the_penguins_have_unordered_categories_and_keep_their_gaps():
    table = load_penguins().table
    categories = table.select_dtypes("category")
    assert list(categories) == ["species", "island", "sex"]
    assert not any(kind.ordered for kind in categories.dtypes)
    assert table["species"].value_counts().to_dict() == {"Adelie": 152, "Gentoo": 124, "Chinstrap": 68}
    assert table.select_dtypes(float).shape == (344, 5)
    assert table["sex"].isna().sum() == 11
