import os
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import pytest
import requests
import yfinance
from fake_yahoo import SILENCE, fake_yahoo

from adefgm.datasets import load_stocks, load_yahoo, price_cache, yahoo_client
from adefgm.datasets.yahoo import download, parse_tickers
from adefgm.datasets.yahoo_client import Failure
from adefgm.errors import DataError

SPRING = ("2020-02-03", "2020-04-30")


@pytest.fixture
def yahoo(tmp_path):
    with fake_yahoo(tmp_path) as session:
        yield session


def test_returns_are_adjusted_in_the_order_asked_with_both_dates_included(yahoo):
    expected = np.log(yahoo.prices.loc[SPRING[0] : SPRING[1], ["JPM", "AAPL"]]).diff().iloc[1:]
    table = load_yahoo("jpm, AAPL\nJPM", *SPRING).table
    assert (list(table.columns), list(table.index)) == (["JPM", "AAPL"], list(expected.index))
    np.testing.assert_allclose(table, expected)


def test_markets_in_different_time_zones_are_steered_to_weekly_returns(yahoo):
    assert "Weekly returns" in " ".join(load_yahoo("JPM VOD.L", *SPRING).notes)
    weekly = load_yahoo("JPM VOD.L", *SPRING, weekly=True)
    fridays = yahoo.prices.loc[["2020-02-07", "2020-02-14"], "VOD.L"].to_numpy()
    assert weekly.table.loc["2020-02-14", "VOD.L"] == pytest.approx(np.log(fridays[1] / fridays[0]))
    assert weekly.notes == ()


@pytest.mark.parametrize("tickers", ["JPM 7203.T", "AAPL JPM NEWCO VOD.L 7203.T", "JPM VOD.L 7203.T BHP.AX"])
def test_every_return_of_a_row_spans_the_same_days_whatever_the_holidays(yahoo, tickers):
    holidays = {
        "": ["02-17", "04-10"],
        "L": ["04-10", "04-13"],
        "T": ["02-11", "02-24", "03-20", "04-29"],
        "AX": ["04-10", "04-13", "04-27"],
    }
    prices = yahoo.prices.assign(
        **{"7203.T": yahoo.prices.FUND, "BHP.AX": yahoo.prices.FUND[::-1].to_numpy()}
    )
    for ticker in prices:
        prices.loc[[f"2020-{day}" for day in holidays[ticker.partition(".")[2]]], ticker] = np.nan
    yahoo.prices = prices
    table = load_yahoo(tickers, *SPRING).table
    closes = prices.loc[[pd.Timestamp(SPRING[0]), *table.index], tickers.split()]
    np.testing.assert_allclose(table, np.log(closes / closes.shift()).iloc[1:])
    assert set(prices.loc["2020-02-04" : SPRING[1], tickers.split()].dropna().index) <= set(table.index)
    assert not (table == 0).any(axis=None)


def test_sectors_come_from_the_bundle_first_in_one_spelling(yahoo):
    yahoo.sectors["JPM"] = "Energy"
    groups = load_yahoo("NEWCO AAPL JPM FUND", *SPRING).groups
    assert groups == {
        "AAPL": "Information Technology",
        "NEWCO": "Information Technology",
        "JPM": "Financials",
    }


@pytest.mark.parametrize(
    ("trouble", "failure"),
    [(429, Failure.RATE_LIMIT), (503, Failure.OUTAGE), (requests.ConnectionError(), Failure.OFFLINE)],
)
def test_failures_are_told_apart_and_never_remembered(yahoo, trouble, failure):
    download("AAPL JPM", *SPRING)
    yahoo.trouble["NEWCO"] = trouble
    fetched = download("AAPL JPM NEWCO", *SPRING)
    assert fetched.failures == {"NEWCO": failure}
    assert list(fetched.dataset().table.columns) == ["AAPL", "JPM"]
    assert "'NEWCO'" in fetched.dataset().notes[0]
    yahoo.trouble.clear()
    assert download("AAPL JPM NEWCO", *SPRING).failures == {}


