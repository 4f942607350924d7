"""The one data picker, shared by every page that needs a table."""

from collections.abc import Callable
from functools import cache

import streamlit as st

from adefgm.datasets import Dataset, load_sachs
from adefgm.errors import DataError
from adefgm.ui.data.stocks import pick_stocks
from adefgm.ui.data.upload import pick_upload
from adefgm.ui.data.yahoo import pick_yahoo
from adefgm.ui.shell import IN_URL
from adefgm.ui.text import escape_markdown

_SOURCES: dict[str, Callable[[], Dataset]] = {
    "S&P 500 stocks": pick_stocks,
    "Sachs proteins": cache(load_sachs),
    "Yahoo Finance": pick_yahoo,
    "Your own files": pick_upload,
}
_SIMULATED = "Simulated table"


def pick_data() -> Dataset:
    """Draw the picker in the current container (the sidebar) and return the chosen data.

    An unusable choice is explained in the main area, and the page stops there.
    """
    sources = dict(_SOURCES)
    if simulated := st.session_state.get("simulated_dataset"):
        sources[_SIMULATED] = lambda: simulated
    if st.session_state.pop("switch_to_simulated", False):
        st.session_state["data"] = _SIMULATED
    source = st.selectbox(
        "Data",
        list(sources),
        key="data",
        help="The table to study. Your choice follows you from page to page.",
        **IN_URL,
    )
    try:
        with st.container():  # keeps what follows in place; see IN_URL
            return sources[source]()
    except DataError as error:
        with st._main:  # The only way out of the caller's sidebar block.
            st.info(escape_markdown(str(error)))
        st.stop()


def use_dataset(dataset: Dataset) -> None:
    """Make a simulated table the picker's choice from its next appearance on."""
    st.session_state["simulated_dataset"] = dataset
    st.session_state["switch_to_simulated"] = True
