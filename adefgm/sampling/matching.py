"""A fitted graph with the coefficients that make its draws resemble the table.

The penalty understates every effect. The pseudolikelihood refit undoes that, but it only gets each
conditional right: an error of a percent, shared by all edges, can multiply a common factor's variance
many times over. So the refit is moved on to the joint likelihood's optimum, where the moments match.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from adefgm.bases.encoding import Grid
from adefgm.coefficients import Coefficients
from adefgm.losses.moments import table_target
from adefgm.model import AdditiveModel
from adefgm.sampling.gibbs import Chains, nearest_nodes
from adefgm.sampling.order import Canonical
from adefgm.solvers.group_penalty import GroupPenalty
from adefgm.solvers.steering import Steering

N_CHAINS = 1024
LEAD_ROUNDS = 12
AVERAGED_ROUNDS = 16


@dataclass(frozen=True, eq=False)
class Matched:
    """In the order of `canonical`."""

    canonical: Canonical
    grid: Grid
    coefficients: Coefficients
    mirrored: float
    """The share of mirrored draws at which its chains mix fastest."""


_MATCHED: WeakKeyDictionary[AdditiveModel, Matched] = WeakKeyDictionary()


def matched(model: AdditiveModel) -> Matched:
    """Computed once for each model, and kept for as long as the model is."""
    if model not in _MATCHED:
        _MATCHED[model] = _match(model.refitted)
    return _MATCHED[model]


def _match(refitted: AdditiveModel) -> Matched:
    canonical = Canonical(refitted.encoding, refitted.values)
    encoding, rng = canonical.encoding, np.random.default_rng(0)
    grid = encoding.grid(refitted.n_nodes)
    rows = np.resize(rng.permutation(len(refitted.values)), N_CHAINS)
    chains = Chains(grid, encoding.terms, nearest_nodes(grid, canonical.positions[:, rows], rng), rng)
    steering = Steering(table_target(encoding, canonical.values), chains)
    point = canonical.arranged(refitted.coefficients)
    point = steering.run(point, GroupPenalty(0.0), LEAD_ROUNDS, average=False).average
    point = steering.run(point, GroupPenalty(0.0), AVERAGED_ROUNDS).average
    return Matched(canonical, grid, point, steering.mirrored)
