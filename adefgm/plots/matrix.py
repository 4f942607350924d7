"""The network as a matrix of signed strengths."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from adefgm.explore.structure import order_by_group
from adefgm.plots.theme import DIVERGING, GREY, VIOLET, new_figure, plain, translucent
from adefgm.results import Network

MAX_TICKS = 45
MAX_SIDE = 600
"""A larger matrix has more cells than pixels, so each drawn cell is the strongest of a block."""


def matrix_figure(network: Network, groups: Mapping[str, str], height: int = 580) -> go.Figure:
    """Rows and columns ordered by group, with a frame around each group's own block."""
    order = order_by_group(network.names, groups)
    step = -(-len(order) // MAX_SIDE)
    side = -(-len(order) // step)
    cell = np.argsort(order) // step
    matrix, unsigned = np.zeros((2, side, side), np.float32)
    source, target = cell[network.pairs[::-1].T]  # the strongest are written last
    matrix[source, target] = matrix[target, source] = (network.signs * network.weights)[::-1]
    unsigned[source, target] = unsigned[target, source] = ((network.signs == 0) * network.weights)[::-1]
    names = [network.names[column] for column in order[::step]]
    ticks = [plain(name) for name in names]
    reach = float(np.quantile(network.weights, 0.9)) if network.n_edges else 1.0
    heat = go.Heatmap(
        x=ticks,
        y=ticks,
        z=matrix,
        zmin=-reach,
        zmax=reach,
        colorscale=DIVERGING,
        colorbar={"title": {"text": "Signed strength", "side": "right"}, "thickness": 10},
        hovertemplate="%{y} – %{x}<br>%{z:.3g}<extra></extra>",
    )
    traces = [heat]
    if unsigned.any():
        violet = go.Heatmap(heat, zmin=0, colorscale=[translucent(VIOLET, 0.1), VIOLET], showscale=False)
        traces.append(violet.update(z=np.where(unsigned > 0, unsigned, np.nan), hoverongaps=False))
    blocks: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        if name in groups:
            blocks.setdefault(groups[name], []).append(place)
    axis = {"type": "category", "showgrid": False, "constrain": "domain", "tickfont": {"size": 11}}
    if side <= MAX_TICKS:
        axis["dtick"] = 1
    elif blocks:
        axis["tickvals"] = [ticks[places[len(places) // 2]] for places in blocks.values()]
        axis["ticktext"] = [plain(group) for group in blocks]
    line = {"color": translucent(GREY, 0.8), "width": 1}
    spans = [(places[0] - 0.5, places[-1] + 0.5) for places in blocks.values()]
    frames = [{"type": "rect", "x0": a, "x1": b, "y0": a, "y1": b, "line": line} for a, b in spans]
    yaxis = axis | {"autorange": "reversed", "scaleanchor": "x"}
    return new_figure(traces, height, xaxis=axis, yaxis=yaxis, shapes=frames)
