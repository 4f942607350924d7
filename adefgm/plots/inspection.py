"""Figures of one edge or one node."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from scipy.special import ndtri

from adefgm.arrays import Floats
from adefgm.bases.axes import normal_axis
from adefgm.explore.edge import EdgeView
from adefgm.explore.node import NodeView
from adefgm.plots.surface import surface_figure
from adefgm.plots.theme import BLUE, GREY, RED, new_figure, plain, translucent

HEIGHT = 230
MAX_POINTS = 2000
LONG_TAILS = 6
"""A column whose range is this many times that of its middle 80% would be a dot on an even scale."""
_LEVEL_STYLES = {"low": (RED, "dash"), "middle": (GREY, "dot"), "high": (BLUE, "solid")}


class Scale:
    """Where a column's values go on an axis: evenly, or by normal score."""

    def __init__(self, name: str, column: Floats, by_rank: bool) -> None:
        self.axis = normal_axis(column)
        self.by_rank = by_rank and not self.axis.discrete
        self.title = name + (" (spaced by rank)" if self.by_rank else "")

    def place(self, values: Floats) -> Floats:
        return self.axis.position(values) if self.by_rank else values

    def layout(self) -> dict[str, Any]:
        layout: dict[str, Any] = {"title": {"text": plain(self.title)}}
        if self.by_rank:
            quantiles = self.axis.value(ndtri([0.02, 0.5, 0.98]))
            spread = float(quantiles[2] - quantiles[0]) or float(np.ptp(self.axis.values))
            ticks = np.unique(quantiles.round(1 - int(np.floor(np.log10(spread)))))
            layout |= {"tickvals": self.place(ticks), "ticktext": [f"{tick + 0:g}" for tick in ticks]}
        elif self.axis.discrete and len(self.axis.values) <= 10:
            layout["tickvals"] = self.axis.values
        return layout


def edge_figures(view: EdgeView) -> tuple[go.Figure, go.Figure, go.Figure]:
    """The scatter, the interaction surface and the conditional distributions, on the same scales."""
    points = view.points if len(view.points) else np.array([[view.x[0], view.y[0]], [view.x[-1], view.y[-1]]])
    across, up = _scales(points, view.source, view.target)
    surface = surface_figure(across.place(view.x), up.place(view.y), view.surface, "", "", height=HEIGHT)
    surface.update_layout(margin_t=4, xaxis=across.layout(), yaxis=up.layout())
    surface.update_traces(hovertemplate="%{z:.2f}<extra></extra>")
    return _scatter(view.points, across, up), surface, _conditionals(view, up)


def prediction_figure(view: NodeView) -> go.Figure:
    """Each observed value against its held-out prediction; the diagonal is a perfect one."""
    across, up = _scales(np.column_stack([view.observed] * 2), "Predicted", f"Observed {view.name}")
    figure = _scatter(np.column_stack([view.predicted, view.observed]), across, up)
    ends = up.place(np.array([view.observed.min(), view.observed.max()]))
    line = {"color": GREY, "dash": "dot", "width": 1}
    return figure.add_scatter(x=ends, y=ends, mode="lines", line=line, showlegend=False, hoverinfo="skip")


def _scales(points: Floats, x_name: str, y_name: str) -> tuple[Scale, Scale]:
    """Long tails in either column rank both, since ranking one alone would bend a straight line."""
    low, high = np.quantile(points, [0.1, 0.9], axis=0)
    by_rank = bool((np.ptp(points, axis=0) > LONG_TAILS * (high - low)).any())
    return Scale(x_name, points[:, 0], by_rank), Scale(y_name, points[:, 1], by_rank)


def _scatter(points: Floats, across: Scale, up: Scale) -> go.Figure:
    rng = np.random.default_rng(0)
    shown = points[rng.permutation(len(points))[:MAX_POINTS]]
    x, y = (_jittered(scale, column, rng) for scale, column in zip((across, up), shown.T, strict=True))
    dots = go.Scatter(
        x=x,
        y=y,
        mode="markers",
        marker={"size": 4, "color": translucent(BLUE, 0.8 if len(shown) < 300 else 0.45)},
        customdata=shown,
        hovertemplate="%{customdata[0]:.3g}, %{customdata[1]:.3g}<extra></extra>",
        showlegend=False,
    )
    return new_figure([dots], HEIGHT, margin_t=4, xaxis=across.layout(), yaxis=up.layout())


def _jittered(scale: Scale, column: Floats, rng: np.random.Generator) -> Floats:
    """Repeated values would hide behind each other."""
    gap = np.diff(scale.axis.values).min() if scale.axis.discrete and len(scale.axis.values) > 1 else 0.0
    return scale.place(column) + gap * rng.uniform(-0.2, 0.2, len(column))


def _conditionals(view: EdgeView, scale: Scale) -> go.Figure:
    words = {1: ["middle"], 2: ["low", "high"], 3: list(_LEVEL_STYLES)}[len(view.levels)]
    places = scale.place(view.outcomes)
    low, high = scale.place(view.y[[0, -1]]) if len(view.y) > 1 else (places.min(), places.max())
    line = np.linspace(low, high, 120)
    # Smoothing turns the quadrature's point masses into a curve.
    width = (high - low) / 30 or 1.0
    kernel = np.exp(-0.5 * ((places[:, None] - line) / width) ** 2) / (width * np.sqrt(2 * np.pi))
    traces = []
    for word, level, probabilities in zip(words, view.levels, view.probabilities, strict=True):
        colour, dash = _LEVEL_STYLES[word]
        name = f"{word} ({level:.3g})"
        if scale.axis.discrete:
            outcomes, place = np.unique(view.outcomes, return_inverse=True)
            traces.append(
                go.Bar(x=outcomes, y=np.bincount(place, probabilities), name=name, marker_color=colour)
            )
        else:
            style = {"color": colour, "dash": dash}
            traces.append(
                go.Scatter(x=line, y=probabilities @ kernel, name=name, line=style, hoverinfo="name")
            )
    density = {"title": {"text": "Density"}, "showticklabels": False, "rangemode": "tozero"}
    yaxis = {"title": {"text": "Probability"}} if scale.axis.discrete else density
    legend = {"font": {"size": 11}, "itemwidth": 30}
    return new_figure(traces, HEIGHT, xaxis=scale.layout(), yaxis=yaxis, legend=legend)
