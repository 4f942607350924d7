import re
from datetime import date

import numpy as np
import pandas as pd
import pytest
from page_runner import charts, run_page

from adefgm.datasets import Dataset, load_penguins, load_stocks
from adefgm.simulate import simulate
from adefgm.ui.what_if import subject

TICKERS = ["BAC", "CVX", "JPM", "KO", "PEP", "XOM"]
FEW_STOCKS = {"stocks": "By name", "tickers": TICKERS}
MARKUP = "**b** <a href='/x'>$x$</a>"


def own(table):
    return {"uploaded_dataset": Dataset(table, "Own"), "data": "Your own files"}


def said(app):
    return " ".join(
        element.value for kind in (app.markdown, app.caption, app.info, app.warning) for element in kind
    )


@pytest.mark.parametrize(
    ("state", "sentence"),
    [
        ({"question": "Drop some", "drop": []}, "Choose one or more stocks"),
        ({"question": "Drop some", "drop": TICKERS}, "Drop fewer"),
        ({"question": "Two estimators", "other": "pseudolikelihood"}, "Choose another"),
        ({"question": "Two periods", "second_from": date(2009, 1, 1)}, "overlap"),
        ({"question": "Through time", "to": date(2008, 2, 1)}, "Widen the dates"),
        ({"question": "Remove the market"}, "Without the market"),
        ({"question": "Two groups"}, "needs a column that sorts the rows"),
    ],
)
def test_each_situation_gets_its_sentence(state, sentence):
    assert sentence in said(run_page("what_if", **FEW_STOCKS | state))


@pytest.mark.parametrize(
    ("question", "sentence"),
    [
        ("Remove the market", "No common factor stands out"),
        ("Drop some", "1 gained, 0 lost"),
        ("Two periods", "has no dates"),
        ("Two estimators", "0 gained, 0 lost, 11 kept"),
        ("Through time", "has no dates"),
    ],
)
def test_every_question_answers_an_undated_table_and_shows_its_names_as_text(question, sentence):
    table = simulate("chain", "gaussian", p=12, n=600).table.add_suffix(MARKUP)
    app = run_page("what_if", **own(table), question=question)
    assert sentence in said(app)
    assert "<a href" not in said(app).replace("\\<", "")
    for chart in charts(app):
        assert "<a href" not in str(chart)


def test_two_estimators_open_on_an_answer_for_a_table_with_categories():
    app = run_page("what_if", data="Palmer penguins", question="Two estimators")
    assert "both fits adjust for them" in said(app) and not app.warning and len(charts(app)) == 1


def test_taking_out_a_real_factor_is_a_clear_change():
    table = simulate("chain", "gaussian", p=24, n=400, background="factor").table
    clear, changed = re.search(
        r"(\d+) of (\d+) changes are clear",
        said(run_page("what_if", **own(table), question="Remove the market")),
    ).groups()
    assert int(clear) > int(changed) / 3


def test_the_starting_network_fills_the_wait_and_then_gives_way(monkeypatch):
    shown, show = [], subject.show_figure
    monkeypatch.setattr(subject, "QUICK_SECONDS", 0)
    monkeypatch.setattr(
        subject, "show_figure", lambda *args, **more: (shown.append(args[1]), show(*args, **more))
    )
    app = run_page("what_if", **FEW_STOCKS, question="Drop some", drop=["KO"])
    assert shown[:2] == ["meanwhile", "change"]
    assert "Meanwhile" not in said(app) and len(charts(app)) == 1


def test_a_stock_that_lists_late_does_not_stop_the_windows():
    table = load_stocks(TICKERS, end="2008-12-31").table
    table.loc[table.index < pd.Timestamp("2008-09-01"), "KO"] = np.nan
    app = run_page("what_if", **own(table), question="Through time", estimator="glasso", select="ebic")
    assert len(charts(app)) == 2
    assert not app.warning


@pytest.mark.parametrize("question", ["Two periods", "Through time"])
def test_hourly_rows_of_few_values_open_on_a_finished_example(question):
    table = 1234.5 * simulate("chain", "ising", p=4, n=100, strength=2).table
    table.index = pd.date_range("2020-01-01", periods=100, freq="h", tz="Asia/Tokyo")
    app = run_page("what_if", **own(table), question=question, basis="product", select="ebic")
    assert len(charts(app)) == 2


def test_two_groups_are_tested_and_their_names_stay_text():
    same = simulate("chain", "gaussian", p=5, n=600, strength=3).table
    same.loc[300:, "X5"] = same["X5"][300:].to_numpy()[::-1]
    table = same.add_suffix(MARKUP).assign(arm=pd.Categorical(np.repeat(["a" + MARKUP, "b"], 300)))
    app = run_page("what_if", **own(table), question="Two groups")
    assert "The links differ" in said(app) and "X4" in said(app) and "0 gained, 1 lost" in said(app)
    assert "<a href" not in said(app).replace("\\<", "") + str(charts(app))
    app.selectbox(key="second_group").select_index(0).run()
    assert "Choose two different" in said(app)


@pytest.mark.parametrize("question", ["Drop some", "Two periods", "Two groups", "Through time"])
def test_every_comparison_takes_categories(question):
    table = load_penguins().table.sample(80, random_state=0)[
        ["species", "sex", "bill_length_mm", "body_mass_g"]
    ]
    app = run_page("what_if", **own(table.set_axis(pd.date_range("2020", periods=80))), question=question)
    assert len(charts(app)) == (1 if question == "Drop some" else 2)
