"""The paper's experiments, rerun: where its claims hold and where they do not."""

import streamlit as st

from adefgm.ui import paper
from adefgm.ui.address import pick_view
from adefgm.ui.shell import open_page

SECTIONS = {
    "Simulated graphs (Figure 1)": paper.show_simulation,
    "Stocks (Figure 2)": paper.show_stocks,
    "Theory": paper.show_theory,
    "Proteins": paper.show_proteins,
}

with open_page("The paper"):
    st.title("Do the paper's claims hold?")
    st.caption(
        "Yuan, Li, Zhang, Liu and Liu, “Learning Additive Exponential Family Graphical Models via l2,1-norm "
        "Regularized M-Estimation”, NIPS 2016, rerun with this product."
    )
    paper.show_verdicts()
    st.subheader("The evidence", anchor=False)
    pick_view("Experiment", SECTIONS, "experiment")()
