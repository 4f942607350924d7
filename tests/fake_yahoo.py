"""An HTTP session that answers as Yahoo does, so that yfinance's own code runs without a network."""

import json
import threading
from contextlib import contextmanager
from multiprocessing.dummy import DummyProcess
from urllib.parse import urlsplit

import curl_cffi.requests
import numpy as np
import pandas as pd
import pytest
import requests
import yfinance

from adefgm.datasets import price_cache

DAYS = pd.bdate_range("2020-01-01", "2020-06-30")
ZONES = {"L": "Europe/London", "T": "Asia/Tokyo", "AX": "Australia/Sydney", "TO": "America/Toronto"}
SILENCE = object()
"""No reply for as long as the fake lasts, as behind a firewall that drops packets."""


class FakeYahoo(requests.Session):
    def __init__(self):
        super().__init__()
        walks = np.random.default_rng(0).normal(0, 0.02, (len(DAYS), 5)).cumsum(axis=0)
        self.prices = pd.DataFrame(100 * np.exp(walks), DAYS, ["AAPL", "JPM", "NEWCO", "FUND", "VOD.L"])
        self.sectors = {"NEWCO": "Technology"}
        self.trouble = {}
        """Ticker, "sectors" or "*" for every request, to an HTTP status, an exception or SILENCE.

        A list of those is used up a request at a time.
        """
        self.closing = threading.Event()
        self.silent = threading.Event()
        self.asked = []

    def add_stocks(self, n):
        """List n more stocks, and return their tickers."""
        tickers = [f"T{number}" for number in range(n)]
        walks = np.random.default_rng(1).normal(0, 0.02, (len(DAYS), n)).cumsum(axis=0)
        self.prices = self.prices.join(pd.DataFrame(100 * np.exp(walks), DAYS, tickers))
        return tickers

    def request(self, method, url, params=None, **_):
        path, params = urlsplit(url).path, params or {}
        ticker = params.get("symbols") or path.rpartition("/")[2]
        self.asked.append(ticker)
        trouble = self.trouble.get(ticker) or self.trouble.get("*")
        if "/quoteSummary/" in path:
            trouble = trouble or self.trouble.get("sectors")
        if isinstance(trouble, list):
            trouble = trouble.pop()
        if trouble is SILENCE:
            self.silent.set()
            self.closing.wait()
            raise requests.Timeout
        if isinstance(trouble, Exception):
            raise trouble
        status, body = (trouble, "<html>Sorry</html>") if trouble else self._answer(path, ticker, params)
        response = requests.Response()
        response.status_code, response.url, response.encoding = status, url, "utf-8"
        response._content = (body if isinstance(body, str) else json.dumps(body)).encode()
        return response

    def _answer(self, path, ticker, params):
        if "/chart/" in path and ticker == "BF.B":  # Yahoo knows the symbol, but has no prices under it.
            chart = self._chart("JPM", params) | {"timestamp": [], "indicators": {"quote": [{}]}}
            return 200, {"chart": {"result": [chart], "error": None}}
        if "/chart/" in path and ticker in self.prices:
            return 200, {"chart": {"result": [self._chart(ticker, params)], "error": None}}
        if "/chart/" in path:
            error = {"code": "Not Found", "description": "No data found, symbol may be delisted"}
            return 404, {"chart": {"result": None, "error": error}}
        if "/quoteSummary/" in path and ticker == "FUND":
            return 404, {"quoteSummary": {"result": None, "error": {"code": "Not Found"}}}
        if "/quoteSummary/" in path:
            return 200, {"quoteSummary": {"result": [{"assetProfile": {"sector": self.sectors.get(ticker)}}]}}
        if path.endswith("/quote"):
            return 200, {"quoteResponse": {"result": []}}
        if "/timeseries/" in path:
            return 200, {"timeseries": {"result": [{}], "error": None}}
        return 200, "crumb"

    def _chart(self, ticker, params):
        zone = ZONES.get(ticker.partition(".")[2], "America/New_York")
        adjusted = self.prices[ticker].dropna()
        stamps = (adjusted.index + pd.Timedelta(hours=10)).tz_localize(zone).as_unit("s").asi8
        wanted = (stamps >= params.get("period1", 0)) & (stamps < params.get("period2", np.inf))
        quote = dict.fromkeys(["open", "high", "low", "close"], (adjusted[wanted] + 7).tolist())
        quote["volume"] = [1_000] * wanted.sum()
        meta = {"currency": "USD", "instrumentType": "EQUITY", "exchangeTimezoneName": zone}
        return {
            "meta": meta | {"validRanges": ["1d"], "priceHint": 2},
            "timestamp": stamps[wanted].tolist(),
            "indicators": {
                "quote": [quote if wanted.any() else {}],
                "adjclose": [{"adjclose": adjusted[wanted].tolist()}],
            },
        }


@contextmanager
def fake_yahoo(folder):
    """Send all of yfinance's requests to a FakeYahoo, and keep every cache in `folder`."""
    session, threads = FakeYahoo(), set(threading.enumerate())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(curl_cffi.requests.Session, "request", lambda *_, **__: pytest.fail("A real request."))
        patch.setattr(price_cache, "_folder", lambda: folder / "prices")
        yfinance.set_tz_cache_location(str(folder / "yfinance"))
        patch.setattr(yfinance.data.YfData(), "_session", session)
        patch.setattr(yfinance.data.YfData(), "_crumb", None)
        try:
            yield session
        finally:  # A download leaves unanswered requests behind, and none may outlive the fake.
            session.closing.set()
            for thread in set(threading.enumerate()) - threads:
                if isinstance(thread, DummyProcess):
                    thread.join()
