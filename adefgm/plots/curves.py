"""Precision, recall and F-score: of a ranking of pairs, and of the networks along a path."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from adefgm.estimators import ESTIMATORS
from adefgm.metrics import Curves
from adefgm.plots.theme import DASHES, GREY, Trace, dots, estimator_colour, line, log_axis, new_figure
from adefgm.simulate.recovery import Recovery

N_POINTS = 160
SCORES = {"precision": "Precision", "recall": "Recall", "f_score": "F-score"}
_SCORE_AXIS = {"range": [-0.07, 1.1], "tickvals": [0, 0.5, 1]}
_LEGEND = {"font_size": 11, "tracegroupgap": 0}
_PATH_HOVER = (
    "λ %{customdata[0]:.2f} of the largest<br>precision %{customdata[1]:.2f}, "
    "recall %{customdata[2]:.2f}, F %{customdata[3]:.2f}<extra>%{fullData.name}</extra>"
)


def curves_figure(curves: Mapping[str, Curves]) -> go.Figure:
    """One line for each estimator (by its name in `ESTIMATORS`), with a dot at its own network."""
    first = next(iter(curves.values()))
    n_pairs = len(first.precision)
    kept = np.unique(np.geomspace(1, n_pairs, N_POINTS).round().astype(int))
    chance = {
        "precision": np.full(len(kept), first.chance),
        "recall": kept / n_pairs,
        "f_score": 2 * first.chance * kept / (kept + first.chance * n_pairs),
    }

    def traces(score: str) -> Iterator[Trace]:
        hover = f"{SCORES[score]} %{{y:.2f}} at %{{x:,}} links<extra></extra>"
        for number, (estimator, curve) in enumerate(curves.items()):
            values, colour, own = getattr(curve, score), estimator_colour(estimator), _named(estimator, hover)
            at = np.union1d(kept, [max(curve.n_edges, 1)])
            yield line(at, values[at - 1], colour, 2, DASHES[number % len(DASHES)], **own)
            if n := curve.n_edges:
                yield dots([n], [values[n - 1]], colour, 8 if number else 11, showlegend=False, **own)
        guess = {"name": "Chance", "legendgroup": "chance", "hovertemplate": hover}
        yield line(kept, chance[score], GREY, 1, "dot", **guess)

    ticks = 10 ** np.arange(int(np.log10(n_pairs)) + 1)
    return _stacked(traces, log_axis("Links kept, strongest first", ticks), 460)


def along_lambda_figure(recoveries: Mapping[str, Recovery]) -> go.Figure:
    """The three scores of each estimator (by its name in `ESTIMATORS`) as the penalty falls."""
    ticks = [1, 0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01]
    xaxis = log_axis("λ as a share of the largest (more links to the right)", ticks, autorange="reversed")
    return _stacked(lambda score: _path_traces(recoveries, "share", score), xaxis, 420)


def precision_recall_figure(recoveries: Mapping[str, Recovery]) -> go.Figure:
    xaxis = _SCORE_AXIS | {"title": "Recall: share of true links found"}
    yaxis = _SCORE_AXIS | {"title": "Precision: share of learned links that are true"}
    traces = _path_traces(recoveries, "recall", "precision")
    return new_figure(traces, 420, xaxis=xaxis, yaxis=yaxis, legend=_LEGEND)


def _path_traces(recoveries: Mapping[str, Recovery], x: str, y: str) -> Iterator[Trace]:
    marks = {"Automatic": (10, "circle"), "Best possible": (16, "star-open")}
    for number, (estimator, recovery) in enumerate(recoveries.items()):
        colour, own = estimator_colour(estimator), _named(estimator, _PATH_HOVER)
        path = recovery.scores(recovery.path)
        yield line(path[x], path[y], colour, 2, DASHES[number % len(DASHES)], customdata=path, **own)
        for network, mark in zip((recovery.automatic, recovery.best), marks.values(), strict=True):
            point = recovery.scores([network])
            yield dots(point[x], point[y], colour, *mark, customdata=point, showlegend=False, **own)
    for name, mark in marks.items():
        yield dots([None], [None], GREY, *mark, name=name)


def _named(estimator: str, hover: str) -> dict[str, Any]:
    return {"name": ESTIMATORS[estimator].title, "legendgroup": estimator, "hovertemplate": hover}


def _stacked(traces_of: Callable[[str], Iterable[Trace]], xaxis: dict[str, Any], height: int) -> go.Figure:
    """A panel for each score, over one x axis. Only the first panel's traces enter the legend."""
    traces, axes = [], {}
    for row, (score, title) in enumerate(SCORES.items(), start=1):
        bottom = 0.35 * (len(SCORES) - row)
        axes[f"yaxis{row}"] = _SCORE_AXIS | {"title": title, "domain": [bottom, bottom + 0.3]}
        traces += [{"yaxis": f"y{row}", "showlegend": row == 1} | trace for trace in traces_of(score)]
    figure = new_figure(traces, height, xaxis=xaxis | {"anchor": "y3"}, legend=_LEGEND, **axes)
    return figure.update_yaxes(fixedrange=True)
