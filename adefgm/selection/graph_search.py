"""From the candidates' statistics to a graph, and to each pair's probability of being a link."""

import numpy as np
from scipy import sparse
from scipy.special import chdtri, expit

from adefgm import constants as C
from adefgm.arrays import Bools, Floats
from adefgm.selection.pair_tests import PairTests
from adefgm.selection.prior import Prior

# The schedule of the iteration, with beliefs in log odds.
MAX_ROUNDS = 30
FEWEST_ROUNDS = 12
PAIR_ROUNDS = 40_000
FIRST_STEP = 0.6
HALVING_ROUNDS = 8
STRIDE = 3.0
CLAIM = 5.0
STILL = 0.04
LEAST_WEIGHT = 0.03
"""A pair with less weight is left out of the regressions."""
SURE = 9.0
"""Log odds past which a pair is in, or out, as far as the other pairs can tell."""


class GraphSearch:
    def __init__(self, tests: PairTests, comparable: Bools, beliefs: Floats, reach: Floats) -> None:
        """`beliefs` are the log odds to start from, and `reach` is as in `Prior.reach`."""
        self.tests, self.comparable = tests, comparable
        self.prior = Prior(tests.blocks.counts, tests.source, tests.target, tests.n_rows)
        self.beliefs, self.reach = beliefs.clip(-SURE / 2, SURE), reach
        self.weights = np.full(reach.shape, -1.0)
        self._judge(expit(self.beliefs))

    def _judge(self, inclusion: Floats, renew_null: bool = True) -> bool:
        """Adjust for each pair as far as it is included, and renew the odds. False if nothing changed."""
        tests, weights = self.tests, inclusion[:, None] * self.reach
        weights[weights < LEAST_WEIGHT] = 0
        # What counts for a weight near 1 is the share that it leaves unadjusted.
        change = np.abs(np.sqrt(1 - weights) - np.sqrt(1 - self.weights)).max(axis=1)
        moved = change > STILL
        if not moved.any():
            return False
        self.weights[moved] = weights[moved]
        tests.update(self.weights, np.union1d(tests.source[moved], tests.target[moved]))
        statistics = tests.statistics.reshape(len(weights), -1)
        if renew_null:
            self.paths = self._paths(statistics**2, inclusion, self.prior.orders > 0)
            self.deviations = np.sqrt(self._null_variances(statistics**2, inclusion))
        odds = self.prior.fit(statistics / self.deviations, *self._connected(inclusion))
        self.odds, self.wanted_reach = np.where(self.comparable, odds, -np.inf), self.prior.reach(statistics)
        return True

    def _connected(self, inclusion: Floats) -> tuple[float, Floats]:
        """The pairs among the columns that take part in the graph, and each pair's log chance of being one.

        If more columns have no link than the density explains, the excess are taken to be unrelated to
        everything. They then neither dilute the density nor gain from it.
        """
        tests, p = self.tests, len(self.tests.blocks)
        absent = np.tile(np.log1p(-inclusion.clip(max=1 - 1e-9) * (inclusion > LEAST_WEIGHT)), 2)
        log_alone = np.bincount(tests.owner, absent, p)
        alone = np.exp(log_alone)
        n_ends, taking_part = 2 * inclusion[inclusion > LEAST_WEIGHT].sum(), float(p)
        for _ in range(3):  # the density, and the columns that it is measured among, depend on each other
            expected = taking_part * np.exp(-n_ends / taking_part)
            by_chance = ((expected + 0.05) / (alone.sum() - alone + 0.05)).clip(max=1)
            taking_part = p - alone @ (1 - by_chance)
        chances = 1 - np.exp(log_alone[tests.owner] - absent) * (1 - by_chance[tests.owner])
        return taking_part * (taking_part - 1) / 2, np.log(chances).reshape(2, -1).sum(axis=0)

    def _paths(self, squares: Floats, inclusion: Floats, terms: Bools) -> sparse.csr_array:
        """p x p: the chi-square that these terms of its two-step paths would give each pair, unadjusted."""
        tests, p = self.tests, len(self.tests.blocks)
        excess = ((squares - self.prior.terms) * terms).sum(axis=1).clip(0)
        shares = -np.expm1(-excess / tests.n_rows) * inclusion * (inclusion > LEAST_WEIGHT)
        links = sparse.csr_array((np.tile(shares, 2), (tests.owner, tests.other)), shape=(p, p))
        links.eliminate_zeros()
        return tests.n_rows * (links @ links)

    def _null_variances(self, squares: Floats, inclusion: Floats) -> Floats:
        """An empirical null. No model is exact, so a share of what flows along a path is never adjusted for.

        That share is estimated from the median pair at the ends of a path, for lines and curves apart.
        The errors of an estimated background are a faint path between all pairs.
        """
        paths = self.paths[self.tests.source, self.tests.target]
        voices = C.LARGEST_LEAK * paths / (1 + C.LARGEST_LEAK * paths) * self.comparable
        variances = np.full_like(squares, 1 + C.LARGEST_LEAK * self.tests.n_rows * self.tests.blur**2)
        if self.prior.top > 1:
            # Two links that are strong in their highest terms are too sharp for the basis, and surely leak.
            sharp = self._paths(squares, inclusion, self.prior.orders == self.prior.top)
            share = C.LARGEST_LEAK / self.prior.sizes[:, -1].clip(1)
            variances += (share * sharp[self.tests.source, self.tests.target])[:, None]
        for terms in (self.prior.orders == 1, self.prior.orders > 1):
            sizes = (self.prior.terms @ terms).astype(int)
            heard = np.flatnonzero((voices > 0.01) & (sizes > 0))
            if len(heard):
                size, counts = sizes[heard], voices[heard]
                ratios = (squares * terms)[heard].sum(axis=1) / chdtri(np.arange(1, size.max() + 1), 0.5)[
                    size - 1
                ]
                leaks = (ratios - C.TRIANGLES ** (size**-0.5)) * size / paths[heard]
                order = np.argsort(leaks)
                median = np.interp(counts.sum() / 2, counts[order].cumsum() - counts[order] / 2, leaks[order])
                leak = np.clip(median, 0, C.LARGEST_LEAK) * counts.sum() / (counts.sum() + C.QUIET_PATHS)
                variances += terms * (leak * paths / sizes.clip(1))[:, None]
        return variances

    def relax(self, earlier_passes: int) -> None:
        """Move every pair's belief towards its odds given the others, in steps that shrink, until they agree.

        No pair is ever simply in or out, so a small change in the table makes a small change in the result.
        """
        tests = self.tests
        for count in range(np.clip(PAIR_ROUNDS // len(tests.pairs), FEWEST_ROUNDS, MAX_ROUNDS)):
            if count % 6 == 5:  # the next pass looks at all pairs again
                tests.watch((self.odds > -SURE / 2) & tests.watched | self.weights.any(axis=1))
            step = FIRST_STEP / (1 + earlier_passes + count / HALVING_ROUNDS)
            gap = (self.odds.clip(-SURE / 2, SURE) - self.beliefs).clip(-STRIDE, STRIDE)
            # The strongest claim on a variable enters first, since it may explain the weaker ones away.
            claim, best = self.odds.clip(0) * expit(-self.beliefs) + CLAIM, np.zeros(len(tests.blocks))
            np.maximum.at(best, tests.owner, np.tile(claim, 2))
            pace = np.where(gap > 0, claim / np.sqrt(best[tests.source] * best[tests.target]), 1) ** 0.5
            self.beliefs = self.beliefs + step * pace * gap
            self.reach = self.reach + step * (self.wanted_reach - self.reach)
            if not self._judge(expit(self.beliefs), renew_null=count % 3 == 2) and np.abs(gap).max() < 1:
                break

    def decide(self) -> Bools:
        """The pairs that are likelier than not, less those that only stand in for one another."""
        present = self.beliefs > 0
        self.tests.watch(np.ones(len(present), bool))
        self.weights[:] = -1
        while True:
            self._judge(present.astype(float))
            leaving = self._first_at_both_ends(-self.odds, present & (self.odds <= 0))
            if not leaving.any():
                return present
            present = present & ~leaving

    def _first_at_both_ends(self, merit: Floats, eligible: Bools) -> Bools:
        tests = self.tests
        best = np.full(len(tests.blocks), -np.inf)
        np.maximum.at(best, tests.owner, np.tile(np.where(eligible, merit, -np.inf), 2))
        return eligible & (merit == best[tests.source]) & (merit == best[tests.target])

    def probabilities(self, present: Bools) -> Floats:
        """Average over the graphs that add a pair, drop a link, or put a look-alike in a link's place."""
        nothing = np.empty(0, int), np.empty(0, int), self.tests.statistics[:0]
        links, rivals, statistics = map(
            np.concatenate, zip(nothing, *self.tests.without_each_link(), strict=True)
        )
        statistics = statistics.reshape(self.deviations[rivals].shape) / self.deviations[rivals]
        instead = np.where(self.comparable[rivals], self.prior.log_odds(statistics, rivals), -np.inf)
        # The weight of a graph with the rival in place of the link, relative to the graph with the link.
        gain = np.logaddexp(0, instead) - np.logaddexp(0, self.odds[rivals])
        swaps = np.exp((gain - self.odds[links]).clip(max=0)) * -np.expm1(-gain.clip(0))
        totals = 1 + np.exp(-self.odds.clip(-50)) + np.bincount(links, swaps, len(present))
        taken = np.bincount(rivals, swaps / totals[links], len(present)).clip(max=1)
        # A pair that gained only through the last removals was passed over, and keeps its earlier odds.
        added = np.where(self.odds > 0, np.minimum(self.odds, self.beliefs), self.odds)
        return np.where(present, 1 / totals, 1 - expit(-added) * (1 - taken))
