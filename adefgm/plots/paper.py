"""The reproduction's figures. Each panel is a figure of its own, so that a narrow page can stack them."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from adefgm.arrays import Floats
from adefgm.plots.curves import SCORES
from adefgm.plots.theme import DASHES, GREY, Trace, estimator_colour, line, log_axis, new_figure
from adefgm.reproduce.importance_gap import BOUND_SLOPE
from adefgm.reproduce.rates import THEOREMS
from adefgm.settings import Settings

METHODS = {
    "joint": ("joint (the paper's)", "circle", "solid"),
    "glasso": ("glasso", "square", DASHES[1]),
    "skeptic": ("skeptic", "diamond", DASHES[2]),
    "joint-importance": ("joint-importance", "triangle-up", DASHES[3]),
    "default": ("this product's default", "star", "solid"),
    "correlation": ("plain correlation", "x", DASHES[2]),
    "nodewise": ("nodewise", "square", "solid"),
}
"""The legend's name, the marker and the dash of each method."""


def recovery_figures(results: pd.DataFrame, score: str) -> Iterator[go.Figure]:
    """Figure 1: the mean of `score` against p, with one standard error, in a panel for each P."""
    for probability, runs in results.dropna(subset=score).groupby("probability"):
        traces = [_mean_line(method, own, "p", score) for method, own in runs.groupby("method", sort=False)]
        xaxis = {"title": f"Variables p, at P = {probability:g}", "tickvals": runs["p"].unique()}
        yield _panel(traces, xaxis, {"title": "F-score", "range": [0, 1.04]}, 330)


def category_figures(results: pd.DataFrame) -> Iterator[go.Figure]:
    """Figure 2: precision, recall and F of the k strongest links."""
    xaxis = log_axis("Strongest links k", [k for k in results["k"].unique() if str(k).strip("0") in "13"])
    for score, title in SCORES.items():
        traces = [_mean_line(name, own, "k", score) for name, own in results.groupby("method", sort=False)]
        yield _panel(traces, xaxis, {"title": title, "range": [0, 1.04]}, 380)


def rates_figures(results: pd.DataFrame) -> Iterator[go.Figure]:
    """Theorems 1 and 2: the error against n and against p, beside the bound's shape."""
    for varied, fixed, title in (("n", "p", "Rows n"), ("p", "n", "Variables p")):
        runs, traces = results[results["varied"] == varied], []
        for estimator, own in runs.groupby("estimator"):
            means = own.groupby(varied)[["error", "rate"]].mean()
            name = f"{estimator} ({THEOREMS[estimator]})"
            traces.append(_mean_line(estimator, own, varied, "error") | {"name": name})
            traces.append(_bound(means["error"], means["rate"].to_numpy()) | {"showlegend": len(traces) > 1})
        xaxis = log_axis(f"{title}, at {fixed} = {runs[fixed].iloc[0]:,}", runs[varied].unique())
        yield _panel(traces, xaxis, log_axis("Error of the coefficients", [0.1, 0.2, 0.5, 1, 2, 5, 10, 20]))


def importance_figures(results: pd.DataFrame) -> Iterator[go.Figure]:
    """Proposition 1: the objective's gap against the number of importance samples."""
    means = results.groupby("m")["gap"].mean().dropna()
    bound = _bound(means, means.index.to_numpy(float) ** BOUND_SLOPE)
    traces = [_mean_line("joint-importance", results, "m", "gap"), bound]
    yaxis = {"title": "Objective above its exact minimum", "type": "log", "dtick": 1}
    yield _panel(traces, log_axis("Importance samples m", means.index), yaxis)


def legend_figure(panel: go.Figure) -> go.Figure:
    """The legend of a panel, by itself."""
    hidden = {"visible": False, "fixedrange": True}
    legend = {"y": 0, "maxheight": 76, "tracegroupgap": 0, "itemclick": False, "itemdoubleclick": False}
    figure = new_figure(panel.data, 76, xaxis=hidden, yaxis=hidden, legend=legend, margin={"t": 0, "b": 0})
    return figure.update_traces(x=[None], y=[None], error_y=None, overwrite=True)


def _panel(traces: list[Trace], xaxis: dict[str, Any], yaxis: dict[str, Any], height: int = 360) -> go.Figure:
    return new_figure(traces, height, xaxis=xaxis, yaxis=yaxis, showlegend=False, margin_t=4)


def _mean_line(method: str, runs: pd.DataFrame, x: str, y: str) -> Trace:
    name, symbol, dash = METHODS[method]
    colour = estimator_colour(Settings.estimator if method == "default" else method)
    values = runs.groupby(x)[y].agg(["mean", "sem"])
    return line(values.index, values["mean"], colour, 2, dash, name=name, legendgroup=method) | {
        "mode": "lines+markers",
        "marker": {"symbol": symbol, "size": 7},
        "error_y": {"array": values["sem"].fillna(0), "thickness": 1, "width": 3, "color": colour},
        "hovertemplate": f"%{{y:.3g}} at {x} = %{{x:,}}<extra>{name}</extra>",
    }


def _bound(means: pd.Series, shape: Floats) -> Trace:
    """The theory leaves its constant open, so its curve is drawn through the first measured point."""
    y = shape * means.iloc[0] / shape[0]
    return line(means.index, y, GREY, 1.5, "dot", name="predicted rate", legendgroup="rate", hoverinfo="skip")
