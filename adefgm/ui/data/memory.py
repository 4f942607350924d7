"""What the picker keeps between reruns. It lives in the visitor's session, so nobody else can see it."""

from collections.abc import Callable
from typing import Any, TypeVar

import streamlit as st

from adefgm.errors import DataError

Result = TypeVar("Result")


def dialog_button(label: str, **options: Any) -> bool:
    """Draw a button, and say whether its dialog is open. It stays open through reruns until it is closed."""
    st.button(label, on_click=lambda: st.session_state.update(open_dialog=label), **options)
    return st.session_state.get("open_dialog") == label


def close_dialog() -> None:
    st.session_state.pop("open_dialog", None)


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
