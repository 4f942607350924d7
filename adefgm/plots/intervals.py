"""Estimates with their 95% intervals: each link's effect, and each model's gain over straight lines."""

import pandas as pd
import plotly.graph_objects as go

from adefgm.plots.edge_sets import link_notes
from adefgm.plots.theme import BLUE, GREY, ORANGE, dots, new_figure, plain, translucent

MAX_NAMED, MAX_DRAWN = 40, 1500
SURE = 0.9
_ZERO_LINE = {"zeroline": True, "zerolinecolor": GREY}


def effects_figure(edges: pd.DataFrame) -> go.Figure:
    """`edges` is `Network.edges()`. Links are named if they are few, and evenly thinned if they are many."""
    step = -(-len(edges) // MAX_DRAWN)
    edges = edges.sort_values("effect", ascending=False, ignore_index=True)[::step]
    names = [plain(f"{s} – {t}") for s, t in zip(edges["source"], edges["target"], strict=True)]
    edges = edges.assign(about=[f"<b>{a}</b><br>{b}" for a, b in zip(names, link_notes(edges), strict=True)])
    named, sure, traces = len(edges) <= MAX_NAMED, edges["probability"] >= SURE, []
    size, thickness, opacity = (8, 2, 1) if named else (4, 1, 0.4)
    for name, some, colour, symbol in (
        (f"Probability {SURE:.0%} or more", edges[sure], BLUE, "circle"),
        ("Less sure", edges[~sure], ORANGE, "diamond"),
    ):
        effect = some["effect"]
        bars = {"array": some["effect_high"] - effect, "arrayminus": effect - some["effect_low"]}
        bars |= {"color": translucent(colour, opacity), "width": 0, "thickness": thickness}
        trace = dots(effect, some.index + 1, colour, size, symbol, error_x=bars, name=name)
        traces.append(trace | {"hovertext": some["about"], "hoverinfo": "text", "showlegend": True})
    yaxis = {"tickvals": edges.index + 1, "ticktext": names, "tickfont_size": 11}
    if not named:
        yaxis = {"title": "Links by effect" + f" (one in {step} is drawn)" * (step > 1)}
    xaxis = _ZERO_LINE | {"title": "Effect", "rangemode": "tozero"}
    height = 130 + 22 * len(edges) if named else 480
    return new_figure(traces, height, xaxis=xaxis, yaxis=yaxis | {"autorange": "reversed"})


def nonlinearity_figure(table: pd.DataFrame) -> go.Figure:
    """`table` is `Comparison.table`: a model's name, its gain, and the ends of the gain's interval."""
    gain = table["gain"]
    bars = {"array": table["high"] - gain, "arrayminus": gain - table["low"], "color": BLUE}
    trace = dots(gain, table["model"], BLUE, 11, error_x=bars, hovertemplate="%{x:.4f} nats<extra></extra>")
    xaxis = _ZERO_LINE | {"title": "Held-out gain over straight lines (nats per value; right is better)"}
    return new_figure([trace], 130 + 45 * len(table), xaxis=xaxis, yaxis_autorange="reversed")
