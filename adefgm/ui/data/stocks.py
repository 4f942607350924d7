"""The picker's controls for the bundled stocks."""

from dataclasses import replace
from datetime import date
from functools import lru_cache

import streamlit as st

from adefgm.datasets import Dataset, default_tickers, load_stocks, stock_directory
from adefgm.datasets.bundled import FIRST_STOCK_DAY, LAST_STOCK_DAY
from adefgm.errors import DataError
from adefgm.table.checking import check_table
from adefgm.ui.shell import IN_URL

_DIRECTORY = stock_directory()
_SAMPLE = tuple(default_tickers())
_SELECTIONS = (f"{len(_SAMPLE)} across the sectors", f"All {len(_DIRECTORY)}", "By sector", "By name")
_STARTER_TICKERS = ["AAPL", "BAC", "C", "CVX", "GS", "INTC", "JPM", "KO", "MSFT", "PEP", "WFC", "XOM"]


def pick_stocks() -> Dataset:
    """Draw the choice of stocks and dates, and return their daily log returns."""
    with st.container():  # keeps what follows in place; see IN_URL
        tickers = _pick_tickers()
    start, end = pick_dates("", FIRST_STOCK_DAY, LAST_STOCK_DAY, FIRST_STOCK_DAY, LAST_STOCK_DAY)
    if len(tickers) < 2:
        raise DataError("Choose at least two stocks.")
    return _load(tickers, start, end)


def pick_dates(key_prefix: str, start: date, end: date, earliest: date, latest: date) -> tuple[date, date]:
    """Two boxes rather than one range, so that a half-chosen range never starts a fit."""
    first, last = (
        column.date_input(
            label,
            default,
            min_value=earliest,
            max_value=latest,
            format="YYYY-MM-DD",
            key=key_prefix + label.lower(),
            help=f"The {which} day used, included.",
            **IN_URL,
        )
        for column, label, which, default in zip(
            st.columns(2, gap="xsmall"), ("From", "To"), ("first", "last"), (start, end), strict=True
        )
    )
    if first > last:
        raise DataError("The From date is after the To date. Change one of them.")
    return first, last


def _pick_tickers() -> tuple[str, ...]:
    sample, everything, by_sector, _ = _SELECTIONS
    selection = st.selectbox(
        "Stocks",
        _SELECTIONS,
        key="stocks",
        help="Members of the 2012 S&P 500, as daily log returns. More stocks take longer to fit.",
        **IN_URL,
    )
    if selection == sample:
        return _SAMPLE
    if selection == everything:
        return tuple(_DIRECTORY.index)
    if selection == by_sector:
        sectors = st.multiselect(
            "Sectors",
            sorted(_DIRECTORY["sector"].unique()),
            ["Energy", "Utilities"],
            key="sectors",
            help="Every bundled stock of these sectors is used.",
            **IN_URL,
        )
        return tuple(_DIRECTORY.index[_DIRECTORY["sector"].isin(sectors)])
    tickers = st.multiselect(
        "Tickers",
        list(_DIRECTORY.index),
        _STARTER_TICKERS,
        key="tickers",
        help="Type to search the bundled tickers. For any other stock, choose Yahoo Finance as the data.",
        **IN_URL,
    )
    return tuple(sorted(tickers))


@lru_cache(maxsize=16)
def _load(tickers: tuple[str, ...], start: date, end: date) -> Dataset:
    """The same object on every rerun, so its digest is computed once."""
    dataset = load_stocks(
        None if len(tickers) == len(_DIRECTORY) else tickers,
        None if start == FIRST_STOCK_DAY else start,
        None if end == LAST_STOCK_DAY else end,
    )
    return replace(dataset, table=check_table(dataset.table))
