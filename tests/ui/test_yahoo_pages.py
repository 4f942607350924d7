"""Downloaded prices on the pages, through yfinance and the fake Yahoo."""

import re
from datetime import date

import numpy as np
import pytest
from fake_yahoo import DAYS, fake_yahoo
from page_runner import run_page

from adefgm.datasets import load_stocks

CHOICE = {"data": "Yahoo Finance", "yahoo_from": date(2020, 1, 1), "yahoo_to": date(2020, 6, 30)}


@pytest.fixture
def yahoo(tmp_path):
    """Real prices of the crash of 2020, with holidays and one late listing."""
    returns = load_stocks(["JPM", "BAC", "XOM", "CVX", "C"], DAYS[0], DAYS[-1], panel="2016-2021").table
    with fake_yahoo(tmp_path) as session:
        session.prices = 100 * np.exp(returns.cumsum()).rename(columns={"C": "NEWCO"})
        session.prices.loc[:"2020-02-01", "NEWCO"] = np.nan
        yield session


@pytest.mark.parametrize("weekly", [False, True])
def test_what_if_answers_on_a_download_with_a_late_listing_and_a_failure(yahoo, weekly):
    app = run_page("what_if", **CHOICE, symbols="JPM BAC XOM CVX NEWCO NOPE", weekly=weekly, at_JPM=-8.0)
    said = " ".join(element.value for element in app.main.markdown)
    assert "JPM falls 8%" in said
    assert re.search(r"(BAC|NEWCO) falls \d", said)
    assert "NOPE" in app.sidebar.warning[0].value


def test_a_failed_sector_look_up_can_be_tried_again(yahoo):
    yahoo.trouble["sectors"] = 503
    app = run_page("what_if", **CHOICE, symbols="JPM BAC NEWCO")
    assert "could not be looked up" in app.sidebar.warning[0].value
    yahoo.trouble.clear()
    next(button for button in app.button if button.label == "Try again").click().run()
    assert not app.exception
    assert not app.sidebar.warning


def test_the_default_dates_are_written_to_the_address(yahoo):
    app = run_page("what_if", data="Yahoo Finance")
    assert str(app.date_input(key="yahoo_to").value) in app.query_params["yahoo_to"]
    assert str(app.date_input(key="yahoo_from").value) in app.query_params["yahoo_from"]
