"""Figures for the what-if questions: a change beside chance, links by date, and a shock's effects."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from adefgm.arrays import Floats
from adefgm.explore.changes import Change
from adefgm.explore.shock import Shock
from adefgm.plots.edge_sets import EdgeSet, edges_changed
from adefgm.plots.network import network_figure
from adefgm.plots.theme import BLUE, GREY, ORANGE, new_figure, plain, translucent

HEIGHT = 410
CROWDED = 60
"""More kept links than this fade, and fewer changed ones are drawn in full, so that changes stand out."""
N_BINS = 30
_KINDS = {"usual": GREY, "model": BLUE, "similar": ORANGE}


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
        traces.append(line | {"x": windows["end"], "y": windows[column], "yaxis": "y" + suffix})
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


def effects_figure(effects: pd.DataFrame, titles: Mapping[str, str], unit: str) -> go.Figure:
    """Rows of `Shock.effects`: each mean with its 10% to 90% range. `titles` names the kinds of row."""
    places = np.arange(len(effects))
    traces = []
    for offset, symbol, (kind, colour) in zip(
        (-0.25, 0, 0.25), ("line-ns-open", "circle", "diamond"), _KINDS.items(), strict=True
    ):
        low, mean, high = (effects[f"{kind}_{part}"].to_numpy() for part in ("low", "mean", "high"))
        ends = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
        own = {"name": titles[kind], "legendgroup": kind}
        bar = {"mode": "lines", "line": {"color": translucent(colour, 0.8), "width": 2}, "hoverinfo": "skip"}
        traces.append(own | bar | {"x": ends, "y": np.repeat(places + offset, 3), "showlegend": False})
        hover = [
            f"{plain(name)}: {middle:.3g} ({bottom:.3g} to {top:.3g})"
            for name, bottom, middle, top in zip(effects.index, low, mean, high, strict=True)
        ]
        dot = {"mode": "markers", "marker": {"color": colour, "size": 9, "symbol": symbol}}
        traces.append(own | dot | {"x": mean, "y": places + offset, "hovertext": hover, "hoverinfo": "text"})
    yaxis = {
        "tickvals": places,
        "ticktext": [plain(name) for name in effects.index],
        "range": [len(places) - 0.5, -0.5],
        "showgrid": False,
    }
    return new_figure(traces, HEIGHT, xaxis_title=f"{unit}: mean, and 10% to 90%", yaxis=yaxis)


def outcome_figure(shock: Shock, name: str, titles: Mapping[str, str], unit: str) -> go.Figure:
    """One variable's distribution as usual and under the shock, over the similar rows' own values."""
    usual, drawn, real = (rows[name].dropna() for rows in (shock.usual, shock.draws, shock.similar))
    tails = pd.concat([usual.quantile([0.01, 0.99]), drawn.quantile([0.02, 0.98]), real])
    edges = np.histogram_bin_edges(tails, N_BINS)
    traces: list[Any] = [
        go.Bar(
            x=(edges[:-1] + edges[1:]) / 2,
            y=np.histogram(values, edges)[0] / len(values),
            marker={"color": translucent(_KINDS[kind], 0.65), "line": {"width": 0}},
            name=titles[kind],
            hovertemplate="%{y:.1%} near %{x:.3g}<extra></extra>",
        )
        for kind, values in (("usual", usual), ("model", drawn))
    ]
    marker = {"color": _KINDS["similar"], "symbol": "diamond", "size": 8}
    rug = {"x": real, "y": np.zeros(len(real)), "mode": "markers", "marker": marker, "hoverinfo": "x"}
    return new_figure(
        [*traces, rug | {"name": titles["similar"]}],
        HEIGHT - 80,
        xaxis_title=f"{plain(name)}: {unit.lower()}",
        yaxis={"title": {"text": "Share of outcomes"}, "tickformat": ".0%"},
        barmode="overlay",
        bargap=0,
        showlegend=False,
    )
