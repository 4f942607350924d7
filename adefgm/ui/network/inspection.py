"""One link or one variable up close: in a dialog after a click, or in the Inspect tab."""

import pandas as pd
import streamlit as st

from adefgm.explore.edge import inspect_edge
from adefgm.explore.local import neighbours_of
from adefgm.explore.node import inspect_node
from adefgm.plots.inspection import HEIGHT, edge_figures, prediction_figure
from adefgm.ui.address import setting
from adefgm.ui.charts import show_figure
from adefgm.ui.network.scene import Scene
from adefgm.ui.text import escape_markdown


def open_details(source: str, target: str) -> None:
    """For a click's callback. The same name twice opens a variable."""
    st.session_state["opened"] = source, target


def widget_key(name: str) -> str:
    """A key that changes when the dialog closes. That clears the click, so the same link can open again."""
    return f"{name}-{st.session_state.get('dialogs_closed', 0)}"


def show_opened(scene: Scene) -> None:
    """The dialog for whatever was last clicked, until it is closed."""

    def close() -> None:
        st.session_state.pop("opened", None)
        st.session_state["dialogs_closed"] = st.session_state.get("dialogs_closed", 0) + 1

    ends = st.session_state.get("opened")
    if ends and set(ends) <= set(scene.network.names):
        title = " and ".join(_full_name(scene, name) for name in dict.fromkeys(ends))
        st.dialog(title, width="large", on_dismiss=close)(_show_details)(scene, ends[0], ends[1], "opened")


def show_inspector(scene: Scene) -> None:
    network = scene.network
    example = network.names[scene.fit.network.pairs[0, 0] if scene.fit.network.n_edges else 0]
    with st.container(horizontal=True):
        picked = setting(
            st.selectbox,
            "Variable",
            network.names,
            None,
            placeholder=example,
            key="variable",
            help="The variable to look at.",
            width=240,
        )
        name = picked or example
        linked = [network.names[other] for other in neighbours_of(network, network.names.index(name))]
        other = setting(
            st.selectbox,
            "Its link to",
            linked,
            None,
            key="link_to",
            placeholder="Choose a neighbour",
            help="Its neighbours, strongest first. Choose one to see the shape of that link.",
            width=240,
        )
    _show_details(scene, other or name, name, "inspected")


def _show_details(scene: Scene, source: str, target: str, key: str) -> None:
    names = scene.network.names
    if source == target:
        _show_node(scene, source, key)
    elif names.index(source) in neighbours_of(scene.network, names.index(target)):
        _show_edge(scene, source, target, key)
    else:
        st.info("These two are not linked in this network. A smaller λ may join them.")


def _show_edge(scene: Scene, source: str, target: str, key: str) -> None:
    view = scene.task(
        ("edge", source, target),
        lambda job: inspect_edge(scene.network, scene.dataset.table, source, target),
        "Looking at the link",
    ).wait()
    st.markdown(escape_markdown(view.sentence))
    x, y = escape_markdown(source), escape_markdown(target)
    panels = {
        "The data": "One dot a row, with the other variables' influence still in.",
        "The link alone": "The link makes blue combinations likelier and orange ones rarer.",
        f"{y} when {x} is …": f"The other neighbours of {y} are held at typical values.",
    }
    if scene.network.weight_name == "correlation":
        panels[f"{y} when {x} is …"] = "Nothing else is held fixed."
    for number, (column, (title, note), figure) in enumerate(
        zip(st.columns(3), panels.items(), edge_figures(view), strict=True)
    ):
        with column:
            st.markdown(f"**{title}**")
            show_figure(figure, f"{key}-edge-{number}")
            st.caption(note)


def _show_node(scene: Scene, name: str, key: str) -> None:
    network, dataset = scene.network, scene.dataset
    view = scene.task(
        ("node", name),
        lambda job: inspect_node(network, dataset.table, name, job),
        "Predicting held-out rows",
    ).wait()
    st.markdown(escape_markdown(view.sentence))
    if not view.neighbours:
        return
    edges = network.edges()
    edges = edges[(edges["source"] == name) | (edges["target"] == name)]
    neighbours = pd.Series(view.neighbours)
    table = pd.DataFrame(
        {
            "Neighbour": neighbours,
            "Name": neighbours.map(dataset.labels),
            "Group": neighbours.map(dataset.groups),
            "Signed strength": (edges["sign"] * edges["strength"]).to_numpy().round(3),
        }
    )
    left, right = st.columns([3, 2])
    left.dataframe(table.dropna(axis=1, how="all"), hide_index=True, height=min(HEIGHT, 38 + 33 * len(table)))
    with right:
        show_figure(prediction_figure(view), f"{key}-node")
    st.caption("The neighbours were chosen on all rows, so with few rows these figures flatter them.")


def _full_name(scene: Scene, name: str) -> str:
    label = scene.dataset.labels.get(name)
    return escape_markdown(f"{name} ({label})" if label else name)
