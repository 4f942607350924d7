"""The home page: a table in, its network out."""

import streamlit as st

from adefgm.plots.edge_sets import plain_edges
from adefgm.plots.network import network_figure
from adefgm.ui.charts import show_figure
from adefgm.ui.data_picker import pick_data
from adefgm.ui.fits import fit_task
from adefgm.ui.model_controls import pick_settings
from adefgm.ui.shell import HOME, open_page, route


def home() -> None:
    open_page(HOME)
    with st.sidebar:
        dataset = pick_data()
        settings = pick_settings()
    st.title("What depends on what?")
    fit = fit_task(dataset, settings).wait()
    edges = plain_edges(fit.network)
    show_figure(network_figure(fit.network.names, fit.positions, edges, dataset.groups, dataset.labels))


route(home)
