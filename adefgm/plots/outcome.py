"""One variable's curves along its neighbours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from adefgm.errors import DataError
from adefgm.explore.curves import Curve
from adefgm.explore.shapes import describe_curve
from adefgm.plots.theme import BLUE, Trace, dots, line, new_figure, plain, translucent

PANEL_HEIGHT = 250
LONGEST_LABEL = 16
MOST_LABELS = 10
FEW_POINTS = 6


def curves_figure(curves: Sequence[Curve], columns: int = 3) -> go.Figure:
    """A panel for each curve. They share the vertical scale, so that the changes can be compared."""
    if not curves:
        raise DataError("This variable has no links, so there is no curve to draw.")
    columns = min(columns, len(curves))
    rows = -(-len(curves) // columns)
    figure = new_figure(height=PANEL_HEIGHT * rows + 40, showlegend=False)
    figure.set_subplots(rows, columns, horizontal_spacing=0.05, vertical_spacing=0.42 / rows)
    for number, curve in enumerate(curves):
        row, column = divmod(number, columns)
        place = {"row": row + 1, "col": column + 1}
        traces, labels = (
            _levels(curve) if curve.across.levels or len(curve.x) < FEW_POINTS else (_band(curve), {})
        )
        for trace in traces:
            figure.add_trace(go.Scatter(**trace), **place)
        figure.update_xaxes(tickfont_size=10, **labels, **place)
        title = f"<b>{plain(curve.across.title)}</b>"
        if not curve.up.ordered:
            title += f": {plain(curve.level)}"
        elif describe_curve(curve)[0] == "wider spread":
            title += ": changes the spread"
        figure.add_annotation(
            text=title, x=0, y=1, xref="x domain", yref="y domain", yanchor="bottom", showarrow=False, **place
        )
        figure.update_yaxes(matches="y", showticklabels=not column, **place)
    up, level = curves[0].up, curves[0].level
    title = (
        f"Share with {level}" if level and up.ordered else f"{'Share of' if level else 'Average'} {up.title}"
    )
    figure.update_yaxes(title={"text": plain(title), "font": {"size": 12}}, col=1)
    return figure.update_yaxes(tickformat=".0%") if level else figure


def _band(curve: Curve) -> list[Trace]:
    edge = {"hoverinfo": "skip", "fillcolor": translucent(BLUE, 0.18)}
    return [
        line(curve.x, curve.low, BLUE, 0, **edge),
        line(curve.x, curve.high, BLUE, 0, fill="tonexty", **edge),
        line(curve.x, curve.mean, BLUE, hovertemplate="%{x:,.4~r}: %{y:,.3~r}<extra></extra>"),
    ]


def _levels(curve: Curve) -> tuple[list[Trace], dict[str, object]]:
    """A dot for each level or value, sorted by height if they have no order; and the labels of the axis."""
    order = np.arange(len(curve.x)) if curve.across.ordered else np.argsort(curve.mean)
    names, mean = [curve.across.word(level) for level in curve.x[order]], curve.mean[order]
    bars = {"array": curve.high[order] - mean, "arrayminus": mean - curve.low[order], "width": 0}
    hover: dict[str, Any] = {
        "hovertext": list(map(plain, names)),
        "hovertemplate": "%{hovertext}: %{y:,.3~r}<extra></extra>",
    }
    trace = dots(
        np.arange(len(names)), mean, BLUE, 6, error_y=bars | {"color": translucent(BLUE, 0.4)}, **hover
    )
    labelled = np.unique(np.linspace(0, len(names) - 1, MOST_LABELS).round().astype(int))
    short = [
        name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL // 2]}…{name[-LONGEST_LABEL // 2 :]}"
        for name in names
    ]
    slanted = sum(map(len, short)) > 2 * LONGEST_LABEL
    labels = {"tickvals": labelled, "ticktext": [plain(short[k]) for k in labelled], "showgrid": False}
    return [trace], labels | {"tickangle": -40 * slanted, "range": [-0.6, len(names) - 0.4]}
