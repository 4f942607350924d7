"""Showing a figure the same way on every page."""

from typing import Any

import plotly.graph_objects as go
import streamlit as st

from adefgm.plots.theme import PLOTLY_CONFIG


def show_figure(figure: go.Figure, key: str | None = None, **options: Any) -> None:
    """`options` go to `st.plotly_chart`. With a key, a browser test finds the chart as `.st-key-<key>`."""
    st.plotly_chart(figure, key=key, config=PLOTLY_CONFIG, **options)
