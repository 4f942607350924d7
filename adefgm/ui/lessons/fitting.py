"""The lessons on how a network is fitted."""

import numpy as np

from adefgm.explore import lessons
from adefgm.explore.summary import count_links
from adefgm.plots import lessons as plots
from adefgm.plots.edge_sets import edges_against_truth
from adefgm.plots.network import network_figure
from adefgm.ui.lessons.lesson import Lesson, Panels, slide, switch

RULES = {"and": "AND", "or": "OR"}
GROUP_PENALTIES = (0.3, 0.4, 0.5, 0.6, 0.8, 1.5)
DRAWS = (100, 300, 1000, 3000, 10_000)


def _penalty() -> Panels:
    simulation, paths = lessons.penalty_paths()
    rule = switch("Rule", RULES, "join")
    path = paths[rule]
    steps = range(len(path))[::-1]
    network = path[slide("Penalty λ", steps, 7, "penalty", format_func=lambda step: f"{path[step].lam:.3f}")]
    side = round(len(network.names) ** 0.5)
    positions = np.column_stack(np.divmod(np.arange(side**2), side)) * 2 / (side - 1) - 1
    # Bent rows keep a long false link from hiding behind the true ones.
    positions = 0.85 * positions + 0.15 * positions * (1 - positions[:, ::-1] ** 2)
    edges = edges_against_truth(network, simulation.adjacency)
    grid = network_figure(network.names, positions, edges, font_size=13)
    return {
        f"{RULES[rule]} keeps {count_links(network.n_edges)}": grid,
        "Every λ, under both rules": plots.link_counts_figure(paths, network, len(simulation.edges())),
    }


def _groups() -> Panels:
    shrunk = lessons.shrunk_coefficients(slide("Penalty λ", GROUP_PENALTIES, 0.8, "group_penalty"))
    return {
        f"{title}: {np.count_nonzero(left)} coefficients, {count_links(int(left.any(axis=1).sum()))}": (
            plots.coefficients_figure(left, shrunk.pairs, shrunk.true)
        )
        for title, left in (("One by one", shrunk.singly), ("In groups", shrunk.together))
    }


def _normaliser() -> Panels:
    p = slide("Variables", lessons.CHAIN_SIZES, 64, "variables")
    n_draws = slide("Importance draws", DRAWS, 1000, "draws")
    by_size = {size: lessons.model_averages(size, n_draws) for size in lessons.CHAIN_SIZES}
    return {
        f"{n_draws:,} draws count for {by_size[p].effective_size:,.0f}": plots.weights_figure(by_size[p]),
        f"One average, {lessons.N_REPEATS} tries of each method": plots.averages_figure(by_size, p),
    }


PENALTY = Lesson(
    "Penalty",
    "A larger λ keeps fewer links, and AND never keeps more than OR",
    "Each of 16 variables on a grid picks the others that predict it, and pays λ for each unit of slope. "
    "Two variables can disagree: AND keeps a link that both picked, OR one that either did. "
    "**Slide λ: too small lets false links in, too large loses true ones.**",
    _penalty,
)
GROUPS = Lesson(
    "Groups",
    "A link goes only when all of its coefficients go, so they are penalised together",
    "Here each pair has nine coefficients, one column of cells, and a single blue cell makes it a link. "
    "Shrinking them one by one leaves strays all over. Shrinking each column's length keeps it whole or "
    "removes it whole. Both sides keep equally many coefficients, and the true links are framed. "
    "**Slide λ and count the links.**",
    _groups,
)
NORMALISER = Lesson(
    "Normaliser",
    "With many variables, importance weights collapse and chains do not",
    "Fitting the joint likelihood means averaging over every possible row, because of its normalising "
    "constant. The paper reweights uniform random rows, but with many variables almost none looks "
    f"like the model's. Just {lessons.N_CHAINS} Gibbs chains, redrawing one variable at a time, walk to the "
    "rows that do. **Add variables, then try to repair the damage with more draws.**",
    _normaliser,
)
