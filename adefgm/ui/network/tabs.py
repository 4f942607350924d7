"""The tabs under the home page's picture. Only the open tab runs."""

from collections.abc import Callable
from functools import partial

import plotly.graph_objects as go
import streamlit as st

from adefgm.explore.arrows import arrow_table
from adefgm.explore.centrality import case_dropping, node_table
from adefgm.explore.structure import Communities, find_communities, hub_intervals, hub_sentence
from adefgm.explore.summary import nouns, penalty_words, second_levels
from adefgm.plots.edge_sets import plain_edges
from adefgm.plots.heat_maps import matrix_figure
from adefgm.plots.intervals import nonlinearity_figure
from adefgm.plots.network import NodeValues
from adefgm.plots.penalty import N_DRAWN, coefficient_paths_figure, criterion_figure, probabilities_figure
from adefgm.selection.nonlinearity import Comparison, compare_nonlinearity
from adefgm.ui.address import choose, pick_view, setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.jobs import Job
from adefgm.ui.network.certainty import show_certainty
from adefgm.ui.network.inspection import open_details
from adefgm.ui.network.scene import Scene
from adefgm.ui.shell import PAGES
from adefgm.ui.slow import Task
from adefgm.ui.text import escape_markdown

FIRST_LOOK = 20
"""A wide table's comparison starts with this many variables."""


def show_tabs(scene: Scene, figure: go.Figure) -> None:
    contents: dict[str, Callable[[Scene], None]] = {
        "Which links?": _links,
        "Which hubs and clusters?": _structure,
        "How sure are the links?": show_certainty,
        "Why this network?": _reasons,
        "Download": lambda scene: _downloads(scene, figure),
    }
    tabs = setting(st.tabs, list(contents), key="tab")
    for tab, show in zip(tabs, contents.values(), strict=True):
        if tab.open:
            with tab:
                show(scene)


def _links(scene: Scene) -> None:
    views, background = {"Table": _table, "Matrix": _matrix}, scene.fit.network.background
    if background and background.timed:
        views["Arrows"] = _arrows
    pick_view("Show as", views, "links_as")(scene)


def _arrows(scene: Scene) -> None:
    st.caption(
        "The source's value, as many rows earlier as the lag, helps to predict the target. **An arrow is "
        "prediction, not cause.** A variable's own past is listed too, and λ does not change arrows."
    )
    show_table(arrow_table(scene.fit.network))


def _structure(scene: Scene) -> None:
    wanted = setting(st.toggle, "Centralities and predictability", False, key="centralities")
    if wanted and scene.network.n_edges:
        _centralities(scene)
    left, right = st.columns([2, 3], gap="medium")
    with left:
        st.subheader("Hubs", anchor=False)
        _hubs(scene)
    with right:
        st.subheader("Communities", anchor=False)
        _communities(scene)


def _reasons(scene: Scene) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        st.subheader("How the links were chosen", anchor=False)
        _choice(scene)
    with right:
        st.subheader("What another λ would give", anchor=False)
        _paths(scene)
    st.subheader("Does nonlinearity help?", anchor=False)
    if setting(st.toggle, "Compare straight and curved links on held-out rows", key="nonlinearity"):
        _nonlinearity(scene)


def _table(scene: Scene) -> None:
    last = ("strength", "sign", scene.network.weight_name)
    edges = scene.edges[sorted(scene.edges, key=lambda column: column in last)].copy()
    if groups := scene.dataset.groups:
        _, group = nouns(scene.dataset)
        for end in ("source", "target"):
            edges[f"{end} {group}"] = edges[end].map(groups)

    st.caption(
        f"From {scene.network.n_rows:,} rows, {penalty_words(scene.network)}; strongest first. "
        "The effect is on the scale of a partial correlation, and low to high is its 95% interval. "
        "Open a row to see the shape of that link. Links have no direction."
    )
    with st.container(key="edges"):
        show_table(
            edges, lambda row: open_details(edges["source"][row], edges["target"][row]), key="edge_table"
        )


def _matrix(scene: Scene) -> None:
    groups, (_, group) = scene.dataset.groups, nouns(scene.dataset)
    if not groups:
        groups, group = _community_names(scene), "community"
    st.caption(
        f"Every pair, ordered by {group}. Blue pairs rise together; orange ones move oppositely. "
        + "Violet links have no direction, as with a category or a U. "
        * bool((scene.edges["sign"] == 0).any())
        + escape_markdown(second_levels(scene.network))
    )
    show_figure(matrix_figure(scene.network, groups), "matrix", width=760)


def _paths(scene: Scene) -> None:
    lam = scene.network.lam
    st.caption(
        f"How links enter and grow as λ falls. At most the strongest {N_DRAWN} are drawn."
        + " The network on show was fitted without a penalty, so it is not among these." * (lam is None)
    )
    if path := scene.path.wait():
        show_figure(coefficient_paths_figure(path, lam), "paths")


