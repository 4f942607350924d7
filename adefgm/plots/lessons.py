"""The lessons' figures, in type large enough for a projector."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from adefgm.arrays import Bools, Floats
from adefgm.explore.lessons import Averages
from adefgm.plots.theme import BLUE, GREEN, GREY, ORANGE, PALETTE, estimator_colour, new_figure, translucent
from adefgm.results import Network, Path

HEIGHT = 390
FONT_SIZE = 16
N_WEIGHTS = 20
_UNDER_TEXT = ["#E9A16B", "#F2F2F2", "#6DB2DB"]
"""Light and opaque, so that black numbers read on either theme."""


def enlarged(figure: go.Figure) -> go.Figure:
    font = {"size": FONT_SIZE}
    figure.update_xaxes(title_font=font, tickfont=font).update_yaxes(title_font=font, tickfont=font)
    return figure.update_layout(font=font, legend_font=font, height=HEIGHT)


def pair_matrix_figure(matrix: Floats, names: Sequence[str], linked: Bools) -> go.Figure:
    """Each pair's number, with a frame around the pairs that are truly linked."""
    between = np.where(np.eye(len(matrix), dtype=bool), np.nan, matrix)
    text = [
        ["" if np.isnan(x) else f"{round(x, 1) + 0:.1f}".replace("-", "−") for x in row] for row in between
    ]
    reach = max(1, np.nanmax(np.abs(between)))
    heat = _heat(between, names, names) | {"zmin": -reach, "zmax": reach, "colorscale": _UNDER_TEXT}
    heat |= {"text": text, "texttemplate": "%{text}", "textfont": {"size": FONT_SIZE, "color": "black"}}
    frames = [_frame(t, s, t, s) for s, t in np.argwhere(linked)]
    axis = {"showgrid": False, "constrain": "domain", "fixedrange": True}
    yaxis = axis | {"autorange": "reversed", "scaleanchor": "x", "constraintoward": "top"}
    return new_figure([heat], xaxis=axis | {"side": "top"}, yaxis=yaxis, shapes=frames)


def coefficients_figure(coefficients: Floats, pairs: Sequence[str], true: Bools) -> go.Figure:
    """A column for each pair, framed if it is a true link, with a cell filled for each that is not zero."""
    n_terms = coefficients.shape[1]
    heat = _heat(np.abs(np.sign(coefficients.T)), pairs, range(1, n_terms + 1))
    heat |= {"zmin": 0, "zmax": 1, "colorscale": [translucent(GREY, 0.12), BLUE]}
    frames = [_frame(column, 1, column, n_terms) for column in np.flatnonzero(true).tolist()]
    return new_figure(
        [heat],
        xaxis={"title": {"text": "Pair of variables"}, "showgrid": False, "tickangle": -90, "dtick": 1},
        yaxis={"title": {"text": "Coefficient"}, "showgrid": False, "dtick": 1},
        shapes=frames,
        margin_t=4,
    )


def link_counts_figure(paths: Mapping[str, Path], shown: Network, n_true: int) -> go.Figure:
    """Links against λ under each rule, with a dot on the network shown."""
    traces: list[dict[str, Any]] = [
        {
            "x": path.lambdas,
            "y": [network.n_edges for network in path],
            "name": rule.upper(),
            "mode": "lines",
            "line": {"color": colour, "dash": dash, "width": 3},
        }
        for (rule, path), colour, dash in zip(paths.items(), (GREEN, ORANGE), ("solid", "dash"), strict=True)
    ]
    traces.append(_level(traces[0]["x"], n_true, "True links"))
    marker = {"size": 16, "color": GREY, "symbol": "circle-open", "line": {"width": 3}}
    traces.append(
        {"x": [shown.lam], "y": [shown.n_edges], "mode": "markers", "marker": marker, "name": "Shown"}
    )
    xaxis = {"title": {"text": "Penalty λ"}, "type": "log", "tickvals": [0.05, 0.1, 0.2, 0.3, 0.5]}
    return new_figure(traces, xaxis=xaxis, yaxis_title="Links")


def cloud_figure(x: Floats, y: Floats) -> go.Figure:
    dots = {"x": x, "y": y, "mode": "markers", "marker": {"color": translucent(BLUE, 0.65), "size": 5}}
    return new_figure([dots | {"hoverinfo": "skip"}], xaxis_title="A", yaxis_title="B")


