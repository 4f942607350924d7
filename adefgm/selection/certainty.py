"""How sure a network is: its false links, its undecided pairs, and the links that can be relied on."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.bases import Basis
from adefgm.errors import DataError
from adefgm.estimators import ESTIMATORS
from adefgm.gaussian.correlations import repair, spearman
from adefgm.results import Network
from adefgm.selection.effects import LARGEST, Z_95, free_rows, link_inflation, neighbour_slopes
from adefgm.selection.evidence import Evidence, weigh_evidence
from adefgm.selection.refitting import keeping
from adefgm.table.rows import Rows

UNLIKELY = 0.1
SMALL_EFFECT = 0.2

_TESTED: WeakKeyDictionary[Rows, dict[tuple[str, int], Evidence]] = WeakKeyDictionary()
"""The networks of a path share their rows, and so their tests."""


def tests_for(network: Network) -> Evidence:
    """The tests that the automatic rule would have made for this estimator and basis."""
    settings, known = network.settings, _TESTED.setdefault(network.rows, {})
    basis: Basis = (
        network.model.encoding.given_basis if network.model else ESTIMATORS[settings.estimator].test_basis
    )
    if (key := (repr(basis), settings.seed)) not in known:
        known[key] = weigh_evidence(network.rows, basis, settings.seed)
    return known[key]


def probabilities(network: Network) -> Floats:
    if network.probability is None:
        raise DataError("This network has no rows to test its pairs on. Use one that adefgm.fit returned.")
    return network.probability


def expected_false(network: Network) -> float:
    """How many of the network's links are expected to be false."""
    return float(np.sum(1 - probabilities(network)[*network.pairs.T]))


def undecided_pairs(network: Network, small: float = SMALL_EFFECT) -> pd.DataFrame:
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
    rows = free_rows(network) - (network.n_rows - observed.T @ observed)
    inflation = np.percentile(link_inflation(network), 25) if network.n_edges else 1.0
    size = np.abs(left / np.outer(spread, spread)).clip(max=LARGEST)
    largest = np.tanh(np.arctanh(size) + Z_95 * np.sqrt(inflation / rows.clip(1e-3)))
    open_pairs = np.triu(~network.adjacency & ((probability >= UNLIKELY) | (largest >= small)), 1)
    source, target = np.array(network.names)[np.argwhere(open_pairs).T]
    table = pd.DataFrame({"source": source, "target": target, "probability": probability[open_pairs]})
    table["largest_effect"] = largest[open_pairs]
    return table.sort_values(["probability", "largest_effect"], ascending=False, ignore_index=True)


def sure_links(network: Network, probability: float | None = None, stability: float | None = None) -> Network:
    """The network fitted again with only the links that reach this probability and this stability."""
    kept = np.ones(network.n_edges, bool)
    for name, least in (("probability", probability), ("stability", stability)):
        if least is None:
            continue
        if not 0 <= least <= 1:
            raise DataError(f"The {name} is {least}. Use a number from 0 to 1.")
        shares = probabilities(network) if name == "probability" else network.stability
        if shares is None:
            raise DataError("This network has no selection frequencies. Call adefgm.edge_stability first.")
        kept &= shares[*network.pairs.T] >= least - 1e-6
    return network if kept.all() else keeping(network, kept)
