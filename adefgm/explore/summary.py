"""What a network says, in a sentence."""

import re

import pandas as pd

from adefgm.datasets import Dataset
from adefgm.estimators import ESTIMATORS
from adefgm.metrics import Curves, adjacency_of, category_curves, ranking_curves
from adefgm.results import Result
from adefgm.selection.certainty import expected_false


def score_curves(network: Result, dataset: Dataset) -> Curves | None:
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
    if dataset.title == "World stock indices":
        return "indices", "region"
    return ("stocks", "sector") if dataset.is_returns else ("variables", "group")


def count_links(n_edges: int) -> str:
    return f"{n_edges:,} link{'' if n_edges == 1 else 's'}"


def false_links(network: Result) -> str:
    """How many links the tests expect to be chance. Empty where the probabilities are not about these links.

    Not "false", which a reader would take to mean across sectors, or missing from a known graph.
    """
    if not (network.n_edges and network.converged and ESTIMATORS[network.settings.estimator].conditional):
        return ""
    count = round(expected_false(network))
    if not count:
        return "Probably no link is due to chance."
    return f"About {count_links(count)} may be due to chance."


def penalty_words(network: Result) -> str:
    """Links that were refitted have a `lam` only to rank them."""
    return f"at λ = {network.lam:.3g}" if network.lam is not None else "fitted without a penalty"


def factor_name(dataset: Dataset) -> str:
    """What to call the strongest common factor."""
    return "the market" if dataset.is_returns else "the common factor"


def background_sentence(network: Result, dataset: Dataset) -> str:
    """The background's own sentence, in the words of its buttons."""
    sentence = network.background.sentence if network.background else ""
    sentence = sentence.replace("the order of the rows in time", "the past")
    if not dataset.is_returns:
        return sentence
    sentence = sentence.replace("one common factor", "the market")
    return re.sub(r"\d+ common factors", r"\g<0> (the market is the strongest)", sentence)


def second_levels(network: Result) -> str:
    """What "high" means for the categories of two levels, whose links have signs. Empty without any."""
    rises = [
        f"{dtype.categories[1]} ({name})"
        for name, dtype in zip(network.names, network.rows.categories, strict=True)
        if dtype is not None and not dtype.ordered and len(dtype.categories) == 2
    ]
    more = ", and every other second level" * (len(rises) > 4)
    return f"Counted as high: {', '.join(rises[:4])}{more}." if rises else ""


def among_what(network: Result, dataset: Dataset) -> str:
    """As in "among the daily returns of 96 stocks.", or "among 8 variables." for other tables."""
    what, index = f"{len(network.names):,} {nouns(dataset)[0]}", dataset.table.index
    if not dataset.is_returns:
        return f"among {what}."
    days = pd.Series(index).diff().abs().median().days if isinstance(index, pd.DatetimeIndex) else 0
    period = "daily " if days == 1 else "weekly " if days == 7 else "monthly " if 28 <= days <= 31 else ""
    return f"among the {period}returns of {what}."


def describe(network: Result, dataset: Dataset, curves: Curves | None) -> str:
    """What follows the count of links: "among 96 stocks. 71% stay within a sector, …"."""
    variables, group = nouns(dataset)
    among = among_what(network, dataset)
    if not network.converged:
        return f"{among} The fit stopped early, so this is no finding about the data."
    if not network.n_edges:
        why = "No dependence is strong enough to count" if network.selection else "This λ keeps none"
        return f"{among} {why}."
    if curves is None or not curves.n_edges:
        source, target = (network.names[end] for end in network.pairs[0])
        return f"{among} The strongest joins {source} and {target}."
    precision = curves.precision[curves.n_edges - 1]
    if dataset.true_edges is None:
        share = f"{precision:.0%}"
        if (n_grouped := sum(name in dataset.groups for name in network.names)) < len(network.names):
            share = (
                f"Of the {curves.n_edges:,} among the {n_grouped:,} {variables} with a known {group}, {share}"
            )
        return f"{among} {share} stay within a {group}, where chance would give {curves.chance:.0%}."
    found, known = round(precision * curves.n_edges), round(curves.chance * len(curves.precision))
    return f"{among} They include {found:,} of the {known:,} known links, and {more(curves.n_edges - found)}."


def more(count: int) -> str:
    return f"{count:,} more" if count else "no others"
