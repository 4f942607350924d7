"""What if: put a question to the fitted network."""

import streamlit as st

from adefgm.ui.address import pick_view
from adefgm.ui.data.picker import pick_data
from adefgm.ui.model_controls import pick_settings
from adefgm.ui.shell import open_page
from adefgm.ui.what_if import comparisons, holding, importance, timeline
from adefgm.ui.what_if.subject import Subject

QUESTIONS = {
    "Shock": holding.hold_fixed,
    "Who matters most": importance.rank_variables,
    "Remove the market": comparisons.remove_market,
    "Drop some": comparisons.drop_variables,
    "Two periods": comparisons.compare_periods,
    "Two groups": comparisons.compare_groups,
    "Two estimators": comparisons.compare_estimators,
    "Through time": timeline.slide,
}

with open_page("What if"):
    with st.sidebar:
        dataset = pick_data()
        subject = Subject(dataset, pick_settings(dataset=dataset))

    pick_view("Question", QUESTIONS, "question")(subject)
