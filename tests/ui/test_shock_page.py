import pytest
from page_runner import run_page

import adefgm
from adefgm.datasets import Dataset, load_stocks
from adefgm.explore.shock import shock

TICKERS = ["BAC", "CVX", "JPM", "KO", "PEP", "XOM"]
FEW_STOCKS = {"stocks": "By name", "tickers": TICKERS}
MARKUP = "**b** <a href='/x'>$x$</a>"


def own(table):
    return {"uploaded_dataset": Dataset(table, "Own"), "data": "Your own files"}


def said(app):
    return " ".join(
        element.value for kind in (app.markdown, app.caption, app.info, app.warning) for element in kind
    )


def test_a_shock_in_percent_is_the_librarys_in_the_tables_units():
    app = run_page("what_if", **FEW_STOCKS, at_JPM=-10.0)
    table = load_stocks(TICKERS).table
    draws = shock(table, adefgm.fit(table), {"JPM": -0.1}).draws
    assert "When JPM falls 10%, **BAC falls" in said(app)
    effects = app.dataframe[0].value.set_index("variable")
    assert effects["model_mean"]["BAC"] == pytest.approx(100 * draws["BAC"].mean())
    assert "association, not cause" in said(app)


def test_returns_that_are_already_in_percent_are_not_scaled_again():
    dataset = Dataset(100 * load_stocks(TICKERS).table, "Percent", is_returns=True)
    app = run_page("what_if", uploaded_dataset=dataset, data="Your own files", at_JPM=-8.0)
    assert -12 < app.dataframe[0].value.set_index("variable")["model_mean"]["BAC"] < -4
