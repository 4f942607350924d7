"""Drawing from a fitted additive model, with some variables held."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.model import AdditiveModel
from adefgm.arrays import Bools, Floats
from adefgm.bases.encoding import Grid
from adefgm.joint.moments import table_target
from adefgm.joint.steering import Steering
from adefgm.sampling.gibbs import Chains, nearest_nodes
from adefgm.sampling.order import Canonical
from adefgm.sampling.sample import MIXED, watch

N_CHAINS = 1024
LEAD_ROUNDS = 12
AVERAGED_ROUNDS = 16
FIRST_SWEEPS = 16
MAX_SWEEPS = 256
PATIENCE = 5_000_000
"""The single-variable updates that one further, longer run may cost."""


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


def redraw(
    model: AdditiveModel, starts: Floats, held: Bools, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Run a chain from each row of `starts`, whose `held` columns stay. Returns the rows and their R-hat."""
    if held.all():
        return starts, 1.0
    fit, axes = matched(model), model.encoding.axes
    grid, encoding, place = fit.grid, fit.canonical.encoding, fit.canonical.place
    positions = np.array([axis.position(x) for axis, x in zip(axes, starts.T, strict=True)])
    chains = Chains(grid, encoding.terms, nearest_nodes(grid, positions[fit.canonical.order], rng), rng)
    for column in np.flatnonzero(held):
        chains.hold(place[column], encoding.pair_features(place[column], starts[:, column]).T)
    chains.follow(fit.coefficients)
    chains.sweep(FIRST_SWEEPS, fit.mirrored)
    n_sweeps = FIRST_SWEEPS
    while True:
        n_sweeps *= 2
        draws = watch(chains, n_sweeps, fit.mirrored)
        if draws.r_hat < MIXED or n_sweeps >= MAX_SWEEPS or 2 * n_sweeps * chains.nodes.size > PATIENCE:
            break
    drawn = np.column_stack([axis.value(x) for axis, x in zip(axes, draws.positions.T[place], strict=True)])
    return np.where(held, starts, drawn), draws.r_hat
