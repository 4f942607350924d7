"""Does nonlinearity help? Each model's held-out gain over straight lines."""

import pandas as pd
import plotly.graph_objects as go

from adefgm.plots.theme import BLUE, GREY, new_figure


def nonlinearity_figure(table: pd.DataFrame) -> go.Figure:
    """`table` is `Comparison.table`: a model's name, its gain, and the ends of the gain's interval."""
    model, gain, low, high = (table[column] for column in ("model", "gain", "low", "high"))
    dots = go.Scatter(
        x=gain,
        y=model,
        mode="markers",
        marker={"size": 11, "color": BLUE},
        error_x={"array": high - gain, "arrayminus": gain - low, "color": BLUE},
        hovertemplate="%{x:.4f} nats<extra></extra>",
    )
    xaxis = {
        "title": {"text": "Held-out gain over straight lines (nats per value; right is better)"},
        "zeroline": True,
        "zerolinecolor": GREY,
    }
    return new_figure([dots], 130 + 45 * len(table), xaxis=xaxis, yaxis_autorange="reversed")
