"""The one data picker, shared by every page that needs a table."""

from collections.abc import Callable
from functools import cache

import streamlit as st

from adefgm.datasets import Dataset, load_penguins, load_sachs, load_world_indices
from adefgm.errors import DataError
from adefgm.ui.address import arrived_with, chosen, setting
from adefgm.ui.data.stocks import pick_stocks, whole_panel
from adefgm.ui.data.upload import pick_upload
from adefgm.ui.data.yahoo import pick_yahoo
from adefgm.ui.fits import draw_table
from adefgm.ui.lab.controls import pick_design
from adefgm.ui.shell import NoTable

STOCKS, YAHOO, SIMULATED, UPLOADED = "S&P 500 stocks", "Yahoo Finance", "Simulated table", "Your own files"
_SOURCES: dict[str, Callable[[], Dataset]] = {
    STOCKS: pick_stocks,
    "World indices": cache(load_world_indices),
    "Sachs proteins": cache(load_sachs),
    "Palmer penguins": cache(load_penguins),
    YAHOO: pick_yahoo,
    UPLOADED: pick_upload,
    SIMULATED: lambda: draw_table(pick_design())[0].dataset,
}
_UPLOAD_IS_GONE = (
    "This address was made with uploaded files. They are never part of an address, and a reload "
    "forgets them. The other settings are kept. "
)


def pick_data() -> Dataset:
    """Draw the picker in the current container (the sidebar) and return the chosen data."""
    source = setting(
        st.selectbox,
        "Data",
        list(_SOURCES),
        key="data",
        help="The table to study. Your choice follows you from page to page.",
    )
    try:
        return _SOURCES[source]()
    except DataError as error:
        gone = source == UPLOADED and arrived_with("data", UPLOADED)
        raise NoTable(_UPLOAD_IS_GONE * gone + str(error)) from None


def market_of(dataset: Dataset) -> Dataset:
    """All the stocks of which the picked ones are a selection. Any other table is its own market."""
    return whole_panel(dataset) if chosen("data") in (None, STOCKS) else dataset