def test_an_unknown_ticker_differs_from_an_empty_range_and_a_share_class_gets_a_hint(yahoo):
    yahoo.prices.loc[:"2020-05-31", "NEWCO"] = np.nan
    fetched = download("AAPL JPM BRK.B BF.B NOPE.L NEWCO", *SPRING)
    assert fetched.failures == {
        "BRK.B": Failure.UNKNOWN,
        "BF.B": Failure.NO_PRICES,
        "NOPE.L": Failure.UNKNOWN,
        "NEWCO": Failure.NO_PRICES,
    }
    assert fetched.problems[2:] == ["Yahoo writes BRK.B as BRK-B.", "Yahoo writes BF.B as BF-B."]


@pytest.mark.parametrize(
    ("trouble", "words"),
    [(429, "rate limit"), (503, "unreadable"), (requests.ConnectionError(), "No connection")],
)
def test_a_hopeless_download_stops_early(yahoo, trouble, words):
    yahoo.trouble["*"] = trouble
    with pytest.raises(DataError, match=words):
        load_yahoo([f"T{number}" for number in range(100)], *SPRING)
    assert len({ticker for ticker in yahoo.asked if ticker.startswith("T")}) < 15


def test_scattered_timeouts_cost_only_the_tickers_that_time_out_again(yahoo):
    tickers = yahoo.add_stocks(100)
    yahoo.trouble = {ticker: requests.Timeout() for ticker in tickers[3:43:8]}
    yahoo.trouble |= {ticker: [requests.Timeout()] for ticker in tickers[50::10]}
    fetched = download(tickers, *SPRING)
    assert fetched.failures == dict.fromkeys(tickers[3:43:8], Failure.OFFLINE)
    assert (len(fetched.histories), fetched.without_sector) == (95, ())


def test_one_unreadable_reply_is_asked_for_again(yahoo):
    download("AAPL JPM", *SPRING)
    yahoo.trouble["FUND"] = [503, 503]  # yfinance repeats each failed request once by itself.
    assert download("AAPL JPM FUND", *SPRING).failures == {}


def test_a_silent_firewall_is_reported_without_waiting_for_the_requests(yahoo, monkeypatch):
    monkeypatch.setattr(yahoo_client, "_MOST_SILENT_SECONDS", 0.2)
    yahoo.trouble["*"] = SILENCE
    with pytest.raises(DataError, match="No connection"):
        load_yahoo(yahoo.add_stocks(20), *SPRING)


def test_a_download_that_hangs_holds_up_nobody_else(yahoo):
    download("AAPL JPM", *SPRING)
    yahoo.trouble["NEWCO"] = SILENCE
    with ThreadPoolExecutor() as visitors:
        hanging = visitors.submit(download, "NEWCO JPM", *SPRING)
        assert yahoo.silent.wait(30)
        assert list(download("AAPL JPM FUND", *SPRING).histories) == ["AAPL", "JPM", "FUND"]
        assert not hanging.done()
        yahoo.closing.set()
    assert hanging.result().failures == {"NEWCO": Failure.OFFLINE}
    assert yfinance.config.debug.hide_exceptions


@pytest.mark.parametrize("trouble", [429, 503, requests.Timeout()])
def test_a_failed_sector_look_up_is_named_and_asked_again(yahoo, trouble):
    yahoo.trouble["sectors"] = trouble
    dataset = load_yahoo("AAPL JPM NEWCO", *SPRING)
    assert list(dataset.table.columns) == ["AAPL", "JPM", "NEWCO"]
    assert "sector of 'NEWCO' could not be looked up" in dataset.notes[0]
    yahoo.trouble.clear()
    dataset = load_yahoo("AAPL JPM NEWCO FUND", *SPRING)
    assert (dataset.groups["NEWCO"], dataset.notes) == ("Information Technology", ())


def test_a_ticker_gets_the_company_that_has_it_today(yahoo):
    yahoo.prices = yahoo.prices.rename(columns={"NEWCO": "S", "FUND": "AMT"})
    yahoo.sectors["S"] = "Technology"
    dataset = load_yahoo("S AMT", *SPRING)
    assert dataset.groups == {"S": "Technology", "AMT": "Real Estate"}
    assert dataset.labels == {"AMT": "American Tower"}


