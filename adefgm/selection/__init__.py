"""Choosing the penalty from the data alone. Nothing here sees a true graph."""

from dataclasses import replace

from adefgm.problem import Problem
from adefgm.progress import Progress, silent
from adefgm.results import Network, Selection


def choose(problem: Problem, progress: Progress = silent) -> Network:
    """The network at `settings.lam`, or at the penalty that `settings.select` picks."""
    if problem.settings.lam is not None:
        return problem.at(problem.settings.lam)
    path = problem.path(progress)
    import numpy as np

    scores = np.array(
        [
            2 * n.n_rows * problem.kind.likelihood_weight * problem.estimator.loss(n, problem.values)
            + n.n_edges * np.log(n.n_rows * len(n.names) ** 2)
            if problem.kind.conditional
            else -n.lam
            for n in path
        ]
    )
    selection = Selection("ebic", "EBIC", path.lambdas, scores, "EBIC chose this λ.")
    return replace(path[int(scores.argmin())], selection=selection, settings=problem.settings)
