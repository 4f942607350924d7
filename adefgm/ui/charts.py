"""Showing a figure or a table the same way on every page."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from adefgm.plots.theme import PLOTLY_CONFIG


def show_figure(figure: go.Figure, key: str | None = None, **options: Any) -> None:
    """`options` go to `st.plotly_chart`. With a key, a browser test finds the chart as `.st-key-<key>`."""
    st.plotly_chart(figure, key=key, config=PLOTLY_CONFIG, **options)


@contextmanager
def loading_plotly() -> Iterator[None]:
    """Show a blank chart during a visitor's first wait, so that the browser loads Plotly meanwhile."""
    place = st.empty()
    if not st.session_state.get("plotly_loaded"):
        st.session_state["plotly_loaded"] = True
        hidden = {"visible": False}
        blank = go.Figure(layout={"height": 10, "xaxis": hidden, "yaxis": hidden})
        place.plotly_chart(blank, config={"staticPlot": True})
    yield
    place.empty()


def show_table(table: pd.DataFrame, **options: Any) -> None:
    """Headings in words and numbers to three decimals. `options` go to `st.dataframe`."""
    columns = {
        name: st.column_config.NumberColumn(heading, format="%.3f")
        if table[name].dtype.kind == "f"
        else heading
        for name in table.columns
        for heading in [name.replace("_", " ").capitalize()]
    }
    st.dataframe(table, hide_index=True, column_config=columns, **options)
