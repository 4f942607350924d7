"""The home page, run without a browser."""

import re
import shlex
from dataclasses import replace
from threading import Event, Timer

import numpy as np
import pandas as pd
import pytest
from page_runner import charts
from streamlit.testing.v1 import AppTest

import adefgm
from adefgm.cli import main
from adefgm.datasets import Dataset, load_penguins, load_stocks
from adefgm.estimators import ESTIMATORS, estimator_for
from adefgm.root import ROOT
from adefgm.selection.certainty import expected_false
from adefgm.selection.problem import Problem, prepare
from adefgm.selection.refitting import keeping
from adefgm.settings import Settings
from adefgm.simulate import simulate
from adefgm.ui import fits
from adefgm.ui.text import escape_markdown

TICKERS = ["AAPL", "BAC", "CVX", "JPM", "MSFT", "XOM"]
FEW_STOCKS = {"stocks": "By name", "tickers": TICKERS, "from": "2011-09-01"}
FORMER_TABS = {
    "Links": ("Which links?", "strongest first"),
    "Inspect": ("Which links?", "strongest first"),
    "Matrix": ("Which links?", "Every pair, ordered by"),
    "Hubs": ("Which hubs and clusters?", "with the most links"),
    "Communities": ("Which hubs and clusters?", "The links alone form"),
    "Stability": ("How sure are the links?", "This cut keeps"),
    "Paths": ("Why this network?", "How links enter and grow"),
    "Choice of λ": ("Why this network?", "This is about the automatic network"),
    "Does nonlinearity help?": ("Why this network?", "A nat is"),
    "Download": ("Download", "This script fits the same network"),
}


def open_home(dataset=None, **parameters):
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=120)
    if dataset:
        app.session_state["uploaded_dataset"] = dataset
        app.query_params["data"] = "Your own files"
    app.query_params.update(parameters if dataset else FEW_STOCKS | parameters)
    return rerun(app)


def with_path(dataset=None, **parameters):
    """The page once the λ slider has its steps."""
    app = open_home(dataset, **parameters)
    for task, _ in app.session_state["behind"]:
        while not task.ask().wait(1):
            pass
    return rerun(app)


def rerun(target):
    app = target.run()
    assert not app.exception
    return app


def n_links(app):
    return int(re.match(r"\*\*([\d,]+) links?\*\*", app.main.markdown[1].value)[1].replace(",", ""))


def said(app):
    texts = (*app.markdown, *app.caption, *app.info, *app.warning)
    return re.sub(r"[\\\u2060]", "", " ".join(text.value for text in texts))


@pytest.fixture(scope="module")
def table():
    return load_stocks(TICKERS, "2011-09-01").table


@pytest.fixture(scope="module")
def odd():
    """No groups, markup for a name, a binary column and gaps."""
    values = np.random.default_rng(0).normal(size=(150, 4)).cumsum(axis=1)
    values[:, 3] = values[:, 3] > 0
    values[:7, 1] = np.nan
    return Dataset(pd.DataFrame(values, columns=["![x](y) $a$", "b", "c", "yes"]), "Odd")


def test_it_opens_on_the_librarys_automatic_network(table):
    app, expected = open_home(), adefgm.fit(table).edges()
    assert n_links(app) == len(expected) > 0
    pd.testing.assert_frame_equal(app.dataframe[0].value[expected.columns], expected)
    assert len(charts(app)) == 2


def test_an_address_with_a_penalty_between_the_steps_opens_the_nearest_one():
    step = with_path().select_slider("lam").options[2]
    assert open_home(lam=f"{1.02 * float(step):#.3g}").select_slider("lam").value == step


@pytest.mark.parametrize(
    ("address", "links_then"),
    [
        ({"stocks": "96 across the sectors", "lam": "0.627", "tab": "Hubs"}, 302),
        ({"lam": "0.492"}, 34),
        ({"lam": "0.303", "tab": "Download"}, 51),
        ({"lam": "0.386", "background": "false"}, 46),
    ],
)
def test_an_address_without_a_version_opens_on_the_network_that_it_showed(address, links_then):
    """The counts are those of the releases that wrote these addresses."""
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=120)
    app.query_params.update({"estimator": "Graphical lasso", "stocks": "By name", "compare": ""} | address)
    assert n_links(rerun(app)) == links_then
    again = AppTest.from_file(str(ROOT / "app.py"), default_timeout=120)
    again.query_params.update(app.query_params)
    assert again.query_params["v"] == "2" and n_links(rerun(again)) == links_then


