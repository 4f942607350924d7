"""The requests to Yahoo, through yfinance: one ticker at a time, the only route on which it raises errors."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from enum import Enum
from multiprocessing.pool import ThreadPool
from queue import Empty, SimpleQueue
from threading import Lock

from adefgm.datasets import price_cache
from adefgm.datasets.price_cache import History
from adefgm.progress import Progress

_THREADS = 4
_MOST_FAILURES_IN_A_ROW = 2 * _THREADS
_MOST_SILENT_SECONDS = 15.0
"""Longer than the 10 seconds in which yfinance gives up on one request."""


class Failure(Enum):
    """Why a ticker has no prices, worded to stand before a list of tickers."""

    UNKNOWN = "Yahoo does not know {}. Check the spelling; delisted and renamed stocks are gone."
    NO_PRICES = "Yahoo has no prices for {} between these dates."
    RATE_LIMIT = "Yahoo's rate limit stopped the download of {}. Wait a few minutes and try again."
    OFFLINE = "No connection to Yahoo for {}. Check the network, or use the bundled stocks or a file."
    OUTAGE = "Yahoo's reply for {} was unreadable. Try again later."


_MAY_PASS = (Failure.OFFLINE, Failure.OUTAGE)
Reply = History | Failure
Request = Callable[[str], Reply]


def fetch_histories(
    tickers: Sequence[str], start: date, end: date, need_sector: Collection[str], progress: Progress
) -> tuple[dict[str, History], dict[str, Failure]]:
    """The adjusted closes that cover `start` to `end`, from the disk or from Yahoo, and what failed.

    A ticker that is in both results has its prices, and the failure is that of its sector.
    """
    histories = {t: kept for t in tickers if (kept := price_cache.load(t)) and kept.covers(start, end)}
    failures: dict[str, Failure] = {}
    n_steps = len(tickers) + len(need_sector)

    def collect(request: Request, wanted: list[str], n_done: int) -> Failure | None:
        def keep(ticker: str, reply: Reply) -> None:
            nonlocal n_done
            n_done += failures.pop(ticker, None) is None
            if isinstance(reply, History):
                histories[ticker] = reply
                price_cache.store(ticker, reply)
            else:
                failures[ticker] = reply
            progress(n_done / n_steps)

        if stopped_by := _ask(request, wanted, keep):
            return stopped_by
        # A second try. If the same tickers fail again, that says nothing about the connection.
        stopped_by = _ask(request, [ticker for ticker in wanted if failures.get(ticker) in _MAY_PASS], keep)
        return stopped_by if stopped_by is Failure.RATE_LIMIT else None

    missing = [ticker for ticker in tickers if ticker not in histories]
    stopped_by = collect(lambda ticker: _prices(ticker, start, end), missing, len(histories))
    # Sectors come last, so that they never use up the requests that prices need.
    lacking = [ticker for ticker in need_sector if ticker in histories and histories[ticker].sector is None]
    if stopped_by:
        failures |= dict.fromkeys(lacking, stopped_by)
    else:
        collect(lambda ticker: _with_sector(ticker, histories[ticker]), lacking, n_steps - len(lacking))
    price_cache.prune()
    return {t: histories[t] for t in tickers if t in histories}, {
        t: failures[t] for t in tickers if t in failures
    }


def _ask(request: Request, tickers: list[str], keep: Callable[[str, Reply], None]) -> Failure | None:
    """Hand each ticker's reply to `keep`, asking for a few at a time. Return the reason for stopping early.

    It stops at the rate limit, after many failures in a row, and after a long silence.
    """
    if not tickers:
        return None
    import yfinance as yf  # slow to import, and most visits never need it

    yf.data.YfData.cache_get.cache_clear()  # It remembers error replies too.
    landed: SimpleQueue[tuple[str, Reply]] = SimpleQueue()
    unasked, asked = tickers[::-1], set[str]()
    stopped_by, n_failed, answered_at = None, 0, time.monotonic()
    # This pool's threads can be left behind, where an executor's would hold up the program's exit.
    with ThreadPool(_THREADS) as pool:
        while asked or (unasked and not stopped_by):
            while unasked and not stopped_by and len(asked) < _THREADS:
                asked.add(ticker := unasked.pop())
                pool.apply_async(_attempt, (request, ticker), callback=landed.put)
            try:
                ticker, reply = landed.get(
                    timeout=max(answered_at + _MOST_SILENT_SECONDS - time.monotonic(), 0)
                )
            except Empty:
                stopped_by = stopped_by or Failure.OFFLINE
                break
            asked.remove(ticker)
            keep(ticker, reply)
            if reply in _MAY_PASS:
                n_failed += 1
            else:
                n_failed, answered_at = 0, time.monotonic()
            if isinstance(reply, Failure) and (
                reply is Failure.RATE_LIMIT or n_failed == _MOST_FAILURES_IN_A_ROW
            ):
                stopped_by = reply
    if stopped_by:
        for ticker in (*asked, *unasked):
            keep(ticker, stopped_by)
    return stopped_by


_SWITCH_LOCK = Lock()
_switch_found: list[bool] = []


@contextmanager
def _raising() -> Iterator[None]:
    """Make yfinance raise its errors. Its switch is process-wide, so the last request to end puts it back."""
    import yfinance as yf

    with _SWITCH_LOCK:
        _switch_found.append(yf.config.debug.hide_exceptions)
        yf.config.debug.hide_exceptions = False
    try:
        yield
    finally:
        with _SWITCH_LOCK:
            yf.config.debug.hide_exceptions = _switch_found.pop()


def _attempt(request: Request, ticker: str) -> tuple[str, Reply]:
    try:
        with _raising():
            return ticker, request(ticker)
    except Exception as error:  # yfinance passes on whatever its HTTP and JSON libraries raise.
        return ticker, _classify(error)


def _prices(ticker: str, start: date, end: date) -> Reply:
    import yfinance as yf

    if cached := price_cache.load(ticker):  # Ask for the old days too, so that one reply covers both ranges.
        start, end = min(start, date.fromisoformat(cached.start)), max(end, date.fromisoformat(cached.end))
    asked_at, after_end = time.time(), end + timedelta(days=1)
    reply = yf.Ticker(ticker).history(start=str(start), end=str(after_end), auto_adjust=True, actions=False)
    closes = {f"{day:%Y-%m-%d}": close for day, close in reply["Close"].dropna().items()}
    if not closes:
        return Failure.NO_PRICES
    history = History(str(start), str(end), asked_at, closes, str(reply.index.tz))
    return replace(history, sector=cached.sector, company=cached.company) if cached else history


def _with_sector(ticker: str, history: History) -> History:
    import yfinance as yf

    try:
        info = yf.Ticker(ticker).info
    except OSError as error:
        if _classify(error) is not Failure.UNKNOWN:
            raise
        info = {}  # Indices and many funds have no profile.
    return replace(history, sector=info.get("sector") or "", company=info.get("shortName") or "")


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
