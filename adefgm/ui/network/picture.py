"""The home page's first screen: the sentence, the network and the curves."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from adefgm.datasets import Dataset
from adefgm.estimators import ESTIMATORS
from adefgm.explore import summary
from adefgm.explore.arrows import strongest_lead
from adefgm.explore.kinds import edge_kinds
from adefgm.explore.summary import nouns
from adefgm.metrics import adjacency_of, score_graph
from adefgm.plots import edge_sets
from adefgm.plots.curves import curves_figure
from adefgm.plots.network import NodeValues
from adefgm.results import Result
from adefgm.settings import Settings
from adefgm.ui.address import choose, chosen, setting
from adefgm.ui.charts import show_figure, show_network
from adefgm.ui.data.picker import UPLOADED, YAHOO
from adefgm.ui.fits import Fit, fit_task
from adefgm.ui.model_controls import pick_others
from adefgm.ui.network.inspection import Opened, open_details
from adefgm.ui.network.scene import Scene
from adefgm.ui.slow import Task
from adefgm.ui.text import advice, escape_markdown

_curves_figure = st.cache_resource(max_entries=8, show_spinner=False)(curves_figure)
_STYLE_HELP = """A link's width is always its **strength**: the size of its effect. Its colour can show more:
- **Sign**: whether the two rise together.
- **Kind**: moving together, shared volatility, another shape, or a difference by category.
- **Stability**: links that refits on subsamples often lose are faint. This takes a while.
- **Known graph**: which links are in it, where there is one."""
_CURVES_HELP = (
    "**Precision** is the share of the kept links that match, **recall** the share of all matching pairs "
    "that are kept, and the **F-score** balances the two. The dot marks each estimator's network; "
    "beyond it, pairs are ranked by how near they are to becoming links."
)


@dataclass(frozen=True)
class Look:
    focus: str | None
    """The variable to pick out."""
    links: str
    """What the links' colours show."""
    nodes: NodeValues | None


def pick_rivals(dataset: Dataset, settings: Settings) -> dict[str, Task[Fit]]:
    """The other estimators whose curves are drawn, each at its own automatic network."""
    if dataset.true_edges is None and not dataset.groups:
        return {}
    explanation = "Other estimators to score, with their default settings and this background and adjustment."
    names = pick_others("Compare the curves with", "compare", explanation)
    shared: dict[str, Any] = {"background": settings.background, "adjust_for": settings.adjust_for}
    return {
        name: fit_task(dataset, Settings(name, **shared), f"Fitting {ESTIMATORS[name].title} to compare")
        for name in names
        if name != settings.estimator
    }


def pick_look(dataset: Dataset, network: Result) -> Look:
    labels = dataset.labels
    focus = setting(
        st.selectbox,
        "Find",
        network.names,
        None,
        format_func=lambda name: f"{name} · {labels[name]}" if name in labels else name,
        key="find",
        placeholder="Ticker or company" if labels and dataset.is_returns else "Name",
        help="Type a name to zoom to that node and its neighbours, and to inspect it.",
        on_change=lambda name: choose(variable=name, link_to=None),
        width=150,
    )
    styles = ["Strength", "Sign", "Kind", "Stability", *["Known graph"] * (dataset.true_edges is not None)]
    links = setting(st.selectbox, "Links show", styles, key="links", help=_STYLE_HELP, width=130)
    if network.background is None or network.background.factors is None:
        return Look(focus, links, None)
    factor = summary.factor_name(dataset)
    shows = [nouns(dataset)[1].capitalize(), factor.split()[-1].capitalize()]
    explanation = f"**{shows[1]}** colours each node by how strongly it follows {factor}."
    nodes = setting(st.selectbox, "Nodes show", shows, key="nodes", help=explanation, width=115)
    values = network.background.following
    # Where all follow the factor, what differs is whether more or less than the others.
    neutral = values.mean() if (values > 0).all() else 0.0
    following = NodeValues(f"Correlation with {factor}", values.to_dict(), neutral=neutral)
    return Look(focus, links, following if nodes == shows[1] else None)


def show_sentence(scene: Scene, rivals: Mapping[str, Task[Fit]]) -> None:
    network, dataset = scene.network, scene.dataset
    _ = scene.edges  # the probabilities can be slow, so they are first computed behind a progress bar
    words = summary.describe(network, dataset, scene.curves)
    details = summary.background_sentence(network, dataset)
    if scene.whole and scene.whole.n_edges:
        words = words if network.n_edges else summary.among_what(network, dataset)
        details = f"Of {scene.whole.n_edges:,} links, only those with {scene.rule} are kept. {details}"
    if scene.fit.problem.asked.background == "auto":  # the count misses the links that a background makes
        details = f"{summary.false_links(network)} {details}"
    if network.background and network.background.timed:
        details += f" {strongest_lead(scene.fit.network)}"
    counts = [other.n_edges for other in scene.path.finished() or ()]
    if network.converged and not (scene.whole or network).n_edges and any(counts):
        words += " Move λ to the right to see the nearest."
    for name, task in rivals.items():
        if dataset.true_edges and (rival := task.finished()):
            scores = score_graph(
                rival.network.adjacency, adjacency_of(rival.network.names, dataset.true_edges)
            )
            theirs = f"finds {scores.found:,} of the known links, and {summary.more(scores.false)}"
            details = f"{ESTIMATORS[name].title} {theirs}. {details}"
    st.markdown(f"**{summary.count_links(network.n_edges)}** {escape_markdown(words)}")
    st.container(key="background_sentence").markdown(escape_markdown(f"{details} {scene.caveat}"))
    if not network.converged:
        reason = " ".join(network.notes) or "It had not converged."
        if network is scene.fit.network and any(counts):
            reason += " The λ slider holds the fits that it reached."
        st.container(key="failure").warning(
            advice(reason, any(0 < count < network.n_edges for count in counts))
        )


