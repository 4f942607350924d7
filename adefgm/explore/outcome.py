"""What bears directly on one variable: its neighbours by effect, a curve for each, and what is not linked."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from adefgm.explore.curves import Curve, curves_of
from adefgm.explore.local import column_of, links_of, neighbours_of
from adefgm.explore.node import NodeView, inspect_node
from adefgm.explore.shapes import describe_curve
from adefgm.results import Result
from adefgm.selection.certainty import SMALL_EFFECT, absences, probabilities
from adefgm.table.checking import list_names

if TYPE_CHECKING:
    import plotly.graph_objects as go

N_NAMED = 3
LIMIT_ERRORS = 5


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str
    sentence: str
    links: pd.DataFrame = field(repr=False)
    """variable, effect, effect_low, effect_high, probability, change, shape and words; largest first.

    `change` is the range of the curve, in the outcome's units."""
    curves: dict[str, Curve] = field(repr=False)
    """In the same order."""
    unlinked: tuple[str, ...]
    """The variables that clearly have no direct link to it: any partial correlation is under `limit`."""
    limit: float
    undecided: tuple[str, ...]
    """The other variables without a link here."""
    prediction: NodeView = field(repr=False)

    def plot(self, most: int = 12) -> "go.Figure":
        """The `most` curves with the largest `change`, on one scale and in the order of their effects."""
        from adefgm.plots.outcome import curves_figure

        return curves_figure(
            [self.curves[name] for name in self.links.nlargest(most, "change").sort_index()["variable"]]
        )


def outcome_of(network: Result, name: str, returns: bool = False) -> Outcome:
    """Fits only the regression of this variable on its neighbours."""
    node, names = column_of(network, name), network.names
    effects, neighbours = network.effects.take(links_of(network, node)), neighbours_of(network, node).tolist()
    curves = {names[t]: curve for t, curve in curves_of(network, node, neighbours, returns).items()}
    described = [describe_curve(*each) for each in zip(curves.values(), effects.directed, strict=True)]
    links = pd.DataFrame(
        {
            "variable": pd.Series(list(curves), dtype=str),
            "effect": effects.effect,
            "effect_low": effects.low,
            "effect_high": effects.high,
            "probability": probabilities(network)[node, neighbours].astype(float),
            "change": np.array([np.ptp(curve.mean) for curve in curves.values()]),
            "shape": [shape for shape, _ in described],
            "words": [words + "." for _, words in described],
        }
    )
    # On many rows, links far below the usual limit are listed, so the others are held to a lower one.
    limit = min(SMALL_EFFECT, max(round(LIMIT_ERRORS / network.n_rows**0.5, 2), 0.05))
    absent = absences(network, limit)[0][node]
    others = [t for t in range(len(names)) if t != node and t not in neighbours]
    unlinked = tuple(names[t] for t in others if absent[t])
    undecided = tuple(names[t] for t in others if not absent[t])
    prediction = inspect_node(network, None, name, returns=returns)
    sentence = _headline(name, links, len(names) - 1, prediction)
    return Outcome(name, sentence, links, curves, unlinked, limit, undecided, prediction)


def _headline(name: str, links: pd.DataFrame, n_others: int, prediction: NodeView) -> str:
    neighbours = list(links["variable"])
    if not neighbours:
        return f"These rows show no direct link between {name} and any of the other variables."
    named = list_names(neighbours[:N_NAMED])
    count = (
        f"{len(neighbours):,} of the {n_others:,} other variables {'is' if len(neighbours) == 1 else 'are'}"
    )
    which = f", most strongly {named}" if len(neighbours) > N_NAMED else f": {named}"
    sentence = f"{count} directly linked to {name}{which}."
    widest = neighbours[links["change"].argmax()]
    if prediction.reading.ordered and widest not in neighbours[:N_NAMED]:
        sentence += f" Its average changes most across the range of '{widest}'."
    return f"{sentence} {prediction.sentence}"
