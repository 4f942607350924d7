"""The search for the most probable graph among the candidate pairs, and each pair's probability.

The objective is the graph's log posterior. Adding a link changes it by that pair's log odds given the other
links, which `Prior` works out from `PairTests`. The search first ascends a mean-field relaxation, in which
each pair holds a belief b and is adjusted for with the weight 1 / (1 + exp(-b)). It then rounds the beliefs,
and climbs by single links. `hubs.py` has its one longer move.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from adefgm.arrays import Bools, Floats, Ints
from adefgm.constants import LEAST_WEIGHT, NEGLIGIBLE, ROUNDS, STRIDE
from adefgm.selection.features import Features
from adefgm.selection.pair_tests import PairTests
from adefgm.selection.paths import path_chi_squares
from adefgm.selection.prior import Prior

OUT, SURE = float(logit(LEAST_WEIGHT)), 3 * STRIDE
"""Log odds past which a pair is out, or in, as far as the other pairs can tell."""


@dataclass(frozen=True, eq=False)
class Beliefs:
    """What one pass hands to the next."""

    pairs: Ints
    """Sorted keys."""
    log_odds: Floats
    curves: Floats
    """Pairs x orders, as in `Prior.curve_chances`."""

    @classmethod
    def outside(cls, pairs: Ints, n_orders: int) -> "Beliefs":
        """That none of these pairs is a link."""
        curves = np.eye(n_orders)[np.zeros(len(pairs), int)]
        return cls(pairs, np.full(len(pairs), OUT), curves)

    def on(self, pairs: Ints) -> "Beliefs":
        """For more pairs, which include these."""
        wider, known = Beliefs.outside(pairs, self.curves.shape[1]), pairs.searchsorted(self.pairs)
        wider.log_odds[known], wider.curves[known] = self.log_odds, self.curves
        return wider

    def sure_of(self, graph: Bools) -> "Beliefs":
        """That this is the graph."""
        wider = self.on(np.union1d(self.pairs, np.flatnonzero(np.triu(graph))))
        wider.log_odds[:] = np.where(graph.ravel()[wider.pairs], SURE, OUT)
        return wider


class GraphSearch:
    def __init__(self, features: Features, tests: PairTests, start: Beliefs) -> None:
        self.tests, self.comparable = tests, features.comparable.ravel()[tests.pairs]
        self.prior = Prior(tests.blocks.counts, tests.source, tests.target, tests.n_rows)
        # The errors of an estimated background are a faint path between all pairs.
        self.blur = features.rows.blur
        self.variance = 1 + NEGLIGIBLE * tests.n_rows * features.rows.blur**2
        start = start.on(tests.pairs)
        self.beliefs, self.curves = start.log_odds, start.curves
        self.weights = np.full(self.curves.shape, -1.0)
        self._judge(expit(self.beliefs))

    def state(self) -> Beliefs:
        kept = self.weights.any(axis=1)
        return Beliefs(self.tests.pairs[kept], self.beliefs[kept], self.curves[kept])

    def log_odds(self, pairs: Ints, statistics: Floats) -> Floats:
        """Of other statistics for some of the pairs, under the present prior."""
        flat = statistics.reshape(len(pairs), self.tests.statistics[0].size) / self.deviations[pairs]
        return np.where(self.comparable[pairs], self.prior.log_odds(flat, pairs), -np.inf)

    def _judge(self, inclusion: Floats) -> bool:
        """Adjust for each pair as far as it is included, and renew the odds. False if nothing changed."""
        tests = self.tests
        weights = ((inclusion[:, None] * self.curves - LEAST_WEIGHT) / (1 - LEAST_WEIGHT)).round(6).clip(0, 1)
        # What counts for a weight near 1 is the share that it leaves unadjusted.
        moved = np.abs(np.sqrt(1 - weights) - np.sqrt(1 - self.weights)).max(axis=1) > LEAST_WEIGHT
        moved |= self.weights.any(axis=1) & ~weights.any(axis=1)
        if not moved.any():
            return False
        self.weights[moved] = weights[moved]
        tests.update(self.weights, np.union1d(tests.source[moved], tests.target[moved]))
        statistics = tests.statistics.reshape(len(weights), -1)
        curved = np.arange(tests.blocks.n_orders) > 0
        loops, paths = path_chi_squares(tests)
        # The background is estimated along straight lines, so its errors let some pass along curved links.
        curved_share = weights[:, 1:2].sum() / weights[:, 0].sum().clip(1)
        passed = min(self.blur / NEGLIGIBLE, 1) ** 2 * curved_share * paths
        self.deviations = np.sqrt(self.variance + passed[:, None] + np.outer(loops, np.outer(curved, curved)))
        self.wanted_curves = self.prior.curve_chances(statistics)
        odds = self.prior.fit(statistics / self.deviations, *self._connected(weights[:, 0]), tests.dispersion)
        self.odds = np.where(self.comparable, odds, -np.inf)
        tests.measure_dispersion(
            (self.wanted_curves[:, 1:] > 0.5).any(axis=1) & (odds < 3 * SURE) & (odds > -STRIDE)
        )
        return True

    def _connected(self, inclusion: Floats) -> tuple[float, Floats]:
        """The pairs among the columns that take part in the graph, and each pair's log chance of being one.

        If more columns have no link than the density explains, the excess are taken to be unrelated to
        everything. They then neither dilute the density nor gain from it.
        """
        tests, p = self.tests, len(self.tests.blocks)
        absent = np.tile(np.log1p(-inclusion.clip(max=1 - 1e-9)), 2)
        log_alone = np.bincount(tests.owner, absent, p)
        alone, n_ends, taking_part = np.exp(log_alone), 2 * inclusion.sum(), float(p)
        for _ in range(3):  # the density, and the columns that it is measured among, depend on each other
            expected = taking_part * np.exp(-n_ends / taking_part)
            by_chance = ((expected + 0.05) / (alone.sum() - alone + 0.05)).clip(max=1)
            taking_part = p - alone @ (1 - by_chance)
        chances = 1 - np.exp(log_alone[tests.owner] - absent) * (1 - by_chance[tests.owner])
        return taking_part * (taking_part - 1) / 2, np.log(chances).reshape(2, -1).sum(axis=0)

    def relax(self, earlier_passes: int) -> None:
        """Move every pair's belief towards its odds given the others, in steps that shrink.

        No pair is ever simply in or out, so a small change in the table makes a small change in the result.
        """
        tests = self.tests
        for count in range(ROUNDS):
            # Hopeless pairs rest until the next pass, which looks at all pairs again.
            tests.watch((self.odds > -STRIDE) & tests.watched | self.weights.any(axis=1))
            step = 1 / (2 + earlier_passes + count / ROUNDS)
            gap = (self.odds.clip(-STRIDE, SURE) - self.beliefs).clip(-STRIDE, STRIDE)
            self.beliefs = self.beliefs + step * gap
            self.curves = self.curves + step * (self.wanted_curves - self.curves)
            if not self._judge(expit(self.beliefs)) and np.abs(gap).max() < STRIDE:
                break

    def decide(self) -> Bools:
        """Round the beliefs, drop any link that lowers the objective, and add any that clearly raises it."""
        present, dropped = self.beliefs > 0, np.zeros(len(self.beliefs), bool)
        self.tests.watch(~dropped)
        self.weights[:] = -1
        while True:
            self._judge(present.astype(float))
            # Look-alikes share one link's belief, so rounding can keep both of them or neither.
            wrong = np.where(present, self.odds <= 0, (self.odds > STRIDE) & ~dropped)
            if not (changing := self._first_at_both_ends(np.abs(self.odds), wrong)).any():
                return present
            present, dropped = present ^ changing, dropped | present & changing

    def _first_at_both_ends(self, merit: Floats, eligible: Bools) -> Bools:
        tests = self.tests
        best = np.full(len(tests.blocks), -np.inf)
        np.maximum.at(best, tests.owner, np.tile(np.where(eligible, merit, -np.inf), 2))
        return eligible & (merit == best[tests.source]) & (merit == best[tests.target])

    def probabilities(self, present: Bools) -> Floats:
        """Average over the graphs that add a pair, drop a link, or put a look-alike in a link's place."""
        nothing, odds = (np.empty(0, int), np.empty(0, int), self.tests.statistics[:0]), self.odds
        links, rivals, statistics = map(
            np.concatenate, zip(nothing, *self.tests.without_each_link(), strict=True)
        )
        # The weight of a graph with the rival in place of the link, relative to the graph with the link.
        gain = np.logaddexp(0, self.log_odds(rivals, statistics)) - np.logaddexp(0, odds[rivals])
        swaps = np.exp((gain - odds[links]).clip(max=0)) * -np.expm1(-gain.clip(0))
        totals = 1 + np.exp(-odds.clip(0)) + np.bincount(links, swaps, len(present))
        taken = np.bincount(rivals, swaps / totals[links], len(present)).clip(max=1)
        # A pair that gained only a little through the rounding was passed over, and keeps its belief.
        added = np.where(odds > 0, np.minimum(odds, self.beliefs), odds)
        return np.where(present, 1 / totals, 1 - expit(-added) * (1 - taken))
