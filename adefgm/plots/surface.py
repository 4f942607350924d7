"""A function of two variables as a heat map."""

import numpy as np
import plotly.graph_objects as go

from adefgm.arrays import Floats
from adefgm.plots.theme import BLUE, RED, new_figure, plain

_SCALE = [[0.0, RED], [0.5, "#F2F2F2"], [1.0, BLUE]]


def surface_figure(
    x: Floats,
    y: Floats,
    surface: Floats,
    x_title: str,
    y_title: str,
    scale_title: str = "",
    height: int = 340,
) -> go.Figure:
    """`surface[i, j]` is the value at (x[i], y[j]): blue above zero, orange below."""
    reach = float(np.abs(surface).max()) or 1.0
    heat = go.Heatmap(
        x=x,
        y=y,
        z=surface.T,
        zmin=-reach,
        zmax=reach,
        colorscale=_SCALE,
        colorbar={"title": {"text": plain(scale_title), "side": "right"}, "thickness": 10},
        hovertemplate="%{z:.2f} at (%{x:.3g}, %{y:.3g})<extra></extra>",
    )
    xaxis, yaxis = ({"title": {"text": plain(title)}, "showgrid": False} for title in (x_title, y_title))
    return new_figure([heat], height, xaxis=xaxis, yaxis=yaxis)
