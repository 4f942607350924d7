"""Figures for the what-if questions: what differs between two networks, and links by date."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from adefgm.arrays import Floats
from adefgm.explore.changes import Change
from adefgm.plots.edge_sets import EdgeSet, edges_changed
from adefgm.plots.network import network_figure
from adefgm.plots.theme import BLUE, GREY, ORANGE, new_figure, plain, translucent
from adefgm.selection.comparing import LEVEL, NetworkComparison

HEIGHT = 410
N_DIFFERENCES = 12
CROWDED = 60
"""More kept links than this fade, and fewer changed ones are drawn in full, so that changes stand out."""


def change_figure(
    change: Change, positions: Floats, groups: Mapping[str, str], labels: Mapping[str, str], only: str | None
) -> go.Figure:
    """Kept, gained and lost links on one layout, or `only` the class of that name."""
    kept, *changed = edges_changed(change.before, change.after)
    if only is None and len(kept.pairs) > CROWDED:
        kept = _with_opacity(kept, 0.25)
    changed = [_with_opacity(edges, 1) if len(edges.pairs) <= CROWDED else edges for edges in changed]
    shown = [edges for edges in (kept, *changed) if only in (None, edges.name)]
    return network_figure(change.after.names, positions, shown, groups, labels)


def _with_opacity(edges: EdgeSet, opacity: float) -> EdgeSet:
    return replace(edges, stability=np.full(len(edges.pairs), opacity))


def differences_figure(comparison: NetworkComparison) -> go.Figure:
    """The pairs that differ most, with their partial correlation in each sample. Clear changes are bold."""
    pairs = comparison.edges().dropna().head(N_DIFFERENCES)
    places, clear = np.arange(len(pairs)), pairs["p_value"].to_numpy() <= LEVEL
    names = [
        f"{plain(pair.source)} – {plain(pair.target)}" + ("" if pair.term == "line" else f" ({pair.term})")
        for pair in pairs.itertuples()
    ]
    ends = np.column_stack([pairs["first"], pairs["second"], np.full(len(pairs), np.nan)])
    traces = [
        {"x": ends[chosen].ravel(), "y": np.repeat(places[chosen], 3), "mode": "lines", "hoverinfo": "skip"}
        | {"line": {"color": GREY, "width": width, "dash": dash}, "name": name, "legendrank": 2000}
        for chosen, width, dash, name in (
            (clear, 4, "solid", "clear change"),
            (~clear, 1, "dot", "may be chance"),
        )
    ]
    styles = ({"color": BLUE, "symbol": "circle"}, {"color": ORANGE, "symbol": "diamond"})
    for which, title, style in zip(("first", "second"), comparison.titles, styles, strict=True):
        hover = [f"{value:.2f}, corrected p = {p:.2g}" for value, p in pairs[[which, "p_value"]].to_numpy()]
        dots = {"x": pairs[which], "y": places, "mode": "markers", "marker": style | {"size": 10}}
        traces.append(
            dots | {"name": plain(title.removeprefix("the ")), "hovertext": hover, "hoverinfo": "text"}
        )
    ticks = [f"<b>{name}</b>" if bold else name for name, bold in zip(names, clear, strict=True)]
    return new_figure(
        traces,
        130 + 28 * len(pairs),
        xaxis={"title": {"text": "Partial correlation"}, "zeroline": True, "zerolinecolor": GREY},
        yaxis={"tickvals": places, "ticktext": ticks, "range": [len(pairs) - 0.5, -0.5], "showgrid": False},
    )


def chance_figure(share: float, by_chance: Floats) -> go.Figure:
    """The share of links that changed, beside that of resampling with a dot for each try."""
    rows = ["This change", "Resampling"]
    heights = [share, float(by_chance.mean())]
    bars = go.Bar(
        x=heights,
        y=rows,
        orientation="h",
        marker_color=[BLUE, translucent(GREY, 0.45)],
        hovertemplate="%{x:.0%}<extra></extra>",
    )
    tries = go.Scatter(
        x=by_chance,
        y=rows[1:] * len(by_chance),
        mode="markers",
        marker={"color": GREY, "size": 7},
        hovertemplate="%{x:.0%}<extra></extra>",
    )
    xaxis = {"title": {"text": "Links in only one network"}, "tickformat": ".0%", "range": [0, 1.03]}
    yaxis = {"autorange": "reversed", "showgrid": False}
    return new_figure([bars, tries], 115, xaxis=xaxis, yaxis=yaxis, showlegend=False, margin_t=0)


def timeline_figure(windows: pd.DataFrame, shown: int, group: str) -> go.Figure:
    """`Windows.table` against each window's last day, with window number `shown` shaded."""
    panels = {
        "correlation": ("Mean |correlation|", ".2~f"),
        "links": ("Links", ",d"),
        "within_group": (f"Within a {group}", ".0%"),
    }
    columns = [column for column in panels if column in windows]
    traces = []
    axes: dict[str, Any] = {}
    for row, column in enumerate(columns[::-1]):
        suffix, (title, form) = str(row + 1) if row else "", panels[column]
        domain = [row / len(columns), (row + 0.88) / len(columns)]
        axes["yaxis" + suffix] = {"title": {"text": title}, "domain": domain, "tickformat": form, "nticks": 4}
        line = {"mode": "lines+markers", "line": {"color": BLUE}, "marker": {"size": 5}, "hoverinfo": "x+y"}
        known = windows.dropna(subset=column)
        traces.append(line | {"x": known["end"], "y": known[column], "yaxis": "y" + suffix})
    if "chance" in windows:
        guess = {"mode": "lines", "line": {"color": GREY, "dash": "dot"}, "hoverinfo": "skip"}
        traces.append(guess | {"x": windows["end"], "y": windows["chance"]})
        label = {"text": "chance", "showarrow": False, "xanchor": "right", "yanchor": "bottom"}
        axes["annotations"] = [label | {"x": windows["end"].iloc[-1], "y": windows["chance"].iloc[0]}]
    span = {"x0": windows["start"][shown], "x1": windows["end"][shown], "y0": 0, "y1": 1, "yref": "paper"}
    shade = {"type": "rect", "fillcolor": translucent(ORANGE, 0.25), "line": {"width": 0}, "layer": "below"}
    return new_figure(
        traces,
        HEIGHT,
        shapes=[span | shade],
        xaxis_title="Last day of the window",
        showlegend=False,
        margin_t=0,
        **axes,
    )
