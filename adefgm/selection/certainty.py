"""How sure a network is: its false links, its undecided pairs, and the links that can be relied on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.errors import DataError
from adefgm.gaussian.correlations import repair, spearman
from adefgm.results import Result
from adefgm.selection.canonical import LARGEST, Z_95
from adefgm.selection.effects import free_rows, neighbour_slopes
from adefgm.selection.refitting import keeping

UNLIKELY = 0.1
SMALL_EFFECT = 0.2


def probabilities(network: Result) -> Floats:
    if network.probability is None:
        raise DataError("This network has no rows to test its pairs on. Use one that adefgm.fit returned.")
    return network.probability


def expected_false(network: Result) -> float:
    """How many of the network's links are expected to be false."""
    return float(np.sum(1 - probabilities(network)[*network.pairs.T]))


def undecided_pairs(network: Result, small: float = SMALL_EFFECT) -> pd.DataFrame:
    """source, target, probability and largest_effect of the unlinked pairs that may yet be links.

    Any other unlinked pair is clearly absent: its probability is under 10%, and `largest_effect`, the far
    end of the 95% interval of its partial correlation, is under `small`. Few rows rule out few pairs.
    """
    probability, values = probabilities(network), network.rows.values
    correlation = repair(spearman(values))[0]
    filters = np.eye(len(correlation)) - neighbour_slopes(correlation, network.adjacency)
    left = filters @ correlation @ filters.T
    spread = np.sqrt(np.diag(left).clip(1e-12))
    observed = (~np.isnan(values)).astype(np.float32)
    rows = free_rows(network.rows) - (network.n_rows - observed.T @ observed)
    assert network.tests is not None
    inflation = np.percentile(network.tests.inflation, 25) if network.tests.graph.any() else 1.0
    size = np.abs(left / np.outer(spread, spread)).clip(max=LARGEST)
    largest = np.tanh(np.arctanh(size) + Z_95 * np.sqrt(inflation / rows.clip(1e-3)))
    open_pairs = np.triu(~network.adjacency & ((probability >= UNLIKELY) | (largest >= small)), 1)
    source, target = np.array(network.names)[np.argwhere(open_pairs).T]
    table = pd.DataFrame({"source": source, "target": target, "probability": probability[open_pairs]})
    table["largest_effect"] = largest[open_pairs]
    return table.sort_values(["probability", "largest_effect"], ascending=False, ignore_index=True)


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
