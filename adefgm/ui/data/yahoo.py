"""The picker's controls for Yahoo Finance."""

from dataclasses import replace
from datetime import date, timedelta

import pandas as pd
import streamlit as st

from adefgm.datasets import Dataset, stock_directory
from adefgm.datasets.groups import tidy_groups
from adefgm.datasets.yahoo import Download, download, parse_tickers
from adefgm.errors import DataError
from adefgm.ui.address import choose, setting
from adefgm.ui.data.memory import close_dialog, dialog_button, remember
from adefgm.ui.data.stocks import pick_dates
from adefgm.ui.text import escape_markdown

_EARLIEST = date(1970, 1, 2)
_PAPER = "The paper's setting, 2008 to 2012"
_PRESETS = {
    "30 large US companies": "AAPL MSFT NVDA CSCO IBM INTC JPM BAC GS AXP V MA XOM CVX COP JNJ MRK PFE UNH "
    "KO PEP PG WMT HD MCD NKE CAT HON DUK SO",
    "US sector funds": "XLB XLC XLE XLF XLI XLK XLP XLRE XLU XLV XLY",
    "Stocks, bonds and commodities": "SPY QQQ IWM EFA EEM TLT IEF LQD HYG GLD SLV USO UUP VNQ",
    _PAPER: " ".join(stock_directory().index),
}


def pick_yahoo() -> Dataset:
    """Draw the choice of tickers and dates, download what is not yet here, and return the log returns."""
    st.selectbox(
        "Ready-made lists",
        list(_PRESETS),
        index=None,
        placeholder="Fill in the tickers from a list",
        key="yahoo_preset",
        help="Replaces the tickers below. Many of the paper's stocks have since been delisted.",
        on_change=_apply_preset,
    )
    typed = setting(
        st.text_area,
        "Tickers",
        placeholder="AAPL, MSFT, JPM, BRK-B",
        height=68,
        key="symbols",
        help="Type or paste Yahoo's symbols, with commas, spaces or line breaks between them.",
    )
    today = date.today()  # The default dates move daily, so they are pinned in the address.
    start, end = pick_dates("yahoo_", today - timedelta(days=3 * 365), today, pinned=True)
    start, end = max(start, _EARLIEST), min(end, today)
    weekly = setting(
        st.toggle,
        "Weekly returns",
        key="weekly",
        help="Better than daily ones for markets in different time zones.",
    )
    if not typed.strip():
        raise DataError("Type at least two tickers in the sidebar, or choose a ready-made list.")

    tickers = parse_tickers(typed)
    fetched = remember("yahoo_download", (tickers, start, end), lambda: _download(tickers, start, end))
    if fetched.problems:
        _show_failures(fetched)
    dataset = remember("yahoo_returns", (fetched, weekly), lambda: fetched.dataset(weekly))
    edits = st.session_state.setdefault("yahoo_sectors", {})
    sectors = tidy_groups({t: edits.get(t, dataset.groups.get(t)) for t in dataset.table.columns})
    if dialog_button("Edit sectors", icon=":material/edit:", help="Sectors colour the network and score it."):
        _edit_sectors(dataset, sectors)
    return remember("yahoo_dataset", (dataset, sectors), lambda: replace(dataset, groups=sectors))


def _apply_preset() -> None:
    preset, st.session_state["yahoo_preset"] = st.session_state["yahoo_preset"], None
    if preset is not None:
        choose(symbols=_PRESETS[preset])
    if preset == _PAPER:
        choose(yahoo_from="2008-01-01", yahoo_to="2013-01-01")


def _download(tickers: tuple[str, ...], start: date, end: date) -> Download:
    label = f"Downloading {len(tickers):,} tickers"
    bar = st.progress(0.0, label)

    def show(share: float) -> None:
        bar.progress(share, label)

    fetched = download(tickers, start, end, show)
    bar.empty()
    return fetched


def _show_failures(fetched: Download) -> None:
    if len(fetched.histories) > 1:  # Otherwise the page stops with these very sentences.
        st.warning(escape_markdown(" ".join(fetched.problems)))
    if len(fetched.failures) > 5:
        with st.expander(f"All {len(fetched.failures):,} that did not arrive"):
            reasons = {t: failure.name.replace("_", " ").lower() for t, failure in fetched.failures.items()}
            st.dataframe(pd.Series(reasons, name="Reason").rename_axis("Ticker"))
    st.button(
        "Try again",
        icon=":material/refresh:",
        help="Asks Yahoo again for the prices and sectors that did not arrive.",
        on_click=lambda: st.session_state.pop("yahoo_download", None),
    )


@st.dialog("Sectors", on_dismiss=close_dialog)
def _edit_sectors(dataset: Dataset, sectors: dict[str, str]) -> None:
    st.caption("Double-click a sector to change it. A stock without one is left out of the sector curves.")
    tickers = pd.Index(dataset.table.columns, name="Ticker")
    table = pd.DataFrame({"Company": dataset.labels, "Sector": sectors}, tickers, dtype="string").fillna("")
    edited = st.data_editor(table, disabled=["Ticker", "Company"], key="yahoo_sector_table")["Sector"].fillna(
        ""
    )
    if st.button("Use these sectors", type="primary"):
        st.session_state["yahoo_sectors"] |= edited[edited != table["Sector"]].to_dict()
        close_dialog()
        st.rerun()
