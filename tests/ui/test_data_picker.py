from datetime import date

import pytest
import requests
from fake_yahoo import fake_yahoo
from streamlit.testing.v1 import AppTest


def script():
    import streamlit as st

    from adefgm.ui.data.picker import pick_data
    from adefgm.ui.shell import open_page

    with open_page("Network"), st.sidebar:
        st.session_state["picked"] = pick_data()


def start(**query):
    app = AppTest.from_function(script, default_timeout=60)
    app.query_params.update(query)
    return app.run()


def columns(app):
    assert not app.exception
    return list(app.session_state["picked"].table.columns)


def message(app):
    assert not app.exception
    return app.main.info[0].value.replace("\\", "")


def test_a_rerun_hands_back_the_very_same_dataset():
    app = start()
    first = app.session_state["picked"]
    assert len(columns(app)) == 96
    assert app.run().session_state["picked"] is first


def test_the_address_chooses_the_data():
    assert len(columns(start(stocks="By sector", sectors="Utilities"))) == 30
    assert columns(start(stocks="By name", tickers=["KO", "C"])) == ["C", "KO"]
    assert "PKA" in columns(start(data="Sachs proteins"))


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"stocks": "By name", "tickers": "KO"}, "at least two stocks"),
        ({"from": "2010-01-01", "to": "2010-01-10"}, "widen the dates"),
        ({"from": "2011-01-01", "to": "2010-01-01"}, "after the To date"),
        ({"data": "Your own files"}, "a reload forgets them"),
        ({"data": "Yahoo Finance"}, "Type at least two tickers"),
    ],
)
def test_an_unusable_choice_is_explained_in_the_main_area(query, words):
    assert words in message(start(**query))


def test_a_simulated_table_is_drawn_from_the_labs_settings():
    assert columns(start(data="Simulated table", p="4")) == ["X1", "X2", "X3", "X4"]


def test_yahoo_offline_says_so_and_can_be_tried_again(tmp_path):
    with fake_yahoo(tmp_path) as yahoo:
        yahoo.trouble["*"] = requests.ConnectionError()
        app = start(
            data="Yahoo Finance", symbols="AAPL JPM FUND", yahoo_from="2020-01-01", yahoo_to="2020-06-30"
        )
        assert "No connection" in message(app)
        yahoo.trouble.clear()
        next(button for button in app.button if button.label == "Try again").click().run()
        assert columns(app) == ["AAPL", "JPM", "FUND"]
        app.session_state["yahoo_sectors"] = {"FUND": "financial services", "AAPL": ""}
        assert app.run().session_state["picked"].groups == {"JPM": "Financials", "FUND": "Financials"}


def test_the_papers_preset_sets_tickers_and_dates(tmp_path):
    with fake_yahoo(tmp_path) as yahoo:
        yahoo.trouble["*"] = 429
        app = start(data="Yahoo Finance")
        app.selectbox(key="yahoo_preset").select_index(3).run()
        assert len(app.session_state["symbols"].split()) == 431
        assert [box.value for box in app.date_input] == [date(2008, 1, 1), date(2013, 1, 1)]
        assert "rate limit" in message(app)


def test_other_years_keep_the_kind_of_selection_and_reset_the_dates():
    app = start(stocks="All 431", to="2009-12-31").selectbox(key="panel").select("2016-2021").run()
    assert "TSLA" in columns(app)
    assert app.session_state["picked"].table.shape == (1334, 485)


def test_dates_beyond_the_data_are_clamped_to_it():
    app = start(**{"from": "2010-01-01"})
    app.date_input(key="from").set_value(date(2008, 1, 1))
    app.date_input(key="to").set_value(date(2012, 12, 31)).run()
    assert app.session_state["picked"] is start().session_state["picked"]
    assert "from 2008-01-03 to 2012-09-11" in message(start(**{"from": "2013-01-01", "to": "2014-01-01"}))