@pytest.mark.parametrize("version", [{}, {"v": "2"}])
def test_a_later_addresss_penalty_is_fitted_as_it_is_with_the_background_out(table, version):
    steps = adefgm.fit_path(table, "glasso", background="auto").lambdas
    older = {f"{lam:#.3g}" for lam in adefgm.fit_path(table, "glasso").lambdas}  # these mean no background
    lam = next(lam for lam in map("{:#.3g}".format, (steps[8:-1] + steps[9:]) / 2) if lam not in older)
    app = open_home(estimator="Graphical lasso", lam=lam, **version)
    expected = adefgm.fit(table, "glasso", lam=float(lam), background="auto")
    np.testing.assert_allclose(sorted(app.dataframe[0].value["strength"]), sorted(expected.weights))
    assert rerun(app.selectbox("estimator").select("skeptic")).select_slider("lam").value == "Automatic"


@pytest.mark.parametrize(("step", "seed"), [(-1, 1), (1, 2)])
def test_a_step_from_automatic_before_the_path_is_there_goes_the_way_it_says(step, seed, monkeypatch):
    go_on, whole_path = Event(), Problem.path
    monkeypatch.setattr(Problem, "path", lambda *given: go_on.wait(60) and whole_path(*given))
    app = open_home(simulate("chain", "gaussian", p=12, n=150, seed=seed).dataset)
    automatic, slider = n_links(app), app.select_slider("lam")
    slider.set_value(slider.options[slider.options.index("Automatic") + step])
    Timer(0.3, go_on.set).start()
    slider = rerun(app).select_slider("lam")
    assert slider.options.index(slider.value) == slider.options.index("Automatic") + step
    assert (n_links(app) < automatic) == (step < 0)


def test_the_slider_shows_the_paths_networks_on_one_layout_and_resets(table):
    app, path = with_path(), adefgm.fit_path(table, adefgm.fit(table).settings)
    automatic, places = n_links(app), charts(app)[0]["data"][-1]["x"]
    labels = [label for label in app.select_slider("lam").options if label != "Automatic"]
    for step in (0, 2, 19):
        app = rerun(app.select_slider("lam").set_value(labels[step]))
        assert n_links(app) == path[step].n_edges
        assert charts(app)[0]["data"][-1]["x"] == places
    assert n_links(rerun(app.button("automatic").click())) == automatic


@pytest.mark.parametrize("former", FORMER_TABS)
def test_each_former_tab_opens_its_content_for_stocks_for_odd_data_and_without_links(former, odd):
    tab, words = FORMER_TABS[former]
    full = with_path(tab=former)
    assert words in said(full)
    sparsest = next(label for label in full.select_slider("lam").options if label != "Automatic")
    empty = open_home(**full.query_params | {"lam": sparsest})
    assert n_links(empty) == 0
    assert "No dependence" not in said(empty)
    for app in (full, empty, open_home(odd, tab=former)):
        assert [other.label for other in app.tabs if other.children] == [tab]


def test_a_failed_fit_is_no_finding_and_its_advice_names_the_controls(odd, monkeypatch):
    def fail(problem, progress):
        notes = ("It ran away. Raise λ or n_samples, or use the joint estimator.",)
        network = adefgm.fit(odd.table)
        return replace(keeping(network, network.weights < 0), converged=False, notes=notes)

    monkeypatch.setattr("adefgm.ui.fits.choose", fail)
    words = said(open_home(replace(odd, table=odd.table[1:])))
    assert "The fit stopped early" in words
    assert "It ran away. Raise Monte-Carlo draws" in words  # nothing lies to the left of no links
    assert "No dependence" not in words


@pytest.mark.parametrize("style", ["Sign", "Kind", "Stability", "Known graph"])
def test_each_link_style_changes_the_picture(odd, style):
    known = replace(odd, true_edges=(("b", "c"), ("b", "yes")))
    plain, styled = open_home(known), open_home(known, links=style)
    assert charts(styled)[0] != charts(plain)[0]
    assert "of the 2 known links" in said(styled)
    assert style != "Stability" or "stability" in styled.dataframe[0].value


def test_odd_data_gets_its_notes_and_its_names_stay_text(odd):
    name = odd.table.columns[0]
    app = open_home(odd, tab="Inspect", variable=name, link_to="b")
    assert "Add groups" in said(open_home(odd))
    assert "593 of 600 cells" in said(app)
    assert len(charts(app)) == 4
    assert any(escape_markdown(name) in text.value for text in app.markdown)
    assert not any(name in text.value for text in (*app.markdown, *app.caption))


