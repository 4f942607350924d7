"""How sure the links are: the control that keeps only the sure ones, and the tab that explains."""

from dataclasses import replace
from functools import partial
from math import comb

import streamlit as st

from adefgm.estimators import ESTIMATORS
from adefgm.explore.summary import count_links
from adefgm.plots.edge_sets import edges_where
from adefgm.plots.intervals import effects_figure
from adefgm.plots.network import network_figure
from adefgm.plots.theme import BLUE, GREY
from adefgm.results import Network
from adefgm.selection.certainty import SMALL_EFFECT, UNLIKELY, sure_links, undecided_pairs
from adefgm.selection.stability import edge_stability
from adefgm.ui.address import choose, setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.network.scene import Scene
from adefgm.ui.slow import best_so_far

SUBSAMPLES = (2, 10, 50)
"""Stability is shown from the first few half-samples while the rest are fitted."""
N_LISTED = 500
_KEEP = {None: "All links", "probability": "By probability", "stability": "By stability"}
_KEEP_HELP = """Keeps only the sure links, in the picture, the curves, the tabs and the downloads.
- **Probability** is the chance that a pair is a link, given these rows.
- **Stability** is the share of refits, on half of the rows each, that find the link again."""


def pick_sure_links(scene: Scene, with_stability: bool) -> Scene:
    """Draw the one control that filters links, and return the scene with those that pass."""
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        label = setting(
            st.segmented_control,
            "Keep",
            list(_KEEP.values()),
            default=_KEEP[None],
            required=True,
            key="keep",
            help=_KEEP_HELP,
        )
        by = next(measure for measure in _KEEP if _KEEP[measure] == label)
        if by:
            cut = setting(st.slider, f"Least {by}", 0.5, 1.0, 0.8, 0.01, key="cut", width=280)
    whole, n_subsamples = scene.network, 0
    if by == "stability" or with_stability:
        work = partial(edge_stability, scene.dataset.table, whole)
        stages = [
            scene.task(("stability", n), partial(work, n), "Refitting on half-samples") for n in SUBSAMPLES
        ]
        whole, stage = best_so_far(stages)
        if (n_subsamples := SUBSAMPLES[stage]) < SUBSAMPLES[-1]:
            st.caption(
                f"Stability so far, from {n_subsamples} of {SUBSAMPLES[-1]} half-samples. It will change."
            )
    if not by:
        return replace(scene, network=whole)
    # A probability never quite reaches 1, so 100% stands for what rounds to it.
    least = {by: min(cut, 0.995)}
    kept = scene.task(
        (by, cut, n_subsamples), lambda job: sure_links(whole, **least), "Refitting the sure links"
    )
    rule = f"a {by} of at least {cut:.0%}" + f" over {n_subsamples} half-samples" * (by == "stability")
    return replace(scene, network=kept.wait(), whole=whole, rule=rule)


def show_certainty(scene: Scene) -> None:
    whole = scene.whole or scene.network
    left, right = st.columns([3, 2], gap="medium")
    with left:
        st.subheader("How large is each link?", anchor=False)
        st.caption(
            "An effect runs from 0 to 1 in size for any shape of link, and is the partial correlation for a "
            "straight one. Bars are 95% intervals. A link that only just got in tends to be overstated."
        )
        if scene.network.n_edges:
            show_figure(effects_figure(scene.edges()), "effects")
    with right:
        st.subheader("Are the other pairs unrelated?", anchor=False)
        _absent_pairs(scene, whole)
    st.subheader("Would other rows give the same links?", anchor=False)
    if whole.stability is None:
        st.button(
            "Refit on half-samples, and keep the stable links",
            on_click=lambda: choose(keep=_KEEP["stability"]),
        )
    elif scene.whole is None:
        st.markdown("The faint links in the picture are those that refits on half of the rows often lose.")
    else:
        _kept_and_dropped(scene, whole)


def _absent_pairs(scene: Scene, whole: Network) -> None:
    if not ESTIMATORS[whole.settings.estimator].conditional:
        st.info(
            "Plain correlation cannot tell which pairs are unrelated given the rest. Other estimators can."
        )
        return
    undecided = (
        replace(scene, network=whole).task("undecided", lambda job: undecided_pairs(whole), "Testing").wait()
    )
    n_unlinked = comb(len(whole.names), 2) - whole.n_edges
    st.markdown(
        f"Of the {n_unlinked:,} pairs without a link, **{n_unlinked - len(undecided):,} are clearly absent** "
        f"and **{len(undecided):,} are undecided**."
    )
    st.caption(
        f"Clearly absent means a probability under {UNLIKELY:.0%}, and that a straight effect of "
        f"{SMALL_EFFECT} is ruled out. The rows cannot decide the others."
        + f" The likeliest {N_LISTED} are listed."
        * (len(undecided) > N_LISTED)
    )
    if len(undecided):
        show_table(undecided.head(N_LISTED))


def _kept_and_dropped(scene: Scene, whole: Network) -> None:
    st.markdown(f"This cut keeps **{count_links(scene.network.n_edges)}** of {whole.n_edges:,}.")
    kept = scene.network.adjacency[*whole.pairs.T]
    edges = [edges_where(whole, kept, "Kept", BLUE), edges_where(whole, ~kept, "Below the cut", GREY, "dash")]
    dataset = scene.dataset
    show_figure(
        network_figure(whole.names, scene.fit.positions, edges, dataset.groups, dataset.labels), "stable"
    )
