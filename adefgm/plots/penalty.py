"""Figures along λ: the strength of each edge, and what chose the network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from adefgm.arrays import Floats
from adefgm.plots.theme import BLUE, GREY, PALETTE, line, log_axis, new_figure, plain, translucent
from adefgm.results import Result, Selection
from adefgm.selection.certainty import probabilities

N_NAMED = 7
N_DRAWN = 150


def coefficient_paths_figure(path: Sequence[Result], lam: float | None) -> go.Figure:
    """Signed strength against λ for the edges that are strongest over the path, with any `lam` marked.

    The links of an unordered category have no sign, and are drawn above zero.
    """
    names, lambdas = path[0].names, np.array([network.lam for network in path])
    keys = [network.pairs @ (len(names), 1) for network in path]
    edges = np.unique(np.concatenate(keys))
    strengths = np.zeros((len(edges), len(path)))
    for step, network in enumerate(path):
        strengths[edges.searchsorted(keys[step]), step] = np.where(network.signs < 0, -1, 1) * network.weights
    traces = []
    for rank, edge in enumerate(np.argsort(-np.abs(strengths).sum(axis=1))[:N_DRAWN]):
        colour, width = (PALETTE[rank], 2) if rank < N_NAMED else (translucent(GREY, 0.3), 1)
        name = " – ".join(plain(names[end]) for end in divmod(edges[edge], len(names)))
        trace = line(lambdas, strengths[edge], colour, width, name=name, showlegend=rank < N_NAMED)
        traces.append(trace | {"hoverinfo": "name+y", "hoverlabel_namelength": -1})
    figure = new_figure(traces[::-1], 420, xaxis=_axis(lambdas), yaxis_title="Signed strength")
    figure.update_layout(legend_traceorder="reversed")  # the strongest are drawn last and listed first
    return figure if lam is None else _mark(figure, lam, "shown")


def criterion_figure(selection: Selection, lam: float) -> go.Figure:
    """The selection rule's criterion at each λ that it tried, with its choice marked."""
    hover = "%{y:.5g} at λ = %{x:.3g}<extra></extra>"
    curve = line(selection.lambdas, selection.scores, BLUE, mode="lines+markers", hovertemplate=hover)
    figure = new_figure([curve], 340, xaxis=_axis(selection.lambdas), yaxis_title=selection.criterion)
    return _mark(figure, lam, "chosen")


def probabilities_figure(network: Result) -> go.Figure:
    """How many pairs have each probability of being a link, among those kept and those left out."""
    linked, bins, bars = network.adjacency, np.linspace(0, 1, 11), []
    for name, chosen, colour in (("Left out", ~linked, GREY), ("Links", linked, BLUE)):
        counts = np.histogram(probabilities(network)[np.triu(chosen, 1)], bins)[0]
        bars.append(go.Bar(x=bins[:-1] + 0.05, y=counts, name=name, marker_color=colour))
    xaxis = {"title": "Probability of a link", "tickformat": ".0%", "range": [0, 1]}
    yaxis = {"title": "Pairs (log scale)", "type": "log", "dtick": 1}
    figure = new_figure(bars, 340, xaxis=xaxis, yaxis=yaxis, barmode="stack")
    return figure.update_traces(hovertemplate="%{y:,} pairs<extra></extra>")


def _axis(lambdas: Floats) -> dict[str, Any]:
    ticks = [float(f"{tick:.2g}") for tick in np.geomspace(lambdas.max(), lambdas.min(), 7)]
    return log_axis("Penalty λ (more links to the right)", ticks, autorange="reversed")


def _mark(figure: go.Figure, lam: float, word: str) -> go.Figure:
    place = {"textposition": "end", "textangle": 0, "xanchor": "right", "yanchor": "top"}
    label, style = place | {"text": f"{word}: {lam:.3g}"}, {"color": GREY, "dash": "dash", "width": 1.5}
    return figure.add_shape(type="line", x0=lam, x1=lam, y0=0, y1=1, yref="paper", line=style, label=label)
