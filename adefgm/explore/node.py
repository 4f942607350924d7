"""One variable up close: its neighbours, and how well they predict it on rows that the fit did not see."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.explore.local import Reading, column_of, fit_local, local_encoding, neighbours_of, reading_of
from adefgm.progress import Progress, silent
from adefgm.results import Result
from adefgm.selection.splits import folds

N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class NodeView:
    reading: Reading
    neighbours: tuple[str, ...]
    """Strongest first."""
    observed: Floats
    predicted: Floats
    """The conditional mean for each observed value, from a fit to the other folds. For a category without
    an order, the likeliest level."""
    r_squared: float
    """For a category without an order: the share of errors saved over guessing the commonest level."""
    gain: float
    """Held-out log-likelihood over a model without the neighbours, in nats per value. It also credits
    neighbours that tell only how widely the variable spreads."""
    sentence: str


def inspect_node(
    network: Result,
    table: pd.DataFrame | Floats,
    name: str,
    progress: Progress = silent,
    returns: bool = False,
) -> NodeView:
    """`table` is the one that `network` was fitted to. Dated rows are held out in blocks."""
    node = column_of(network, name)
    neighbours = neighbours_of(network, node).tolist()
    known = network.rows.take(np.flatnonzero(~np.isnan(network.rows.values[:, node])))
    reading = reading_of(network, node, returns)
    observed = known.values[:, node] * reading.factor
    if not neighbours:
        sentence = f"{name} has no links in this network, so nothing here helps to predict it."
        return NodeView(reading, (), observed, np.full_like(observed, observed.mean()), 0.0, 0.0, sentence)

    encoding = local_encoding(network, [node, *neighbours])
    rows = known.values[:, [node, *neighbours]]
    predicted, gains = np.empty((2, len(rows)))
    parts = folds(known, N_FOLDS, seed=0)
    for done, held_out in enumerate(parts, start=1):
        training = np.delete(rows, held_out, axis=0)
        informed, alone = fit_local(encoding, training, len(neighbours)), fit_local(encoding, training, 0)
        outcomes, probabilities = informed.distribution(rows[held_out])
        likeliest = outcomes[probabilities.argmax(axis=1)]
        predicted[held_out] = probabilities @ outcomes * reading.factor if reading.ordered else likeliest
        gains[held_out] = informed.log_density(rows[held_out]) - alone.log_density(rows[held_out])
        progress(done / len(parts))
    gain, names = float(gains.mean()), tuple(network.names[other] for other in neighbours)
    if reading.ordered:
        scale = np.abs(observed).max()  # squares of very large or very small units would overflow
        r_squared = 1 - float((((observed - predicted) / scale) ** 2).mean() / (observed / scale).var())
        finding = _describe(f"the own part of {name}" if reading.own else name, r_squared, gain)
    else:
        right = float(np.isclose(predicted, observed).mean())
        guessed = float(np.bincount(observed.astype(int)).max() / len(observed))
        r_squared = (right - guessed) / (1 - guessed)
        finding = (
            f"gives the right {name} {right:.0%} of the time, against {guessed:.0%} for the commonest level"
        )
    given = names[0] if len(names) == 1 else f"its {len(names):,} neighbours"
    sentence = f"On held-out rows, knowing {given} {finding}."
    return NodeView(reading, names, observed, predicted, r_squared, gain, sentence)


def _describe(name: str, r_squared: float, gain: float) -> str:
    explains = f"explains {max(r_squared, 0):.0%} of the variance of {name}"
    if gain > 0.005:
        return f"{explains}, and narrows the range of its likely values by {1 - np.exp(-gain):.0%}"
    return explains if r_squared > 0.005 else f"does not help to predict {name}"
