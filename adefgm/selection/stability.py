"""How often each edge is chosen again on half of the rows, and stability selection."""

from dataclasses import replace
from functools import partial
from math import comb

import numpy as np
import pandas as pd

from adefgm.arrays import Floats, Ints
from adefgm.errors import DataError
from adefgm.parallel import parallel_map
from adefgm.progress import Progress, silent
from adefgm.results import Network
from adefgm.selection.criteria import walk_to_end
from adefgm.selection.problem import Problem
from adefgm.selection.search import weigh_evidence
from adefgm.selection.splits import subsamples


def edge_stability(
    table: pd.DataFrame | Floats, network: Network, n_subsamples: int = 50, progress: Progress = silent
) -> Network:
    """`network`, which was fitted to `table`, with each pair's selection frequency over half-samples.

    Each half is fitted as the network was: by the refit tests if they chose it, else at its penalty.
    """
    if n_subsamples < 2:
        raise DataError(f"n_subsamples is {n_subsamples}. Use at least 2; 50 is usual.")
    problem = Problem(table, network.settings_with_basis)
    if problem.names != network.names:
        raise DataError("This table's columns are not the network's. Pass the table that it was fitted to.")
    chosen_by = network.selection
    if chosen_by is not None and chosen_by.tested:
        select = partial(_tested_pairs, problem)
    else:
        limit = network.n_edges if chosen_by is not None and chosen_by.trimmed else None
        select = partial(_fitted_pairs, problem.ready(), problem.approach(network.lam), limit)
    counts = np.zeros((len(network.names),) * 2)
    for pairs in parallel_map(select, subsamples(problem, n_subsamples, 0.5), progress):
        counts[pairs[:, 0], pairs[:, 1]] += 1
    return replace(network, stability=(counts + counts.T) / n_subsamples)


def stable_edges(network: Network, cut: float = 0.8) -> tuple[Network, float]:
    """The edges chosen in at least `cut` of the subsamples, and a bound on how many are expected to be false.

    The bound is q² / ((2 cut - 1) pairs), with q the mean number of edges in a subsample (Meinshausen
    and Bühlmann, 2010). It assumes that false pairs are all equally likely to be chosen.
    """
    if network.stability is None:
        raise DataError("This network has no selection frequencies. Call adefgm.edge_stability first.")
    if not 0.5 < cut <= 1:
        raise DataError(f"The cut is {cut}. The bound needs one above 0.5 and at most 1.")
    kept = network.stability[network.pairs[:, 0], network.pairs[:, 1]] >= cut - 1e-9
    bound = (network.stability.sum() / 2) ** 2 / ((2 * cut - 1) * comb(len(network.names), 2))
    return network.keeping(kept), float(bound)


def _tested_pairs(problem: Problem, rows: Ints) -> Ints:
    graph = weigh_evidence(
        problem.values[rows], problem.search_basis, problem.settings.seed, sparse=True
    ).substantial
    return np.argwhere(np.triu(graph))


def _fitted_pairs(problem: Problem, lambdas: Floats, limit: int | None, rows: Ints) -> Ints:
    reached = [network.pairs for network in walk_to_end(problem.estimator_on(rows), lambdas)]
    return reached[-1][:limit] if reached else np.empty((0, 2), int)
