"""Figures for a shock: the largest effects, and one variable's outcomes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from adefgm.explore.shock import Shock
from adefgm.plots.theme import BLUE, GREY, ORANGE, new_figure, plain, translucent

HEIGHT = 410
N_BINS = 30
_KINDS = {"usual": GREY, "model": BLUE, "similar": ORANGE}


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
