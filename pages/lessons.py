"""Seven short lessons, each with one claim and a live figure."""

import streamlit as st

from adefgm.ui.address import setting
from adefgm.ui.lessons import LESSONS
from adefgm.ui.shell import open_page

open_page("Lessons")
number = setting(
    st.segmented_control,
    "Lesson",
    range(1, len(LESSONS) + 1),
    default=1,
    format_func=lambda number: f"{number} {LESSONS[number - 1].topic}",
    required=True,
    key="lesson",
    label_visibility="collapsed",
)
LESSONS[number - 1].show()
