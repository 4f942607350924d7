"""What the picker keeps between reruns. It lives in the visitor's session, so nobody else can see it."""

from collections.abc import Callable
from typing import Any, TypeVar

import streamlit as st

from adefgm.errors import DataError

Result = TypeVar("Result")


def dialog_button(label: str, flag: str, **options: Any) -> bool:
    """Whether a dialog is open: from the click until `flag` is popped, through the page's own reruns."""
    st.button(label, on_click=lambda: st.session_state.update({flag: True}), **options)
    return flag in st.session_state


def remember(slot: str, inputs: object, work: Callable[[], Result]) -> Result:
    """The result of `work`, or its DataError, done again only when `inputs` change. A slot holds one."""
    if slot not in st.session_state or st.session_state[slot][0] != inputs:
        try:
            st.session_state[slot] = (inputs, work())
        except DataError as error:
            st.session_state[slot] = (inputs, error)
    outcome = st.session_state[slot][1]
    if isinstance(outcome, DataError):
        raise outcome.with_traceback(None)
    return outcome
