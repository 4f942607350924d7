"""Adding the pairs that pass their test and dropping those that no longer do, until nothing moves."""

import numpy as np

from adefgm.arrays import Bools, Floats, Ints
from adefgm.selection.pair_tests import PairTests, best_orders, order_gains
from adefgm.selection.shape_prior import edge_log_odds

MAX_ROUNDS = 40
MAX_ENTRIES = 2
"""Two pairs that stand in for each other could otherwise enter and leave for ever."""
LEAK = 4.0
"""Chi-square that two edges can leak for each unit in their highest-order terms."""


def stepwise(tests: PairTests, orders: Ints) -> Ints:
    """The orders (0 for no edge) of `tests.pairs` at rest."""
    everything = np.arange(len(tests.slots))
    entries, lowered = np.zeros(len(orders), int), np.zeros(len(orders), bool)
    tests.update(orders, everything)
    if tests.statistics.shape[1] > 1:
        tests.update(orders, everything)  # now knowing which neighbours are tight
    for _ in range(MAX_ROUNDS):
        present = orders > 0
        best, odds = _judge(tests, tests.statistics, present)
        spare = tests.n_rows / 3 - np.maximum(tests.used[tests.source], tests.used[tests.target])
        affordable = best - orders <= spare.clip(0)
        wanted = ~present & (odds > 0) & affordable & (entries < MAX_ENTRIES)
        entering = np.logical_or(*_first_at_each_end(tests, odds, wanted))
        leaving = np.logical_and(*_first_at_each_end(tests, -odds, present & (odds <= 0)))
        reshaped = present & affordable & ~lowered
        new = np.where(leaving, 0, np.where(entering | reshaped, best, orders))
        moved = new != orders
        if not moved.any():
            break
        entries += entering
        lowered = (lowered | (new < orders)) & ~leaving
        orders = new
        tests.update(orders, np.union1d(tests.source[moved], tests.target[moved]))
    return orders


def final_log_odds(tests: PairTests, orders: Ints) -> Floats:
    """Each pair's log odds of being an edge, allowing for what the basis cannot express.

    When two edges of a variable are too sharp for the basis, what both leave out shows up as dependence
    between their far ends. The strength of their highest-order terms says how much that can be.
    """
    p, d = len(tests.slots), tests.statistics.shape[1]
    odds = _judge(tests, tests.statistics, orders > 0)[1]
    if d == 1:
        return odds
    last_order = np.diff(order_gains(tests.effects, 2.0)[:, -2:])[:, 0]
    tails, strengths = np.zeros((2, p, p), np.float32)
    tails[tests.owner, tests.other] = np.tile(last_order.clip(0) * (orders == d), 2)
    strengths[tests.owner, tests.other] = np.tile(odds, 2)
    edges = np.flatnonzero(orders)
    source, target = tests.source[edges], tests.target[edges]
    weakest = np.minimum(strengths[source], strengths[target]) > odds[edges, None]
    variance = np.ones(len(orders))
    variance[edges] += LEAK / d**2 * (np.minimum(tails[source], tails[target]) * weakest).max(axis=1)
    return _judge(tests, tests.statistics / np.sqrt(variance)[:, None, None], orders > 0)[1]


def _judge(tests: PairTests, statistics: Floats, present: Bools) -> tuple[Ints, Floats]:
    """The order that suits each pair, and its log odds of being an edge."""
    p, best = len(tests.slots), best_orders(statistics)
    odds, curved = edge_log_odds(statistics, best == 1, present, p * (p - 1) // 2, tests.n_rows)
    return np.maximum(best, 1 + curved), odds


def _first_at_each_end(tests: PairTests, merit: Floats, eligible: Bools) -> tuple[Bools, Bools]:
    """Which eligible pairs have the highest merit at their source, and which at their target."""
    best = np.full(len(tests.slots), -np.inf)
    np.maximum.at(best, tests.owner, np.tile(np.where(eligible, merit, -np.inf), 2))
    return eligible & (merit == best[tests.source]), eligible & (merit == best[tests.target])
