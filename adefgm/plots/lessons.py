"""The lessons' figures, in type large enough for a projector."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from adefgm.arrays import Bools, Floats
from adefgm.explore.lessons import Averages
from adefgm.plots import theme
from adefgm.plots.heat_maps import frame
from adefgm.plots.theme import BLUE, GREEN, GREY, ORANGE, PALETTE, dots, line, new_figure, translucent
from adefgm.results import Result, ResultPath

FONT_SIZE = 16
N_WEIGHTS = 20
_CELLS = {"type": "heatmap", "xgap": 2, "ygap": 2, "hoverinfo": "skip", "showscale": False}
_UNDER_TEXT = ["#E9A16B", "#F2F2F2", "#6DB2DB"]
"""Light and opaque, so that black numbers read on either theme."""


def enlarged(figure: go.Figure) -> go.Figure:
    font = {"size": FONT_SIZE}
    figure.update_xaxes(title_font=font, tickfont=font).update_yaxes(title_font=font, tickfont=font)
    return figure.update_layout(font=font, legend_font=font, height=390)


def pair_matrix_figure(matrix: Floats, names: Sequence[str], linked: Bools) -> go.Figure:
    """Each pair's number, with a frame around the pairs that are truly linked."""
    between = np.where(np.eye(len(matrix), dtype=bool), np.nan, matrix)
    text = [["" if np.isnan(x) else f"{x:z.1f}".replace("-", "−") for x in row] for row in between]
    reach = max(1, np.nanmax(np.abs(between)))
    heat = go.Heatmap(_CELLS, x=names, y=names, z=between, zmin=-reach, zmax=reach, colorscale=_UNDER_TEXT)
    heat.update(text=text, texttemplate="%{text}", textfont={"size": FONT_SIZE, "color": "black"})
    frames = [frame(t, s, t, s, GREEN, 3) for s, t in np.argwhere(linked)]
    axis = {"showgrid": False, "constrain": "domain", "fixedrange": True}
    yaxis = axis | {"autorange": "reversed", "scaleanchor": "x", "constraintoward": "top"}
    return new_figure([heat], xaxis=axis | {"side": "top"}, yaxis=yaxis, shapes=frames)


def coefficients_figure(coefficients: Floats, pairs: Sequence[str], true: Bools) -> go.Figure:
    """A column for each pair, framed if it is a true link, with a cell filled for each that is not zero."""
    filled, colours = np.abs(np.sign(coefficients.T)), [translucent(GREY, 0.12), BLUE]
    heat = go.Heatmap(_CELLS, x=pairs, y0=1, z=filled, zmin=0, zmax=1, colorscale=colours)
    frames = [frame(column, 1, column, len(filled), GREEN, 3) for column in np.flatnonzero(true).tolist()]
    xaxis = {"title": "Pair of variables", "showgrid": False, "tickangle": -90, "dtick": 1}
    yaxis = {"title": "Coefficient", "showgrid": False, "dtick": 1}
    return new_figure([heat], xaxis=xaxis, yaxis=yaxis, shapes=frames, margin_t=4)


def link_counts_figure(paths: Mapping[str, ResultPath], shown: Result, n_true: int) -> go.Figure:
    """Links against λ under each rule, with a ring on the network shown."""
    traces = [
        line(paths[rule].lambdas, [fit.n_edges for fit in paths[rule]], colour, 3, dash, name=rule.upper())
        for rule, colour, dash in (("and", GREEN, "solid"), ("or", ORANGE, "dash"))
    ]
    truth = line(paths["and"].lambdas[[0, -1]], [n_true] * 2, GREY, 2, "dot", name="True links")
    ring = dots([shown.lam], [shown.n_edges], GREY, 16, "circle-open", marker_line_width=3, name="Shown")
    xaxis = theme.log_axis("Penalty λ", [0.05, 0.1, 0.2, 0.3, 0.5])
    return new_figure([*traces, truth, ring], xaxis=xaxis, yaxis_title="Links")


def cloud_figure(x: Floats, y: Floats) -> go.Figure:
    cloud = dots(x, y, translucent(BLUE, 0.65), 5, hoverinfo="skip")
    return new_figure([cloud], xaxis_title="A", yaxis_title="B")


def trends_figure(x: Floats, y: Floats, groups: Sequence[str], x_title: str, y_title: str) -> go.Figure:
    """Up to three groups of points, each in its own colour and with its least-squares line."""
    traces, symbols = [], ("circle", "square", "diamond")
    for group, colour, symbol in zip(sorted(set(groups)), PALETTE, symbols, strict=False):
        own = np.array(groups) == group
        ends = np.array([x[own].min(), x[own].max()])
        traces.append(dots(x[own], y[own], translucent(colour, 0.6), 7, symbol, name=group))
        fitted = np.polyval(np.polyfit(x[own], y[own], 1), ends)
        traces.append(line(ends, fitted, colour, 4, showlegend=False))
    return new_figure(traces, xaxis_title=x_title, yaxis_title=y_title, hovermode=False, showlegend=True)


def basis_figure(values: Floats, features: Floats) -> go.Figure:
    """`features` has a column for each function of the variable."""
    dashes = ("solid", "dash", "dot", "dashdot")
    traces = [line(values, y, PALETTE[k], 3, dashes[k], name=str(k + 1)) for k, y in enumerate(features.T)]
    return new_figure(traces, xaxis_title="A", yaxis_title="Function of A", showlegend=True)


def weights_figure(averages: Averages) -> go.Figure:
    colour, hover = theme.estimator_colour("joint-importance"), "%{y:.2%}<extra></extra>"
    bars = go.Bar(x0=1, y=averages.weights[:N_WEIGHTS], marker_color=colour, hovertemplate=hover)
    yaxis = {"title": "Share of all the weight", "tickformat": ".0%", "range": [0, 1]}
    return new_figure([bars], xaxis_title=f"The {N_WEIGHTS} heaviest draws", yaxis=yaxis)


def averages_figure(by_size: Mapping[int, Averages], shown: int) -> go.Figure:
    """Each method's estimates against the number of variables, which is shaded at `shown`."""
    sizes = np.array(list(by_size))
    traces = [line(sizes[[0, -1]], [by_size[shown].exact] * 2, GREY, 2, "dot", name="Exact")]
    for field, name, estimator, symbol, nudge in (
        ("importance", "Importance sample", "joint-importance", "circle", 0.93),
        ("chains", "Gibbs chains", "joint", "diamond", 1.07),
    ):
        estimates = np.array([getattr(averages, field) for averages in by_size.values()])
        x, colour = np.repeat(sizes * nudge, estimates.shape[1]), theme.estimator_colour(estimator)
        traces.append(dots(x, estimates.ravel(), colour, 10, symbol, name=name, opacity=0.8, hoverinfo="y"))
    shade = {"type": "rect", "x0": shown / 1.25, "x1": shown * 1.25, "y0": 0, "y1": 1, "yref": "paper"}
    shade |= {"fillcolor": translucent(GREY, 0.15), "line_width": 0, "layer": "below"}
    yaxis = {"title": "Neighbours' mean agreement", "range": [0, 0.7]}
    return new_figure(traces, xaxis=theme.log_axis("Variables", sizes), yaxis=yaxis, shapes=[shade])
