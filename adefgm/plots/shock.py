"""Figures for a shock: the largest effects, one variable's outcomes, a portfolio's, and stacked parts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from adefgm.explore.portfolio import Portfolio
from adefgm.explore.shock import Shock
from adefgm.plots.theme import BLUE, GREY, ORANGE, RED, SKY, new_figure, plain, translucent

HEIGHT = 410
N_BINS = 30
_KINDS = {"usual": GREY, "model": BLUE, "similar": ORANGE}


def row_titles(shock: Shock) -> dict[str, str]:
    """What to call each kind of row."""
    rows = "days" if isinstance(shock.history.index, pd.DatetimeIndex) else "rows"
    usual = f"All {rows}" if shock.as_of is None else "Without the shock"
    return {"usual": usual, "model": "Model", "similar": f"{len(shock.similar):,} most similar {rows}"}


def effect_names(effects: pd.DataFrame) -> list[str]:
    """Each variable's name, with the level that stands for a category."""
    levels = effects["level"].dropna() if "level" in effects else {}
    return [f"{name}: {levels[name]}" if name in levels else name for name in effects.index]


def effects_figure(shock: Shock, effects: pd.DataFrame, unit: str | None = None) -> go.Figure:
    """Rows of `Shock.effects`: each mean with its 10% to 90% range.

    Without a `unit` that all share, the axis is in usual standard deviations.
    """
    places, titles = np.arange(len(effects)), row_titles(shock)
    names = [plain(name) for name in effect_names(effects)]
    centre, size = effects["usual_mean"], shock.usual[effects.index].select_dtypes("number").std()
    size = size.reindex(effects.index).fillna((centre * (1 - centre)).abs() ** 0.5)
    traces = []
    for offset, symbol, (kind, colour) in zip(
        (-0.25, 0, 0.25), ("line-ns-open", "circle", "diamond"), _KINDS.items(), strict=True
    ):
        parts = effects[[f"{kind}_{part}" for part in ("low", "mean", "high")]]
        hover = [
            f"{name}: {middle:.0%}"
            if np.isnan(bottom)
            else f"{name}: {middle:.4g} ({bottom:.4g} to {top:.4g})"
            for name, (bottom, middle, top) in zip(names, parts.to_numpy(), strict=True)
        ]
        low, mean, high = (parts if unit else parts.sub(centre, axis=0).div(size, axis=0)).to_numpy().T
        ends = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
        own = {"name": titles[kind], "legendgroup": kind}
        bar = {"mode": "lines", "line": {"color": translucent(colour, 0.8), "width": 2}, "hoverinfo": "skip"}
        traces.append(own | bar | {"x": ends, "y": np.repeat(places + offset, 3), "showlegend": False})
        dot = {"mode": "markers", "marker": {"color": colour, "size": 9, "symbol": symbol}}
        traces.append(own | dot | {"x": mean, "y": places + offset, "hovertext": hover, "hoverinfo": "text"})
    title = f"{unit or 'Standard deviations from the usual mean'}: mean, and 10% to 90%"
    return new_figure(traces, HEIGHT, xaxis_title=title, yaxis=_listing(names))


