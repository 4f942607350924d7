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
from adefgm.plots.theme import BLUE, GREY, RED, Trace, group_markers, new_figure, plain, tinted, translucent

SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
"""Defines `networkView(element)`, whose `show(figure)` draws a `network_figure` with all its behaviour."""
MAX_DRAWN = 2000
"""More edges than this cannot be told apart, so only the strongest are drawn and the figure says so."""
USUAL_WIDTH = 760
"""Sizes suit a figure this wide. The script rescales them to the room that it has."""
MAX_GROUPS_LISTED = 15
LONGEST_NAME = 18
MAX_INSCRIBED, LONGEST_INSCRIBED = 24, 5
"""Names are written inside their nodes if there are at most this many, of at most this many letters."""
N_WIDTHS = 6
WIDEST_RINGS = 24
STABILITY_STEPS = 4
FADED = 0.07
SIDES = {"top center": (0, 1), "bottom center": (0, -1), "middle right": (1, 0), "middle left": (-1, 0)}
_NEUTRAL = "#D9DBDF"

_NodeStyle = tuple[str, Bools, Trace]
"""A trace's name, the nodes in it, and their marker."""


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
    rings: NodeValues | None = None,
    font_size: int | None = None,
    widest: float | None = None,
    notes: Mapping[tuple[int, ...], str] | None = None,
) -> go.Figure:
    """Nodes at `positions` (see `adefgm.layout`), with their long `labels` on hover.

    A node has its group's colour, or that of its value in `colours`: orange below zero, blue above and grey
    if it has none. Its area grows with its number of links, or with the magnitude of its value in `sizes`.
    A value from 0 to 1 in `rings` gives it a grey ring, whose thickness is in proportion.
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
    lit, lit_edges = np.ones(p, bool), np.ones(len(pairs), bool)
    if focus is not None:
        lit_edges = (pairs == names.index(focus)).any(axis=1)
        lit = np.isin(np.arange(p), [names.index(focus), *pairs[lit_edges].ravel()])
    drawn = np.isin(np.arange(len(pairs)), np.lexsort((-weights, ~lit_edges))[:MAX_DRAWN])

    longest = min(max(map(len, names)), LONGEST_NAME)
    inscribed = p <= MAX_INSCRIBED and longest <= LONGEST_INSCRIBED and sizes is None
    font_size = font_size or (13 if p <= 30 else 11)
    importance = degrees if sizes is None else np.nan_to_num(np.abs(sizes.of(names)))
    share = np.sqrt(importance / (importance.max() or 1))
    growth = 0.6 + 0.7 * share if sizes is None else 0.4 + 1.4 * share
    diameters = np.clip(52 / p ** (1 / 3), 4, 18) * growth
    if inscribed:
        diameters = np.full(p, font_size * (1.3 + 0.45 * max(longest, 3)))
    whole, window = (_window(positions[shown], longest, inscribed) for shown in (slice(None), lit))

    markers = group_markers(groups[name] for name in names if name in groups)
    tints = np.array([markers[groups[name]][0] if name in groups and not colours else "" for name in names])
    traces = list(_lines(positions, edge_sets, drawn, lit_edges, tints, widest))
    link_hover = [
        f"<b>{plain(names[source])} – {plain(names[target])}</b><br>"
        + (notes or {}).get((source, target), f"strength {weight:.3g}")
        for (source, target), weight in zip(pairs[drawn].tolist(), weights[drawn], strict=True)
    ]
    unseen = {"size": 6, "color": GREY, "opacity": 0}
    links = _points("links", positions[pairs[drawn]].mean(axis=1), unseen, pairs[drawn], link_hover)
    traces.append(links | {"meta": {"lit": lit_edges[drawn].tolist()}})

    values = list(filter(None, (colours, sizes, rings)))
    hover = [_about(name, degrees[node], groups, labels or {}, values) for node, name in enumerate(names)]
    styles = _styles_by_group(names, groups, markers, inscribed)
    if colours is not None:
        styles = _styles_by_value(names, colours, inscribed)
    elif markers and len(styles) <= MAX_GROUPS_LISTED:
        traces += [_legend_entry(name, "markers", marker=style | {"size": 10}) for name, _, style in styles]
    if rings is not None:  # discs behind the nodes
        outer = diameters + min(2 * np.median(diameters), WIDEST_RINGS) * np.nan_to_num(rings.of(names))
        disc = {"color": translucent(GREY, 0.45), "line": {"width": 0}, "size": outer.round(1).tolist()}
        traces.append(_points("rings", positions, disc, np.arange(p), hover))
    for name, chosen, style in styles:
        own = np.flatnonzero(chosen)
        marker = {"size": diameters[own].round(1).tolist(), "opacity": np.where(lit[own], 1, 0.22).tolist()}
        traces.append(_points(name, positions[own], style | marker, own, [hover[node] for node in own]))

    # The focus is named first, then the other lit nodes, each by importance.
    order = np.lexsort((-importance, ~lit, np.array(names) != focus))
    texts = [_shortened(name, LONGEST_NAME) for name in names]
    sides = dict.fromkeys(range(p), "middle center")
    if not inscribed:
        pixels = positions / np.ptp(window, axis=0) * (USUAL_WIDTH, height - 50)
        sides = _place_names(pixels, diameters, texts, order[lit[order]], font_size)
    texts = [f"<b>{plain(text)}</b>" if names[at] == focus else plain(text) for at, text in enumerate(texts)]
    written = _scatter(positions, "markers+text", name="names", hoverinfo="skip") | {
        "text": [text if node in sides else "" for node, text in enumerate(texts)],
        "textposition": [sides.get(node, "top center") for node in range(p)],
        "textfont": {"size": font_size, "color": "#16191D" if inscribed else None},
        "marker": {"size": diameters.round(1).tolist(), "opacity": 0, "line": {"width": 0}},
        "meta": {"texts": texts, "about": hover, "order": order.tolist(), "lit": lit.tolist()},
    }
    legend = {"y": 0, "yanchor": "top", "bgcolor": "rgba(0,0,0,0)", "font_size": font_size - 1}
    figure = new_figure(
        [*traces, written],
        height,
        xaxis={"visible": False, "range": window[:, 0].tolist()},
        yaxis={"visible": False, "range": window[:, 1].tolist()},
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        legend=legend | {"itemclick": False, "itemdoubleclick": False},
        dragmode="pan",
        uirevision=f"{crc32(positions.tobytes())} {plain(focus)}",  # the zoom outlives a change of links
        meta={"network": True, "inscribed": inscribed, "whole": whole.T.tolist(), "width": USUAL_WIDTH}
        | {"focused": focus is not None},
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
    drawn: Bools,
    lit: Bools,
    tints: Any,
    widest: float | None,
) -> Iterator[Trace]:
    """A trace has one colour and one width, so edges are gathered into a few steps of each.

    A link that has no class takes the colour that its two ends share, if they do.
    """
    weights = np.concatenate([edges.weights for edges in edge_sets])
    middle, top = np.quantile(weights[drawn], [0.5, 0.98]) if len(weights) else (1.0, 1.0)
    scale = widest or max(top, 1.6 * middle)  # links that are all alike are drawn as middling
    strengths = np.ceil(np.clip(weights / (scale or 1.0), 1e-9, 1) * N_WIDTHS) / N_WIDTHS
    # The more links there are, the less room each has, and the thinner and fainter it is drawn.
    room = float(np.clip(9 / np.sqrt(max((drawn & lit).sum(), 1)), 0.25, 1.0))
    first = 0
    for edges in edge_sets:
        own = slice(first, first + len(edges.pairs))
        first, strength = own.stop, strengths[own]
        # A link with a class must show it however weak it is: a weak false link is just as false.
        least, thinnest, gain = (0.3 + 0.55 * room, 1.7, 3) if edges.name else (0.12 + 0.35 * room, 1, 4.5)
        widths = thinnest * room**0.5 + gain * room**0.7 * strength**1.5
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
        dash = {"dash": "6px,3px", "dot": "2px,3px"}.get(edges.dash, edges.dash)  # Plotly's own are too long
        for (alpha, width, colour), members in sorted(styles.items()):
            ends = positions[edges.pairs[members]]
            points = np.concatenate([ends, np.full_like(ends[:, :1], np.nan)], axis=1).reshape(-1, 2)
            line = {"color": translucent(colour, alpha), "width": round(width, 2), "dash": dash}
            yield _scatter(points, "lines", line=line, hoverinfo="skip")
        if edges.name:
            line = {"color": edges.colour, "width": 2, "dash": dash}
            yield _legend_entry(f"{plain(edges.name)} ({len(edges.pairs):,})", "lines", line=line)


def _about(
    name: str, degree: int, groups: Mapping[str, str], labels: Mapping[str, str], values: Sequence[NodeValues]
) -> str:
    lines = [labels.get(name), groups.get(name), f"{degree:,} link{'' if degree == 1 else 's'}"]
    lines += [f"{each.title}: {each.values[name]:{each.format}}" for each in values if name in each.values]
    return "<br>".join([f"<b>{plain(name)}</b>", *map(plain, filter(None, dict.fromkeys(lines)))])


def _styles_by_group(
    names: Sequence[str], groups: Mapping[str, str], markers: Mapping[Any, tuple[str, str]], inscribed: bool
) -> list[_NodeStyle]:
    """One for each group, and one for the nodes without a group."""
    styles = []
    for group, (colour, symbol) in {**markers, None: (GREY if markers else BLUE, "circle")}.items():
        marker = {"color": colour, "symbol": symbol, "line": {"width": 0.7, "color": tinted(colour, 0.7)}}
        if inscribed:
            marker = {"color": tinted(colour, 0.5), "line": {"width": 2.5, "color": colour}}
        if (members := np.array([groups.get(name) == group for name in names])).any():
            styles.append((plain(_shortened(group or "No group", 28)), members, marker))
    return styles


def _styles_by_value(names: Sequence[str], colours: NodeValues, inscribed: bool) -> list[_NodeStyle]:
    """One for the nodes with a value, and one for the rest. Both sides of neutral share one scale."""
    values = colours.of(names)
    known = np.isfinite(values)
    gaps = values[known] - colours.neutral
    reach = float(np.abs(gaps).max(initial=0)) or 1.0
    low, high = (tinted(colour, 0.3) if inscribed else colour for colour in (RED, BLUE))
    stops = [(-reach, low)] * bool((gaps < 0).any()) + [(0.0, _NEUTRAL)]
    stops += [(reach, high)] * bool((gaps > 0).any() or len(stops) == 1)
    bar = {"tickformat": colours.format, "thickness": 10, "len": 0.6, "outlinewidth": 0}
    marker = {
        "color": values[known].tolist(),
        "cmin": colours.neutral + stops[0][0],
        "cmax": colours.neutral + stops[-1][0],
        "colorscale": [colour for _, colour in stops],
        "colorbar": bar | {"title": {"text": plain(colours.title), "side": "right"}},
        "line": {"width": 0.7, "color": GREY},
    }
    return [(plain(colours.title), known, marker), ("No value", ~known, {"color": GREY, "line_width": 0})]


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


def _legend_entry(name: str, mode: str, **style: Any) -> Trace:
    """A trace of its own, so that the key is not as faint or as small as what it stands for."""
    return {"x": [None], "y": [None], "mode": mode, "name": name, "showlegend": True, **style}


def _points(name: str, points: Floats, marker: Trace, numbers: Ints, hover: list[str]) -> Trace:
    """Markers that tell the script which nodes they stand for."""
    about = {"customdata": numbers.tolist(), "hovertext": hover, "hoverinfo": "text"}
    return _scatter(points, "markers", name=name, marker=marker, **about)


def _scatter(points: Floats, mode: str, **more: Any) -> Trace:
    x, y = points.astype(np.float32).T
    return {"x": x, "y": y, "mode": mode, "showlegend": False, **more}
