"""An HTTP session that answers as Yahoo does, so that yfinance's own code runs without a network."""

import json
from contextlib import contextmanager
from urllib.parse import urlsplit

import curl_cffi.requests
import numpy as np
import pandas as pd
import pytest
import requests
import yfinance

from adefgm.datasets import price_cache

DAYS = pd.bdate_range("2020-01-01", "2020-06-30")


class FakeYahoo(requests.Session):
    def __init__(self):
        super().__init__()
        walks = np.random.default_rng(0).normal(0, 0.02, (len(DAYS), 5)).cumsum(axis=0)
        self.prices = pd.DataFrame(100 * np.exp(walks), DAYS, ["AAPL", "JPM", "NEWCO", "FUND", "VOD.L"])
        self.sectors = {"NEWCO": "Technology"}
        self.trouble = {}
        """Ticker, or "*" for every request, to an HTTP status or an exception."""
        self.asked = []

    def request(self, method, url, params=None, **_):
        path, params = urlsplit(url).path, params or {}
        ticker = params.get("symbols") or path.rpartition("/")[2]
        self.asked.append(ticker)
        trouble = self.trouble.get(ticker) or self.trouble.get("*")
        if isinstance(trouble, Exception):
            raise trouble
        status, body = (trouble, "<html>Sorry</html>") if trouble else self._answer(path, ticker, params)
        response = requests.Response()
        response.status_code, response.url, response.encoding = status, url, "utf-8"
        response._content = (body if isinstance(body, str) else json.dumps(body)).encode()
        return response

    def _answer(self, path, ticker, params):
        if "/chart/" in path and ticker in self.prices:
            return 200, {"chart": {"result": [self._chart(ticker, params)], "error": None}}
        if "/chart/" in path:
            error = {"code": "Not Found", "description": "No data found, symbol may be delisted"}
            return 404, {"chart": {"result": None, "error": error}}
        if "/quoteSummary/" in path:
            return 200, {"quoteSummary": {"result": [{"assetProfile": {"sector": self.sectors.get(ticker)}}]}}
        if path.endswith("/quote"):
            return 200, {"quoteResponse": {"result": []}}
        if "/timeseries/" in path:
            return 200, {"timeseries": {"result": [{}], "error": None}}
        return 200, "crumb"

    def _chart(self, ticker, params):
        zone = "Europe/London" if ticker.endswith(".L") else "America/New_York"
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
    session = FakeYahoo()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(curl_cffi.requests.Session, "request", lambda *_, **__: pytest.fail("A real request."))
        patch.setattr(price_cache, "_folder", lambda: folder / "prices")
        yfinance.set_tz_cache_location(str(folder / "yfinance"))
        patch.setattr(yfinance.data.YfData(), "_session", session)
        yield session
