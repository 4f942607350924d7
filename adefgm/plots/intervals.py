"""Each link's effect with its interval."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from adefgm.plots.edge_sets import link_notes
from adefgm.plots.theme import BLUE, GREY, ORANGE, new_figure, plain, translucent

MAX_NAMED, MAX_DRAWN = 40, 1500
SURE = 0.9


def effects_figure(edges: pd.DataFrame) -> go.Figure:
    """`edges` is `Network.edges()`. Links are named if they are few, and evenly thinned if they are many."""
    step = -(-len(edges) // MAX_DRAWN)
    edges = edges.sort_values("effect", ascending=False, ignore_index=True)[::step]
    names = np.array([plain(f"{s} – {t}") for s, t in zip(edges["source"], edges["target"], strict=True)])
    edges = edges.assign(about=[f"<b>{a}</b><br>{b}" for a, b in zip(names, link_notes(edges), strict=True)])
    named, sure, traces = len(edges) <= MAX_NAMED, edges["probability"] >= SURE, []
    for name, some, colour, symbol in (
        (f"Probability {SURE:.0%} or more", edges[sure], BLUE, "circle"),
        ("Less sure", edges[~sure], ORANGE, "diamond"),
    ):
        bars = {
            "array": some["effect_high"] - some["effect"],
            "arrayminus": some["effect"] - some["effect_low"],
        }
        bars |= {
            "color": translucent(colour, 1 if named else 0.4),
            "width": 0,
            "thickness": 2 if named else 1,
        }
        marker = {"color": colour, "size": 8 if named else 4, "symbol": symbol}
        dots = {
            "x": some["effect"],
            "y": some.index + 1,
            "mode": "markers",
            "marker": marker,
            "error_x": bars,
        }
        traces.append(
            dots | {"name": name, "hovertext": some["about"], "hoverinfo": "text", "showlegend": True}
        )
    ticks = {"tickvals": edges.index + 1, "ticktext": names, "tickfont": {"size": 11}}
    title = {"title": {"text": "Links by effect" + f" (one in {step} is drawn)" * (step > 1)}}
    xaxis = {"title": {"text": "Effect"}, "zeroline": True, "zerolinecolor": GREY, "rangemode": "tozero"}
    height = 130 + 22 * len(edges) if named else 480
    return new_figure(
        traces, height, xaxis=xaxis, yaxis={"autorange": "reversed"} | (ticks if named else title)
    )
