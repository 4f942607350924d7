"""One variable up close: its neighbours, and how well they predict it on rows that the fit did not see."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.explore.local import Reading, column_of, neighbours_of, reading_of
from adefgm.explore.prediction import held_out_scorings
from adefgm.progress import Progress, silent
from adefgm.results import Result


@dataclass(frozen=True, eq=False)
class NodeView:
    reading: Reading
    neighbours: tuple[str, ...]
    """The largest effect first."""
    observed: Floats
    predicted: Floats
    """The conditional mean for each observed value, from a fit to the other folds. For a category without
    an order, the likeliest level."""
    r_squared: float
    """The predictability. For a category without an order: the share of errors saved over guessing the
    commonest level."""
    gain: float
    """Held-out log-likelihood over a model without the neighbours, in nats per value. It also credits
    neighbours that tell only how widely the variable spreads."""
    sentence: str


def inspect_node(
    network: Result,
    table: pd.DataFrame | Floats | None,
    name: str,
    progress: Progress = silent,
    returns: bool = False,
) -> NodeView:
    """`table` is the one that `network` was fitted to. Dated rows are held out in blocks."""
    node = column_of(network, name)
    reading, names = (
        reading_of(network, node, returns),
        [network.names[t] for t in neighbours_of(network, node)],
    )
    if not names:
        observed = network.rows.values[:, node] * reading.factor
        observed = observed[~np.isnan(observed)]
        sentence = f"{name} has no links in this network, so nothing here helps to predict it."
        return NodeView(reading, (), observed, np.full_like(observed, observed.mean()), 0.0, 0.0, sentence)

    scoring = held_out_scorings(network, np.array([node]))[node]
    progress(1.0)
    if reading.ordered:
        finding = _describe(
            f"the own part of {name}" if reading.own else name, scoring.r_squared, scoring.gain
        )
    else:
        right = np.mean(scoring.predicted == scoring.observed)
        guessed = np.bincount(scoring.observed.astype(int)).max() / len(scoring.observed)
        finding = (
            f"gives the right {name} {right:.0%} of the time, against {guessed:.0%} for the commonest level"
        )
    given = names[0] if len(names) == 1 else f"its {len(names):,} neighbours"
    observed, predicted = scoring.observed * reading.factor, scoring.predicted * reading.factor
    sentence = f"On held-out rows, knowing {given} {finding}."
    return NodeView(reading, tuple(names), observed, predicted, scoring.r_squared, scoring.gain, sentence)


def _describe(name: str, r_squared: float, gain: float) -> str:
    explains = f"explains {r_squared:.0%} of the variance of {name}"
    if gain > 0.005:
        return f"{explains}, and narrows the range of its likely values by {1 - np.exp(-gain):.0%}"
    return explains if r_squared > 0.005 else f"does not help to predict {name}"
