"""The reproduction's figures, each from one experiment's table of results."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from adefgm.arrays import Floats
from adefgm.plots.curves import PANELS
from adefgm.plots.theme import GREY, estimator_colour, new_figure
from adefgm.reproduce.importance_gap import BOUND_SLOPE
from adefgm.reproduce.rates import THEOREMS
from adefgm.settings import Settings

Trace = dict[str, Any]

METHODS = {
    "joint": ("joint (the paper's)", "circle", "solid"),
    "glasso": ("glasso", "square", "6px,3px"),
    "skeptic": ("skeptic", "diamond", "2px,2px"),
    "joint-importance": ("joint-importance", "triangle-up", "8px,2px,2px,2px"),
    "default": ("this product's default", "star", "solid"),
    "correlation": ("plain correlation", "x", "2px,2px"),
    "nodewise": ("nodewise", "square", "solid"),
}
"""The legend's name, the marker and the dash of each method."""


def recovery_figures(results: pd.DataFrame, score: str = "f_score", height: int = 380) -> list[go.Figure]:
    """Figure 1: the mean of `score` against p, with one standard error, in a panel for each P."""
    panels, layouts = [], []
    for probability, runs in results.dropna(subset=score).groupby("probability"):
        panels.append(
            [_mean_line(method, own, "p", score) for method, own in runs.groupby("method", sort=False)]
        )
        xaxis = {"title": {"text": f"Variables p, at P = {probability:g}"}, "tickvals": runs["p"].unique()}
        layouts.append((xaxis, {"title": {"text": "F-score"}, "range": [0, 1.04]}))
    return _figures(panels, layouts, height)


def category_figures(results: pd.DataFrame, height: int = 380) -> list[go.Figure]:
    """Figure 2: precision, recall and F of the k strongest links."""
    methods = list(results.groupby("method", sort=False))
    panels = [[_mean_line(method, own, "k", score) for method, own in methods] for score in PANELS]
    xaxis = _log_axis("Strongest links k", [k for k in results["k"].unique() if str(k).strip("0") in "13"])
    layouts = [(xaxis, {"title": {"text": title}, "range": [0, 1.04]}) for title in PANELS.values()]
    return _figures(panels, layouts, height)


def rates_figures(results: pd.DataFrame, height: int = 360) -> list[go.Figure]:
    """Theorems 1 and 2: the error against n and against p, beside the bound's shape."""
    panels, layouts = [], []
    for varied, fixed, title in (("n", "p", "Rows n"), ("p", "n", "Variables p")):
        runs = results[results["varied"] == varied]
        panel = []
        for estimator, own in runs.groupby("estimator"):
            means = own.groupby(varied)[["error", "rate"]].mean()
            name = {"name": f"{estimator} ({THEOREMS[estimator]})"}
            panel.append(_mean_line(estimator, own, varied, "error") | name)
            panel.append(_bound(means["error"], means["rate"].to_numpy()) | {"showlegend": len(panel) > 1})
        panels.append(panel)
        xaxis = _log_axis(f"{title}, at {fixed} = {runs[fixed].iloc[0]:,}", runs[varied].unique())
        layouts.append((xaxis, _log_axis("Error of the coefficients", [0.1, 0.2, 0.5, 1, 2, 5, 10, 20])))
    return _figures(panels, layouts, height)


def importance_figures(results: pd.DataFrame, height: int = 360) -> list[go.Figure]:
    """Proposition 1: the objective's gap against the number of importance samples."""
    means = results.groupby("m")["gap"].mean().dropna()
    bound = _bound(means, means.index.to_numpy(float) ** BOUND_SLOPE)
    traces = [_mean_line("joint-importance", results, "m", "gap"), bound]
    yaxis = {"title": {"text": "Objective above its exact minimum"}, "type": "log", "dtick": 1}
    return _figures([traces], [(_log_axis("Importance samples m", means.index), yaxis)], height)


def _mean_line(method: str, runs: pd.DataFrame, x: str, y: str) -> Trace:
    name, symbol, dash = METHODS[method]
    colour = estimator_colour(Settings.estimator if method == "default" else method)
    values = runs.groupby(x)[y].agg(["mean", "sem"])
    return {
        "x": values.index,
        "y": values["mean"],
        "error_y": {"array": values["sem"].fillna(0), "thickness": 1, "width": 3, "color": colour},
        "name": name,
        "legendgroup": method,
        "mode": "lines+markers",
        "line": {"color": colour, "width": 2, "dash": dash},
        "marker": {"symbol": symbol, "size": 7},
        "hovertemplate": f"%{{y:.3g}} at {x} = %{{x:,}}<extra>{name}</extra>",
    }


def _bound(means: pd.Series, shape: Floats) -> Trace:
    """The theory leaves its constant open, so its curve is drawn through the first measured point."""
    return {
        "x": means.index,
        "y": shape * means.iloc[0] / shape[0],
        "name": "predicted rate",
        "legendgroup": "bound",
        "mode": "lines",
        "line": {"color": GREY, "width": 1.5, "dash": "dot"},
        "hoverinfo": "skip",
    }


def _log_axis(title: str, ticks: Sequence[float]) -> Trace:
    return {"title": {"text": title}, "type": "log", "tickvals": ticks, "ticktext": [f"{t:,}" for t in ticks]}


def _figures(panels: list[list[Trace]], layouts: list[tuple[Trace, Trace]], height: int) -> list[go.Figure]:
    """A figure for each panel, so that a narrow page can stack them. `legend_figure` has their key."""
    return [
        new_figure(panel, height, xaxis=xaxis, yaxis=yaxis, showlegend=False, margin_t=4)
        for panel, (xaxis, yaxis) in zip(panels, layouts, strict=True)
    ]


def legend_figure(panel: go.Figure) -> go.Figure:
    """The legend of a panel, by itself."""
    hidden = {"visible": False, "fixedrange": True}
    legend = {"y": 0, "maxheight": 76, "tracegroupgap": 0, "itemclick": False, "itemdoubleclick": False}
    figure = new_figure(panel.data, 76, xaxis=hidden, yaxis=hidden, legend=legend, margin={"t": 0, "b": 0})
    return figure.update_traces(x=[None], y=[None], error_y=None, overwrite=True)
