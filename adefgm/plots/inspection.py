"""Figures of one edge or one node."""

from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go
from scipy.special import ndtri

from adefgm.arrays import Floats
from adefgm.bases.axes import normal_axis
from adefgm.explore.edge import EdgeView
from adefgm.explore.local import Reading
from adefgm.explore.node import NodeView
from adefgm.plots.heat_maps import surface_figure
from adefgm.plots.theme import BLUE, GREY, PALETTE, RED, dots, line, new_figure, plain, translucent

HEIGHT = 230
MAX_POINTS = 2000
LONG_TAILS = 6
"""A column whose range is this many times that of its middle 80% would be a dot on an even scale."""
_LEVEL_STYLES = {"low": (RED, "dash"), "middle": (GREY, "dot"), "high": (BLUE, "solid")}


class Scale:
    """Where a column's values go on an axis: evenly, or by normal score."""

    def __init__(self, reading: Reading, column: Floats, by_rank: bool) -> None:
        self.reading, self.axis = reading, normal_axis(column)
        self.discrete = self.axis.discrete or bool(reading.levels)
        self.by_rank = by_rank and not self.discrete

    def place(self, values: Floats) -> Floats:
        return self.axis.position(values) if self.by_rank else values

    def layout(self, prefix: str = "") -> dict[str, Any]:
        title = plain(prefix + self.reading.title) + "<br>spaced by rank" * self.by_rank
        layout: dict[str, Any] = {"title": {"text": title, "font": {"size": 12}}}
        if levels := self.reading.levels:
            layout |= {"tickvals": list(range(len(levels))), "ticktext": list(map(plain, levels))}
        elif self.by_rank:
            quantiles = self.axis.value(ndtri([0.02, 0.5, 0.98]))
            spread = float(quantiles[2] - quantiles[0]) or float(np.ptp(self.axis.values))
            ticks = np.unique(quantiles.round(1 - int(np.floor(np.log10(spread)))))
            layout |= {"tickvals": self.place(ticks), "ticktext": [f"{tick + 0:g}" for tick in ticks]}
        elif self.discrete and len(self.axis.values) <= 10:
            layout["tickvals"] = self.axis.values
        return layout


def edge_figures(view: EdgeView) -> tuple[go.Figure, go.Figure, go.Figure]:
    """The scatter, the interaction surface and the conditional distributions, on the same scales."""
    points = view.points if len(view.points) else np.array([[view.x[0], view.y[0]], [view.x[-1], view.y[-1]]])
    across, up = _scales(points, *view.readings)
    surface = surface_figure(across.place(view.x), up.place(view.y), view.surface, ("", "", ""))
    surface.update_layout(height=HEIGHT, margin_t=4, xaxis=across.layout(), yaxis=up.layout())
    surface.update_traces(hovertemplate="%{z:.2f}<extra></extra>")
    return _scatter(view.points, across, up), surface, _conditionals(view, up)


def prediction_figure(view: NodeView) -> go.Figure:
    """Each observed value against its held-out prediction; the diagonal is a perfect one."""
    across, up = _scales(np.column_stack([view.observed] * 2), view.reading, view.reading)
    across.discrete = not view.reading.ordered  # a mean lies between the levels
    figure = _scatter(np.column_stack([view.predicted, view.observed]), across, up)
    figure.update_layout(xaxis=across.layout("Predicted "))
    ends = up.place(np.array([view.observed.min(), view.observed.max()]))
    return figure.add_trace(line(ends, ends, GREY, 1, "dot", showlegend=False, hoverinfo="skip"))


def _scales(points: Floats, across: Reading, up: Reading) -> tuple[Scale, Scale]:
    """Long tails in either column rank both, since ranking one alone would bend a straight line."""
    low, high = np.quantile(points, [0.1, 0.9], axis=0)
    long_tailed = np.ptp(points, axis=0) > LONG_TAILS * (high - low)
    by_rank = bool((long_tailed & [not across.levels, not up.levels]).any())
    return Scale(across, points[:, 0], by_rank), Scale(up, points[:, 1], by_rank)


def _scatter(points: Floats, across: Scale, up: Scale) -> go.Figure:
    rng = np.random.default_rng(0)
    shown = points[rng.permutation(len(points))[:MAX_POINTS]]
    x, y = (_jittered(scale, column, rng) for scale, column in zip((across, up), shown.T, strict=True))
    hover = [plain(f"{across.reading.word(a)}, {up.reading.word(b)}") for a, b in shown.tolist()]
    colour = translucent(BLUE, 0.8 if len(shown) < 300 else 0.45)
    cloud = dots(x, y, colour, 4, hovertext=hover, hoverinfo="text", showlegend=False)
    return new_figure([cloud], HEIGHT, margin_t=4, xaxis=across.layout(), yaxis=up.layout())


def _jittered(scale: Scale, column: Floats, rng: np.random.Generator) -> Floats:
    """Repeated values would hide behind each other."""
    gap = np.diff(scale.axis.values).min() if scale.discrete and len(scale.axis.values) > 1 else 0.0
    return scale.place(column) + gap * rng.uniform(-0.2, 0.2, len(column))


def _conditionals(view: EdgeView, scale: Scale) -> go.Figure:
    given = view.readings[0]
    names = [plain(given.word(level)) for level in view.levels]
    styles = list(zip(PALETTE, cycle(("solid", "dash", "dot"))))
    if given.ordered:
        words = {1: ["middle"], 2: ["low", "high"], 3: list(_LEVEL_STYLES)}[len(names)]
        names = [f"{word} ({name})" for word, name in zip(words, names, strict=True)]
        styles = [_LEVEL_STYLES[word] for word in words]
    if scale.discrete:
        outcomes, place = np.unique(view.outcomes, return_inverse=True)
        traces = [
            go.Bar(x=outcomes, y=np.bincount(place, chances), name=name, marker_color=colour)
            for name, (colour, _), chances in zip(names, styles, view.probabilities, strict=False)
        ]
        yaxis: dict[str, Any] = {"title": "Probability"}
    else:
        places = scale.place(view.outcomes)
        low, high = scale.place(view.y[[0, -1]]) if len(view.y) > 1 else (places.min(), places.max())
        # A Gaussian kernel turns the quadrature's point masses into a curve.
        x, width = np.linspace(low, high, 120), (high - low) / 30 or 1.0
        kernel = np.exp(-0.5 * ((places[:, None] - x) / width) ** 2) / (width * np.sqrt(2 * np.pi))
        traces = [
            line(x, chances @ kernel, colour, 2, dash, name=name, hoverinfo="name")
            for name, (colour, dash), chances in zip(names, styles, view.probabilities, strict=False)
        ]
        yaxis = {"title": "Density", "showticklabels": False, "rangemode": "tozero"}
    return new_figure(traces, HEIGHT, xaxis=scale.layout(), yaxis=yaxis, legend_font_size=11)
