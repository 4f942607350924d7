"""Choosing the penalty from the data alone. Nothing here sees a true graph."""

from dataclasses import replace

from adefgm.progress import Progress, silent
from adefgm.results import Network
from adefgm.selection.automatic import automatic
from adefgm.selection.criteria import by_cross_validation, by_ebic, by_holdout
from adefgm.selection.problem import Problem
from adefgm.selection.stars import by_stars

RULES = {
    "auto": automatic,
    "holdout": by_holdout,
    "ebic": by_ebic,
    "cv": by_cross_validation,
    "stars": by_stars,
}


def choose(problem: Problem, progress: Progress = silent) -> Network:
    """The network at `settings.lam`, or at the penalty that `settings.select` picks."""
    if problem.settings.lam is not None:
        return problem.at(problem.settings.lam)
    return replace(RULES[problem.settings.select](problem, progress), settings=problem.settings)
