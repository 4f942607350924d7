"""The simulation lab: draw a table from a known network, and see what each estimator recovers."""

import streamlit as st

from adefgm.ui.fits import draw_table, fit_task
from adefgm.ui.lab import views
from adefgm.ui.lab.controls import pick_design, pick_estimators, pick_penalty
from adefgm.ui.model_controls import pick_settings, show_found_parts
from adefgm.ui.shell import open_page

with open_page("Simulation lab"):
    with st.sidebar:
        design = pick_design()
        first = pick_settings("lab_")
        found = st.container()
        estimators = pick_estimators(first, design)

    st.title("Can it find a network that we planted?")
    simulation, positions = draw_table(design)
    st.caption(
        f"{design['n']:,} rows were drawn from the true network, and each estimator sees only those rows. "
        + simulation.law.summary
    )
    views.check_draw(simulation)

    about = st.container()
    penalty = pick_penalty(first)
    fits = {name: fit_task(simulation.dataset, settings).wait() for name, settings in estimators.items()}
    with found:
        show_found_parts(fits[first.estimator], "lab_")
    with about:
        views.show_background(design["background"], fits[first.estimator])
    networks = {name: views.network_at(penalty, simulation, fit) for name, fit in fits.items()}
    views.show_networks(simulation, positions, networks)

    if simulation.adjacency.any():
        views.show_curves({name: views.recovery_of(simulation, fit) for name, fit in fits.items()})
    if simulation.dataset.groups:
        views.show_categories(simulation.dataset.groups, networks)
    views.show_surfaces(simulation, networks)
    views.offer_table(simulation)
