"""The network as one Plotly figure, complete in itself. In a browser, `network.js` makes it respond."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import plotly.graph_objects as go

from adefgm.arrays import Bools, Floats, Ints
from adefgm.plots.edge_sets import EdgeSet
from adefgm.plots.theme import BLUE, GREY, RED, group_markers, new_figure, plain, tinted, translucent

SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
"""Defines `networkView(element)`, whose `show(figure)` draws a `network_figure` with all its behaviour."""
MAX_DRAWN = 2000
"""Beyond this many edges the picture is ink, so the strongest are drawn and the figure says so."""
USUAL_WIDTH = 760
"""Sizes suit a figure this wide. The script rescales them to the room that it has."""
MAX_GROUPS_LISTED = 15
LONGEST_NAME = 18
MAX_INSCRIBED, LONGEST_INSCRIBED = 24, 5
"""So few names, all so short, are written inside their nodes."""
N_WIDTHS = 6
STABILITY_STEPS = 4
FADED = 0.07
SIDES = {"top center": (0, 1), "bottom center": (0, -1), "middle right": (1, 0), "middle left": (-1, 0)}
_NEUTRAL = "#D9DBDF"

Trace = dict[str, Any]


@dataclass(frozen=True, eq=False)
class NodeValues:
    """A number for some or all nodes, by name, to show as colour or size and on hover."""

    title: str
    values: Mapping[str, float]
    format: str = ".2f"
    """Such as "+.1%"; Python and Plotly must both understand it."""
    neutral: float = 0.0
    """The value at which the colour turns from orange to blue."""

    def of(self, names: Sequence[str]) -> Floats:
        return np.array([self.values.get(name, np.nan) for name in names], float)


def network_figure(
    names: Sequence[str],
    positions: Floats,
    edge_sets: Sequence[EdgeSet],
    groups: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    focus: str | None = None,
    height: int = 560,
    *,
    colours: NodeValues | None = None,
    sizes: NodeValues | None = None,
    font_size: int | None = None,
    widest: float | None = None,
    notes: Mapping[tuple[int, ...], str] | None = None,
) -> go.Figure:
    """Nodes at `positions` (see `adefgm.layout`), with their long `labels` on hover.

    A node has its group's colour, or that of its value in `colours`: orange below zero, blue above and grey
    if it has none. Its area grows with its number of links, or with the magnitude of its value in `sizes`.
    `focus` zooms to one node and its neighbours, and fades the rest. `widest` is the strength of the
    widest line, for figures that must share a scale. `notes` gives a pair's hover text, in place of its
    strength.

    The trace "links" has an unseen point on each drawn link, with its ends' numbers as `customdata`, and
    the trace "names" has a point on each node. The script reads the network from these two.
    """
    p, groups = len(names), groups or {}
    pairs = np.concatenate([edges.pairs for edges in edge_sets])
    weights = np.concatenate([edges.weights for edges in edge_sets])
    degrees = np.bincount(pairs.ravel(), minlength=p)
    lit_nodes, lit_edges = np.ones(p, bool), np.ones(len(pairs), bool)
    if focus is not None:
        lit_edges = (pairs == names.index(focus)).any(axis=1)
        lit_nodes = np.isin(np.arange(p), [names.index(focus), *pairs[lit_edges].ravel()])
    drawn = np.isin(np.arange(len(pairs)), np.lexsort((-weights, ~lit_edges))[:MAX_DRAWN])

    longest = min(max(map(len, names)), LONGEST_NAME)
    inscribed = p <= MAX_INSCRIBED and longest <= LONGEST_INSCRIBED and sizes is None
    font_size = font_size or (13 if p <= 30 else 11)
    importance = degrees if sizes is None else np.nan_to_num(np.abs(sizes.of(names)))
    share = np.sqrt(importance / (importance.max() or 1))
    diameters = np.clip(52 / p ** (1 / 3), 4, 18) * (
        0.6 + 0.7 * share if sizes is None else 0.4 + 1.4 * share
    )
    if inscribed:
        diameters = np.full(p, font_size * (1.3 + 0.45 * max(longest, 3)))
    values = [each for each in (colours, sizes) if each is not None]
    hover = [
        _about(name, degree, groups, labels or {}, values)
        for name, degree in zip(names, degrees, strict=True)
    ]
    markers = _group_markers(names, groups)
    whole, window = (_window(positions[shown], longest, inscribed) for shown in (slice(None), lit_nodes))

    # The focus is named first, then the other lit nodes, each by importance.
    order = np.lexsort((-importance, ~lit_nodes, np.array(names) != focus))
    texts = [_shortened(name, LONGEST_NAME) for name in names]
    sides = dict.fromkeys(order.tolist(), "middle center")
    if not inscribed:
        pixels = positions / np.ptp(window, axis=0) * (USUAL_WIDTH, height - 50)
        sides = _place_names(pixels, diameters, texts, order[lit_nodes[order]], font_size)
    texts = [
        f"<b>{plain(text)}</b>" if name == focus else plain(text)
        for name, text in zip(names, texts, strict=True)
    ]

    tints = np.array(
        [markers[groups.get(name)][0] if name in groups and not colours else "" for name in names]
    )
    traces = [
        *_lines(positions, edge_sets, weights, drawn, lit_edges, tints, widest),
        _link_points(names, positions, pairs[drawn], weights[drawn], lit_edges[drawn], notes or {}),
        *_nodes(names, positions, diameters, lit_nodes, hover, groups, markers, colours, inscribed),
        _scatter(
            positions,
            "markers+text",
            name="names",
            text=[text if node in sides else "" for node, text in enumerate(texts)],
            textposition=[sides.get(node, "top center") for node in range(p)],
            textfont={"size": font_size} | ({"color": "#16191D"} if inscribed else {}),
            marker={"size": diameters.round(1).tolist(), "opacity": 0, "line": {"width": 0}},
            hoverinfo="skip",
            meta={"texts": texts, "about": hover, "order": order.tolist(), "lit": lit_nodes.tolist()},
        ),
    ]
    figure = new_figure(
        traces,
        height,
        xaxis={"visible": False, "range": window[:, 0].tolist()},
        yaxis={"visible": False, "range": window[:, 1].tolist()},
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        legend={
            "y": 0,
            "yanchor": "top",
            "bgcolor": "rgba(0,0,0,0)",
            "font": {"size": font_size - 1},
            "itemclick": False,
            "itemdoubleclick": False,
        },
        dragmode="pan",
        uirevision=f"{crc32(positions.tobytes())} {plain(focus)}",  # the zoom outlives a change of links
        meta={"network": True, "inscribed": inscribed, "whole": whole.T.tolist(), "width": USUAL_WIDTH},
    )
    if len(pairs) > MAX_DRAWN:
        note = f"Drawing the strongest {MAX_DRAWN:,} of {len(pairs):,} links"
        figure.add_annotation(text=note, x=1, y=0, xref="paper", yref="paper", showarrow=False, font_size=11)
    return figure


def _window(positions: Floats, longest_name: int, inscribed: bool) -> Floats:
    """The lower left and upper right corners of a view of these nodes, with room for their names."""
    low, high = positions.min(axis=0), positions.max(axis=0)
    room = (1.18, 1.2) if inscribed else (1.05 + 0.012 * longest_name, 1.13)
    reach = np.maximum((high - low) / 2, max(0.2, (high - low).max() / 3.5)) * room
    return (low + high) / 2 + np.outer([-1, 1], reach)


def _lines(
    positions: Floats,
    edge_sets: Sequence[EdgeSet],
    weights: Floats,
    drawn: Bools,
    lit: Bools,
    tints: Any,
    widest: float | None,
) -> Iterator[Trace]:
    """A trace has one colour and one width, so edges are gathered into a few steps of each.

    A link that has no class takes the colour that its two ends share, if they do.
    """
    middle, top = np.quantile(weights[drawn], [0.5, 0.98]) if len(weights) else (1.0, 1.0)
    scale = widest or max(top, 1.6 * middle)  # links that are all alike are drawn as middling
    strengths = np.ceil(np.clip(weights / (scale or 1.0), 1e-9, 1) * N_WIDTHS) / N_WIDTHS
    room = float(np.clip(9 / np.sqrt(max((drawn & lit).sum(), 1)), 0.25, 1.0))
    first = 0
    for edges in edge_sets:
        own = slice(first, first + len(edges.pairs))
        first, strength = own.stop, strengths[own]
        # A classed link must show its class however weak it is: a weak false link is just as false.
        least = 0.3 + 0.55 * room if edges.name else 0.12 + 0.35 * room
        widths = (1.7 if edges.name else 1.0) * room**0.5 + (
            3 if edges.name else 4.5
        ) * room**0.7 * strength**1.5
        opacity = least + (0.95 - least) * strength
        if edges.stability is not None:
            opacity = 0.1 + 0.9 * np.round(edges.stability * STABILITY_STEPS) / STABILITY_STEPS
        widths, opacity = np.where(lit[own], widths, 1.0), np.where(lit[own], opacity, FADED)
        source, target = tints[edges.pairs.T]
        shared = (source == target) & (source != "") & lit[own] & (not edges.name)
        styles: dict[tuple[float, float, str], list[int]] = {}
        for edge in np.flatnonzero(drawn[own]).tolist():
            colour = source[edge] if shared[edge] else edges.colour
            styles.setdefault((opacity[edge], widths[edge], colour), []).append(edge)
        for (alpha, width, colour), members in sorted(styles.items()):
            ends = positions[edges.pairs[members]]
            points = np.concatenate([ends, np.full_like(ends[:, :1], np.nan)], axis=1).reshape(-1, 2)
            line = {"color": translucent(colour, alpha), "width": round(width, 2), "dash": _dash(edges.dash)}
            yield _scatter(points, "lines", line=line, hoverinfo="skip")
        if edges.name:
            line = {"color": edges.colour, "width": 2, "dash": _dash(edges.dash)}
            yield _legend_entry(f"{plain(edges.name)} ({len(edges.pairs):,})", mode="lines", line=line)


def _dash(dash: str) -> str:
    """Plotly's own dashes are longer than many edges."""
    return {"dash": "6px,3px", "dot": "2px,3px"}.get(dash, dash)


