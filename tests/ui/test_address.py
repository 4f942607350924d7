"""Every kind of control reads and writes the address in the same way."""

from datetime import date

import pytest
from streamlit.testing.v1 import AppTest


def script():
    from datetime import date

    import streamlit as st

    from adefgm.ui.address import begin_page, choose, end_page, setting

    begin_page("Test")
    values = {
        "menu": setting(st.selectbox, "Menu", ["a", "b"], format_func=str.upper, key="menu"),
        "many": setting(st.multiselect, "Many", ["x", "y", "z"], ["x"], max_selections=2, key="many"),
        "count": setting(st.number_input, "Count", 1, 9, key="count"),
        "share": setting(st.slider, "Share", 0.0, 2.0, 0.5, key="share"),
        "day": setting(st.date_input, "Day", date(2020, 1, 1), key="day"),
        "on": setting(st.toggle, "On", key="on"),
        "text": setting(st.text_area, "Text", key="text"),
    }
    if values["on"]:
        values["step"] = setting(st.select_slider, "Step", [1, 2, 3], values["count"], key="step")
    if values["text"]:
        setting(st.date_input, "Today", date(2021, 2, 3), key="today", pinned=True)
    st.button("Choose B", on_click=lambda: choose(menu="B"))
    st.session_state["values"] = values
    end_page()


def start(**query):
    app = AppTest.from_function(script, default_timeout=30)
    app.query_params.update(query)
    assert not app.run().exception
    return app


@pytest.mark.parametrize(
    ("kind", "key", "value", "written"),
    [
        ("selectbox", "menu", "b", "B"),
        ("multiselect", "many", ["z", "y"], ["z", "y"]),
        ("multiselect", "many", [], ""),
        ("number_input", "count", 3, "3"),
        ("slider", "share", 1.0, "1"),
        ("date_input", "day", date(2019, 5, 6), "2019-05-06"),
        ("toggle", "on", True, "true"),
        ("text_area", "text", "a & b", "a & b"),
    ],
)
def test_a_change_is_written_and_read_back(kind, key, value, written):
    app = start()
    assert app.query_params == {}
    getattr(app, kind)(key=key).set_value(value).run()
    assert app.query_params[key] == written
    assert start(**app.query_params).session_state["values"] == app.session_state["values"]
    assert app.session_state["values"][key] == value


def test_what_no_control_offers_gives_the_default_and_leaves_the_address():
    app = start(menu="C", many="w", count="10", share="nan", day="soon", on="perhaps")
    assert app.session_state["values"] == start().session_state["values"]
    assert app.query_params == {}


def test_a_hidden_control_leaves_the_address_and_returns_with_its_choice():
    app = start(on="true", step="3")
    assert app.toggle(key="on").set_value(False).run().query_params == {}
    assert app.toggle(key="on").set_value(True).run().query_params == {"on": "true", "step": "3", "v": "2"}


def test_an_untouched_control_follows_its_default():
    app = start(on="true").number_input(key="count").set_value(2).run()
    assert app.session_state["values"]["step"] == 2
    assert "step" not in app.query_params


def test_a_pinned_default_is_written():
    assert start(text="a").query_params["today"] == "2021-02-03"


def test_a_value_that_code_has_replaced_is_no_action_when_it_comes_back_beside_one():
    app = start().button[0].click().run()
    app.selectbox(key="menu").set_value("a")  # as a browser reports that has not yet been told
    assert app.toggle(key="on").set_value(True).run().query_params == {"menu": "B", "on": "true", "v": "2"}
    assert app.selectbox(key="menu").set_value("a").run().query_params == {"on": "true", "v": "2"}
