"""What every lesson is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import plotly.graph_objects as go
import streamlit as st

from adefgm.plots.lessons import enlarged
from adefgm.ui.address import setting
from adefgm.ui.charts import show_figure

Option = TypeVar("Option")

Panels = Mapping[str, go.Figure]
"""Figures side by side, each under a line that says what it shows right now."""


@dataclass(frozen=True)
class Lesson:
    topic: str
    claim: str
    text: str
    """A short paragraph that ends with what to try."""
    experiment: Callable[[], Panels]
    """Draws the controls."""

    def show(self) -> None:
        st.title(self.claim, anchor=False)
        words, controls = st.columns([3, 1], gap="large")
        words.container(key="headline").markdown(self.text)
        with controls.container(gap="xxsmall"):
            panels = self.experiment()
        for number, (column, title) in enumerate(zip(st.columns(len(panels)), panels, strict=True)):
            with column.container(gap="xxsmall"):
                st.subheader(title, anchor=False)
                show_figure(enlarged(panels[title]), f"panel_{number}", alt=title)


def slide(label: str, options: Sequence[Option], default: Option, key: str, **more: Any) -> Option:
    return setting(st.select_slider, label, options, default, key=key, **more)


def switch(label: str, titles: Mapping[str, str], key: str) -> str:
    """One of the keys of `titles`; the first by default."""
    return setting(st.radio, label, list(titles), format_func=titles.__getitem__, horizontal=True, key=key)
