"""Controls that open on an example taken from the data, and so must follow when the data change."""

from collections.abc import Sequence
from typing import Any, TypeVar

import streamlit as st

from adefgm.ui.shell import IN_URL

Value = TypeVar("Value")


def example(key: str, value: Value) -> Value:
    """A widget's default. If it changes while the widget is still on the last one, the widget moves too.

    Streamlit would keep the old value without putting it in the URL, so a copied link would differ.
    """
    previous = st.session_state.get(f"{key} example", value)
    st.session_state[f"{key} example"] = value
    if previous != value and st.session_state.get(key) == previous:
        st.session_state[key] = value
    return value


def pick_names(label: str, names: Sequence[str], default: list[str], key: str, **more: Any) -> list[str]:
    """Some of the variables. A choice made for another table gives way to the default."""
    if (chosen := st.session_state.get(key)) and set(chosen).isdisjoint(names):
        st.session_state[key] = default
    return st.multiselect(label, names, example(key, default), key=key, **more, **IN_URL)
