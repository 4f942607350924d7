"""The network as a picture."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from scipy.spatial import KDTree

from adefgm.arrays import Bools, Floats, Ints
from adefgm.plots.edge_sets import EdgeSet
from adefgm.plots.theme import BLUE, GREY, group_markers, new_figure, plain, translucent

MAX_DRAWN = 2000
"""Beyond this many edges the picture is ink, so the strongest are drawn and the figure says so."""
MAX_HANDLES = 800
"""Lines take no clicks, so the strongest edges share this many points that do."""
HANDLE_PLACES = (0.5, 0.28, 0.72, 0.39, 0.61, 0.17, 0.83)
PIXELS_PER_UNIT = (270, 170)
"""Roughly, across and up, on the home page."""
MAX_GROUPS_LISTED = 15
MAX_NAMED = 120
NAME_GRID = (2.5, 3.0)
"""Past `MAX_NAMED` nodes, this many names for each unit across and up."""
LONGEST_NAME = 18
WIDTHS = (0.8, 1.25, 1.8, 2.5)
OPACITIES = (0.75, 0.8, 0.85, 0.95)
STABILITY_STEPS = 4

Trace = dict[str, Any]


def network_figure(
    names: Sequence[str],
    positions: Floats,
    edge_sets: Sequence[EdgeSet],
    groups: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    focus: str | None = None,
    height: int = 460,
) -> go.Figure:
    """Nodes at `positions` (see `adefgm.layout`), coloured by group, with `labels` on hover.

    `focus` fades all but one node and its edges. A clicked point's `customdata` is a pair of node
    numbers: an edge's ends, or a node's own number twice.
    """
    pairs = np.concatenate([edges.pairs for edges in edge_sets])
    weights = np.concatenate([edges.weights for edges in edge_sets])
    lit_nodes, lit_edges = np.ones(len(names), bool), np.ones(len(pairs), bool)
    if focus is not None:
        lit_edges = (pairs == names.index(focus)).any(axis=1)
        lit_nodes = np.isin(np.arange(len(names)), [names.index(focus), *pairs[lit_edges].ravel()])
    order = np.lexsort((-weights, ~lit_edges))
    drawn = np.isin(np.arange(len(pairs)), order[:MAX_DRAWN])
    clickable = order[: min(MAX_HANDLES, int(lit_edges.sum()))]
    texts = np.array([plain(name) for name in names], dtype=object)
    degrees = np.bincount(pairs.ravel(), minlength=len(names))

    traces = [
        *_lines(positions, edge_sets, weights, drawn, lit_edges),
        _handles(positions, texts, pairs[clickable], weights[clickable]),
        *_nodes(names, positions, degrees, lit_nodes, groups or {}, labels or {}),
        _names(names, positions, lit_nodes, focus),
    ]
    (left, bottom), (right, top) = positions.min(axis=0), positions.max(axis=0)
    margin = 0.06 + 0.013 * min(max(map(len, names)), LONGEST_NAME)
    figure = new_figure(
        traces,
        height,
        xaxis={"visible": False, "range": [left - margin, right + margin]},
        yaxis={"visible": False, "range": [bottom - 0.08, top + 0.18]},
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        legend={"y": 0, "yanchor": "top", "font": {"size": 11}, "itemclick": False, "itemdoubleclick": False},
        hoverdistance=12,
    )
    if len(pairs) > MAX_DRAWN:
        note = f"Drawing the strongest {MAX_DRAWN:,} of {len(pairs):,} links"
        figure.add_annotation(text=note, x=1, y=1, xref="paper", yref="paper", showarrow=False, font_size=11)
    return figure


def _lines(
    positions: Floats, edge_sets: Sequence[EdgeSet], weights: Floats, drawn: Bools, lit: Bools
) -> Iterator[Trace]:
    """A trace has one width and one opacity, so edges are gathered into a few steps of each."""
    scale = np.quantile(weights[drawn], 0.97) if len(weights) else 1.0
    steps = np.minimum(weights / (scale or 1.0) * len(WIDTHS), len(WIDTHS) - 1).astype(int)
    crowding = float(np.clip(14 / np.sqrt(max((drawn & lit).sum(), 1)), 0.38, 1.0))
    first = 0
    for edges in edge_sets:
        own = slice(first, first + len(edges.pairs))
        first = own.stop
        if edges.stability is None:
            opacity = np.array(OPACITIES)[steps[own]] * crowding ** (1.2 - steps[own] / 3.5)
        else:
            opacity = 0.1 + 0.9 * np.round(edges.stability * STABILITY_STEPS) / STABILITY_STEPS
        opacity = np.where(lit[own], opacity, 0.07)
        for step, alpha in np.unique(np.column_stack([steps[own], opacity])[drawn[own]], axis=0):
            ends = positions[edges.pairs[drawn[own] & (steps[own] == step) & (opacity == alpha)]]
            x, y = np.concatenate([ends, np.full_like(ends[:, :1], np.nan)], axis=1).reshape(-1, 2).T
            width = min(
                WIDTHS[int(step)] * (0.3 + crowding**2 / 3 + crowding), _node_size(len(positions)) / 3.5
            )
            line = {"color": translucent(edges.colour, alpha), "width": width, "dash": _dash(edges.dash)}
            yield _scatter(x, y, "lines", line=line, hoverinfo="skip")
        if edges.name:
            line = {"color": edges.colour, "width": 2, "dash": _dash(edges.dash)}
            name = f"{plain(edges.name)} ({len(edges.pairs):,})"
            yield _legend_entry(name, mode="lines", line=line)


def _dash(dash: str) -> str:
    """Plotly's own dashes are longer than many edges."""
    return {"dash": "6px,3px", "dot": "2px,3px"}.get(dash, dash)


