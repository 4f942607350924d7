"""Heat maps, blue above zero and orange below: the network as a matrix, and a function of two variables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from adefgm.arrays import Floats
from adefgm.plots.edge_sets import sizes_and_signs
from adefgm.plots.theme import BLUE, GREY, RED, VIOLET, Trace, new_figure, plain, translucent
from adefgm.results import Result

MAX_TICKS = 45
MAX_SIDE = 600
"""A larger matrix has more cells than pixels, so each drawn cell is the strongest of a block."""


def matrix_figure(network: Result, groups: Mapping[str, str]) -> go.Figure:
    """Signed effects ordered by group, with a frame around each group. Those without a group come last."""
    group_of = pd.Series([groups.get(name) for name in network.names]).sort_values(kind="stable")
    order = group_of.index.to_numpy()
    step = -(-len(order) // MAX_SIDE)
    ticks = [plain(network.names[column]) for column in order[::step]]
    matrix, unsigned = np.zeros((2, len(ticks), len(ticks)), np.float32)
    sizes, signs = sizes_and_signs(network)
    rising = np.argsort(sizes)  # the strongest are written last
    source, target = (np.argsort(order) // step)[network.pairs[rising].T]
    matrix[source, target] = matrix[target, source] = (signs * sizes)[rising]
    unsigned[source, target] = unsigned[target, source] = ((signs == 0) * sizes)[rising]
    reach = float(np.quantile(sizes, 0.9)) if network.n_edges else 1.0
    # Zero is nearly transparent, so it takes the page's own colour.
    heat = _heat_map(ticks, ticks, matrix, reach, "rgba(160,160,160,0.08)", "Effect")
    heat["hovertemplate"] = "%{y} – %{x}<br>%{z:.3g}<extra></extra>"
    traces = [heat]
    if unsigned.any():
        violet = {"zmin": 0, "colorscale": [translucent(VIOLET, 0.1), VIOLET], "showscale": False}
        traces.append(heat | violet | {"z": np.where(unsigned > 0, unsigned, np.nan), "hoverongaps": False})
    drawn = group_of.iloc[::step]
    blocks = drawn.groupby(drawn).indices
    axis = {"type": "category", "showgrid": False, "constrain": "domain", "tickfont_size": 11}
    if len(ticks) <= MAX_TICKS:
        axis["dtick"] = 1
    elif blocks:
        axis["tickvals"] = [ticks[places[len(places) // 2]] for places in blocks.values()]
        axis["ticktext"] = [plain(group) for group in blocks]
    frames = [frame(own[0], own[0], own[-1], own[-1], translucent(GREY, 0.8), 1) for own in blocks.values()]
    yaxis = axis | {"autorange": "reversed", "scaleanchor": "x"}
    return new_figure(traces, 580, xaxis=axis, yaxis=yaxis, shapes=frames)


def surface_figure(x: Floats, y: Floats, surface: Floats, titles: tuple[str, str, str]) -> go.Figure:
    """`surface[i, j]` is the value at (x[i], y[j]). `titles` are those of x, y and the colour bar."""
    heat = _heat_map(x, y, surface.T, float(np.abs(surface).max()) or 1.0, "#F2F2F2", plain(titles[2]))
    heat["hovertemplate"] = "%{z:.2f} at (%{x:.3g}, %{y:.3g})<extra></extra>"
    xaxis, yaxis = ({"title": plain(title), "showgrid": False} for title in titles[:2])
    return new_figure([heat], 340, xaxis=xaxis, yaxis=yaxis)


def frame(left: int, bottom: int, right: int, top: int, colour: str, width: int) -> dict[str, Any]:
    """A shape around the cells in these columns and rows, both ends included."""
    corners = {"x0": left - 0.5, "x1": right + 0.5, "y0": bottom - 0.5, "y1": top + 0.5}
    return corners | {"type": "rect", "line": {"color": colour, "width": width}}


def _heat_map(x: Any, y: Any, z: Floats, reach: float, zero: str, title: str) -> Trace:
    scale = {"zmin": -reach, "zmax": reach, "colorscale": [RED, zero, BLUE]}
    bar = {"title": {"text": title, "side": "right"}, "thickness": 10}
    return {"type": "heatmap", "x": x, "y": y, "z": z, "colorbar": bar} | scale
