"""The first line of the home page: what the app is for, and examples that each open on something to see."""

import streamlit as st

from adefgm.ui.address import start_over

_EXAMPLES: dict[str, tuple[str, dict[str, str]]] = {
    "Stocks": ("With the market taken out, the sectors appear by themselves.", {}),
    "Curved links": (
        "U-shaped links have no correlation. This model finds them, and the graphical lasso cannot.",
        {
            "data": "Simulated table",
            "dependence": "U-shaped",
            "p": "20",
            "n": "500",
            "links": "Known graph",
        },
    ),
    "Penguins": (
        "Categories beside numbers. Heavier birds have shallower bills, but within a species deeper ones.",
        {"data": "Palmer penguins", "links": "Sign", "variable": "body_mass_g"},
    ),
    "Who leads whom": (
        "Eight stock markets. The table of arrows, below the picture, says whose day predicts whose next.",
        {"data": "World indices", "links_as": "Arrows"},
    ),
}


def show_examples() -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="examples"):
        st.markdown("**See which columns of a table are directly related.** Load yours under Data, or try")
        for title, (point, settings) in _EXAMPLES.items():
            st.button(title, help=point, on_click=start_over, kwargs=settings)
