"""How sure a network is: its false links, its undecided pairs, and the links that can be relied on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats
from adefgm.errors import DataError
from adefgm.gaussian.correlations import repair, spearman
from adefgm.results import Result
from adefgm.selection.canonical import LARGEST, Z_95
from adefgm.selection.effects import free_rows, neighbour_slopes, pair_effects
from adefgm.selection.refitting import keeping
from adefgm.selection.target import asked_pairs

UNLIKELY = 0.1
SMALL_EFFECT = 0.2


def probabilities(network: Result) -> Floats:
    if network.probability is None:
        raise DataError("This network has no rows to test its pairs on. Use one that adefgm.fit returned.")
    return network.probability


def expected_false(network: Result) -> float:
    """How many of the network's links are expected to be false."""
    return float(np.sum(1 - probabilities(network)[*network.pairs.T]))


def absences(network: Result, small: float) -> tuple[Bools, Floats]:
    """p x p: the pairs that are clearly absent, and the far end of each partial correlation's 95% interval.

    Such a pair's probability is under 10%, and that far end under `small`. Few rows rule out few pairs.
    """
    probability, values, tests = probabilities(network), network.rows.values, network.tests
    assert tests is not None
    correlation = repair(spearman(values))[0]
    filters = np.eye(len(correlation)) - neighbour_slopes(correlation, tests.graph)
    left = filters @ correlation @ filters.T
    spread = np.sqrt(np.diag(left).clip(1e-12))
    observed = (~np.isnan(values)).astype(np.float32)
    rows = free_rows(network.rows) - (network.n_rows - observed.T @ observed)
    inflation = np.percentile(tests.inflation, 25) if tests.graph.any() else 1.0
    size = np.abs(left / np.outer(spread, spread)).clip(max=LARGEST)
    largest = np.tanh(np.arctanh(size) + Z_95 * np.sqrt(inflation / rows.clip(1e-3)))
    return ~tests.graph & (probability < UNLIKELY) & (largest < small), largest


def undecided_pairs(network: Result, small: float = SMALL_EFFECT) -> pd.DataFrame:
    """source, target, probability and largest_effect of the unlinked pairs that may or may not be links.

    They are neither clearly absent, nor among `hidden_links`.
    """
    absent, largest = absences(network, small)
    open_pairs = _unshown(network) & ~absent & (probabilities(network) < 1 - UNLIKELY)
    table = _listed(network, open_pairs)
    table["largest_effect"] = largest[open_pairs]
    # That interval is for a pair that is not held fixed itself.
    assert network.tests is not None
    tested = network.tests.graph[open_pairs]
    effects = pair_effects(network.tests, network.rows, np.argwhere(open_pairs)[tested])
    table.loc[tested, "largest_effect"] = np.maximum(-effects.low, effects.high)
    return table.sort_values(["probability", "largest_effect"], ascending=False, ignore_index=True)


def hidden_links(network: Result) -> pd.DataFrame:
    """source, target and probability of the pairs at 90% or more that a penalty or a cut leaves out."""
    table = _listed(network, _unshown(network) & (probabilities(network) >= 1 - UNLIKELY))
    return table.sort_values("probability", ascending=False, ignore_index=True)


def _unshown(network: Result) -> Bools:
    """The upper triangle's pairs that the fit asked about, and that are not among its links."""
    return np.triu(asked_pairs(network.names, network.settings.target) & ~network.adjacency, 1)


def _listed(network: Result, pairs: Bools) -> pd.DataFrame:
    source, target = np.array(network.names)[np.argwhere(pairs).T]
    return pd.DataFrame({"source": source, "target": target, "probability": probabilities(network)[pairs]})


def sure_links(network: Result, probability: float | None = None, stability: float | None = None) -> Result:
    """The network with only the links that reach this probability and this stability. Their figures stay."""
    kept, cut = np.ones(network.n_edges, bool), dict(network.cut)
    for name, least in (("probability", probability), ("stability", stability)):
        if least is None:
            continue
        if not 0 <= least <= 1:
            raise DataError(f"The {name} is {least}. Use a number from 0 to 1.")
        shares = probabilities(network) if name == "probability" else network.frequencies
        if shares is None:
            raise DataError("This network has no selection frequencies. Call adefgm.edge_stability first.")
        kept &= shares[*network.pairs.T] >= least - 1e-6
        if least > cut.get(name, 0):
            cut[name] = least
    return network if kept.all() else replace(keeping(network, kept), cut=cut)