def show_picture(scene: Scene, look: Look, opened: Opened | None) -> go.Figure:
    dataset, network, names = scene.dataset, scene.network, scene.network.names
    meaning = "correlated, directly or not"
    if ESTIMATORS[network.settings.estimator].conditional:
        meaning = "related even after accounting for all the others"
    caption = f"Linked {nouns(dataset)[0]} are {meaning}. Click a link or a node. "
    ends = scene.edges[["source", "target"]].map(network.names.index).to_numpy().tolist()
    notes = dict(zip(map(tuple, ends), edge_sets.link_notes(scene.edges), strict=True))
    figure = scene.figure(_edges(scene, look.links), focus=look.focus, colours=look.nodes, notes=notes)
    show_network(
        figure,
        "network",
        alt="The learned network",
        caption=caption + summary.second_levels(network) * (look.links == "Sign"),
        fill=True,
        names=names,
        opened=opened,
        on_click=open_details,
    )
    return figure


def show_curves(scene: Scene, rivals: Mapping[str, Task[Fit]]) -> None:
    dataset = scene.dataset
    if scene.curves is None:
        st.info(_why_no_curves(dataset))
        return
    lines = {scene.network.settings.estimator: scene.curves}
    for name, task in rivals.items():
        if (rival := task.finished()) and (theirs := summary.score_curves(rival.network, dataset)):
            lines[name] = theirs
    _, group = nouns(dataset)
    question, right = f"Do the links stay within a {group}?", f"both its ends share a {group}"
    caveat = f" A link across {group}s may be just as real, so this only checks that the network makes sense."
    if dataset.true_edges is not None:
        question, right = "Do the links match the known graph?", "it is in the known graph"
        caveat = ""
    st.caption(question, help=f"A link counts as a match if {right}.{caveat} {_CURVES_HELP}")
    alt = "Precision, recall and F-score by number of links"
    show_figure(_curves_figure(lines), "curves", height="stretch", alt=alt)


def show_notes(scene: Scene, rivals: Mapping[str, Task[Fit]]) -> None:
    """Anything that should make the reader careful."""
    network = scene.network
    remarks = list(scene.dataset.notes)
    if network.n_values < (n_cells := network.n_rows * len(network.names)):
        remarks.append(f"The fit used the {network.n_values:,} of {n_cells:,} cells that hold a value.")
    if remarks:
        st.caption(escape_markdown(" ".join(remarks)))
    if network.converged and network.notes:
        st.info("\n\n".join(map(advice, network.notes)))
    if (path := scene.path.finished()) is not None and path.stop_reason:
        st.warning(advice(f"The λ slider ends early. {path.stop_reason}"))
    if failure := scene.path.failure():
        st.warning(advice(f"The λ slider has no networks. {failure}"))
    for name, task in rivals.items():
        if failure := task.failure():
            st.warning(advice(f"The curves leave out {ESTIMATORS[name].title}. {failure}"))


def _edges(scene: Scene, style: str) -> list[edge_sets.EdgeSet]:
    network = scene.network
    if style == "Sign":
        return edge_sets.edges_by_sign(network)
    if style == "Kind":
        kinds = scene.task("kinds", lambda job: edge_kinds(network), "Sorting the links").wait()
        return edge_sets.edges_by_kind(network, kinds.main)
    if style == "Known graph":
        truth = adjacency_of(network.names, scene.dataset.true_edges or ())
        return edge_sets.edges_against_truth(
            network, truth, ("Known", "Not in the known graph", "Known, but missed")
        )
    return edge_sets.plain_edges(network if style == "Stability" else replace(network, frequencies=None))


def _why_no_curves(dataset: Dataset) -> str:
    _, group = nouns(dataset)
    if dataset.true_edges is not None:
        return "The known graph is empty or complete, so there is no ranking of links to score."
    if dataset.groups:
        return (
            f"The curves ask whether links stay within a {group}. "
            f"They need at least two {group}s, one of them with two members."
        )
    remedies = {
        YAHOO: "Press *Edit sectors* in the sidebar.",
        UPLOADED: "Upload a file of names and groups beside your table.",
    }
    if remedy := remedies.get(chosen("data") or ""):
        return f"**Add {group}s to colour the nodes,** and to see how often links stay within one. {remedy}"
    return "**Click a node** to see what bears directly on it, or a link to see its shape."
