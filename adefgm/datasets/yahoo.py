"""Adjusted log returns from Yahoo Finance."""

import re
from calendar import FRIDAY
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

from adefgm.datasets import price_cache
from adefgm.datasets.bundled import listed_companies
from adefgm.datasets.dataset import Dataset
from adefgm.datasets.dates import as_day
from adefgm.datasets.groups import tidy_groups
from adefgm.datasets.price_cache import History
from adefgm.datasets.returns import log_returns
from adefgm.datasets.yahoo_client import Failure, ask, request_prices, request_sector
from adefgm.errors import DataError
from adefgm.progress import Progress, silent
from adefgm.table.checking import check_table, list_names, without_unusable

MAX_TICKERS = 1_000
# A ticker becomes part of a URL and of a file's name, so nothing else may pass.
_TICKER = re.compile(r"\^?[A-Z0-9][A-Z0-9.=&-]{0,19}")
_SHARE_CLASS = re.compile(r"[A-Z]+\.[ABC]")


@dataclass(frozen=True, eq=False)
class Download:
    """What arrived, and why the rest did not."""

    start: date
    end: date
    histories: dict[str, History]
    failures: dict[str, Failure]
    """The tickers without prices."""
    without_sector: tuple[str, ...]
    """The tickers whose prices arrived, but whose sector could not be looked up."""

    @property
    def problems(self) -> list[str]:
        """A sentence for each kind of failure, naming its tickers."""
        failed = {kind: [ticker for ticker, why in self.failures.items() if why is kind] for kind in Failure}
        sentences = [kind.value.format(list_names(tickers)) for kind, tickers in failed.items() if tickers]
        sentences += [
            f"Yahoo writes {ticker} as {ticker.replace('.', '-')}."
            for ticker, reason in self.failures.items()
            if reason in (Failure.UNKNOWN, Failure.NO_PRICES) and _SHARE_CLASS.fullmatch(ticker)
        ]
        if self.without_sector:
            sentences.append(
                f"The sector of {list_names(self.without_sector)} could not be looked up, so figures about "
                "sectors cover only the other stocks. Try again later."
            )
        return sentences

    def dataset(self, weekly: bool = False) -> Dataset:
        """The log returns of the tickers that arrived, or a DataError if there are too few."""
        if len(self.histories) < 2:
            raise DataError(" ".join(self.problems))
        prices = pd.DataFrame({ticker: history.closes for ticker, history in self.histories.items()})
        prices = prices.set_axis(pd.to_datetime(prices.index).rename("date")).sort_index()
        last = min(self.end, *(history.last_whole_day for history in self.histories.values()))
        if weekly:  # A week is whole once its Friday is.
            last -= timedelta(days=(last.weekday() - FRIDAY) % 7)
        prices = prices.loc[str(self.start) : str(last)]
        # Yahoo's adjustment can push old prices below zero, and nobody can correct those here.
        dropped = dict.fromkeys(prices.columns[(prices <= 0).any()], "it has prices at or below zero")
        returns, notes = log_returns(prices.drop(columns=list(dropped)), weekly)
        try:
            table, left_out = without_unusable(returns, dropped)
        except DataError as error:
            raise DataError(" ".join([*self.problems, str(error)])) from error
        if not weekly and len({history.time_zone.split("/")[0] for history in self.histories.values()}) > 1:
            notes.append(
                "These markets close hours apart, which weakens daily links. Weekly returns suit them better."
            )

        listed = listed_companies(table.columns)
        sectors = {ticker: self.histories[ticker].sector for ticker in table if ticker not in listed.index}
        companies = {ticker: name for ticker in table if (name := self.histories[ticker].company)}
        arguments = f"{list(table.columns)!r}, '{self.start}', '{self.end}'" + ", weekly=True" * weekly
        return Dataset(
            check_table(table),
            title=f"Yahoo Finance, {'weekly' if weekly else 'daily'} returns",
            groups=tidy_groups(listed["sector"].to_dict() | sectors),
            labels=companies | listed["company"].to_dict(),
            is_returns=True,
            notes=(*self.problems, *left_out, *notes),
            code=f"from adefgm.datasets import load_yahoo\n\ntable = load_yahoo({arguments}).table",
        )


def load_yahoo(
    tickers: str | Iterable[str], start: date | str, end: date | str, weekly: bool = False
) -> Dataset:
    """Adjusted log returns from the closes of `start` to `end`, both included.

    A day or week that is not yet over is left out. So are tickers that fail, which `notes` names.
    """
    return download(tickers, start, end).dataset(weekly)


def download(
    tickers: str | Iterable[str], start: date | str, end: date | str, progress: Progress = silent
) -> Download:
    """The adjusted closes and the sectors, from the disk where it has them and otherwise from Yahoo."""
    symbols = parse_tickers(tickers)
    first, last = as_day(start).date(), as_day(end).date()
    if first >= last:
        raise DataError(f"The first date, {first}, must come before the last, {last}.")

    cached = {t: history for t in symbols if (history := price_cache.load(t)) and history.covers(first, last)}
    unlisted = pd.Index(symbols).difference(listed_companies(symbols).index, sort=False)
    share = len(symbols) / (len(symbols) + len(unlisted))  # of the progress bar that the prices take
    replies, in_vain = ask(
        lambda ticker: request_prices(ticker, first, last),
        [ticker for ticker in symbols if ticker not in cached],
        lambda done: progress(share * done),
    )
    replies |= cached
    failures = {ticker: reply for ticker in symbols if isinstance(reply := replies[ticker], Failure)}
    histories = {ticker: reply for ticker in symbols if isinstance(reply := replies[ticker], History)}

    # Sectors come last, so that they never use up the requests that prices need.
    lacking = [ticker for ticker in unlisted if ticker in histories and histories[ticker].sector is None]
    replies, _ = ask(
        lambda ticker: request_sector(ticker, histories[ticker]),
        [] if in_vain else lacking,
        lambda done: progress(share + (1 - share) * done),
    )
    histories |= {ticker: reply for ticker, reply in replies.items() if isinstance(reply, History)}
    price_cache.prune()
    return Download(
        first, last, histories, failures, tuple(t for t in lacking if histories[t].sector is None)
    )


def parse_tickers(tickers: str | Iterable[str]) -> tuple[str, ...]:
    """Split typed or pasted text into distinct upper-case tickers, in the order given."""
    text = tickers if isinstance(tickers, str) else " ".join(tickers)
    symbols = tuple(dict.fromkeys(re.findall(r"[^\s,;'\"\[\]$]+", text.upper())))
    if malformed := [symbol for symbol in symbols if not _TICKER.fullmatch(symbol)]:
        raise DataError(f"{list_names(malformed)} cannot be a ticker. Use symbols like AAPL, BRK-B or VOD.L.")
    if not 2 <= len(symbols) <= MAX_TICKERS:
        raise DataError(f"Give from 2 to {MAX_TICKERS:,} tickers.")
    return symbols