def _hubs(scene: Scene) -> None:
    network = scene.network
    table = hub_intervals(network, scene.dataset.groups)
    # The intervals are for the true graph, so they say nothing of a count that λ or a cut has set.
    if scene.whole is None and network.lam is None and network.n_edges:
        st.markdown(escape_markdown(hub_sentence(table)))
        meaning = "Low to high is a 95% interval for the true number."
    else:
        table = table.drop(columns=["links_low", "links_high"])
        meaning = "Their order is not reliable: other rows, or another λ, give another."
    st.caption(
        f"The variables with the most links. {meaning} **Links are not importance**: a variable can "
        "have many weak links, or few because a look-alike stands in for it."
    )
    if scene.dataset.is_returns and st.button("Ask who matters most", help="Opens the What if page."):
        choose(question="Who matters most")
        st.switch_page(PAGES["What if"])
    if labels := scene.dataset.labels:
        table["name"] = table["variable"].map(labels)
    show_table(table[sorted(table, key=lambda column: column in ("group", "name"))])  # the numbers first


def _centralities(scene: Scene) -> None:
    network, groups = scene.network, scene.dataset.groups
    table, steady = scene.task(
        "centralities",
        lambda job: (node_table(network, groups), case_dropping(network, groups)),
        "Predicting each variable on held-out rows",
    ).wait()
    shares = ", ".join(f"{share:.2f} for {name.replace('_', ' ')}" for name, share in steady.items())
    st.markdown(
        f"The **case-dropping coefficient** is {shares}. It is the share of the rows that can be dropped "
        "while the order of the variables mostly holds. Under 0.25, do not read that order."
    )
    st.caption(
        "**Strength** adds up the sizes of a variable's effects, **expected influence** the effects with "
        "their signs, and **bridge strength** those into other groups. **Predictability** is the share of "
        "it that its neighbours explain on held-out rows, and is the thickness of its grey ring below. "
        "Low to high is a 95% interval."
    )
    figures = table.drop(columns=["links", "links_low", "links_high"]).sort_values(
        "strength", ascending=False
    )
    order = sorted(figures, key=lambda column: (column == "group", column.endswith(("_low", "_high"))))
    show_table(figures[order].reset_index())
    rings = NodeValues("Predictability", table["predictability"].to_dict())
    show_figure(scene.figure(plain_edges(network), rings=rings), "rings")


def _communities(scene: Scene) -> None:
    network, dataset = scene.network, scene.dataset
    communities = _found_communities(scene)
    if not communities.members:
        st.info("A network without links has no communities.")
        return
    count = len(communities.members)
    sentence = f"The links alone form **{count} {'community' if count == 1 else 'communities'}**."
    if (agreement := communities.agreement(dataset.groups)) is not None:
        _, group = nouns(dataset)
        sentence += f" Their agreement with the {group}s is **{agreement:.2f}** (1 is full, 0 is chance)."
    st.markdown(
        sentence,
        help=f"Found by Louvain's method, with modularity {communities.modularity:.2f}. "
        "Agreement is the adjusted Rand index over the variables that have links.",
    )
    show_figure(scene.figure(plain_edges(network), _community_names(scene)), "communities")
    show_table(communities.table(dataset.groups))


def _found_communities(scene: Scene) -> Communities:
    return scene.task("communities", lambda job: find_communities(scene.network), "Finding clusters").wait()


def _community_names(scene: Scene) -> dict[str, str]:
    communities = _found_communities(scene)
    digits = len(str(len(communities.members)))
    return {name: f"Community {number:0{digits}}" for name, number in communities.membership().items()}


def _choice(scene: Scene) -> None:
    automatic = scene.fit.network
    assert automatic.selection is not None
    st.markdown(escape_markdown(automatic.selection.summary))
    if automatic.lam is not None:
        show_figure(criterion_figure(automatic.selection, automatic.lam), "criterion")
    elif automatic.probability is not None:
        st.markdown("Those links were then fitted without a penalty, so no λ was chosen.")
        show_figure(probabilities_figure(automatic), "criterion")
    st.caption("This is about the automatic network. Other rules are in the sidebar, under More options.")


def _nonlinearity(scene: Scene) -> None:
    whole, network = scene.dataset.table, scene.fit.network
    strongest = list(dict.fromkeys(network.names[end] for end in network.pairs.ravel()))[:FIRST_LOOK]
    adjust_for = tuple(network.settings.adjust_for)
    compare = partial(compare_nonlinearity, adjust_for=adjust_for)

    def work(job: Job[tuple[bool, Comparison]]) -> tuple[bool, Comparison]:
        if whole.shape[1] > 2 * FIRST_LOOK and strongest:
            job.partial.append((True, compare(whole[[*strongest, *adjust_for]], progress=job)))
        return False, compare(whole, progress=job)

    key = (scene.dataset.digest, adjust_for, "nonlinearity")
    first_look, comparison = Task(key, work, "Comparing on held-out rows").so_far()
    if first_look:
        st.caption(f"A first look, at the {len(strongest)} most strongly linked variables. All will follow.")
    st.markdown(escape_markdown(comparison.sentence))
    show_figure(nonlinearity_figure(comparison.table), "nonlinearity_scores")
    st.caption(
        "Each model is fitted to some rows and scored on the others. A nat is the unit of log-likelihood: "
        "0.01 makes the data about 1% likelier, value by value. Bars are 95% intervals."
    )


def _downloads(scene: Scene, figure: go.Figure) -> None:
    from adefgm.ui.network.downloads import show_downloads  # the exporters are slow to import

    show_downloads(scene, figure)
