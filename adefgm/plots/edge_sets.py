"""Ways to sort a network's edges into classes, each drawn with its own colour and dash."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats, Ints
from adefgm.explore.kinds import KINDS
from adefgm.plots.theme import BLUE, GREEN, GREY, ORANGE, RED, VIOLET
from adefgm.results import Result


@dataclass(frozen=True, eq=False)
class EdgeSet:
    name: str
    """Its entry in the legend; none if empty."""
    pairs: Ints
    """Edges x 2 node numbers."""
    weights: Floats
    """Sets the line widths, on one scale across the figure."""
    colour: str = GREY
    dash: str = "solid"
    stability: Floats | None = None
    """From 0 to 1 for each edge, shown as opacity."""


def sizes_and_signs(network: Result) -> tuple[Floats, Floats]:
    """Of each link's effect, as in the tables. A graph that comes without its rows has only its weights."""
    if network.tests is None:
        return network.weights, network.signs
    return np.abs(network.effects.effect), network.effects.sign


def edges_where(
    network: Result, chosen: Bools | slice, name: str = "", colour: str = GREY, dash: str = "solid"
) -> EdgeSet:
    """The edges that `chosen` picks from `network.pairs`."""
    pairs = network.pairs[chosen]
    stability = None if network.frequencies is None else network.frequencies[tuple(pairs.T)]
    return EdgeSet(name, pairs, sizes_and_signs(network)[0][chosen], colour, dash, stability)


def link_notes(edges: pd.DataFrame) -> list[str]:
    """Hover text for each row of `Network.edges()`."""
    return [
        f"effect {edge['effect']:.2f} ({edge['effect_low']:.2f} to {edge['effect_high']:.2f})<br>"
        + ", ".join(f"{name} {_percent(edge[name])}" for name in ("probability", "stability") if name in edge)
        for edge in edges.to_dict("records")
    ]


def _percent(share: float) -> str:
    return "over 99%" if share > 0.99 else f"{share:.0%}"


def plain_edges(network: Result) -> list[EdgeSet]:
    return [edges_where(network, slice(None))]


def edges_by_sign(network: Result) -> list[EdgeSet]:
    _, signs = sizes_and_signs(network)
    return [
        edges_where(network, signs > 0, "Rise together", BLUE),
        edges_where(network, signs < 0, "Move oppositely", RED, "dash"),
        *[edges_where(network, signs == 0, "No direction", VIOLET)] * bool((signs == 0).any()),
    ]


def edges_by_kind(network: Result, main: Ints) -> list[EdgeSet]:
    """`main` is each edge's place in `KINDS`. The last kind is listed only for unordered categories."""
    styles = [(BLUE, "solid"), (ORANGE, "dash"), (GREEN, "dot")]
    styles += [(VIOLET, "solid")] * bool(network.rows.nominal.any())
    return [edges_where(network, main == kind, KINDS[kind], *style) for kind, style in enumerate(styles)]


def edges_against_truth(
    network: Result, truth: Bools, titles: Sequence[str] = ("Found", "False", "Missed")
) -> list[EdgeSet]:
    """Found, false and missed, given the true adjacency matrix."""
    true = truth[tuple(network.pairs.T)]
    missed = np.argwhere(np.triu(truth & ~network.adjacency, 1))
    typical = np.median(sizes_and_signs(network)[0]) if network.n_edges else 1.0
    return [
        edges_where(network, true, titles[0], BLUE),
        edges_where(network, ~true, titles[1], RED, "dash"),
        EdgeSet(titles[2], missed, np.full(len(missed), typical), GREY, "dot"),
    ]


def edges_changed(before: Result, after: Result) -> list[EdgeSet]:
    """Kept, gained and lost, between two networks on the same variables in the same order."""
    was_there = before.adjacency[tuple(after.pairs.T)]
    still_there = after.adjacency[tuple(before.pairs.T)]
    return [
        edges_where(after, was_there, "Kept"),
        edges_where(after, ~was_there, "Gained", BLUE, "dash"),
        edges_where(before, ~still_there, "Lost", RED, "dot"),
    ]