def test_the_background_is_named_and_each_part_switches_for_the_path_and_the_rivals_too(monkeypatch):
    market = simulate("chain", "gaussian", p=24, n=400, background="factor")
    dataset, asked = replace(market.dataset, is_returns=True), []
    monkeypatch.setattr(fits, "prepare", lambda *given: asked.append(given[1]) or prepare(*given))
    app = open_home(dataset, nodes="Market")
    assert "after accounting for the market." in said(app)
    (colours,) = [
        trace["marker"]["color"] for trace in charts(app)[0]["data"] if "colorbar" in trace.get("marker", {})
    ]
    assert colours == pytest.approx(adefgm.fit(market.table).background.following.tolist())

    app = rerun(app.pills("parts").set_value([]))
    assert "due to chance" not in said(app)
    assert "taken as they are" in said(app) and app.query_params["background"] in ("false", ["false"])
    assert n_links(app) == adefgm.fit(market.table, background="none").n_edges > 30
    app = with_path(dataset, **app.query_params)
    denser = app.select_slider("lam").options[-1]
    app = rerun(app.select_slider("lam").set_value(denser))
    assert n_links(app) == adefgm.fit_path(market.table)[-1].n_edges
    assert {settings.background for settings in asked if settings.estimator == "glasso"} == {None, "none"}
    assert "accounting for the past" in said(open_home(dataset, background="false", parts="Time"))


def test_categories_are_nodes_or_adjusted_for_and_an_estimator_that_refuses_them_says_so():
    penguins = replace(
        load_penguins(), groups={"bill_length_mm": "bill", "bill_depth_mm": "bill", "sex": "other"}
    )
    app = open_home(data="Palmer penguins", links="Sign", variable="species", link_to="island")
    assert "No direction" in str(charts(app)[0]) and "some levels go together" in said(app)
    refused = open_home(penguins, estimator="Graphical lasso")
    assert "put the column under Adjust for" in said(refused) and not charts(refused)
    adjusted = rerun(refused.multiselect("adjust_for").set_value(["species", "island"]))
    assert "among 6 variables" in said(adjusted) and "species" not in adjusted.selectbox("find").options
    fits.fit_task(penguins, Settings("glasso")).ask().wait(60)
    assert "The curves leave out Graphical lasso" in said(open_home(penguins))


def test_the_librarys_notes_are_shown(odd):
    table = odd.table.assign(total=odd.table["b"] + odd.table["c"] + odd.table.iloc[:, 0])
    assert "Left out 'total'" in said(open_home(replace(odd, table=table)))


@pytest.mark.parametrize("by", ["probability", "stability"])
def test_one_control_filters_the_headline_picture_curves_table_and_downloads(by):
    dataset = simulate("chain", "gaussian", p=10, n=200, strength=0.6).dataset
    whole = adefgm.edge_stability(dataset.table, adefgm.fit(dataset.table))
    sure = whole.edges().query(f"{by} >= 0.9")
    assert 0 < len(sure) < whole.n_edges
    assert f"About {expected_false(whole):.0f} " in said(open_home(dataset))
    app = open_home(dataset, keep=f"By {by}", cut="0.9")
    while "Stability so far" in said(app):
        app = rerun(app)
    (links,) = [trace for trace in charts(app)[0]["data"] if trace.get("name") == "links"]
    assert n_links(app) == len(links["customdata"]) == len(sure)
    assert all("effect" in text and by in text for text in links["hovertext"])
    assert charts(app)[1]["data"][1]["x"] == [len(sure)]
    shown = app.dataframe[0].value
    assert {*zip(shown["source"], shown["target"], strict=True)} == {
        *zip(sure["source"], sure["target"], strict=True)
    }
    script = {}
    exec(
        next(
            code.value
            for code in open_home(dataset, keep=f"By {by}", cut="0.9", tab="Download").code
            if "import" in code.value
        ),
        script,
    )
    assert script["network"].n_edges == len(sure)


