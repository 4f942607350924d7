"""Precision, recall and F-score of a ranking of pairs, against the number of links kept."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from adefgm.estimators import ESTIMATORS
from adefgm.metrics import Curves
from adefgm.plots.theme import GREY, estimator_colour, new_figure

N_POINTS = 160
PANELS = {"precision": "Precision", "recall": "Recall", "f_score": "F-score"}
DASHES = ("solid", "6px,3px", "2px,2px", "8px,2px,2px,2px")


def curves_figure(curves: Mapping[str, Curves], height: int = 460) -> go.Figure:
    """One line for each estimator (by its name in `ESTIMATORS`), with a dot at its own network."""
    first = next(iter(curves.values()))
    n_pairs = len(first.precision)
    k = np.unique(np.geomspace(1, n_pairs, N_POINTS).round().astype(int))
    chance = {
        "precision": np.full(len(k), first.chance),
        "recall": k / n_pairs,
        "f_score": 2 * first.chance * k / (k + first.chance * n_pairs),
    }
    traces: list[dict[str, Any]] = []
    axes = {}
    for row, (measure, title) in enumerate(PANELS.items()):
        suffix = str(row + 1) if row else ""
        top = 1 - row * 0.35
        axes["yaxis" + suffix] = {
            "title": {"text": title},
            "domain": [max(top - 0.3, 0), top],
            "range": [-0.05, 1.07],
            "tickvals": [0, 0.5, 1],
            "fixedrange": True,
        }
        panel = {
            "yaxis": "y" + suffix,
            "hovertemplate": f"{title} %{{y:.2f}} at %{{x:,}} links<extra></extra>",
        }
        for number, (estimator, curve) in enumerate(curves.items()):
            scores, colour = getattr(curve, measure), estimator_colour(estimator)
            own = panel | {"name": ESTIMATORS[estimator].title, "legendgroup": estimator}
            at = np.union1d(k, [max(curve.n_edges, 1)])
            line = {"color": colour, "width": 2, "dash": DASHES[number % len(DASHES)]}
            traces.append(
                own | {"x": at, "y": scores[at - 1], "mode": "lines", "line": line, "showlegend": not row}
            )
            if curve.n_edges:
                marker = {"color": colour, "size": 8 if number else 11}
                dot = {"x": [curve.n_edges], "y": [scores[curve.n_edges - 1]], "marker": marker}
                traces.append(own | dot | {"mode": "markers", "showlegend": False})
        line = {"color": GREY, "width": 1, "dash": "dot"}
        guess = {"name": "Chance", "legendgroup": "chance", "showlegend": not row, "mode": "lines"}
        traces.append(panel | guess | {"x": k, "y": chance[measure], "line": line})
    ticks = 10 ** np.arange(int(np.log10(n_pairs)) + 1)
    xaxis = {
        "title": {"text": "Links kept, strongest first"},
        "type": "log",
        "anchor": "y3",
        "tickvals": ticks,
        "ticktext": [f"{tick:,}" for tick in ticks],
    }
    return new_figure(traces, height, xaxis=xaxis, legend={"font": {"size": 11}, "tracegroupgap": 0}, **axes)
