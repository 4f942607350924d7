"""How much of a simulation's graph, and of its edges' shapes, a fit recovers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.additive.model import AdditiveModel
from adefgm.arrays import Bools, Floats
from adefgm.metrics import score_graph
from adefgm.results import Result, ResultPath
from adefgm.simulate.simulation import Simulation

SURFACE_POINTS = 48


@dataclass(frozen=True, eq=False)
class Recovery:
    """One estimator's path and automatic network, beside the true graph."""

    path: ResultPath
    automatic: Result
    truth: Bools

    @property
    def best(self) -> Result:
        """Of the path's networks and the automatic one, the first with the highest F."""
        return max(
            [*self.path, self.automatic],
            key=lambda network: score_graph(network.adjacency, self.truth).f_score,
        )

    def scores(self, networks: Sequence[Result]) -> pd.DataFrame:
        """One row a network. `share` is λ over the path's largest, which puts estimators on one scale.

        A network that was fitted without a penalty gets the λ at which the path has about as many links.
        One without links has no precision.
        """
        rows = []
        for network in networks:
            scores = score_graph(network.adjacency, self.truth)
            precision = scores.precision if network.n_edges else np.nan
            nearest = min(self.path, key=lambda member: abs(member.n_edges - network.n_edges))
            lam = network.lam or nearest.lam
            rows.append((lam / self.path.lambdas[0], precision, scores.recall, scores.f_score))
        return pd.DataFrame(rows, columns=["share", "precision", "recall", "f_score"])


def surface_points(simulation: Simulation, s: int) -> Floats:
    """Values of one column at even steps of rank, so that a surface on them shows where the data lie."""
    ranks = (np.arange(SURFACE_POINTS) + 0.5) / SURFACE_POINTS
    return np.unique(np.quantile(simulation.table.iloc[:, s], ranks, method="nearest"))


def true_surface(simulation: Simulation, s: int, t: int) -> Floats:
    x, y = surface_points(simulation, s), surface_points(simulation, t)
    return _interaction(simulation.pair_function(s, t, x[:, None], y))


def fitted_surface(simulation: Simulation, model: AdditiveModel, s: int, t: int) -> Floats:
    left, right = (model.encoding.pair_features(end, surface_points(simulation, end)) for end in (s, t))
    return _interaction(left @ model.block(s, t) @ right.T)


def _interaction(surface: Floats) -> Floats:
    """The surface without the parts that depend on one variable alone, which node terms can hold too."""
    return surface - surface.mean(axis=0) - surface.mean(axis=1, keepdims=True) + surface.mean()
