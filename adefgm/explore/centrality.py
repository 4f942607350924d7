"""Each variable's centralities and predictability, and how well the centralities survive dropping rows.

With w the effects of a variable's links, its strength is sum |w| as in qgraph, its expected influence sum w
(Robinaugh and others, 2016), and its bridge strength sum |w| over links into other groups (Jones and others,
2021). A link without a direction adds nothing to expected influence.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from adefgm.arrays import Floats, Ints
from adefgm.errors import DataError
from adefgm.estimators import ESTIMATORS
from adefgm.explore.prediction import held_out_scorings
from adefgm.explore.structure import find_communities, hub_intervals
from adefgm.results import Result
from adefgm.selection.canonical import Z_95, Effects
from adefgm.selection.certainty import probabilities
from adefgm.selection.effects import pair_effects

POSSIBLE = 0.02
"""Pairs of at least this probability may become links on other rows."""
DROPPED = np.linspace(0.05, 0.75, 10)
KEPT_CORRELATION, KEPT_SHARE = 0.7, 0.95
"""These three are bootnet's."""
N_DRAWS = 300
LEAST_Z = 3.0
"""About where the search begins to keep a link. It counts where no pair of the table comes near that."""


def node_table(network: Result, groups: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Indexed by variable: group, links, strength, expected_influence, bridge_strength and predictability.

    Each figure has a 95% interval in columns ending in _low and _high. Without `groups`, those of the data
    set are used, or else the network's communities. A fit with a target has only that variable's row.
    """
    table = pd.DataFrame({"group": _groups(network, groups)})
    counts = hub_intervals(network).set_index("variable")[["links", "links_low", "links_high"]]
    table = table.join(counts)
    pairs, effects, shown = _candidates(network)
    chances, errors = probabilities(network)[*pairs.T], (effects.high - effects.low) / (2 * Z_95)
    for name, sums in _sums(network, table["group"], pairs, effects).items():
        value = sums @ (np.abs(effects.effect) * shown)
        # A pair may be a link or not, and its effect is uncertain if it is.
        expected = sums @ (np.abs(effects.effect) * chances)
        variance = abs(sums) @ (chances * errors**2 + chances * (1 - chances) * effects.effect**2)
        low, high = expected + np.array([[-Z_95], [Z_95]]) * np.sqrt(variance)
        table[name] = value
        table[f"{name}_low"] = np.minimum(low, value).clip(None if name == "expected_influence" else 0)
        table[f"{name}_high"] = np.maximum(high, value)
    table.loc[table["group"].isna() & (table["links"] > 0), table.columns.str.startswith("bridge")] = np.nan
    if network.settings.target is not None:
        table = table.loc[[network.settings.target]]
    return table.join(predictability(network))


def predictability(network: Result) -> pd.DataFrame:
    """Indexed by variable: the held-out R² from its neighbours, with predictability_low and _high."""
    names, target = pd.Index(network.names, name="variable"), network.settings.target
    nodes = np.flatnonzero([target in (None, name) for name in names])
    figures = np.zeros((len(names), 3))
    for node, scoring in held_out_scorings(network, nodes).items():
        figures[node] = scoring.r_squared, scoring.low, scoring.high
    columns = ["predictability", "predictability_low", "predictability_high"]
    return pd.DataFrame(figures, names, columns).iloc[nodes]


def case_dropping(network: Result, groups: Mapping[str, str] | None = None) -> pd.Series:
    """The correlation-stability coefficient of each centrality (Epskamp, Borsboom and Fried, 2018).

    It is the largest share d of the rows that can be dropped while, 95 times in 100, the centralities still
    correlate by 0.7 with those of all rows. The subsets are not fitted. Each effect is drawn about its
    estimate with d / (1 - d) times its variance, and is a link if it is then as clear as the search demands.
    """
    if network.settings.target is not None:
        raise DataError(
            "Centralities compare variables, and this fit has the links of one. Fit without target."
        )
    pairs, effects, shown = _candidates(network)
    sizes, errors = np.abs(effects.effect), ((effects.high - effects.low) / (2 * Z_95)).clip(1e-9)
    clear = sizes / errors
    demanded = max([LEAST_Z, *np.sort(clear)[::-1][shown.sum() :][:1]])
    demanded = np.where(shown, np.minimum(clear, demanded), np.maximum(clear, demanded))
    noise = np.random.default_rng(network.settings.seed).standard_normal((N_DRAWS, len(pairs)))
    sums = _sums(network, _groups(network, groups), pairs, effects)
    steady: dict[str, list[bool]] = {name: [] for name in sums}
    for dropped in DROPPED:
        drawn = clear + noise * np.sqrt(dropped / (1 - dropped))
        weights = (drawn * errors * (drawn * np.sqrt(1 - dropped) > demanded)).T
        for name, matrix in sums.items():
            correlations = _correlations(matrix @ (sizes * shown), matrix @ weights)
            steady[name].append(float(np.mean(correlations >= KEPT_CORRELATION)) >= KEPT_SHARE)
    found = {name: DROPPED[np.cumprod(kept, dtype=bool)].max(initial=0) for name, kept in steady.items()}
    return pd.Series(found, name="coefficient").round(2)


def _correlations(whole: Floats, draws: Floats) -> Floats:
    """Zero where all variables are alike."""
    whole, draws = whole - whole.mean(), draws - draws.mean(axis=0)
    return whole @ draws / (np.linalg.norm(whole) * np.linalg.norm(draws, axis=0) + 1e-12)


def _groups(network: Result, groups: Mapping[str, str] | None) -> pd.Series:
    known = pd.Series(network.groups if groups is None else groups, dtype=object).dropna().rename(index=str)
    if len(known) and not known.index.isin(network.names).any():
        raise DataError(f"groups names no variable. Give it as in {{{network.names[0]!r}: 'a group'}}.")
    if not len(known):
        members = find_communities(network).membership()
        known = pd.Series({name: f"community {number}" for name, number in members.items()}, dtype=object)
    return known.reindex(pd.Index(network.names, name="variable"))


def _candidates(network: Result) -> tuple[Ints, Effects, Floats]:
    """The links and the pairs that nearly are, their effects, and which of them are links."""
    pairs = np.argwhere(np.triu(network.adjacency | (probabilities(network) >= POSSIBLE), 1))
    assert network.tests is not None
    conditional = ESTIMATORS[network.settings.estimator].conditional
    return pairs, pair_effects(network.tests, network.rows, pairs, conditional), network.adjacency[*pairs.T]


def _sums(network: Result, groups: pd.Series, pairs: Ints, effects: Effects) -> dict[str, sparse.csr_array]:
    """For each centrality, the variables x pairs matrix that gives it from the effects' sizes."""
    source, target = pd.factorize(groups)[0][pairs.T]
    bridges = (source != target) & (source >= 0) & (target >= 0)
    factors = {
        "strength": np.ones(len(pairs)),
        "expected_influence": effects.sign,
        "bridge_strength": bridges,
    }
    places, shape = (pairs.ravel(), np.arange(len(pairs)).repeat(2)), (len(network.names), len(pairs))
    return {name: sparse.csr_array((each.repeat(2) * 1.0, places), shape) for name, each in factors.items()}
