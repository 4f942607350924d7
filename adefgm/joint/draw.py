"""Drawing from a fitted additive model, with some variables held."""

import numpy as np

from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.model import AdditiveModel
from adefgm.arrays import Bools, Floats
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


class Sampler:
    """Gibbs chains for the model's graph, with coefficients whose draws have the table's own moments.

    The penalty shrinks effects, so the coefficients are fitted again without it.
    """

    def __init__(self, model: AdditiveModel) -> None:
        model, rng = model.refitted, np.random.default_rng(0)
        self.axes, self.canonical = model.encoding.axes, Canonical(model.encoding, model.values)
        encoding = self.canonical.encoding
        self.grid = encoding.grid(np.broadcast_to(model.rule_sizes, len(self.axes))[self.canonical.order])
        rows = np.resize(rng.permutation(len(model.values)), N_CHAINS)
        chains = self._chains(self.canonical.positions[:, rows], rng)
        steering = Steering(table_target(encoding, self.canonical.values), chains)
        start = self.canonical.arranged(model.coefficients)
        start = steering.run(start, GroupPenalty(0.0), LEAD_ROUNDS, average=False).average
        self.coefficients = steering.run(start, GroupPenalty(0.0), AVERAGED_ROUNDS).average
        self.mirrored = steering.mirrored
        """The share of mirrored draws at which the chains mix fastest."""

    def redraw(self, starts: Floats, held: Bools, rng: np.random.Generator) -> tuple[Floats, float]:
        """Run a chain from each row of `starts`, whose `held` columns stay. Returns the rows and R-hat."""
        encoding, place = self.canonical.encoding, self.canonical.place
        positions = np.array([axis.position(x) for axis, x in zip(self.axes, starts.T, strict=True)])
        chains = self._chains(positions[self.canonical.order], rng)
        for column in np.flatnonzero(held):
            chains.hold(place[column], encoding.pair_features(place[column], starts[:, column]).T)
        chains.follow(self.coefficients)
        chains.sweep(FIRST_SWEEPS, self.mirrored)
        n_sweeps = FIRST_SWEEPS
        while True:
            n_sweeps *= 2
            draws = watch(chains, n_sweeps, self.mirrored)
            if draws.r_hat < MIXED or n_sweeps >= MAX_SWEEPS or 2 * n_sweeps * chains.nodes.size > PATIENCE:
                break
        drawn = [axis.value(x) for axis, x in zip(self.axes, draws.positions.T[place], strict=True)]
        return np.where(held, starts, np.column_stack(drawn)), draws.r_hat

    def _chains(self, positions: Floats, rng: np.random.Generator) -> Chains:
        return Chains(
            self.grid, self.canonical.encoding.layout, nearest_nodes(self.grid, positions, rng), rng
        )
