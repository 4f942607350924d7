"""Figures for the what-if questions: a shock's outcomes, what differs between two networks, links by date."""

from collections.abc import Iterable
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
from adefgm.plots.theme import BLUE, GREY, ORANGE, RED, SKY, Trace, dots, line, new_figure, plain, translucent
from adefgm.selection.comparing import LEVEL, NetworkComparison

HEIGHT = 410
N_BINS = 30
N_DIFFERENCES = 12
CROWDED = 60
"""More kept links than this fade, and fewer changed ones are drawn in full, so that changes stand out."""
_COLOURS = {"usual": GREY, "model": BLUE, "similar": ORANGE}
_SYMBOLS = {GREY: "line-ns-open", BLUE: "circle", ORANGE: "diamond"}


def effect_names(effects: pd.DataFrame) -> list[str]:
    """Each variable's name, with the level that stands for a category."""
    levels = effects["level"].dropna() if "level" in effects else {}
    return [f"{name}: {levels[name]}" if name in levels else name for name in effects.index]


def effects_figure(shock: Shock, effects: pd.DataFrame, unit: str | None = None) -> go.Figure:
    """Rows of `Shock.effects`: each mean with its 10% to 90% range.

    Without a `unit` that all share, the axis is in usual standard deviations.
    """
    names = [plain(name) for name in effect_names(effects)]
    centre, size = effects["usual_mean"], shock.usual[effects.index].select_dtypes("number").std()
    size = size.reindex(effects.index).fillna((centre * (1 - centre)).abs() ** 0.5)  # of a level's indicator
    traces = []
    for offset, (kind, colour) in zip((-0.25, 0, 0.25), _COLOURS.items(), strict=True):
        parts = effects[[f"{kind}_low", f"{kind}_mean", f"{kind}_high"]]
        hover = [
            f"{name}: {mean:.0%}" if np.isnan(low) else f"{name}: {mean:.4g} ({low:.4g} to {high:.4g})"
            for name, (low, mean, high) in zip(names, parts.to_numpy(), strict=True)
        ]
        low, mean, high = (parts if unit else parts.sub(centre, axis=0).div(size, axis=0)).to_numpy().T
        places, title = np.arange(len(effects)) + offset, shock.titles[kind]
        traces.append(_spans(low, high, places, translucent(colour, 0.8), legendgroup=kind, showlegend=False))
        traces.append(_dots(mean, places, colour, title, legendgroup=kind, hovertext=hover, hoverinfo="text"))
    title = f"{unit or 'Standard deviations from the usual mean'}: mean, and 10% to 90%"
    return new_figure(traces, HEIGHT, xaxis_title=title, yaxis=_listing(names))


