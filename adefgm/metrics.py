"""Scoring a network against what is known: a true graph, or categories that its edges should respect."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats
from adefgm.estimate import Estimate
from adefgm.results import Result


@dataclass(frozen=True)
class Scores:
    found: int
    false: int
    missed: int

    @property
    def precision(self) -> float:
        """1 for an empty graph, which claims nothing false."""
        return self.found / (self.found + self.false) if self.found + self.false else 1.0

    @property
    def recall(self) -> float:
        return self.found / (self.found + self.missed) if self.found + self.missed else 1.0

    @property
    def f_score(self) -> float:
        errors = self.false + self.missed
        return 2 * self.found / (2 * self.found + errors) if errors else 1.0


@dataclass(frozen=True, eq=False)
class Curves:
    """Scores of the k best-ranked pairs, at index k - 1."""

    precision: Floats
    recall: Floats
    f_score: Floats
    chance: float
    """The precision of a random ranking."""
    n_edges: int
    """How many of the ranked pairs are in the network itself."""


def adjacency_of(names: Sequence[str], edges: Iterable[tuple[str, str]]) -> Bools:
    """Named edges as a symmetric matrix. An edge with an end outside `names` is left out."""
    index = {name: number for number, name in enumerate(names)}
    matrix = np.zeros((len(names),) * 2, bool)
    for source, target in edges:
        if source in index and target in index:
            matrix[index[source], index[target]] = True
    return matrix | matrix.T


def score_graph(adjacency: Bools, truth: Bools) -> Scores:
    learned, true = np.triu(adjacency, 1), np.triu(truth, 1)
    return Scores(int((learned & true).sum()), int((learned & ~true).sum()), int((~learned & true).sum()))


def ranking_curves(network: Estimate, truth: Bools, counted: Bools | None = None) -> Curves:
    """Walk down `network.ranking()`, over the pairs that `counted` marks."""
    source, target = network.ranking().T
    kept = np.ones(len(source), bool) if counted is None else counted[source, target]
    found = np.cumsum(truth[source, target][kept])
    k, total = np.arange(1, len(found) + 1), int(found.max(initial=0))
    n_edges = int(kept[: network.n_edges].sum())
    return Curves(found / k, found / max(total, 1), 2 * found / (k + total), total / max(len(k), 1), n_edges)


def category_curves(network: Result, groups: Mapping[str, str]) -> Curves:
    """A link is right when both ends share a group. Variables of unknown group are left out."""
    codes = pd.factorize(pd.Series([groups.get(name) for name in network.names], dtype=object))[0]
    return ranking_curves(network, codes[:, None] == codes, (codes[:, None] >= 0) & (codes >= 0))
