"""Figures with a row for each variable or pair: a shock's effects, and the pairs that differ."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from adefgm.plots.theme import BLUE, GREY, ORANGE, Trace, dots, line, new_figure, plain, translucent

HEIGHT = 410
N_DIFFERENCES = 12
COLOURS = {"usual": GREY, "model": BLUE, "similar": ORANGE}
_SYMBOLS = {GREY: "line-ns-open", BLUE: "circle", ORANGE: "diamond"}


def effect_names(effects: pd.DataFrame) -> list[str]:
    """Each variable's name, with the level that stands for a category."""
    levels = effects["level"].dropna() if "level" in effects else {}
    return [f"{name}: {levels[name]}" if name in levels else name for name in effects.index]


def effects_figure(
    effects: pd.DataFrame, usual: pd.DataFrame, titles: Mapping[str, str], unit: str | None = None
) -> go.Figure:
    """Rows of `Shock.effects`: each mean with its 10% to 90% range.

    Without a `unit` that all share, the axis is in usual standard deviations.
    """
    names = [plain(name) for name in effect_names(effects)]
    centre, size = effects["usual_mean"], usual[effects.index].select_dtypes("number").std()
    size = size.reindex(effects.index).fillna((centre * (1 - centre)).abs() ** 0.5)  # of a level's indicator
    traces = []
    for offset, (kind, colour) in zip((-0.25, 0, 0.25), COLOURS.items(), strict=True):
        parts = effects[[f"{kind}_low", f"{kind}_mean", f"{kind}_high"]]
        hover = [
            f"{name}: {mean:.0%}" if np.isnan(low) else f"{name}: {mean:.4g} ({low:.4g} to {high:.4g})"
            for name, (low, mean, high) in zip(names, parts.to_numpy(), strict=True)
        ]
        low, mean, high = (parts if unit else parts.sub(centre, axis=0).div(size, axis=0)).to_numpy().T
        places, title = np.arange(len(effects)) + offset, titles[kind]
        traces.append(_spans(low, high, places, translucent(colour, 0.8), legendgroup=kind, showlegend=False))
        traces.append(marks(mean, places, colour, title, legendgroup=kind, hovertext=hover, hoverinfo="text"))
    title = f"{unit or 'Standard deviations from the usual mean'}: mean, and 10% to 90%"
    return new_figure(traces, HEIGHT, xaxis_title=title, yaxis=listing(names))


def differences_figure(pairs: pd.DataFrame, titles: Sequence[str], level: float) -> go.Figure:
    """The first rows of a comparison's `edges()`, with each sample's value. Changes at `level` are bold."""
    pairs = pairs.dropna().head(N_DIFFERENCES).reset_index(drop=True)
    clear, traces, names = pairs["p_value"] <= level, [], []
    for some, title, width, dash in (
        (pairs[clear], "clear change", 4, "solid"),
        (pairs[~clear], "may be chance", 1, "dot"),
    ):
        style = {"width": width, "dash": dash, "name": title, "legendrank": 2000}
        traces.append(_spans(some["first"], some["second"], some.index, GREY, **style))
    for which, title, colour in zip(("first", "second"), titles, (BLUE, ORANGE), strict=True):
        hover = [f"{value:.2f}, corrected p = {p:.2g}" for value, p in pairs[[which, "p_value"]].to_numpy()]
        title = plain(title.removeprefix("the "))
        traces.append(marks(pairs[which], pairs.index, colour, title, hovertext=hover, hoverinfo="text"))
    for pair, bold in zip(pairs.itertuples(), clear, strict=True):
        name = plain(f"{pair.source} – {pair.target}") + ("" if pair.term == "line" else f" ({pair.term})")
        names.append(f"<b>{name}</b>" if bold else name)
    xaxis = {"title": {"text": "Partial correlation"}, "zeroline": True, "zerolinecolor": GREY}
    # A legend that wraps differently once the names have taken their margin would hide the first pair.
    legend = {"orientation": "v"}
    return new_figure(traces, 150 + 28 * len(pairs), xaxis=xaxis, yaxis=listing(names), legend=legend)


def listing(names: Iterable[str]) -> dict[str, Any]:
    """An axis with the names at 0, 1, and so on, from the top down."""
    ticks = list(names)
    places = np.arange(len(ticks))
    return {"tickvals": places, "ticktext": ticks, "range": [len(ticks) - 0.5, -0.5], "showgrid": False}


def marks(x: Any, y: Any, colour: str, name: str, **more: Any) -> Trace:
    """Each colour has its own symbol, so that the figure also reads without colour."""
    return dots(x, y, colour, 9, _SYMBOLS[colour], name=name, **more)


def _spans(starts: Any, ends: Any, places: Any, colour: str, **more: Any) -> Trace:
    """A horizontal line at each place."""
    x = np.column_stack([starts, ends, np.full(len(places), np.nan)]).ravel()
    return line(x, np.repeat(places, 3), colour, hoverinfo="skip", **more)