def _link_points(
    names: Sequence[str],
    positions: Floats,
    pairs: Ints,
    weights: Floats,
    lit: Bools,
    notes: Mapping[tuple[int, ...], str],
) -> Trace:
    hover = [
        f"<b>{plain(names[source])} – {plain(names[target])}</b><br>"
        + notes.get((source, target), f"strength {weight:.3g}")
        for (source, target), weight in zip(pairs.tolist(), weights.tolist(), strict=True)
    ]
    return _scatter(
        positions[pairs].mean(axis=1),
        "markers",
        name="links",
        marker={"size": 6, "color": GREY, "opacity": 0},
        customdata=pairs.tolist(),
        hovertext=hover,
        hoverinfo="text",
        meta={"lit": lit.tolist()},
    )


def _group_markers(names: Sequence[str], groups: Mapping[str, str]) -> dict[str | None, tuple[str, str]]:
    markers: dict[str | None, tuple[str, str]] = {}
    markers.update(group_markers(groups[name] for name in names if name in groups).items())
    if any(name not in groups for name in names):
        markers[None] = (GREY if markers else BLUE, "circle")
    return markers


def _about(
    name: str, degree: int, groups: Mapping[str, str], labels: Mapping[str, str], values: Sequence[NodeValues]
) -> str:
    lines = [labels.get(name), groups.get(name), f"{degree:,} link{'' if degree == 1 else 's'}"]
    lines += [f"{each.title}: {each.values[name]:{each.format}}" for each in values if name in each.values]
    return "<br>".join([f"<b>{plain(name)}</b>", *map(plain, filter(None, dict.fromkeys(lines)))])


