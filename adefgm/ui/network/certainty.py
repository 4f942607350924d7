"""The tab "How sure are the links?"."""

import streamlit as st

from adefgm.explore.summary import count_links
from adefgm.plots.edge_sets import edges_where
from adefgm.plots.network import network_figure
from adefgm.plots.theme import BLUE, GREY
from adefgm.selection.stability import stable_edges
from adefgm.ui.address import setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.network.scene import Scene


def show_certainty(scene: Scene) -> None:
    _stability(scene)


def _stability(scene: Scene) -> None:
    st.subheader("Would other rows give the same links?", anchor=False)
    st.caption("Each link's stability is the share of refits, on half of the rows each, that find it again.")
    network = scene.stability.wait()
    assert network.stability is not None
    cut = setting(
        st.slider,
        "Keep links with a stability of at least",
        0.55,
        1.0,
        0.8,
        0.05,
        key="cut",
        help="A higher cut keeps fewer links, and fewer false ones.",
        width=360,
    )
    stable, bound = stable_edges(network, cut)
    sentence = f"This cut keeps **{count_links(stable.n_edges)}** of {network.n_edges:,}."
    if bound < stable.n_edges:
        sentence += f" At most {bound:,.1f} of them are expected to be false."
    elif stable.n_edges:
        sentence += f" The bound on false ones, {bound:,.1f}, says nothing for a network this dense."
    st.markdown(sentence, help="The bound on false links is Meinshausen and Bühlmann's. It is cautious.")
    kept = stable.adjacency[tuple(network.pairs.T)]
    edges = [
        edges_where(network, kept, "Stable", BLUE),
        edges_where(network, ~kept, "Below the cut", GREY, "dash"),
    ]
    dataset = scene.dataset
    show_figure(
        network_figure(network.names, scene.fit.positions, edges, dataset.groups, dataset.labels), "stable"
    )
    show_table(network.edges())
