import re
from datetime import date

import numpy as np
import pandas as pd
import pytest
from page_runner import charts, run_page

import adefgm
from adefgm.datasets import Dataset, load_sachs, load_stocks
from adefgm.explore.shock import shock
from adefgm.simulate import simulate

TICKERS = ["BAC", "CVX", "JPM", "KO", "PEP", "XOM"]
FEW_STOCKS = {"stocks": "By name", "tickers": TICKERS}
MARKUP = "**b** <a href='/x'>$x$</a>"


def own(table, **about):
    return {"uploaded_dataset": Dataset(table, "Own", **about), "data": "Your own files"}


def said(app):
    kinds = (app.markdown, app.caption, app.info, app.warning)
    return " ".join(element.value for kind in kinds for element in kind)


def means(app):
    return app.dataframe[-1].value.set_index("variable")["model_mean"]


@pytest.mark.parametrize(("when", "as_of"), [("After a date", "2012-09-11"), ("Any day", None)])
def test_typed_and_shown_percentages_are_price_moves(when, as_of):
    app = run_page("what_if", **FEW_STOCKS, at_JPM=25.0, when=when)
    table = load_stocks(TICKERS).table
    draws = shock(table, adefgm.fit(table), {"JPM": np.log(1.25)}, as_of=as_of).draws
    assert "When JPM rises 25%, **BAC rises" in said(app)
    assert means(app)["BAC"] == pytest.approx(100 * np.expm1(draws["BAC"]).mean())
    assert "Extrapolation" not in said(app)


@pytest.mark.parametrize("factor", [1, 100])
def test_returns_that_a_file_gives_as_price_moves_are_not_converted_again(factor):
    table = factor * np.expm1(load_stocks(TICKERS).table)
    app = run_page("what_if", **own(table, is_returns=True, logarithmic=False), at_JPM=-8.0, when="Any day")
    draws = shock(table, adefgm.fit(table), {"JPM": -0.08 * factor}).draws
    assert means(app)["BAC"] == pytest.approx(100 / factor * draws["BAC"].mean())


@pytest.mark.parametrize(
    ("state", "sentence"),
    [
        ({"at_JPM": -60.0}, "Extrapolation"),
        ({"at_JPM": -100.0}, "cannot fall by 100"),
        ({"at_JPM": -1.0}, "When JPM falls 1%, **BAC falls"),
        ({"hold": []}, "Hold at least one"),
        ({"hold": ["The market", "Energy"], "shock_view": "On the network"}, "and Energy falls"),
        ({"estimator": "glasso"}, "so this uses the default estimator"),
        ({"shock_view": "A portfolio", "portfolio": "JPM 5, NOPE 5"}, "NOPE"),
        ({"question": "Who matters most"}, "matters most:** on its bad day"),
    ],
)
def test_each_situation_gets_its_sentence(state, sentence):
    assert sentence in said(run_page("what_if", **FEW_STOCKS, **state))


def test_a_portfolio_is_typed_or_uploaded():
    app = run_page("what_if", **FEW_STOCKS, at_JPM=-10.0, shock_view="A portfolio", portfolio="JPM")
    assert [metric.value for metric in app.metric] == [
        "−10.0%",
        "−10.0%",
        "−10.0% to −10.0%",
        "10.0%",
        "10.0%",
    ]
    app.file_uploader(key="weights_file").set_value(
        ("w.csv", b'Ticker,Value\nJPM,"3,000"\nKO,"1,000"\n', "text/csv")
    )
    app.run()
    assert app.dataframe[0].value["weight"].tolist() == [75, 25]
    assert float(app.metric[0].value[1:-1]) == pytest.approx(7.5 - means(app)["KO"] / 4, abs=0.06)


def test_the_market_and_the_holdings_are_the_panels_whatever_is_drawn():
    asked = {
        "from": date(2012, 4, 1),
        "hold": ["The market"],
        "at_The market": -10.0,
        "shock_view": "A portfolio",
    }
    figures = [
        [
            metric.value
            for metric in run_page("what_if", stocks="By name", tickers=drawn, portfolio=held, **asked).metric
        ]
        for drawn, held in ((["KO", "PEP"], "KO 60%, PEP 40%"), (TICKERS[:3], "KO 6, PEP 4"), (TICKERS, ""))
    ]
    assert figures[0] == figures[1]
    assert -8 < float(figures[0][0].replace("−", "-")[:-1]) < -2  # drinks follow the market only by half
    assert figures[2][0] == "−10.0%" and figures[2][2] == "−10.0% to −10.0%"


def test_the_reading_of_the_amounts_is_said_and_can_be_changed():
    app = run_page("what_if", **FEW_STOCKS, at_JPM=-10.0, shock_view="A portfolio", portfolio="JPM 40")
    assert "Read as money" in said(app) and app.metric[0].value == "−10.0%"
    app.selectbox(key="amounts").select("Percent").run()
    assert "60% in cash" in said(app) and app.metric[0].value == "−4.0%"


def test_levels_that_no_bird_has_get_no_answer():
    held = {"hold": ["species", "island"], "at_species": "Gentoo", "at_island": "Dream"}
    app = run_page("what_if", data="Palmer penguins", **held)
    assert "no row in which species is Gentoo and island is Dream" in said(app) and not charts(app)


def test_the_headline_names_what_the_figure_shows_moving_furthest():
    app = run_page("what_if", **own(load_sachs().table[::5]), hold=["pmek"])
    assert f"**{means(app).index[0]} is at" in said(app)
    assert charts(app)[0]["layout"]["yaxis"]["ticktext"][0] == means(app).index[0]
    assert app.dataframe[-1].value["effect"].abs().is_monotonic_decreasing
    assert "rough" not in said(app)


def test_categories_are_chosen_by_label_and_answered_in_shares():
    app = run_page(
        "what_if", data="Palmer penguins", hold=["island"], at_island="Torgersen", closer="species"
    )
    assert re.search(r"When island is Torgersen, \*\*species is Adelie in (9\d|100)% of cases", said(app))
    assert charts(app)[1]["data"][0]["x"] == ["Adelie", "Chinstrap", "Gentoo"]


def test_a_column_of_few_values_offers_only_those():
    table = 1234.5 * simulate("chain", "ising", p=4, n=100, strength=2).table
    table.index = pd.date_range("2020-01-01", periods=100, freq="h", tz="Asia/Tokyo")
    app = run_page("what_if", **own(table), hold=["X1"], basis="product", select="ebic")
    assert app.selectbox(key="at_X1").options == ["-1234.5", "1234.5"]
    assert len(charts(app)) == 2


def test_levels_open_on_a_step_from_the_last_day():
    prices = 50 * np.exp(load_stocks(TICKERS).table.cumsum())
    app = run_page("what_if", **own(prices))
    assert 1.01 < app.number_input(key="at_JPM").value / prices["JPM"].iloc[-1] < 1.1
    assert 1 < means(app)["BAC"] / prices["BAC"].iloc[-1] < 1.1


@pytest.mark.parametrize("state", [{}, {"shock_view": "On the network"}, {"question": "Who matters most"}])
def test_names_stay_text(state):
    table = simulate("chain", "gaussian", p=5, n=600).table.add_suffix(MARKUP)
    app = run_page("what_if", **own(table), **state)
    assert "<a href" not in said(app).replace("\\<", "")
    assert len(charts(app)) == 2
    assert "<a href" not in str(charts(app))