def test_the_download_tabs_command_repeats_a_filtered_step_of_the_slider(table, tmp_path, monkeypatch):
    app = with_path(keep="By probability", cut="0.9")
    lam = app.select_slider("lam").options[-1]
    whole, shown = (
        n_links(open_home(lam=lam)),
        rerun(app.select_slider("lam").set_value(lam)).dataframe[0].value,
    )
    assert 0 < len(shown) < whole
    methods, command, _ = open_home(keep="By probability", cut="0.9", lam=lam, tab="Download").code
    assert f"has {whole} links" in methods.value
    assert f"kept the {len(shown)} with a probability of at least 90%" in methods.value
    monkeypatch.chdir(tmp_path)
    table.to_csv("table.csv")
    shown.to_csv("edges.csv")
    main([*shlex.split(command.value)[1:], "--out", "again.csv"])
    np.testing.assert_allclose(pd.read_csv("again.csv")["effect"], shown["effect"], rtol=1e-3)


def test_hubs_give_centralities_on_request():
    app = open_home(tab="Hubs", centralities="true")
    assert any("case-dropping coefficient" in each.value for each in app.markdown)
    assert any("predictability_low" in each.value for each in app.dataframe)


def press(app, label):
    return rerun(next(button for button in app.button if button.label == label).click())


def test_the_first_screen_says_what_it_shows_and_an_example_starts_over():
    app = open_home(estimator="Graphical lasso", links="Sign")
    assert "directly related" in said(app) and "among the daily returns of 6 stocks" in said(app)
    assert "Market" in app.pills("parts").options and "false" not in said(app)
    app = with_path(**press(app, "Curved links").query_params)
    assert "estimator" not in app.query_params
    ours, theirs = map(int, re.findall(r"(?:include|lasso finds) (\d+) of the", said(app)))
    assert ours >= 9 and theirs <= 2  # of 10
    app = press(app, "Who leads whom")
    arrows = app.dataframe[0].value
    lead = arrows[arrows["source"] != arrows["target"]].iloc[0]
    assert lead["source"] in said(app) and lead["lag"] == 1 and "prediction, not cause" in said(app)
    app = press(app, "Penguins")
    assert "directly linked to body_mass_g" in said(app) and "Yahoo" not in said(app)


def test_a_name_can_be_found_again_after_close():
    app = rerun(open_home().selectbox("find").select("JPM"))
    app = rerun(press(app, "Close").selectbox("find").select("JPM"))
    assert app.selectbox("variable").value == "JPM"


def test_hubs_lead_to_who_matters_most():
    app = open_home(tab="Hubs")
    assert "Links are not importance" in said(app) and "links_high" in app.dataframe[0].value
    app = rerun(next(button for button in app.button if "matters most" in button.label).click())
    assert app.session_state["question"] == "Who matters most"


def test_unusable_data_is_one_sentence(odd):
    app = open_home(replace(odd, table=odd.table.head(5)))
    assert len(app.warning) == 1
    assert not charts(app)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_estimator_offers_its_own_options_and_no_others(name):
    def controls():
        import streamlit as st

        from adefgm.ui.model_controls import pick_settings

        st.session_state["settings"] = pick_settings()

    app = AppTest.from_function(controls, default_timeout=30)
    app.query_params.update(estimator=ESTIMATORS[name].title, normaliser="Monte Carlo")
    app = rerun(app)
    offered = {widget.key for widget in (*app.selectbox, *app.checkbox, *app.number_input)}
    assert offered - {"estimator", "select", "min_ratio", "fit_seed"} == set(ESTIMATORS[name].options) - {
        "size"
    }
    assert estimator_for(app.session_state["settings"]) is ESTIMATORS[name]


def test_settings_in_the_address_reach_the_fit(table):
    app = open_home(estimator=ESTIMATORS["nodewise"].title, basis="Fourier", fourier_size="4", select="EBIC")
    expected = adefgm.fit(table, estimator="nodewise", basis="fourier", size=4, select="ebic")
    np.testing.assert_allclose(app.dataframe[0].value["strength"], expected.weights)


def test_a_wide_tables_comparison_starts_with_its_most_strongly_linked_variables(monkeypatch):
    dataset, widths, go_on = simulate("chain", "gaussian", p=6, n=150).dataset, [], Event()

    def compare(table, **options):
        widths.append(table.shape[1])
        assert len(widths) == 1 or go_on.wait(60)
        return adefgm.compare_nonlinearity(table, **options)

    monkeypatch.setattr("adefgm.ui.network.tabs.FIRST_LOOK", 2)
    monkeypatch.setattr("adefgm.ui.network.tabs.compare_nonlinearity", compare)
    app = open_home(dataset, tab="Does nonlinearity help?")
    assert "A first look, at the 2 " in said(app)
    go_on.set()
    while "A first look" in said(app):
        app = rerun(app)
    assert widths == [2, 6] and "A nat is" in said(app)
