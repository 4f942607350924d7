"""Figures along λ: the strength of each edge, and what chose the network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from adefgm.arrays import Floats
from adefgm.plots.theme import BLUE, GREY, PALETTE, new_figure, plain, translucent
from adefgm.results import Network, Selection

N_NAMED = 7
N_DRAWN = 150


def coefficient_paths_figure(path: Sequence[Network], lam: float | None, height: int = 420) -> go.Figure:
    """Signed strength against λ for the edges that are strongest over the path, with any `lam` marked.

    The links of an unordered category have no sign, and are drawn above zero.
    """
    p = len(path[0].names)
    keys = [network.pairs @ (p, 1) for network in path]
    edges, place = np.unique(np.concatenate(keys), return_inverse=True)
    strengths = np.zeros((len(edges), len(path)))
    steps = np.repeat(np.arange(len(path)), [network.n_edges for network in path])
    strengths[place, steps] = np.concatenate(
        [np.where(network.signs < 0, -1, 1) * network.weights for network in path]
    )
    lambdas = np.array([network.lam for network in path])
    traces = []
    for rank, edge in enumerate(np.argsort(-np.abs(strengths).sum(axis=1))[:N_DRAWN]):
        named = rank < N_NAMED
        traces.append(
            {
                "x": lambdas,
                "y": strengths[edge],
                "mode": "lines",
                "name": " – ".join(plain(path[0].names[end]) for end in divmod(edges[edge], p)),
                "line": {"color": PALETTE[rank] if named else translucent(GREY, 0.3), "width": 1 + named},
                "showlegend": named,
                "hoverinfo": "name+y",
                "hoverlabel": {"namelength": -1},
            }
        )
    figure = new_figure(
        traces[::-1],
        height,
        xaxis=_axis(lambdas),
        yaxis_title="Signed strength",
        legend_traceorder="reversed",
    )
    return figure if lam is None else _mark(figure, lam, "shown")


def criterion_figure(selection: Selection, lam: float, height: int = 340) -> go.Figure:
    """The selection rule's criterion at each λ that it tried, with its choice marked."""
    curve = go.Scatter(
        x=selection.lambdas,
        y=selection.scores,
        mode="lines+markers",
        line={"color": BLUE},
        hovertemplate="%{y:.5g} at λ = %{x:.3g}<extra></extra>",
    )
    figure = new_figure([curve], height, xaxis=_axis(selection.lambdas), yaxis_title=selection.criterion)
    return _mark(figure, lam, "chosen")


def probabilities_figure(network: Network, height: int = 340) -> go.Figure:
    """How many pairs have each probability of being a link, among those kept and those left out."""
    assert network.probability is not None
    upper, bins = np.triu(np.ones_like(network.adjacency), 1), np.linspace(0, 1, 11)
    bars = [
        go.Bar(
            x=bins[:-1] + 0.05,
            y=np.histogram(network.probability[upper & chosen], bins)[0],
            name=name,
            marker_color=colour,
            hovertemplate="%{y:,} pairs<extra></extra>",
        )
        for name, chosen, colour in (
            ("Left out", ~network.adjacency, GREY),
            ("Links", network.adjacency, BLUE),
        )
    ]
    xaxis = {"title": {"text": "Probability of a link"}, "tickformat": ".0%", "range": [0, 1]}
    yaxis = {"title": {"text": "Pairs (log scale)"}, "type": "log", "dtick": 1}
    return new_figure(bars, height, xaxis=xaxis, yaxis=yaxis, barmode="stack")


def _axis(lambdas: Floats) -> dict[str, Any]:
    ticks = [f"{tick:.2g}" for tick in np.geomspace(lambdas.max(), lambdas.min(), 7)]
    return {
        "title": {"text": "Penalty λ (more links to the right)"},
        "type": "log",
        "autorange": "reversed",
        "tickvals": [float(tick) for tick in ticks],
        "ticktext": ticks,
    }


def _mark(figure: go.Figure, lam: float, word: str) -> go.Figure:
    label = {
        "text": f"{word}: {lam:.3g}",
        "textposition": "end",
        "textangle": 0,
        "xanchor": "right",
        "yanchor": "top",
    }
    line = {"color": GREY, "dash": "dash", "width": 1.5}
    return figure.add_shape(type="line", x0=lam, x1=lam, y0=0, y1=1, yref="paper", line=line, label=label)
