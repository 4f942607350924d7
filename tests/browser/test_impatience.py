"""Controls used while a fit is running, over a slow connection."""

import re

from browser.driving import add_delay, click_in_view, screen, visit, wait_idle
from playwright.sync_api import expect

SECTORS = "/?v=2&stocks=By+sector&sectors=Energy&from=2010-01-0"


def open_while_the_path_is_fitted(page, address):
    add_delay(page)
    page.goto(address)
    page.locator(".st-key-behind [data-testid=stProgress]").wait_for()


def pick(page, label, option):
    click_in_view(page.get_by_role("combobox", name=re.compile(f"{label}$")))
    page.get_by_role("option", name=option, exact=True).click()


def test_changes_made_during_a_refit_all_count(page, open_browser):
    open_while_the_path_is_fitted(page, SECTORS + "5")
    parts = page.locator(".st-key-parts")
    parts.get_by_text("Repeats").wait_for()
    lit = parts.locator("[aria-pressed=true]").all_inner_texts
    before = set(lit())
    parts.get_by_text("Repeats").click()
    parts.get_by_text("Volatility").click()
    pick(page, "Estimator", "Graphical lasso")
    wait_idle(page, quiet_ms=1200)
    assert set(lit()) ^ before == {"Repeats", "Volatility"}
    assert "background=false" in page.url and "estimator=Graphical" in page.url
    visit(fresh := open_browser(), page.url)
    assert screen(fresh) == screen(page)


def test_a_source_without_a_table_can_be_chosen_while_the_bar_runs(page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error.message))
    open_while_the_path_is_fitted(page, SECTORS + "6")
    pick(page, "Data", "Yahoo Finance")
    page.get_by_text("Type at least two tickers").wait_for()
    wait_idle(page, quiet_ms=1500)
    expect(page.get_by_test_id("stAlert")).to_contain_text("Type at least two tickers")
    assert not errors


def test_the_address_follows_a_switch_that_is_flipped_faster_than_it_is_written(page):
    add_delay(page, 400)
    visit(page, "/?v=2&data=Yahoo+Finance")
    switch = page.get_by_text("Weekly returns")
    switch.click()
    page.wait_for_url(re.compile("weekly=true"))
    switch.click()
    switch.click()
    page.wait_for_timeout(1000)
    wait_idle(page, quiet_ms=1500)
    assert screen(page)["switches"] == [True] and "weekly=true" in page.url
