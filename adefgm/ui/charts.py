"""Showing a figure or a table the same way on every page."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from adefgm.plots import network
from adefgm.plots.theme import PLOTLY_CONFIG

_NETWORK_VIEW = network.SCRIPT + Path(__file__).with_name("network_view.js").read_text(encoding="utf-8")


def show_figure(figure: go.Figure, key: str | None = None, **options: Any) -> None:
    """`options` go to `st.plotly_chart`, or for a `network_figure` to `show_network`.

    With a key, a browser test finds the chart as `.st-key-<key>`.
    """
    if (figure.layout.meta or {}).get("network"):
        show_network(figure, key, **options)
    else:
        st.plotly_chart(figure, key=key, config=PLOTLY_CONFIG, **options)


def show_network(
    figure: go.Figure,
    key: str | None = None,
    *,
    alt: str = "A network",
    caption: str = "",
    fill: bool = False,
    names: Sequence[str] = (),
    opened: Sequence[str] | None = None,
    on_click: Callable[[str, str], None] | None = None,
) -> None:
    """A `network_figure` with its behaviour. Under one key it keeps its zoom from run to run.

    `fill` makes it reach the bottom of the window. `on_click` gets the `names` of a link's two ends, or a
    node's name twice, and `opened` marks such a pair.
    """

    def clicked() -> None:
        if on_click and key and (ends := st.session_state[key].get("opened")):
            on_click(*ends)

    view = st.components.v2.component("network_view", js=_NETWORK_VIEW, isolate_styles=False)
    data = {"alt": alt, "caption": caption, "fill": fill, "opened": opened, "names": list(names)}
    view(key=key, data=data | {"figure": _with_json(figure)[1]}, on_opened_change=clicked)


@st.cache_resource(max_entries=8, show_spinner=False, hash_funcs={go.Figure: id})
def _with_json(figure: go.Figure) -> tuple[go.Figure, str]:
    """Written once for all who share a figure. Keeping the figure keeps its id from being used again."""
    return figure, figure.to_json()


def show_table(table: pd.DataFrame, on_open: Callable[[int], None] | None = None, **options: Any) -> None:
    """Headings in words and numbers to three decimals. `options` go to `st.dataframe`.

    With `on_open`, each row has a button that calls it with the row's number. The table then needs a `key`.
    """
    columns: dict[str, Any] = {name: name.replace("_", " ").capitalize() for name in table.columns}
    for name in table.select_dtypes("floating"):
        columns[name] = st.column_config.NumberColumn(columns[name], format="%.3f")
    if on_open:
        click = f"{options['key']}_click"
        table = table.assign(open="Open")[["open", *table.columns]]
        columns["open"] = st.column_config.ButtonColumn(
            "", width=70, on_click=lambda: on_open(st.session_state[click]["row"]), key=click
        )
    st.dataframe(table, hide_index=True, column_config=columns, **options)
