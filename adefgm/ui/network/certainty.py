"""How sure the links are: the control that keeps only the sure ones, and the tab that explains."""

from dataclasses import replace
from math import comb

import streamlit as st

from adefgm.estimators import ESTIMATORS
from adefgm.explore.summary import count_links
from adefgm.plots.edge_sets import edges_where
from adefgm.plots.intervals import effects_figure
from adefgm.plots.theme import BLUE, GREY
from adefgm.results import Result
from adefgm.selection.certainty import SMALL_EFFECT, UNLIKELY, hidden_links, sure_links, undecided_pairs
from adefgm.selection.stability import running_stability
from adefgm.ui.address import choose, pick_view, setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.jobs import Job
from adefgm.ui.network.scene import Scene

N_SUBSAMPLES = 50
SHOWN_AFTER = (2, 6, 12, 20, 34)
"""The page is redrawn after this many half-samples. Not after each, since it must refit the stable links."""
N_LISTED = 500
_KEEP = {"All links": None, "By probability": "probability", "By stability": "stability"}
_KEEP_HELP = """Keeps only the sure links, in the picture, the curves, the tabs and the downloads.
- **Probability** is the chance that a pair is a link, given these rows.
- **Stability** is the share of refits, on half of the rows each, that find the link again."""


def pick_sure_links(scene: Scene, with_stability: bool) -> Scene:
    """Draw the one control that filters links, and return the scene with those that pass."""
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        if by := pick_view("Keep", _KEEP, "keep", help=_KEEP_HELP, label_visibility="visible"):
            cut = setting(st.slider, f"Least {by}", 0.5, 1.0, 0.8, 0.01, key="cut", width=280)
    whole, n_subsamples = scene.network, 0
    if by == "stability" or with_stability:
        n_subsamples, whole = _stability_so_far(scene)
        if n_subsamples < N_SUBSAMPLES:
            caveat = f"Stability so far, from {n_subsamples} of {N_SUBSAMPLES} half-samples. It will change."
            scene = replace(scene, caveat=caveat)
    if not by:
        return replace(scene, network=whole)
    # A probability never quite reaches 1, so 100% stands for what rounds to it.
    least = {by: min(cut, 0.995)}
    kept = scene.task(
        (by, cut, n_subsamples), lambda job: sure_links(whole, **least), "Keeping the sure links"
    )
    rule = f"a {by} of at least {cut:.0%}" + f" over {n_subsamples} half-samples" * (by == "stability")
    return replace(scene, network=kept.wait(), whole=whole, rule=rule)


def _stability_so_far(scene: Scene) -> tuple[int, Result]:
    """The number of half-samples fitted, and the network with their selection frequencies."""

    def resample(job: Job[tuple[int, Result]]) -> tuple[int, Result]:
        for count, network in enumerate(running_stability(scene.network, N_SUBSAMPLES, job), start=1):
            if count in SHOWN_AFTER:
                job.partial.append((count, network))
        return count, network

    return scene.task("stability", resample, "Refitting on half-samples").so_far()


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
            show_figure(effects_figure(scene.edges), "effects")
    with right:
        st.subheader("Are the other pairs unrelated?", anchor=False)
        _absent_pairs(scene, whole)
    st.subheader("Would other rows give the same links?", anchor=False)
    if whole.frequencies is None:
        label = "Refit on half-samples, and keep the stable links"
        st.button(label, on_click=lambda: choose(keep="By stability"))
    elif scene.whole is None:
        st.markdown("The faint links in the picture are those that refits on half of the rows often lose.")
    else:
        _kept_and_dropped(scene, whole)


def _absent_pairs(scene: Scene, whole: Result) -> None:
    if not ESTIMATORS[whole.settings.estimator].conditional:
        st.info(
            "Plain correlation cannot tell which pairs are unrelated given the rest. Other estimators can."
        )
        return
    task = replace(scene, network=whole).task("undecided", lambda job: undecided_pairs(whole), "Testing")
    undecided = task.wait()
    n_hidden = len(hidden_links(whole))
    if n_hidden:
        st.markdown(f"This fit leaves out **{count_links(n_hidden)}** with a probability of 90% or more.")
    n_unlinked = comb(len(whole.names), 2) - whole.n_edges - n_hidden
    st.markdown(
        f"Of the {n_unlinked:,} {'other pairs' if n_hidden else 'pairs without a link'}, "
        f"**{n_unlinked - len(undecided):,} are clearly absent** "
        f"and **{len(undecided):,} are undecided**."
    )
    st.caption(
        f"Clearly absent means a probability under {UNLIKELY:.0%}, and that a straight effect of "
        f"{SMALL_EFFECT} is ruled out. The rows cannot decide the others."
        + (f" The likeliest {N_LISTED} are listed." if len(undecided) > N_LISTED else "")
    )
    if len(undecided):
        show_table(undecided.head(N_LISTED))


def _kept_and_dropped(scene: Scene, whole: Result) -> None:
    st.markdown(f"This cut keeps **{count_links(scene.network.n_edges)}** of {whole.n_edges:,}.")
    kept = scene.network.adjacency[*whole.pairs.T]
    edges = [edges_where(whole, kept, "Kept", BLUE), edges_where(whole, ~kept, "Below the cut", GREY, "dash")]
    show_figure(scene.figure(edges), "stable")
