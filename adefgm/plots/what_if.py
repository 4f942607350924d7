"""Figures for the what-if questions: a shock's outcomes, what differs between two networks, links by date."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from adefgm.arrays import Floats
from adefgm.explore.changes import Change
from adefgm.explore.portfolio import Portfolio
from adefgm.explore.shock import Shock
from adefgm.plots.edge_sets import EdgeSet, edges_changed
from adefgm.plots.effects import COLOURS, HEIGHT, listing, marks
from adefgm.plots.theme import BLUE, GREY, ORANGE, RED, SKY, line, new_figure, plain, translucent

N_BINS = 30
CROWDED = 60
"""More kept links than this fade, and fewer changed ones are drawn in full, so that changes stand out."""


def outcome_figure(shock: Shock, name: str, title: str) -> go.Figure:
    """One variable's distribution as usual and under the shock, beside the similar rows' own values."""
    columns = {kind: rows[name].dropna() for kind, rows in shock.samples.items()}
    usual, drawn, real = columns.values()
    if usual.dtype == "category" or usual.nunique() <= N_BINS // 3:
        shares = pd.DataFrame({kind: some.value_counts(normalize=True) for kind, some in columns.items()})
        shares = shares.sort_index().fillna(0).rename(index=plain)
        style = {"x": list(shares.index), "hovertemplate": "%{y:.0%}"}
        bars = [
            go.Bar(y=share, marker_color=COLOURS[kind], name=shock.titles[kind], **style)
            for kind, share in shares.items()
        ]
        return _shares_figure(bars, title, xaxis_type="category", showlegend=False)
    reach = [*usual.quantile([0.01, 0.99]), *drawn.quantile([0.02, 0.98]), *real]
    edges = np.histogram_bin_edges(reach, N_BINS)
    traces = [
        _histogram(usual, edges, GREY, shock.titles["usual"]),
        _histogram(drawn, edges, BLUE, shock.titles["model"]),
        marks(real, np.zeros(len(real)), ORANGE, shock.titles["similar"], hoverinfo="x"),
    ]
    return _shares_figure(traces, title, barmode="overlay", bargap=0, showlegend=False)


def portfolio_figure(portfolio: Portfolio) -> go.Figure:
    """The distribution of a portfolio's move in percent, with the outcomes past its value at risk in red."""
    moves, limit = portfolio.moves, -portfolio.value_at_risk
    low, high = np.quantile(moves, [0.003, 0.997])
    width = max(high - low, 0.1) / N_BINS
    edges = limit + width * np.arange((low - limit) // width - 1, (high - limit) // width + 2)
    traces = [
        _histogram(np.where(moves < limit, np.inf, moves), edges, BLUE, "Outcomes"),
        _histogram(np.where(moves < limit, moves, np.inf), edges, RED, f"The worst {portfolio.level:.0%}"),
        marks([portfolio.beta_estimate], [0], ORANGE, "Beta estimate"),
    ]
    return _shares_figure(traces, "The portfolio's move (%)", barmode="overlay", bargap=0)


def parts_figure(parts: pd.DataFrame, unit: str, real: pd.Series | None = None) -> go.Figure:
    """A bar for each row, stacked from its one or two columns, with a mark at each `real` value."""
    places, hover = np.arange(len(parts)), "%{x:.2f}"
    traces = [
        go.Bar(x=part, y=places, orientation="h", name=title, marker_color=colour, hovertemplate=hover)
        for (title, part), colour in zip(parts.items(), (SKY, BLUE)[-parts.shape[1] :], strict=True)
    ]
    if real is not None:
        traces.append(marks(real, places, ORANGE, str(real.name), hovertemplate=hover))
    layout = {"barmode": "relative", "showlegend": len(traces) > 1, "legend_traceorder": "normal"}
    return new_figure(traces, HEIGHT, xaxis_title=unit, yaxis=listing(map(plain, parts.index)), **layout)


def change_edges(change: Change, shown: str) -> list[EdgeSet]:
    """The links that are "Kept", "Gained" or "Lost", or "All" of them."""

    def at_opacity(edges: EdgeSet, opacity: float) -> EdgeSet:
        return replace(edges, stability=np.full(len(edges.pairs), opacity))

    kept, *changed = edges_changed(change.before, change.after)
    if shown == "All" and len(kept.pairs) > CROWDED:
        kept = at_opacity(kept, 0.25)
    changed = [at_opacity(edges, 1) if len(edges.pairs) <= CROWDED else edges for edges in changed]
    return [edges for edges in (kept, *changed) if shown in ("All", edges.name)]


def timeline_figure(windows: pd.DataFrame, shown: int, group: str) -> go.Figure:
    """`Windows.table` against each window's last day, with window number `shown` shaded."""
    panels = {
        "correlation": ("Mean |correlation|", ".2~f"),
        "links": ("Links", ",d"),
        "within_group": (f"Within a {group}", ".0%"),
    }
    columns = [column for column in panels if column in windows]
    figure = new_figure(height=HEIGHT, showlegend=False, margin_t=0)
    figure.set_subplots(len(columns), shared_xaxes=True, vertical_spacing=0.04)
    for row, column in enumerate(columns, start=1):
        known, (title, form) = windows.dropna(subset=column), panels[column]
        curve = line(known["end"], known[column], BLUE, mode="lines+markers", marker_size=5, hoverinfo="x+y")
        figure.add_trace(curve, row, 1)
        figure.update_yaxes(title=title, tickformat=form, nticks=4, row=row)
    if "chance" in windows:
        figure.update_yaxes(range=[0, 1.05], row=len(columns))
        dotted = {"color": GREY, "dash": "dot"}
        figure.add_hline(windows["chance"].max(), row=len(columns), line=dotted, annotation_text="chance")
    shade = {"fillcolor": translucent(ORANGE, 0.25), "line_width": 0, "layer": "below"}
    figure.add_vrect(windows["start"][shown], windows["end"][shown], **shade)
    return figure.update_xaxes(title="Last day of the window", row=len(columns))


def _histogram(values: Any, edges: Floats, colour: str, name: str) -> go.Bar:
    return go.Bar(
        x=(edges[:-1] + edges[1:]) / 2,
        y=np.histogram(values, edges)[0] / len(values),
        marker={"color": translucent(colour, 0.65), "line": {"width": 0}},
        name=name,
        hovertemplate="%{y:.1%} near %{x:.3g}<extra></extra>",
    )


def _shares_figure(traces: list[Any], title: str, **layout: Any) -> go.Figure:
    yaxis = {"title": {"text": "Share of outcomes"}, "tickformat": ".0%"}
    return new_figure(traces, HEIGHT - 80, xaxis_title=plain(title), yaxis=yaxis, **layout)
