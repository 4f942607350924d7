"""Learning a network again from other rows or columns, so that the two can be compared fairly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from adefgm.additive.estimators import ConditionalEstimator
from adefgm.api import fit
from adefgm.datasets.returns import unusable_columns
from adefgm.estimators import ESTIMATORS
from adefgm.results import Network
from adefgm.selection import choose
from adefgm.selection.problem import Problem
from adefgm.settings import Settings


@dataclass(frozen=True)
class Refitter:
    """Call it with a table. The result has every column, even one that is empty or constant there."""

    settings: Settings
    weakest: float = 0.0
    """Links below this strength are left out."""

    @classmethod
    def like(cls, table: pd.DataFrame, network: Network) -> "Refitter":
        """What gives `network` back from its own table, with as much held fixed as can be."""
        selection = network.selection
        if selection is not None and selection.tested:
            return cls(network.settings)  # no λ alone gives the pairs that passed
        settings = replace(network.settings_with_basis, lam=network.lam)
        if selection is None or not selection.trimmed:
            return cls(settings)
        # A Gaussian network is fitted again after its trimming, which changes its strengths.
        weights = fit(table, settings).weights if network.model is None else network.weights
        return cls(settings, float(weights[: network.n_edges].min(initial=np.inf)))

    @property
    def method(self) -> str:
        """A sentence on what the fits have in common."""
        if self.settings.lam is None:
            return "Every fit picks its links by the same automatic rule."
        basis = "basis and " if "basis" in ESTIMATORS[self.settings.estimator].options else ""
        cut = f", and its cut-off in strength ({self.weakest:.2g})" if self.weakest else ""
        return f"Every fit keeps the whole table's {basis}λ ({self.settings.lam:.3g}){cut}."

    def __call__(self, table: pd.DataFrame) -> Network:
        problem = Problem(table.drop(columns=list(unusable_columns(table))), self.settings)
        network = on_variables(_solve(problem), list(table.columns))
        return network.keeping(network.weights >= self.weakest)


def _solve(problem: Problem) -> Network:
    """Conditional fits mostly reach a given λ in one step, which saves a third of the time."""
    if problem.settings.lam is not None and issubclass(problem.kind, ConditionalEstimator):
        network = next(problem.walk(np.array([problem.settings.lam])))
        if network.converged:
            return network
    return choose(problem)


def on_variables(network: Network, names: Sequence[str]) -> Network:
    """The network's graph alone, on these variables. One that it does not know has no links."""
    place = pd.Index(names).get_indexer(network.names)
    known = np.flatnonzero(place >= 0)
    kept = (place[network.pairs] >= 0).all(axis=1)
    nearness = np.zeros((len(names),) * 2, np.float32)
    nearness[np.ix_(place[known], place[known])] = squareform(network.nearness)[np.ix_(known, known)]
    return replace(
        network,
        names=tuple(names),
        pairs=np.sort(place[network.pairs[kept]], axis=1),
        weights=network.weights[kept],
        signs=network.signs[kept],
        nearness=squareform(nearness, checks=False),
        model=None,
        sparse_precision=None,
        regressions=None,
        stability=None,
    )