def _nodes(
    names: Sequence[str],
    positions: Floats,
    diameters: Floats,
    lit: Bools,
    hover: Sequence[str],
    groups: Mapping[str, str],
    markers: Mapping[str | None, tuple[str, str]],
    colours: NodeValues | None,
    inscribed: bool,
) -> Iterator[Trace]:
    """A trace for each group or, with `colours`, one for the nodes that have a value and one for the rest."""
    styles: list[tuple[str, Bools, Trace]] = []
    if colours is not None:
        values = colours.of(names)
        known = np.isfinite(values)
        styles.append((plain(colours.title), known, _colour_scale(colours, values[known], inscribed)))
        styles.append(("No value", ~known, {"color": GREY, "line": {"width": 0}}))
    for group, (colour, symbol) in markers.items() if colours is None else ():
        name = plain(_shortened(group or "No group", 28))
        style: Trace = {
            "color": colour,
            "symbol": symbol,
            "line": {"width": 0.7, "color": tinted(colour, 0.7)},
        }
        if inscribed:
            style = {"color": tinted(colour, 0.5), "line": {"width": 2.5, "color": colour}}
        if len(markers) <= MAX_GROUPS_LISTED and markers.keys() != {None}:
            yield _legend_entry(name, mode="markers", marker=style | {"size": 10})
        styles.append((name, np.array([groups.get(each) == group for each in names]), style))
    for name, chosen, style in styles:
        members = np.flatnonzero(chosen).tolist()
        opacity = np.where(lit[members], 1.0, 0.22).tolist()
        yield _scatter(
            positions[members],
            "markers",
            name=name,
            marker=style | {"size": diameters[members].round(1).tolist(), "opacity": opacity},
            customdata=members,
            hovertext=[hover[node] for node in members],
            hoverinfo="text",
        )


