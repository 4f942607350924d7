"""What a network says, in a sentence."""

from adefgm.datasets import Dataset
from adefgm.metrics import Curves, adjacency_of, category_curves, ranking_curves
from adefgm.results import Network


def score_curves(network: Network, dataset: Dataset) -> Curves | None:
    """Against the known graph, or else the groups. None where they cannot tell right links from wrong."""
    if dataset.true_edges is not None:
        curves = ranking_curves(network, adjacency_of(network.names, dataset.true_edges))
    elif dataset.groups:
        curves = category_curves(network, dataset.groups)
    else:
        return None
    return curves if 0 < curves.chance < 1 else None


def nouns(dataset: Dataset) -> tuple[str, str]:
    """What to call the columns and their category."""
    return ("stocks", "sector") if dataset.is_returns else ("variables", "group")


def count_links(n_edges: int) -> str:
    return f"{n_edges:,} link{'' if n_edges == 1 else 's'}"


def describe(network: Network, dataset: Dataset, curves: Curves | None) -> str:
    """What follows the count of links: "among 96 stocks. 71% stay within a sector, …"."""
    variables, group = nouns(dataset)
    among = f"among {len(network.names):,} {variables}."
    if not network.converged:
        return f"{among} The fit stopped early, so this is no finding about the data."
    if not network.n_edges:
        why = "No dependence is strong enough to count" if network.selection else "This λ keeps none"
        return f"{among} {why}; move λ to the right to see the nearest."
    if curves is None or not curves.n_edges:
        source, target = (network.names[end] for end in network.pairs[0])
        return f"{among} The strongest joins {source} and {target}."
    precision = curves.precision[curves.n_edges - 1]
    if dataset.true_edges is None:
        return f"{among} {precision:.0%} stay within a {group}, where chance would give {curves.chance:.0%}."
    found, known = round(precision * curves.n_edges), round(curves.chance * len(curves.precision))
    return (
        f"{among} They include {found:,} of the {known:,} known links, and {curves.n_edges - found:,} more."
    )
