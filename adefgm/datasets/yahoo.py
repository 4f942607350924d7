"""Adjusted log returns from Yahoo Finance."""

import re
from calendar import FRIDAY
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd

from adefgm.datasets.bundled import listed_companies
from adefgm.datasets.dataset import Dataset
from adefgm.datasets.groups import tidy_groups
from adefgm.datasets.price_cache import History
from adefgm.datasets.returns import log_returns, unusable_columns
from adefgm.datasets.yahoo_client import Failure, fetch_histories
from adefgm.errors import DataError
from adefgm.progress import Progress, silent
from adefgm.table.checking import check_table, left_out_notes, list_names

MAX_TICKERS = 1_000
# A ticker becomes part of a URL and of a file's name, so nothing else may pass.
_TICKER = re.compile(r"\^?[A-Z0-9][A-Z0-9.=&-]{0,19}")
_SHARE_CLASS = re.compile(r"[A-Z]+\.[ABC]")
_HOURS_APART = 3


@dataclass(frozen=True, eq=False)
class Download:
    """What arrived, and why the rest did not."""

    tickers: tuple[str, ...]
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
        sentences = []
        for failure in Failure:
            if failed := [ticker for ticker, reason in self.failures.items() if reason is failure]:
                sentences.append(failure.value.format(list_names(failed)))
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
        dropped |= unusable_columns(returns)
        table = returns.drop(columns=list(dropped), errors="ignore")
        if table.shape[1] < 2:
            raise DataError(
                " ".join(["Fewer than 2 tickers can be used.", *left_out_notes(dropped), *self.problems])
            )
        if not weekly and self._span_time_zones():
            notes.append(
                "These markets close hours apart, which weakens daily links. Weekly returns suit them better."
            )

        arrived = {ticker: self.histories[ticker] for ticker in table.columns}
        bundled = listed_companies(arrived)
        sectors = bundled["sector"].to_dict() | {
            t: h.sector for t, h in arrived.items() if t not in bundled.index
        }
        companies = {t: h.company for t, h in arrived.items() if h.company} | bundled["company"].to_dict()
        arguments = f"{list(table.columns)!r}, '{self.start}', '{self.end}'" + ", weekly=True" * weekly
        return Dataset(
            check_table(table),
            title=f"Yahoo Finance, {'weekly' if weekly else 'daily'} returns",
            groups=tidy_groups(sectors),
            labels=companies,
            is_returns=True,
            notes=(*self.problems, *left_out_notes(dropped), *notes),
            code=f"from adefgm.datasets import load_yahoo\n\ntable = load_yahoo({arguments}).table",
        )

    def _span_time_zones(self) -> bool:
        zones = {history.time_zone for history in self.histories.values()}
        hours = [datetime(2020, 1, 1, tzinfo=ZoneInfo(zone)).timestamp() / 3600 for zone in zones]
        return max(hours) - min(hours) >= _HOURS_APART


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
    symbols = parse_tickers(tickers)
    try:
        first, last = pd.Timestamp(start).date(), pd.Timestamp(end).date()
    except ValueError as error:
        raise DataError(f"'{start}' to '{end}' is no range of dates. Write them like 2024-01-31.") from error
    if first >= last:
        raise DataError(f"The first date, {first}, must come before the last, {last}.")
    bundled = listed_companies(symbols).index
    unlisted = [ticker for ticker in symbols if ticker not in bundled]
    histories, failures = fetch_histories(symbols, first, last, unlisted, progress)
    without_sector = tuple(ticker for ticker in failures if ticker in histories)
    failures = {ticker: failure for ticker, failure in failures.items() if ticker not in histories}
    return Download(symbols, first, last, histories, failures, without_sector)


def parse_tickers(tickers: str | Iterable[str]) -> tuple[str, ...]:
    """Split typed or pasted text into distinct upper-case tickers, in the order given."""
    text = tickers if isinstance(tickers, str) else " ".join(tickers)
    symbols = tuple(dict.fromkeys(re.findall(r"[^\s,;'\"\[\]$]+", text.upper())))
    if malformed := [symbol for symbol in symbols if not _TICKER.fullmatch(symbol)]:
        raise DataError(f"{list_names(malformed)} cannot be a ticker. Use symbols like AAPL, BRK-B or VOD.L.")
    if not 2 <= len(symbols) <= MAX_TICKERS:
        raise DataError(f"Give from 2 to {MAX_TICKERS:,} tickers.")
    return symbols
