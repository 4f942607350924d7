"""Colours and the common look. Every colour is a mid tone, so that one figure serves light and dark pages."""

import html
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import plotly.graph_objects as go

from adefgm.datasets.groups import group_key
from adefgm.estimators import ESTIMATORS

# Okabe and Ito's colour-blind-safe set, extended. Past seven colours, marker shapes tell groups apart too.
BLUE, ORANGE, GREEN, RED, SKY, PINK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7"
YELLOW, VIOLET, BROWN, TEAL = "#CDBE2B", "#8468D8", "#9C6644", "#4FC3B0"
WINE, GREY = "#B5406B", "#8A8F98"
PALETTE = (BLUE, ORANGE, GREEN, RED, SKY, PINK, YELLOW, VIOLET, BROWN, TEAL, WINE)
SYMBOLS = (
    "circle",
    "circle",
    "circle",
    "square",
    "square",
    "circle",
    "diamond",
    "diamond",
    "diamond",
    "cross",
    "triangle-up",
)
DIVERGING = [[0.0, RED], [0.5, "rgba(160,160,160,0.08)"], [1.0, BLUE]]
"""Negative, nothing, positive. Zero is nearly transparent, so it takes the page's own colour."""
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
    """Each group's colour and symbol, in alphabetical order. A sector's are the same in any company."""
    names = sorted(set(groups))
    slots: dict[str, int] = {}
    for name in names:
        slot = _SECTOR_SLOTS.get(group_key(name))
        if slot is not None and slot not in slots.values():
            slots[name] = slot
    markers = list(zip(PALETTE, SYMBOLS, strict=True))
    free = [marker for slot, marker in enumerate(markers) if slot not in slots.values()]
    spare = cycle(free + [(colour, symbol) for symbol in _LATER_SYMBOLS for colour in PALETTE])
    return {name: markers[slots[name]] if name in slots else next(spare) for name in names}


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity:.2f})"


def tinted(colour: str, white: float) -> str:
    """The colour mixed with this share of white."""
    return "#" + bytes(round(part + (255 - part) * white) for part in bytes.fromhex(colour[1:])).hex()


def new_figure(traces: Iterable[Any] = (), height: int = 360, **layout: Any) -> go.Figure:
    """A figure in the common look, legend on top. `layout` takes Plotly's keywords, such as `xaxis_title`."""
    axis = {
        "automargin": True,
        "zeroline": False,
        "gridcolor": translucent(GREY, 0.2),
        "title": {"standoff": 8},
    }
    # Streamlit's default template holds placeholder colours, which would turn an exported figure black.
    template = {
        "colorway": PALETTE,
        "xaxis": axis,
        "yaxis": axis,
        "plot_bgcolor": "rgba(0,0,0,0)",
        "hovermode": "closest",
    }
    common = {
        "template": {"layout": template},
        "height": height,
        "modebar": {"orientation": "v"},  # across the top it would cover the legend
        "margin": {"l": 8, "r": 8, "t": 28, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom"},
    }
    return go.Figure(list(traces), common).update_layout(**layout)
