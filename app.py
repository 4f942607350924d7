"""The home page: a table in, its network out."""

import streamlit as st

from adefgm.ui import server
from adefgm.ui.data.picker import pick_data
from adefgm.ui.fits import fit_task, path_task
from adefgm.ui.model_controls import pick_settings, show_found_parts
from adefgm.ui.network import picture
from adefgm.ui.network.certainty import pick_sure_links
from adefgm.ui.network.examples import show_examples
from adefgm.ui.network.inspection import pick_opened, show_details
from adefgm.ui.network.lambda_slider import network_at, pick_lambda
from adefgm.ui.network.scene import Scene
from adefgm.ui.network.tabs import show_tabs
from adefgm.ui.shell import route
from adefgm.ui.slow import run_behind, unfinished


def home() -> None:
    with st.sidebar:
        dataset = pick_data()
        settings = pick_settings(dataset=dataset)
        found = st.container()
        rivals = picture.pick_rivals(dataset, settings)

    show_examples()
    headline = st.container(key="headline")
    with headline:
        fit = fit_task(dataset, settings).wait()
    with found:
        show_found_parts(fit, dataset=dataset)
    path = path_task(dataset, fit)
    behind = unfinished(path, *rivals.values())

    with st.container(horizontal=True, vertical_alignment="center", key="controls"):
        lam = pick_lambda(dataset, fit, path)
        look = picture.pick_look(dataset, fit.network)
    main, keep = st.container(), st.container(key="sure")
    with headline:
        scene = Scene(dataset, fit, path, network_at(lam, dataset, fit, path))
    with keep:
        scene = pick_sure_links(scene, with_stability=look.links == "Stability")
    with headline:
        picture.show_sentence(scene, rivals)

    left, right = main.columns([2, 1])
    side = right.container(key="side")
    right.html('<button class="more-below">↓ Below: sure links, tables, hubs, downloads</button>')
    with side:
        opened = pick_opened(scene)
    with left:
        figure = picture.show_picture(scene, look, opened)
    with side:
        if opened:
            show_details(scene, *opened)
        else:
            picture.show_curves(scene, rivals)
    with main.container():
        picture.show_notes(scene, rivals)

    run_behind(behind)
    show_tabs(scene, figure)


if __name__ == "__main__":
    route(home)
else:  # Streamlit imports this file once for its server, and runs it as a script for each visit.
    app = st.App(__file__, **server.OPTIONS)
