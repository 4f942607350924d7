"""StARS (Liu, Roeder and Wasserman, 2010): the smallest penalty whose graph is still steady under subsampling."""

from functools import partial
from math import comb

import numpy as np

from adefgm.arrays import Floats, Ints
from adefgm.parallel import parallel_map
from adefgm.problem import Problem
from adefgm.progress import Progress
from adefgm.results import Network
from adefgm.selection.criteria import mark, walk_to_end
from adefgm.selection.splits import subsamples

N_SUBSAMPLES = 20
INSTABILITY = 0.05
DENSEST = 0.25
"""A subsample's path stops at this share of all pairs. Graphs that dense look steady only by being full."""


def by_stars(problem: Problem, progress: Progress) -> Network:
    n, p = problem.values.shape
    draws = subsamples(problem, N_SUBSAMPLES, min(0.8, 10 / n**0.5))
    paths = list(parallel_map(partial(_edge_keys, problem.ready()), draws, progress))
    curve = []
    for graphs in zip(*paths, strict=False):
        frequency = np.unique(np.concatenate(graphs), return_counts=True)[1] / len(graphs)
        curve.append(np.sum(2 * frequency * (1 - frequency)) / comb(p, 2))
    scores: Floats = np.maximum.accumulate(curve or [0.0])
    best = max(int(np.count_nonzero(scores <= INSTABILITY)) - 1, 0)
    lam = problem.lambdas[best]
    if best + 1 < len(scores) and scores[best] <= INSTABILITY:
        # Interpolating to the crossing keeps the answer from swinging with the grid.
        near = slice(best, best + 2)
        lam = np.exp(np.interp(INSTABILITY, scores[near], np.log(problem.lambdas[near])))
    *_, network = walk_to_end(problem.estimator, np.append(problem.lambdas[0], problem.approach(float(lam))))
    why = f"is the smallest at which subsamples disagree on at most {INSTABILITY:.0%} of the pairs"
    if scores[0] > INSTABILITY:
        why = (
            f"is the largest tried, and even there subsamples disagree on over {INSTABILITY:.0%} of the pairs"
        )
    return mark(
        network, "stars", "Share of pairs on which subsamples disagree", problem.lambdas, scores, best, why
    )


def _edge_keys(problem: Problem, rows: Ints) -> list[Ints]:
    p, keys = len(problem.names), []
    for network in walk_to_end(problem.estimator_on(rows), problem.lambdas):
        keys.append(network.pairs @ [p, 1])
        if network.n_edges > max(DENSEST * comb(p, 2), 3 * p):
            break
    return keys
