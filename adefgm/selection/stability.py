"""How often each edge is chosen again on half of the rows, and stability selection."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import comb

import numpy as np
import pandas as pd

from adefgm.arrays import Floats, Ints
from adefgm.errors import DataError
from adefgm.estimator import PathEnd
from adefgm.parallel import parallel_map
from adefgm.progress import Progress, silent
from adefgm.results import Result
from adefgm.selection.certainty import expected_false, probabilities, sure_links
from adefgm.selection.problem import pose
from adefgm.selection.refitting import settings_like
from adefgm.selection.rules import choose
from adefgm.selection.splits import subsamples
from adefgm.selection.target import asked_pairs
from adefgm.settings import Settings
from adefgm.table.checking import as_frame
from adefgm.table.rows import Rows


def edge_stability(
    table: pd.DataFrame | Floats, network: Result, n_subsamples: int = 50, progress: Progress = silent
) -> Result:
    """`network`, which was fitted to `table`, with each pair's selection frequency over half-samples.

    Each half is fitted as the network was: by the automatic rule if that chose it, else at its penalty.
    """
    if n_subsamples < 2:
        raise DataError(f"n_subsamples is {n_subsamples}. Use at least 2; 50 is usual.")
    if not set(network.names) <= set(map(str, as_frame(table).columns)):
        raise DataError("This table's columns are not the network's. Pass the table that it was fitted to.")
    return deque(running_stability(network, n_subsamples, progress), maxlen=1)[0]


def running_stability(network: Result, n_subsamples: int, progress: Progress = silent) -> Iterator[Result]:
    """After each half-sample, `network` with the selection frequencies so far."""
    halves = subsamples(network.rows, n_subsamples, 0.5, network.settings.seed)
    work = partial(_chosen_pairs, settings_like(network), network.rows)
    counts = np.zeros((len(network.names),) * 2)
    for done, pairs in enumerate(parallel_map(work, halves, progress), start=1):
        counts[*pairs.T] += 1
        yield replace(network, frequencies=(counts + counts.T) / done)


def stable_edges(network: Result, cut: float = 0.8) -> tuple[Result, float]:
    """The edges chosen in at least `cut` of the subsamples, and an upper limit on how many are false.

    Meinshausen and Bühlmann's q² / ((2 cut - 1) pairs), with q the mean number of edges in a subsample, fails
    when the same false pairs are chosen every time. So the limit is at least what the probabilities allow.
    """
    if not 0.5 < cut <= 1:
        raise DataError(f"The cut is {cut}. The bound needs one above 0.5 and at most 1.")
    stable = sure_links(network, stability=cut)
    assert network.frequencies is not None
    bound = (network.frequencies.sum() / 2) ** 2 / ((2 * cut - 1) * comb(len(network.names), 2))
    chances = probabilities(stable)[*stable.pairs.T]
    return stable, float(max(bound, np.ceil(expected_false(stable) + 2 * np.sqrt(chances @ (1 - chances)))))


def _chosen_pairs(settings: Settings, rows: Rows, chosen: Ints) -> Ints:
    """Unlike `fit_like`, this skips the coefficients where the evidence has already settled the links."""
    problem = pose(rows.take(chosen), settings)
    if settings.lam is None and problem.evidence is not None:
        return np.argwhere(np.triu(problem.evidence.graph & asked_pairs(rows.names, settings.target)))
    try:
        return choose(problem).pairs
    except PathEnd:
        return np.empty((0, 2), int)