def outcome_figure(shock: Shock, name: str, title: str) -> go.Figure:
    """One variable's distribution as usual and under the shock, beside the similar rows' own values."""
    columns = {kind: rows[name].dropna() for kind, rows in shock.samples.items()}
    usual, drawn, real = columns.values()
    if usual.dtype == "category" or usual.nunique() <= N_BINS // 3:
        shares = pd.DataFrame({kind: some.value_counts(normalize=True) for kind, some in columns.items()})
        shares = shares.sort_index().fillna(0).rename(index=plain)
        style = {"x": list(shares.index), "hovertemplate": "%{y:.0%}"}
        bars = [
            go.Bar(y=share, marker_color=_COLOURS[kind], name=shock.titles[kind], **style)
            for kind, share in shares.items()
        ]
        return _shares_figure(bars, title, xaxis_type="category", showlegend=False)
    reach = [*usual.quantile([0.01, 0.99]), *drawn.quantile([0.02, 0.98]), *real]
    edges = np.histogram_bin_edges(reach, N_BINS)
    traces = [
        _histogram(usual, edges, GREY, shock.titles["usual"]),
        _histogram(drawn, edges, BLUE, shock.titles["model"]),
        _dots(real, np.zeros(len(real)), ORANGE, shock.titles["similar"], hoverinfo="x"),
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
        _dots([portfolio.beta_estimate], [0], ORANGE, "Beta estimate"),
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
        traces.append(_dots(real, places, ORANGE, str(real.name), hovertemplate=hover))
    layout = {"barmode": "relative", "showlegend": len(traces) > 1, "legend_traceorder": "normal"}
    return new_figure(traces, HEIGHT, xaxis_title=unit, yaxis=_listing(map(plain, parts.index)), **layout)


def change_edges(change: Change, shown: str) -> list[EdgeSet]:
    """The links that are "Kept", "Gained" or "Lost", or "All" of them."""

    def at_opacity(edges: EdgeSet, opacity: float) -> EdgeSet:
        return replace(edges, stability=np.full(len(edges.pairs), opacity))

    kept, *changed = edges_changed(change.before, change.after)
    if shown == "All" and len(kept.pairs) > CROWDED:
        kept = at_opacity(kept, 0.25)
    changed = [at_opacity(edges, 1) if len(edges.pairs) <= CROWDED else edges for edges in changed]
    return [edges for edges in (kept, *changed) if shown in ("All", edges.name)]


def differences_figure(comparison: NetworkComparison) -> go.Figure:
    """The pairs that differ most, with their partial correlation in each sample. Clear changes are bold."""
    pairs = comparison.edges().dropna().head(N_DIFFERENCES).reset_index(drop=True)
    clear, traces, names = pairs["p_value"] <= LEVEL, [], []
    for some, title, width, dash in (
        (pairs[clear], "clear change", 4, "solid"),
        (pairs[~clear], "may be chance", 1, "dot"),
    ):
        style = {"width": width, "dash": dash, "name": title, "legendrank": 2000}
        traces.append(_spans(some["first"], some["second"], some.index, GREY, **style))
    for which, title, colour in zip(("first", "second"), comparison.titles, (BLUE, ORANGE), strict=True):
        hover = [f"{value:.2f}, corrected p = {p:.2g}" for value, p in pairs[[which, "p_value"]].to_numpy()]
        title = plain(title.removeprefix("the "))
        traces.append(_dots(pairs[which], pairs.index, colour, title, hovertext=hover, hoverinfo="text"))
    for pair, bold in zip(pairs.itertuples(), clear, strict=True):
        name = plain(f"{pair.source} – {pair.target}") + ("" if pair.term == "line" else f" ({pair.term})")
        names.append(f"<b>{name}</b>" if bold else name)
    xaxis = {"title": {"text": "Partial correlation"}, "zeroline": True, "zerolinecolor": GREY}
    # A legend that wraps differently once the names have taken their margin would hide the first pair.
    legend = {"orientation": "v"}
    return new_figure(traces, 150 + 28 * len(pairs), xaxis=xaxis, yaxis=_listing(names), legend=legend)


def chance_figure(share: float, by_chance: Floats) -> go.Figure:
    """The share of links that changed, beside that of resampling with a dot for each try."""
    hover, colours = "%{x:.0%}<extra></extra>", [BLUE, translucent(GREY, 0.45)]
    bars = go.Bar(x=[share, by_chance.mean()], orientation="h", marker_color=colours, hovertemplate=hover)
    tries = dots(by_chance, np.ones(len(by_chance)), GREY, 7, hovertemplate=hover)
    xaxis = {"title": {"text": "Links in only one network"}, "tickformat": ".0%", "range": [0, 1.03]}
    yaxis = _listing(["This change", "Resampling"])
    return new_figure([bars, tries], 115, xaxis=xaxis, yaxis=yaxis, showlegend=False, margin_t=0)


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


def _listing(names: Iterable[str]) -> dict[str, Any]:
    """An axis with the names at 0, 1, and so on, from the top down."""
    ticks = list(names)
    places = np.arange(len(ticks))
    return {"tickvals": places, "ticktext": ticks, "range": [len(ticks) - 0.5, -0.5], "showgrid": False}


def _dots(x: Any, y: Any, colour: str, name: str, **more: Any) -> Trace:
    """Each colour has its own symbol, so that the figure also reads without colour."""
    return dots(x, y, colour, 9, _SYMBOLS[colour], name=name, **more)


def _spans(starts: Any, ends: Any, places: Any, colour: str, **more: Any) -> Trace:
    """A horizontal line at each place."""
    x = np.column_stack([starts, ends, np.full(len(places), np.nan)]).ravel()
    return line(x, np.repeat(places, 3), colour, hoverinfo="skip", **more)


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
