"""Colours and the common look. Every colour is a mid tone, so that one figure serves light and dark pages."""

import html
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import plotly.graph_objects as go

from adefgm.datasets.groups import group_key
from adefgm.estimators import ESTIMATORS

Trace = dict[str, Any]

# Okabe and Ito's colour-blind-safe set, extended. Colours that look alike get different marker shapes.
BLUE, ORANGE, GREEN, RED, SKY, PINK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7"
YELLOW, VIOLET, BROWN, TEAL = "#CDBE2B", "#8468D8", "#9C6644", "#4FC3B0"
WINE, GREY = "#B5406B", "#8A8F98"
PALETTE = (BLUE, ORANGE, GREEN, RED, SKY, PINK, YELLOW, VIOLET, BROWN, TEAL, WINE)
_SYMBOLS = {RED: "square", SKY: "square", YELLOW: "diamond", VIOLET: "diamond", BROWN: "diamond"}
_SYMBOLS |= {TEAL: "cross", WINE: "triangle-up"}
DASHES = ("solid", "6px,3px", "2px,2px", "8px,2px,2px,2px")
PLOTLY_CONFIG = {
    "displaylogo": False,
    "showSendToCloud": False,
    "toImageButtonOptions": {"format": "svg", "filename": "figure"},
    "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d"],
}

_SECTORS = (
    "Financials",
    "Energy",
    "Health Care",
    "Industrials",
    "Information Technology",
    "Consumer Discretionary",
    "Utilities",
    "Telecommunications Services",
    "Materials",
    "Consumer Staples",
    "Real Estate",
)
_SECTOR_SLOTS = {group_key(sector): slot for slot, sector in enumerate(_SECTORS)}
_LATER_SYMBOLS = ("star", "triangle-down", "x", "hexagram")


def plain(text: object) -> str:
    """Users' text for any Plotly label, which would otherwise honour tags, links and formulas."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def estimator_colour(estimator: str) -> str:
    """The default and its classic rival, which meet most often, get the two most distinct colours."""
    order = list(dict.fromkeys(["pseudolikelihood", "glasso", *ESTIMATORS]))
    return PALETTE[order.index(estimator) % len(PALETTE)]


def group_markers(groups: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Each group's colour and symbol, in alphabetical order. A sector always gets the same ones."""
    names = sorted(set(groups))
    slots: dict[str, int] = {}
    for name in names:
        slot = _SECTOR_SLOTS.get(group_key(name))
        if slot is not None and slot not in slots.values():
            slots[name] = slot
    markers = [(colour, _SYMBOLS.get(colour, "circle")) for colour in PALETTE]
    free = [marker for slot, marker in enumerate(markers) if slot not in slots.values()]
    spare = cycle(free + [(colour, symbol) for symbol in _LATER_SYMBOLS for colour in PALETTE])
    return {name: markers[slots[name]] if name in slots else next(spare) for name in names}


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity:.2f})"


def tinted(colour: str, white: float) -> str:
    """The colour mixed with this share of white."""
    return "#" + bytes(round(part + (255 - part) * white) for part in bytes.fromhex(colour[1:])).hex()


def line(x: Any, y: Any, colour: str, width: float = 2, dash: str = "solid", **more: Any) -> Trace:
    """A trace for `new_figure`. `more` takes Plotly's keywords, such as `marker_size`."""
    return {"x": x, "y": y, "mode": "lines", "line": {"color": colour, "width": width, "dash": dash}} | more


def dots(x: Any, y: Any, colour: Any, size: Any, symbol: str = "circle", **more: Any) -> Trace:
    marker = {"color": colour, "size": size, "symbol": symbol}
    return {"x": x, "y": y, "mode": "markers", "marker": marker} | more


def log_axis(title: str, ticks: Any, **more: Any) -> dict[str, Any]:
    labels = [f"{tick:,}".removesuffix(".0") for tick in ticks]
    return {"title": title, "type": "log", "tickvals": ticks, "ticktext": labels} | more


def new_figure(traces: Iterable[Any] = (), height: int = 360, **layout: Any) -> go.Figure:
    """A figure in the common look, legend on top. `layout` takes Plotly's keywords, such as `xaxis_title`."""
    grid = translucent(GREY, 0.2)
    axis = {"automargin": True, "zeroline": False, "gridcolor": grid, "title": {"standoff": 8}}
    # Streamlit's default template holds placeholder colours, which would turn an exported figure black.
    template = {"colorway": PALETTE, "xaxis": axis, "yaxis": axis, "plot_bgcolor": "rgba(0,0,0,0)"}
    common = {
        "template": {"layout": template},
        "height": height,
        "modebar": {"orientation": "v"},  # across the top it would cover the legend
        "margin": {"l": 8, "r": 8, "t": 28, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom"},
    }
    return go.Figure(list(traces), common).update_layout(**layout)
