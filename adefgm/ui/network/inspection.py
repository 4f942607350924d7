"""One variable or one link up close, beside the picture."""

from functools import partial

import streamlit as st

from adefgm.explore.edge import inspect_edge
from adefgm.explore.local import Reading, neighbours_of
from adefgm.explore.outcome import outcome_of
from adefgm.plots.edge_sets import link_notes
from adefgm.plots.inspection import edge_figures, prediction_figure
from adefgm.plots.outcome import curves_figure
from adefgm.table.checking import list_names
from adefgm.ui.address import choose, chosen, setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.network.scene import Scene
from adefgm.ui.text import escape_markdown

N_CURVES, N_LISTED = 6, 15

Opened = tuple[str, str]
"""A variable and the other end of one of its links, or the variable twice."""


def open_details(source: str, target: str) -> None:
    """For a click's callback. If one end is the variable on show, it stays so."""
    if target == chosen("variable"):
        source, target = target, source
    choose(variable=source, link_to=None if source == target else target)


def pick_opened(scene: Scene) -> Opened | None:
    """If something is open, draw the controls that move on from it or close it."""
    network = scene.network
    if chosen("variable") not in network.names:
        choose(variable=None, link_to=None)
        return None
    title = st.container(horizontal=True, gap="xsmall", key="opened_title")
    with st.container(horizontal=True, gap="xsmall", key="opened"):
        name = setting(st.selectbox, "Inspect", network.names, None, key="variable", on_change=_leave_link)
        linked = [network.names[other] for other in neighbours_of(network, network.names.index(name))]
        known = [end for ends in scene.dataset.true_edges or () if name in ends for end in ends]
        others = [end for end in dict.fromkeys([*linked, *known]) if end != name and end in network.names]
        other = setting(st.selectbox, "Its link to", others, None, key="link_to", placeholder="Choose")
    ends = " and ".join(_full_name(scene, end) for end in (name, other) if end)
    title.markdown(f"**{ends}**", width="stretch")
    title.button("Close", key="close", on_click=lambda: _leave_link(None))
    return name, other or name


def show_details(scene: Scene, name: str, other: str) -> None:
    names = scene.network.names
    if name == other:
        _show_node(scene, name)
    elif names.index(other) in neighbours_of(scene.network, names.index(name)):
        _show_edge(scene, other, name)
    else:
        st.info("The known graph has this link, but this network does not.")


def _leave_link(name: str | None) -> None:
    """Another variable opens without a link, and none closes the details. Find is then free for any name."""
    choose(variable=name, link_to=None, find=None)


def _show_edge(scene: Scene, source: str, target: str) -> None:
    work = partial(inspect_edge, scene.network, scene.dataset.table, source, target, scene.dataset.is_returns)
    view = scene.task(("edge", source, target), lambda job: work(), "Looking at the link").wait()
    st.markdown(escape_markdown(view.sentence))
    (note,) = link_notes(scene.edges[scene.edges[["source", "target"]].isin([source, target]).all(axis=1)])
    st.caption(note.replace("<br>", ", ").capitalize() + ".")
    _explain_own(*view.readings)
    x, y = escape_markdown(source), escape_markdown(target)
    panels = {
        "The data": "One dot a row; no other variable is held fixed.",
        "The link alone": "The link makes blue combinations likelier and orange ones rarer.",
        f"{y} when {x} is …": f"The other neighbours of {y} are held at typical values.",
    }
    if scene.network.weight_name == "correlation":
        panels[f"{y} when {x} is …"] = "Nothing else is held fixed."
    for number, ((title, note), figure) in enumerate(zip(panels.items(), edge_figures(view), strict=True)):
        st.caption(f"**{title}**  \n{note}")
        show_figure(figure, f"edge-{number}")


def _show_node(scene: Scene, name: str) -> None:
    """What bears directly on the variable: its neighbours by effect, each with its curve."""
    work = partial(outcome_of, scene.network, name, scene.dataset.is_returns)
    outcome = scene.task(("node", name), lambda job: work(), "Predicting held-out rows").wait()
    st.markdown(escape_markdown(outcome.sentence))
    _explain_own(outcome.prediction.reading)
    for number, link in enumerate(outcome.links.head(N_CURVES).itertuples()):
        effect = f"effect {link.effect:.2f} ({link.effect_low:.2f} to {link.effect_high:.2f})"
        st.markdown(f"**{_full_name(scene, link.variable)}**, {effect}  \n{escape_markdown(link.words)}")
        figure = curves_figure([outcome.curves[link.variable]])
        show_figure(
            figure.update_layout(height=190, margin_t=4, annotations=[{"text": ""}]), f"curve-{number}"
        )
    if len(outcome.links) > N_CURVES:
        show_table(outcome.links[["variable", "effect", "shape"]][N_CURVES:])
    if outcome.unlinked:
        st.markdown(
            f"**Clearly not linked to it:** {escape_markdown(list_names(outcome.unlinked, N_LISTED))}."
        )
    if outcome.undecided:
        st.markdown(f"**Undecided:** {escape_markdown(list_names(outcome.undecided, N_LISTED))}.")
    if outcome.curves:
        show_figure(prediction_figure(outcome.prediction), "node")
        st.caption("The neighbours were chosen on all rows, so with few rows these figures flatter them.")


def _explain_own(*readings: Reading) -> None:
    if any(reading.own for reading in readings):
        st.caption("An **own part** is how far a value lies from what the background predicts.")


def _full_name(scene: Scene, name: str) -> str:
    label = scene.dataset.labels.get(name)
    return escape_markdown(f"{name} ({label})" if label else name)
