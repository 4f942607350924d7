"""The paper's experiments, rerun: where its claims hold and where they do not."""

import streamlit as st

from adefgm.ui.address import setting
from adefgm.ui.paper import views
from adefgm.ui.shell import open_page

SECTIONS = {
    "Simulated graphs (Figure 1)": views.show_simulation,
    "Stocks (Figure 2)": views.show_stocks,
    "Theory": views.show_theory,
    "Proteins": views.show_proteins,
}

open_page("The paper")
st.title("Do the paper's claims hold?")
st.caption(
    "Yuan, Li, Zhang, Liu and Liu, “Learning Additive Exponential Family Graphical Models via l2,1-norm "
    "Regularized M-Estimation”, NIPS 2016, rerun with this product."
)
views.show_verdicts()
st.subheader("The evidence", anchor=False)
section = setting(
    st.segmented_control,
    "Experiment",
    list(SECTIONS),
    default=next(iter(SECTIONS)),
    required=True,
    key="experiment",
    label_visibility="collapsed",
)
SECTIONS[section]()
