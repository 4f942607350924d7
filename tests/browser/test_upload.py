"""A visitor's own file, from upload to download."""

import runpy

import numpy as np
import pandas as pd
from browser.driving import choose, visit, wait_idle
from playwright.sync_api import expect

from adefgm.datasets import load_stocks
from adefgm.root import ROOT

OWN_FILES = "/?data=Your+own+files"
PRICES = np.exp(load_stocks(["JPM", "BAC", "XOM", "CVX", "KO", "PEP"], end="2008-12-31").table.cumsum())


def upload(page, file):
    visit(page, OWN_FILES)
    page.get_by_role("button", name="Upload files").click()
    page.get_by_role("dialog").locator("input[type=file]").first.set_input_files(file)


def accept(page):
    page.get_by_role("button", name="Use this table").click()
    page.get_by_role("dialog").wait_for(state="hidden")
    wait_idle(page)


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("button", name=label).first.click()
    return started.value.path()


def go_to(page, title):
    page.get_by_role("link", name=title).first.click()
    wait_idle(page)


def test_an_upload_is_fitted_and_the_script_gives_the_downloaded_edges(open_browser, tmp_path, monkeypatch):
    page = open_browser()
    PRICES[::-1].to_csv(tmp_path / "secret.csv", sep=";", decimal=",")
    upload(page, tmp_path / "secret.csv")
    page.get_by_text("rows of prices in 6 columns").wait_for()
    page.get_by_text("Correct the reading").click()
    page.get_by_role("spinbutton", name="Keep the most variable").fill("5")
    page.keyboard.press("Enter")
    page.get_by_text("Kept the 5 most variable").wait_for()
    accept(page)

    go_to(page, "Lessons")
    go_to(page, "Network")
    page.get_by_role("tab", name="Download").click()
    wait_idle(page)
    edges = pd.read_csv(download(page, "Links (CSV)"))
    monkeypatch.chdir(tmp_path)
    network = runpy.run_path(str(download(page, "Python script")))["network"]
    assert len(network.names) == 5
    assert network.n_edges > 0
    pd.testing.assert_frame_equal(
        edges[network.edges().columns], network.edges(), atol=1e-4, check_dtype=False
    )

    # The fixture fails this test if the report asks anything of another machine.
    reader = open_browser()
    reader.set_content(download(page, "Report (HTML)").read_text(encoding="utf-8"))
    reader.locator(".main-svg").first.wait_for()

    stranger = open_browser()
    visit(stranger, page.url)
    expect(stranger.get_by_role("button", name="Upload files")).to_be_visible()
    assert "secret" not in stranger.inner_text("body")


def test_an_ambiguous_file_gets_a_question(page, tmp_path):
    PRICES.head(12).set_axis(pd.date_range("2020", periods=12, freq="MS")).to_csv(
        tmp_path / "monthly.csv", date_format="%d/%m/%Y"
    )
    upload(page, tmp_path / "monthly.csv")
    page.get_by_role("button", name="day-first").click()
    page.get_by_text("from 2020-01-01 to 2020-12-01").wait_for()
    expect(page.get_by_role("button", name="Use this table")).to_be_enabled()


def test_a_wrong_reading_can_be_corrected_and_the_groups_outlast_the_prices(page, tmp_path):
    (tmp_path / "groups.csv").write_text("ticker,sector,city\nJPM,Banks,New York\nXOM,Oil,Irving\n")
    PRICES.to_csv(tmp_path / "new.csv")
    PRICES.assign(due=PRICES.index).set_axis(["2008-01-02"] * len(PRICES)).to_csv(tmp_path / "old.csv")
    upload(page, [tmp_path / "groups.csv", tmp_path / "old.csv"])
    page.get_by_text("from 2008-01-02 to 2008-01-02").wait_for()
    page.get_by_text("Correct the reading").click()
    wait_idle(page, quiet_ms=1000)  # A menu that opens while the section unfolds is closed again.
    choose(page, "Date column", "due")
    page.get_by_text("Groups come from 'sector' in groups.csv").wait_for()
    choose(page, "Column of groups", "city")

    page.get_by_role("dialog").locator("input[type=file]").first.set_input_files(tmp_path / "new.csv")
    expect(page.get_by_role("button", name="old.csv")).to_have_count(0, timeout=60_000)
    wait_idle(page)
    page.get_by_text("Groups come from 'city' in groups.csv").wait_for()
    page.get_by_role("button", name="groups.csv").first.click()
    page.get_by_text("Sectors come from the bundled list").wait_for()


def test_a_kind_is_changed_in_the_table_of_columns(page):
    upload(page, ROOT / "tests/datasets/awkward/survey_numeric_id.csv")
    page.get_by_text("Nominal columns: 'smoker'").wait_for()
    wait_idle(page)
    kinds = page.get_by_test_id("stDataFrame").last
    kinds.click(position={"x": 20, "y": 78})  # The second row, which is the country.
    for key in ("ArrowRight", "Enter"):
        page.wait_for_timeout(300)
        page.keyboard.press(key)
    page.get_by_role("option", name="nominal").click()
    page.get_by_text("Nominal columns: 'country', 'smoker'").wait_for()


def test_the_choice_of_stocks_survives_a_page_change_and_a_reload(page):
    visit(page, "/?stocks=By+sector&sectors=Telecommunications+Services&to=2008-12-31")
    choose(page, "Data", "Your own files")
    go_to(page, "Lessons")
    go_to(page, "Network")
    choose(page, "Data", "S&P 500 stocks")
    page.reload()
    wait_idle(page)
    assert "returns of 6 stocks" in page.inner_text("body")
    assert "to=2008-12-31" in page.url