def trends_figure(x: Floats, y: Floats, groups: Sequence[str], x_title: str, y_title: str) -> go.Figure:
    """Up to three groups of points, each in its own colour and with its least-squares line."""
    traces: list[dict[str, Any]] = []
    for group, colour, symbol in zip(
        sorted(set(groups)), PALETTE, ("circle", "square", "diamond"), strict=False
    ):
        own = np.array(groups) == group
        marker = {"color": translucent(colour, 0.6), "size": 7, "symbol": symbol}
        ends = np.array([x[own].min(), x[own].max()])
        fitted = np.polyval(np.polyfit(x[own], y[own], 1), ends)
        traces.append({"x": x[own], "y": y[own], "mode": "markers", "marker": marker, "name": group})
        line = {"color": colour, "width": 4}
        traces.append({"x": ends, "y": fitted, "mode": "lines", "line": line, "showlegend": False})
    return new_figure(traces, xaxis_title=x_title, yaxis_title=y_title, hovermode=False, showlegend=True)


def basis_figure(values: Floats, features: Floats) -> go.Figure:
    """`features` has a column for each function of the variable."""
    dashes = ("solid", "dash", "dot", "dashdot")
    traces = [
        {
            "x": values,
            "y": column,
            "mode": "lines",
            "name": str(k + 1),
            "line": {"width": 3, "dash": dashes[k]},
        }
        for k, column in enumerate(features.T)
    ]
    return new_figure(traces, xaxis_title="A", yaxis={"title": {"text": "Function of A"}}, showlegend=True)


def weights_figure(averages: Averages) -> go.Figure:
    weights = averages.weights[:N_WEIGHTS]
    bars = go.Bar(
        x=np.arange(1, len(weights) + 1),
        y=weights,
        marker_color=estimator_colour("joint-importance"),
        hovertemplate="%{y:.2%}<extra></extra>",
    )
    yaxis = {"title": {"text": "Share of all the weight"}, "tickformat": ".0%", "range": [0, 1]}
    return new_figure([bars], xaxis_title=f"The {N_WEIGHTS} heaviest draws", yaxis=yaxis)


def averages_figure(by_size: Mapping[int, Averages], shown: int) -> go.Figure:
    """Each method's estimates against the number of variables, which is shaded at `shown`."""
    sizes = np.array(list(by_size))
    traces = [_level(sizes, by_size[shown].exact, "Exact")]
    for field, name, estimator, symbol, nudge in (
        ("importance", "Importance sample", "joint-importance", "circle", 0.93),
        ("chains", "Gibbs chains", "joint", "diamond", 1.07),
    ):
        estimates = np.array([getattr(averages, field) for averages in by_size.values()])
        marker = {"color": estimator_colour(estimator), "symbol": symbol, "size": 10, "opacity": 0.8}
        x = np.repeat(sizes * nudge, estimates.shape[1])
        traces.append(
            {
                "x": x,
                "y": estimates.ravel(),
                "mode": "markers",
                "marker": marker,
                "name": name,
                "hoverinfo": "y",
            }
        )
    shade = {"type": "rect", "x0": shown / 1.25, "x1": shown * 1.25, "y0": 0, "y1": 1, "yref": "paper"}
    shade |= {"fillcolor": translucent(GREY, 0.15), "line": {"width": 0}, "layer": "below"}
    xaxis = {"title": {"text": "Variables"}, "type": "log", "tickvals": sizes}
    yaxis = {"title": {"text": "Neighbours' mean agreement"}, "range": [0, 0.7]}
    return new_figure(traces, xaxis=xaxis, yaxis=yaxis, shapes=[shade])


def _heat(z: Floats, x: Sequence[object], y: Sequence[object]) -> dict[str, Any]:
    cells = {"type": "heatmap", "x": list(x), "y": list(y), "z": z, "xgap": 2, "ygap": 2, "hoverinfo": "skip"}
    return cells | {"showscale": False}


def _frame(left: int, bottom: int, right: int, top: int) -> dict[str, Any]:
    corners = {"x0": left - 0.5, "x1": right + 0.5, "y0": bottom - 0.5, "y1": top + 0.5}
    return corners | {"type": "rect", "line": {"color": GREEN, "width": 3}}


def _level(x: Floats, height: float, name: str) -> dict[str, Any]:
    line = {"color": GREY, "dash": "dot", "width": 2}
    return {"x": [x.min(), x.max()], "y": [height] * 2, "mode": "lines", "line": line, "name": name}
