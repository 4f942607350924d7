"""The requests to Yahoo. yfinance raises errors only when asked for one ticker, so each has a request."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from enum import Enum
from importlib import import_module
from multiprocessing.pool import ThreadPool
from queue import Empty, SimpleQueue
from threading import Lock

from adefgm.datasets import price_cache
from adefgm.datasets.price_cache import History
from adefgm.progress import Progress

_THREADS = 4
_MOST_FAILURES_IN_A_ROW = 2 * _THREADS
_MOST_SILENT_SECONDS = 15.0  # yfinance gives up on one request after 10 seconds.
_SWITCH_LOCK = Lock()
_switch_found: list[bool] = []


class Failure(Enum):
    """Why a request failed, as a sentence with a place for the tickers."""

    UNKNOWN = "Yahoo does not know {}. Check the spelling; delisted and renamed stocks are gone."
    NO_PRICES = "Yahoo has no prices for {} between these dates."
    RATE_LIMIT = "Yahoo's rate limit stopped the download of {}. Wait a few minutes and try again."
    OFFLINE = "No connection to Yahoo for {}. Check the network, or use the bundled stocks or a file."
    OUTAGE = "Yahoo's reply for {} was unreadable. Try again later."


Reply = History | Failure
Request = Callable[[str], Reply]


def ask(request: Request, tickers: Sequence[str], progress: Progress) -> tuple[dict[str, Reply], bool]:
    """Each ticker's reply, and whether further requests would be in vain.

    A ticker that times out or gets an unreadable reply is tried once more, after the others. The rate
    limit, many failures in a row or a long silence stops the download, and is the reply for the rest.
    """
    if not tickers:
        return {}, False
    import_module("yfinance")  # Its slow import must not count as silence.
    replies: dict[str, Reply] = {}
    arrivals: SimpleQueue[tuple[str, Reply]] = SimpleQueue()
    waiting, n_running, n_failed = deque(tickers), 0, 0
    stopped_by: Reply | None = None
    deadline = time.monotonic() + _MOST_SILENT_SECONDS
    # This pool's threads can be left behind, where an executor's would hold up the program's exit.
    with ThreadPool(_THREADS) as pool:
        while n_running or (waiting and not stopped_by):
            while waiting and not stopped_by and n_running < _THREADS:
                pool.apply_async(_attempt, (request, waiting.popleft()), callback=arrivals.put)
                n_running += 1
            try:
                ticker, reply = arrivals.get(timeout=max(deadline - time.monotonic(), 0))
            except Empty:
                if len(replies) < len(tickers):  # Silence on second tries says nothing of the connection.
                    stopped_by = stopped_by or Failure.OFFLINE
                break
            if reply not in (Failure.OFFLINE, Failure.OUTAGE):
                n_failed, deadline = 0, time.monotonic() + _MOST_SILENT_SECONDS
            elif ticker not in replies:
                n_failed += 1
                waiting.append(ticker)
            if reply is Failure.RATE_LIMIT or n_failed == _MOST_FAILURES_IN_A_ROW:
                stopped_by = stopped_by or reply
            replies[ticker] = reply
            n_running -= 1
            progress(len(replies) / len(tickers))
    unasked: dict[str, Reply] = dict.fromkeys(tickers, stopped_by) if stopped_by else {}
    return unasked | replies, bool(stopped_by)


def request_prices(ticker: str, start: date, end: date) -> Reply:
    import yfinance as yf  # It is slow to import, and most visits never need it.

    if cached := price_cache.load(ticker):  # Ask for the old days too, so that one reply covers both ranges.
        start, end = min(start, date.fromisoformat(cached.start)), max(end, date.fromisoformat(cached.end))
    asked_at, after_end = time.time(), end + timedelta(days=1)
    reply = yf.Ticker(ticker).history(start=str(start), end=str(after_end), auto_adjust=True, actions=False)
    closes = {f"{day:%Y-%m-%d}": close for day, close in reply["Close"].dropna().items()}
    if not closes:
        return Failure.NO_PRICES
    history = History(str(start), str(end), asked_at, closes, str(reply.index.tz))
    return replace(history, sector=cached.sector, company=cached.company) if cached else history


def request_sector(ticker: str, history: History) -> History:
    import yfinance as yf

    try:
        info = yf.Ticker(ticker).info
    except OSError as error:
        if _classify(error) is not Failure.UNKNOWN:
            raise
        info = {}  # Indices and many funds have no profile.
    return replace(history, sector=info.get("sector") or "", company=info.get("shortName") or "")


def _attempt(request: Request, ticker: str) -> tuple[str, Reply]:
    """Make yfinance forget its replies, which include failed ones, and raise the errors that it hides."""
    import yfinance as yf

    yf.data.YfData.cache_get.cache_clear()
    with _SWITCH_LOCK:
        _switch_found.append(yf.config.debug.hide_exceptions)
        yf.config.debug.hide_exceptions = False
    try:
        reply = request(ticker)
    except Exception as error:  # yfinance passes on whatever its HTTP and JSON libraries raise.
        return ticker, _classify(error)
    finally:
        with _SWITCH_LOCK:  # The switch is process-wide, so the last request to end puts it back.
            yf.config.debug.hide_exceptions = _switch_found.pop()
    if isinstance(reply, History):
        price_cache.store(ticker, reply)
    return ticker, reply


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
