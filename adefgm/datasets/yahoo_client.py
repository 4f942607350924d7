"""The requests to Yahoo, through yfinance: one ticker at a time, the only route on which it raises errors."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, timedelta
from enum import Enum

from adefgm.datasets import price_cache
from adefgm.datasets.price_cache import History
from adefgm.progress import Progress

_THREADS = 4
_OUTAGES_BEFORE_GIVING_UP = 5
# yfinance's session, memory of replies and error switch are shared by the whole process.
_YFINANCE = threading.Lock()


class Failure(Enum):
    """Why a ticker has no prices, worded to stand before a list of tickers."""

    UNKNOWN = "Yahoo does not know {}. Check the spelling; delisted and renamed stocks are gone."
    NO_PRICES = "Yahoo has no prices for {} between these dates."
    RATE_LIMIT = "Yahoo's rate limit stopped the download of {}. Wait a few minutes and try again."
    OFFLINE = "No connection to Yahoo for {}. Check the network, or use the bundled stocks or a file."
    OUTAGE = "Yahoo's reply for {} was unreadable. Try again later."


def fetch_histories(
    tickers: Sequence[str], start: date, end: date, need_sector: Collection[str], progress: Progress
) -> dict[str, History | Failure]:
    """Each ticker's adjusted closes, covering at least `start` to `end`, from the disk or from Yahoo."""
    import yfinance as yf  # slow to import, and most visits never need it

    client = _Client(start, end)
    results: dict[str, History | Failure] = {}
    steps = len(tickers) + len(need_sector)
    with _YFINANCE:
        yf.data.YfData.cache_get.cache_clear()  # It remembers error replies too.
        was_hiding, yf.config.debug.hide_exceptions = yf.config.debug.hide_exceptions, False
        pool = ThreadPoolExecutor(_THREADS)
        try:
            for ticker, result in zip(tickers, pool.map(client.history, tickers), strict=True):
                results[ticker] = result
                progress(len(results) / steps)
            # Sectors come last, so that they never use up the requests that prices need.
            asked = [ticker for ticker in need_sector if isinstance(results[ticker], History)]
            for done, result in enumerate(pool.map(client.add_sector, asked, [results[t] for t in asked])):
                results[asked[done]] = result
                progress((len(tickers) + done + 1) / steps)
        finally:
            pool.shutdown(cancel_futures=True)
            yf.config.debug.hide_exceptions = was_hiding
    price_cache.prune()
    return results


class _Client:
    """Stops asking once Yahoo has said to, or is plainly out of reach. The cache still answers then."""

    def __init__(self, start: date, end: date) -> None:
        self.start, self.end = start, end
        self.failures: Counter[Failure] = Counter()

    def history(self, ticker: str) -> History | Failure:
        import yfinance as yf

        cached = price_cache.load(ticker)
        if cached and cached.covers(self.start, self.end):
            return cached
        if reason := self._reason_to_stop():
            return reason
        start, end = self.start, self.end
        if cached:  # Ask again for the old days too, so that one reply covers both ranges.
            start, end = (
                min(start, date.fromisoformat(cached.start)),
                max(end, date.fromisoformat(cached.end)),
            )
        try:
            after_end = end + timedelta(days=1)
            reply = yf.Ticker(ticker).history(
                start=str(start), end=str(after_end), auto_adjust=True, actions=False
            )
        except Exception as error:  # yfinance passes on whatever its HTTP and JSON libraries raise.
            return self._count(error)
        closes = {f"{day:%Y-%m-%d}": close for day, close in reply["Close"].dropna().items()}
        if not closes:
            return Failure.NO_PRICES
        history = History(str(start), str(end), time.time(), closes, str(reply.index.tz))
        if cached:
            history = replace(history, sector=cached.sector, company=cached.company)
        price_cache.store(ticker, history)
        return history

    def add_sector(self, ticker: str, history: History) -> History:
        import yfinance as yf

        if history.sector is not None or self._reason_to_stop():
            return history
        try:
            info = yf.Ticker(ticker).info
        except Exception as error:
            self._count(error)
            return history
        history = replace(history, sector=info.get("sector") or "", company=info.get("shortName") or "")
        price_cache.store(ticker, history)
        return history

    def _count(self, error: Exception) -> Failure:
        failure = _classify(error)
        self.failures[failure] += 1
        return failure

    def _reason_to_stop(self) -> Failure | None:
        if self.failures[Failure.RATE_LIMIT]:
            return Failure.RATE_LIMIT
        return Failure.OFFLINE if self.failures[Failure.OFFLINE] >= _OUTAGES_BEFORE_GIVING_UP else None


def _classify(error: Exception) -> Failure:
    from yfinance import exceptions

    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, exceptions.YFRateLimitError):
        return Failure.RATE_LIMIT
    if isinstance(error, exceptions.YFTzMissingError) or status == 404:
        return Failure.UNKNOWN
    if isinstance(error, exceptions.YFPricesMissingError):
        return Failure.UNKNOWN if "No data found, symbol" in str(error) else Failure.NO_PRICES
    # Both HTTP libraries derive their errors from OSError; those about JSON are ValueErrors too.
    unanswered = isinstance(error, OSError) and not isinstance(error, ValueError) and not status
    return Failure.OFFLINE if unanswered else Failure.OUTAGE