def _handles(positions: Floats, texts: Any, pairs: Ints, weights: Floats) -> Trace:
    """Unseen points along each edge, as many as the budget allows, and clear of the nodes' own clicks."""
    along = np.array(HANDLE_PLACES)[:, None]
    points = positions[pairs[:, :1]] * (1 - along) + positions[pairs[:, 1:]] * along
    gaps, _ = KDTree(positions * PIXELS_PER_UNIT).query(points * PIXELS_PER_UNIT)
    clear = gaps > _node_size(len(positions)) / 2 + 4
    edge, place = np.nonzero(clear & (clear.cumsum(axis=1) <= MAX_HANDLES // max(len(pairs), 1)))
    hover = [
        f"{texts[source]} – {texts[target]}<br>strength {weight:.3g}"
        for (source, target), weight in zip(pairs[edge], weights[edge], strict=True)
    ]
    x, y = points[edge, place].T
    marker = {"size": 6, "color": translucent(GREY, 0.0)}
    label = {"bgcolor": "#4A4F57", "bordercolor": GREY, "font": {"color": "white"}}
    return _points(x, y, pairs[edge], hover, marker) | {"name": "links", "hoverlabel": label}


def _nodes(
    names: Sequence[str],
    positions: Floats,
    degrees: Ints,
    lit: Bools,
    groups: Mapping[str, str],
    labels: Mapping[str, str],
) -> Iterator[Trace]:
    membership = [groups.get(name) for name in names]
    markers: dict[str | None, tuple[str, str]] = {}
    markers.update(group_markers(group for group in membership if group is not None).items())
    if None in membership:
        markers[None] = (GREY if markers else BLUE, "circle")
    for group, (colour, symbol) in markers.items():
        members = [node for node, other in enumerate(membership) if other == group]
        hover = [
            "<br>".join(
                [f"<b>{plain(names[node])}</b>"]
                + [plain(text) for text in (labels.get(names[node]), group) if text]
                + [f"{degrees[node]:,} link{'' if degrees[node] == 1 else 's'}"]
            )
            for node in members
        ]
        marker = {"color": colour, "symbol": symbol, "size": _node_size(len(names)), "line": {"width": 0}}
        name = plain(_shortened(group or "No group", 28))
        if len(markers) <= MAX_GROUPS_LISTED and markers.keys() != {None}:
            yield _legend_entry(name, mode="markers", marker=marker | {"size": 9})
        marker["opacity"] = 1 if lit[members].all() else np.where(lit[members], 1.0, 0.2)
        x, y = positions[members].T
        yield _points(x, y, np.column_stack([members, members]), hover, marker) | {"name": name}


def _names(names: Sequence[str], positions: Floats, lit: Bools, focus: str | None) -> Trace:
    """Every name if they fit, else a spread of them that stays the same as the edges change."""
    shown = np.flatnonzero(lit)
    if len(shown) > MAX_NAMED:
        cells = np.floor(positions[shown] * NAME_GRID)
        off_centre = np.abs(positions[shown] * NAME_GRID - cells - 0.5).sum(axis=1)
        central = np.argsort(off_centre)
        shown = shown[central[np.unique(cells[central], axis=0, return_index=True)[1]]]
    if focus is not None:
        shown = np.union1d(shown, [names.index(focus)])
    chosen = [names[node] for node in shown.tolist()]
    texts = [plain(_shortened(name, LONGEST_NAME)) for name in chosen]
    texts = [f"<b>{text}</b>" if name == focus else text for name, text in zip(chosen, texts, strict=True)]
    x, y = positions[shown].T
    return _scatter(
        x,
        y,
        "markers+text",
        text=texts,
        textposition="top center",
        textfont={"size": 13 if len(names) <= 30 else 11 if len(names) <= 50 else 9},
        marker={"size": _node_size(len(names)) * 0.85, "opacity": 0},
        hoverinfo="skip",
    )


def _node_size(n_nodes: int) -> float:
    return float(np.clip(42 / n_nodes ** (1 / 3), 3, 18))


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _points(x: Floats, y: Floats, ends: Ints, hover: list[str], marker: Trace) -> Trace:
    return _scatter(
        x, y, "markers", marker=marker, customdata=ends.tolist(), hovertext=hover, hoverinfo="text"
    )


def _legend_entry(name: str, **style: Any) -> Trace:
    """A trace of its own, so that the key is not as faint or as small as what it stands for."""
    return {"x": [None], "y": [None], "name": name, "showlegend": True, "hoverinfo": "skip", **style}


def _scatter(x: Floats, y: Floats, mode: str, **more: Any) -> Trace:
    return {"x": x.astype(np.float32), "y": y.astype(np.float32), "mode": mode, "showlegend": False, **more}
