"""The shape of a whole network: its hubs, its communities, and how they sit with the known groups."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import comb

from adefgm.results import Result
from adefgm.selection.canonical import Z_95
from adefgm.selection.certainty import probabilities


@dataclass(frozen=True, eq=False)
class Communities:
    members: tuple[tuple[str, ...], ...]
    """Largest first. A variable without links is in none."""
    modularity: float

    def membership(self) -> dict[str, int]:
        """Each member's community, counted from 1."""
        return {name: number for number, names in enumerate(self.members, start=1) for name in names}

    def agreement(self, groups: Mapping[str, str]) -> float | None:
        """The adjusted Rand index over variables with a group and a community: 1 if equal, 0 by chance."""
        table = pd.DataFrame({"community": self.membership(), "group": dict(groups)}).dropna()
        counts = pd.crosstab(table["community"], table["group"]).to_numpy()
        if counts.shape[1] < 2:
            return None
        both, first, second = (comb(sizes, 2).sum() for sizes in (counts, counts.sum(1), counts.sum(0)))
        expected = first * second / comb(len(table), 2)
        best = (first + second) / 2
        return 1.0 if best == expected else float((both - expected) / (best - expected))

    def table(self, groups: Mapping[str, str]) -> pd.DataFrame:
        """community, size, members and, given groups, the commonest one with its share."""
        rows = []
        for number, names in enumerate(self.members, start=1):
            row: dict[str, object] = {"community": number, "size": len(names)}
            counts = pd.Series([groups.get(name) for name in names]).value_counts()
            if len(counts):
                row |= {"main group": counts.index[0], "its share": counts.iloc[0] / len(names)}
            rows.append(row | {"members": ", ".join(names)})
        return pd.DataFrame(rows)


def find_communities(network: Result) -> Communities:
    """Louvain's method on the edge strengths, seeded."""
    import networkx as nx  # slow to import

    if not network.n_edges:
        return Communities((), 0.0)
    graph = nx.Graph()
    graph.add_weighted_edges_from(zip(*network.pairs.T.tolist(), network.weights.tolist(), strict=True))
    found = sorted(map(sorted, nx.community.louvain_communities(graph, seed=0)), key=lambda c: (-len(c), c))
    members = tuple(tuple(network.names[node] for node in community) for community in found)
    return Communities(members, float(nx.community.modularity(graph, found)))


def hubs(network: Result, groups: Mapping[str, str] | None = None) -> pd.DataFrame:
    """variable, links, total strength and, given groups, its group and its links into others; hubs first."""
    ends, p = network.pairs.ravel(), len(network.names)
    table = pd.DataFrame({"variable": network.names})
    table["links"] = np.bincount(ends, minlength=p)
    table["total strength"] = np.bincount(ends, np.repeat(network.weights, 2), p)
    if groups:
        table.insert(1, "group", [groups.get(name) for name in network.names])
        source, target = pd.factorize(table["group"])[0][network.pairs.T]
        across = (source != target) & (source >= 0) & (target >= 0)
        table["links to other groups"] = np.bincount(network.pairs[across].ravel(), minlength=p)
    return table.sort_values(["links", "total strength"], ascending=False, ignore_index=True)


def hub_intervals(network: Result, groups: Mapping[str, str] | None = None) -> pd.DataFrame:
    """`hubs` with links_low and links_high: a 95% interval for each variable's true number of links.

    Each pair counts with its probability, so links too faint for these rows to hint at are left out.
    """
    table, chances = hubs(network, groups), probabilities(network)
    chances = chances[pd.Index(network.names).get_indexer(table["variable"])].astype(float)
    mean, margin = chances.sum(axis=1), Z_95 * np.sqrt(np.vecdot(chances, 1 - chances).clip(0))
    after = list(table.columns).index("links") + 1
    table.insert(after, "links_low", (mean - margin).round().clip(0).astype(int))
    table.insert(after + 1, "links_high", (mean + margin).round().astype(int))
    return table


def hub_sentence(intervals: pd.DataFrame) -> str:
    """Whether the order of a `hub_intervals` table can be relied on."""
    first, rest = intervals.iloc[0], intervals.iloc[1:]
    # Other rows show other faint links, which moves a count by about its square root.
    rivals = int((rest["links_high"] >= first["links_low"] - first["links"] ** 0.5).sum())
    if not rivals:
        return f"{first['variable']} clearly has the most links. The order of the others is less reliable."
    return (
        f"This order is not reliable: on other rows from the same source, {rivals:,} other "
        f"{'variable' if rivals == 1 else 'variables'} could have as many links as {first['variable']}."
    )
