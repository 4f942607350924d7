"""The picker's controls for the bundled stocks."""

from dataclasses import replace
from datetime import date
from functools import cache, lru_cache

import streamlit as st

from adefgm.datasets import Dataset, default_tickers, load_stocks, stock_directory
from adefgm.datasets.bundled import DEFAULT_PANEL, PANELS
from adefgm.errors import DataError
from adefgm.table.checking import check_table
from adefgm.ui.address import choose, chosen, setting

_STARTER_TICKERS = ["AAPL", "BAC", "C", "CVX", "GS", "INTC", "JPM", "KO", "MSFT", "PEP", "WFC", "XOM"]


def pick_stocks() -> Dataset:
    """Draw the choice of stocks and dates, and return their daily log returns."""
    panel = setting(
        st.selectbox,
        "Years",
        list(PANELS),
        key="panel",
        help="2008-2012 has the financial crisis, and 2016-2021 the crash of March 2020.",
        on_change=_carry_over,
    )
    tickers = _pick_tickers(panel)
    first, last = PANELS[panel].first_day, PANELS[panel].last_day
    start, end = pick_dates("", first, last)
    if start > last or end < first:
        raise DataError(f"These stocks have returns from {first} to {last}. Change the dates or the years.")
    if tickers is not None and len(tickers) < 2:
        raise DataError("Choose at least two stocks.")
    return _load(tickers, start if start > first else None, end if end < last else None, panel)


def whole_panel(dataset: Dataset) -> Dataset:
    """Every stock of the chosen years, on the days of `dataset`."""
    panel, (start, end) = chosen("panel") or DEFAULT_PANEL, dataset.table.index[[0, -1]].date
    return _load(None, start, end, panel)


def pick_dates(key_prefix: str, start: date, end: date, pinned: bool = False) -> tuple[date, date]:
    """Two boxes rather than one range, so that a half-chosen range never starts a fit.

    They take dates beyond the data too, since Streamlit refuses a date out of bounds without a word.
    """
    first, last = (
        setting(
            column.date_input,
            label,
            default,
            min_value=date(1900, 1, 1),
            max_value=date(2100, 1, 1),
            format="YYYY-MM-DD",
            key=key_prefix + label.lower(),
            help=f"The {which} day used, included. A date beyond the data means their {which} day.",
            pinned=pinned,
        )
        for column, label, which, default in zip(
            st.columns(2, gap="xsmall"), ("From", "To"), ("first", "last"), (start, end), strict=True
        )
    )
    if first > last:
        raise DataError("The From date is after the To date. Change one of them.")
    return first, last


@cache
def _selections(panel: str) -> tuple[str, ...]:
    n_sample, n_all = len(default_tickers(panel)), len(stock_directory(panel))
    return (f"{n_sample} across the sectors", f"All {n_all}", "By sector", "By name")


def _carry_over(panel: str) -> None:
    """Keep the kind of selection when the years change, and start from the new panel's whole period."""
    for selections in map(_selections, PANELS):
        if (selection := chosen("stocks")) in selections:
            choose(stocks=_selections(panel)[selections.index(selection)])
    choose(**{"from": None, "to": None})


def _pick_tickers(panel: str) -> tuple[str, ...] | None:
    """The chosen stocks, or None for all."""
    directory = stock_directory(panel)
    sample, everything, by_sector, _ = selections = _selections(panel)
    selection = setting(
        st.selectbox,
        "Stocks",
        selections,
        key="stocks",
        help="Members of the S&P 500 in the last of these years, as daily log returns.",
    )
    if selection == sample:
        return tuple(default_tickers(panel))
    if selection == everything:
        return None
    if selection == by_sector:
        sectors = setting(
            st.multiselect,
            "Sectors",
            sorted(directory["sector"].unique()),
            ["Energy", "Utilities"],
            key="sectors",
            help="Every bundled stock of these sectors is used.",
        )
        return tuple(directory.index[directory["sector"].isin(sectors)])
    tickers = setting(
        st.multiselect,
        "Tickers",
        list(directory.index),
        _STARTER_TICKERS,
        key="tickers",
        help="Type to search the bundled tickers. For any other stock, choose Yahoo Finance as the data.",
    )
    return tuple(sorted(tickers))


@lru_cache(maxsize=16)
def _load(tickers: tuple[str, ...] | None, start: date | None, end: date | None, panel: str) -> Dataset:
    """The same object on every rerun, so its digest is computed once."""
    dataset = load_stocks(tickers, start, end, panel=panel)
    return replace(dataset, table=check_table(dataset.table))
