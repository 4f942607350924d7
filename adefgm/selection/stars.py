"""StARS (Liu, Roeder and Wasserman, 2010): the smallest penalty whose graph is steady under subsampling."""

from functools import partial
from math import comb

import numpy as np

from adefgm.arrays import Floats, Ints
from adefgm.parallel import parallel_map
from adefgm.progress import Progress
from adefgm.results import Network
from adefgm.selection.criteria import mark, walk_to_end
from adefgm.selection.problem import Problem
from adefgm.selection.splits import subsamples

N_SUBSAMPLES = 20
INSTABILITY = 0.05


def by_stars(problem: Problem, progress: Progress) -> Network:
    n, p = problem.values.shape
    draws = subsamples(problem, N_SUBSAMPLES, min(0.8, 10 / n**0.5))
    lambdas = problem.lambdas[: _reach(problem, draws[:2])]
    paths = list(parallel_map(partial(_edge_keys, problem.ready(), lambdas), draws, progress))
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


def _reach(problem: Problem, two_draws: list[Ints]) -> int:
    """How many penalties are worth fitting: two subsamples already show when the limit is well passed."""
    walks = (walk_to_end(problem.estimator_on(rows), problem.lambdas) for rows in two_draws)
    for count, (one, other) in enumerate(zip(*walks, strict=False), start=1):
        disputed = np.count_nonzero(one.adjacency != other.adjacency) // 2
        if disputed - 2 * disputed**0.5 > 1.2 * INSTABILITY * comb(len(problem.names), 2):
            return count
    return len(problem.lambdas)


def _edge_keys(problem: Problem, lambdas: Floats, rows: Ints) -> list[Ints]:
    return [fit.pairs @ [len(problem.names), 1] for fit in walk_to_end(problem.estimator_on(rows), lambdas)]