def _colour_scale(colours: NodeValues, values: Floats, inscribed: bool) -> Trace:
    """The two sides of the neutral value share one scale."""
    gaps = values - colours.neutral
    reach = float(np.abs(gaps).max(initial=0)) or 1.0
    low, high = (tinted(colour, 0.3) if inscribed else colour for colour in (RED, BLUE))
    stops = [(-reach, low)] * bool((gaps < 0).any()) + [(0.0, _NEUTRAL)]
    stops += [(reach, high)] * bool((gaps > 0).any() or len(stops) == 1)
    title = {"text": plain(colours.title), "side": "right"}
    return {
        "color": values.tolist(),
        "cmin": colours.neutral + stops[0][0],
        "cmax": colours.neutral + stops[-1][0],
        "colorscale": [colour for _, colour in stops],
        "colorbar": {
            "title": title,
            "tickformat": colours.format,
            "thickness": 10,
            "len": 0.6,
            "outlinewidth": 0,
        },
        "line": {"width": 0.7, "color": GREY},
    }


def _place_names(
    pixels: Floats, diameters: Floats, texts: Sequence[str], order: Ints, font_size: int
) -> dict[int, str]:
    """In `order`, each name takes the first side where it covers no other name or node, or is left out."""
    centres, halves = pixels[order], np.outer(diameters[order] * 0.4, [1, 1])
    sides = {}
    for node in order.tolist():
        half = np.array([0.34 * len(texts[node]), 0.58]) * font_size
        for side, direction in SIDES.items():
            centre = pixels[node] + direction * (half + diameters[node] / 2)
            if not (np.abs(centres - centre) < halves + half).all(axis=1).any():
                centres, halves = np.vstack([centres, centre]), np.vstack([halves, half])
                sides[node] = side
                break
    return sides


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _legend_entry(name: str, **style: Any) -> Trace:
    """A trace of its own, so that the key is not as faint or as small as what it stands for."""
    return {"x": [None], "y": [None], "name": name, "showlegend": True, "hoverinfo": "skip", **style}


def _scatter(points: Floats, mode: str, **more: Any) -> Trace:
    x, y = points.astype(np.float32).T
    return {"x": x, "y": y, "mode": mode, "showlegend": False, **more}
