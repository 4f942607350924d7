"""Seven short lessons, each with one claim and a live figure."""

import streamlit as st

from adefgm.ui.address import pick
from adefgm.ui.lessons import LESSONS, show_lesson
from adefgm.ui.shell import open_page

with open_page("Lessons"):
    titles = {number: f"{number} {lesson.topic}" for number, lesson in enumerate(LESSONS, start=1)}
    number = pick(
        "Lesson",
        titles,
        "lesson",
        st.segmented_control,
        default=1,
        required=True,
        label_visibility="collapsed",
    )
    show_lesson(LESSONS[number - 1])