@pytest.mark.parametrize(
    ("now", "end", "last_day", "last_week"),
    [
        ("2020-06-17 11:00", "2020-06-17", "2020-06-16", "2020-06-12"),
        ("2020-06-19 15:00", "2020-06-30", "2020-06-18", "2020-06-12"),
        ("2020-06-20 09:00", "2020-06-20", "2020-06-19", "2020-06-19"),
        ("2020-07-01 09:00", "2020-06-17", "2020-06-17", "2020-06-12"),
    ],
)
def test_an_unfinished_day_or_week_is_left_out(yahoo, monkeypatch, now, end, last_day, last_week):
    yahoo.prices = yahoo.prices.loc[:now]
    monkeypatch.setattr("time.time", pd.Timestamp(now, tz="America/New_York").timestamp)
    for weekly, last in ((False, last_day), (True, last_week)):
        assert load_yahoo("AAPL JPM", "2020-01-01", end, weekly).table.index[-1] == pd.Timestamp(last)


def test_cached_prices_serve_a_narrower_range_without_a_request(yahoo):
    whole = load_yahoo("AAPL NEWCO", *SPRING)
    yahoo.asked.clear()
    part = load_yahoo("AAPL NEWCO", "2020-03-02", "2020-03-31")
    assert yahoo.asked == []
    assert part.table.equals(whole.table.loc["2020-03-03":"2020-03-31"])
    assert part.groups == whole.groups


def test_prices_adjusted_at_different_times_are_not_spliced(yahoo):
    load_yahoo("AAPL JPM", *SPRING)
    yahoo.prices["AAPL"] /= 4
    table = load_yahoo("AAPL JPM", "2020-01-01", "2020-06-30").table
    np.testing.assert_allclose(table["AAPL"], np.log(yahoo.prices["AAPL"]).diff().iloc[1:])


def test_a_range_that_was_still_open_expires():
    noon = np.datetime64("2020-03-02T12:00").astype("datetime64[s]").astype(float)
    history = price_cache.History("2020-01-01", "2020-03-02", noon, {}, "UTC")
    assert history.covers(date(2020, 1, 1), date(2020, 2, 1))
    assert not history.covers(date(2020, 1, 1), date(2020, 3, 2))


def test_the_disk_cache_is_bounded(yahoo, monkeypatch, tmp_path):
    monkeypatch.setattr(price_cache, "_MOST_FILES", 2)
    download("AAPL JPM FUND", *SPRING)
    assert len(list((tmp_path / "prices").iterdir())) == 2


def test_a_ticker_with_negative_prices_is_left_out_by_name(yahoo):
    yahoo.prices.loc["2020-03-02", "FUND"] = -1
    assert "Left out 'FUND': it has prices at or below zero." in load_yahoo("AAPL JPM FUND", *SPRING).notes


@pytest.mark.skipif(not os.environ.get("ADEFGM_LIVE_YAHOO"), reason="Set ADEFGM_LIVE_YAHOO=1 to ask Yahoo.")
def test_live_yahoo_agrees_with_the_bundled_prices(monkeypatch, tmp_path):
    monkeypatch.setattr(price_cache, "_folder", lambda: tmp_path)
    live = load_yahoo("AAPL JPM SHOP BF.B", "2020-07-31", "2020-09-30")  # Apple split on 31 August.
    bundled = load_stocks(["AAPL", "JPM"], "2020-08-03", "2020-09-30", panel="2016-2021").table
    np.testing.assert_allclose(live.table[["AAPL", "JPM"]], bundled, atol=0.002)
    assert live.groups["SHOP"] == "Information Technology"
    assert "Yahoo writes BF.B as BF-B." in live.notes


def test_only_tickers_reach_a_url():
    assert parse_tickers("['^gspc', 'eurusd=x']; $brk-b") == ("^GSPC", "EURUSD=X", "BRK-B")
    for text in ("AAPL ../x", "AAPL a?b", "AAPL"):
        with pytest.raises(DataError, match="ticker"):
            parse_tickers(text)
