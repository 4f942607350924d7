"""A fit beside the true graph: the networks, and their scores along the penalty."""

from collections.abc import Iterator, Mapping
from typing import Any

import plotly.graph_objects as go

from adefgm.estimators import ESTIMATORS
from adefgm.plots.curves import DASHES, PANELS
from adefgm.plots.theme import GREY, estimator_colour, new_figure
from adefgm.simulate.recovery import Recovery

_MARKS = {
    "Automatic": {"symbol": "circle", "size": 10},
    "Best possible": {"symbol": "star-open", "size": 16, "line": {"width": 1.5}},
}
_SCORE_AXIS = {"range": [-0.07, 1.1], "tickvals": [0, 0.5, 1]}
_HOVER = "λ %{customdata[0]:.2f} of the largest<br>precision %{customdata[1]:.2f}, "
_HOVER += "recall %{customdata[2]:.2f}, F %{customdata[3]:.2f}<extra>%{fullData.name}</extra>"


def along_lambda_figure(recoveries: Mapping[str, Recovery], height: int = 420) -> go.Figure:
    """Precision, recall and F of each estimator (by its name in `ESTIMATORS`) as the penalty falls."""
    traces, axes = [], {}
    for row, (score, title) in enumerate(PANELS.items()):
        suffix, top = str(row + 1) if row else "", 1 - row * 0.35
        axes["yaxis" + suffix] = _SCORE_AXIS | {"title": {"text": title}, "domain": [max(top - 0.3, 0), top]}
        for trace in _traces(recoveries, "share", score):
            traces.append(trace | {"yaxis": "y" + suffix, "showlegend": trace["showlegend"] and not row})
    xaxis = {
        "title": {"text": "λ as a share of the largest (more links to the right)"},
        "type": "log",
        "autorange": "reversed",
        "tickvals": [1, 0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01],
        "anchor": "y3",
    }
    return new_figure(traces, height, xaxis=xaxis, legend={"font": {"size": 11}, "tracegroupgap": 0}, **axes)


def precision_recall_figure(recoveries: Mapping[str, Recovery], height: int = 420) -> go.Figure:
    return new_figure(
        _traces(recoveries, "recall", "precision"),
        height,
        xaxis=_SCORE_AXIS | {"title": {"text": "Recall: share of true links found"}},
        yaxis=_SCORE_AXIS | {"title": {"text": "Precision: share of learned links that are true"}},
        legend={"font": {"size": 11}, "tracegroupgap": 0},
    )


def _traces(recoveries: Mapping[str, Recovery], x: str, y: str) -> Iterator[dict[str, Any]]:
    for number, (estimator, recovery) in enumerate(recoveries.items()):
        colour = estimator_colour(estimator)
        line = {"color": colour, "width": 2, "dash": DASHES[number % len(DASHES)]}
        styles: list[dict[str, Any]] = [{"mode": "lines", "line": line, "showlegend": True}]
        styles += [
            {"mode": "markers", "marker": mark | {"color": colour}, "showlegend": False}
            for mark in _MARKS.values()
        ]
        for networks, style in zip(
            (recovery.path, [recovery.automatic], [recovery.best]), styles, strict=True
        ):
            scores = recovery.scores(networks)
            own = {"name": ESTIMATORS[estimator].title, "legendgroup": estimator, "hovertemplate": _HOVER}
            yield own | style | {"x": scores[x], "y": scores[y], "customdata": scores.to_numpy()}
    for name, mark in _MARKS.items():
        marker = mark | {"color": GREY}
        yield {
            "x": [None],
            "y": [None],
            "mode": "markers",
            "marker": marker,
            "name": name,
            "showlegend": True,
        }