def outcome_figure(shock: Shock, name: str, title: str) -> go.Figure:
    """One variable's distribution as usual and under the shock, beside the similar rows' own values."""
    rows = (shock.usual, shock.draws, shock.similar)
    columns, titles = (
        {kind: some[name].dropna() for kind, some in zip(_KINDS, rows, strict=True)},
        row_titles(shock),
    )
    usual, drawn, real = columns.values()
    layout = {"yaxis": {"title": {"text": "Share of outcomes"}, "tickformat": ".0%"}, "showlegend": False}
    if usual.dtype == "category" or usual.nunique() <= N_BINS // 3:
        shares = pd.DataFrame({kind: some.value_counts(normalize=True) for kind, some in columns.items()})
        levels = [plain(level) for level in shares.sort_index().index]
        bars = [
            go.Bar(x=levels, y=share, marker_color=_KINDS[kind], name=titles[kind], hovertemplate="%{y:.0%}")
            for kind, share in shares.sort_index().fillna(0).items()
        ]
        return new_figure(bars, HEIGHT - 80, xaxis={"type": "category", "title": plain(title)}, **layout)
    edges = np.histogram_bin_edges(
        [*usual.quantile([0.01, 0.99]), *drawn.quantile([0.02, 0.98]), *real], N_BINS
    )
    traces = [_histogram(columns[kind], edges, _KINDS[kind], titles[kind]) for kind in ("usual", "model")]
    marker = {"color": _KINDS["similar"], "symbol": "diamond", "size": 8}
    rug = {"x": real, "y": np.zeros(len(real)), "mode": "markers", "marker": marker, "hoverinfo": "x"}
    traces.append(rug | {"name": titles["similar"]})
    return new_figure(traces, HEIGHT - 80, xaxis_title=plain(title), barmode="overlay", bargap=0, **layout)


def portfolio_figure(portfolio: Portfolio) -> go.Figure:
    """The distribution of a portfolio's move in percent, with the outcomes past its value at risk in red."""
    moves, limit = portfolio.moves, -portfolio.value_at_risk
    low, high = np.quantile(moves, [0.003, 0.997])
    width = max(high - low, 0.1) / N_BINS
    edges = limit + width * np.arange((low - limit) // width - 1, (high - limit) // width + 2)
    worst = f"The worst {portfolio.level:.0%}"
    traces = [
        _histogram(np.where(moves < limit, np.inf, moves), edges, BLUE, "Outcomes"),
        _histogram(np.where(moves < limit, moves, np.inf), edges, RED, worst),
    ]
    marker = {"color": ORANGE, "symbol": "diamond", "size": 11}
    traces.append(
        {
            "x": [portfolio.beta_estimate],
            "y": [0],
            "mode": "markers",
            "marker": marker,
            "name": "Beta estimate",
        }
    )
    yaxis = {"title": {"text": "Share of outcomes"}, "tickformat": ".0%"}
    return new_figure(
        traces, HEIGHT - 80, xaxis_title="The portfolio's move (%)", yaxis=yaxis, barmode="overlay", bargap=0
    )


def parts_figure(parts: Mapping[str, pd.Series], unit: str, real: pd.Series | None = None) -> go.Figure:
    """A bar for each variable, stacked from one or two named parts, with a mark at each `real` value."""
    traces: list[Any] = []
    for (title, part), colour in zip(reversed(list(parts.items())), (BLUE, SKY), strict=False):
        names, bar = [plain(name) for name in part.index], {"orientation": "h", "marker_color": colour}
        traces.insert(0, go.Bar(x=part, y=np.arange(len(part)), name=title, hovertemplate="%{x:.2f}", **bar))
    if real is not None:
        marker = {"color": ORANGE, "symbol": "diamond", "size": 8}
        traces.append(
            go.Scatter(x=real, mode="markers", marker=marker, name=real.name, hovertemplate="%{x:.2f}")
        )
        traces[-1].y = np.arange(len(real))
    layout = {"barmode": "relative", "showlegend": len(traces) > 1, "legend_traceorder": "normal"}
    return new_figure(traces, HEIGHT, xaxis_title=unit, yaxis=_listing(names), **layout)


def _listing(names: list[str]) -> dict[str, Any]:
    """An axis with the first name at the top."""
    places = np.arange(len(names))
    return {"tickvals": places, "ticktext": names, "range": [len(names) - 0.5, -0.5], "showgrid": False}


def _histogram(values: Any, edges: Any, colour: str, name: str) -> Any:
    return go.Bar(
        x=(edges[:-1] + edges[1:]) / 2,
        y=np.histogram(values, edges)[0] / len(values),
        marker={"color": translucent(colour, 0.65), "line": {"width": 0}},
        name=name,
        hovertemplate="%{y:.1%} near %{x:.3g}<extra></extra>",
    )
