"""The network picture under a mouse and a finger."""

import re
from itertools import combinations

import numpy as np
import pytest
from browser.driving import choose, move_lambda, visit, wait_idle
from playwright.sync_api import expect

from adefgm.datasets import stock_directory

_GEOMETRY = """chart => {
    const box = chart.getBoundingClientRect(), {xaxis, yaxis} = chart._fullLayout;
    const all = chart._fullData.at(-1);
    return Object.fromEntries(all.meta.texts.map((text, node) => [text.replace(/<.?b>/g, ''), [
        box.x + xaxis._offset + xaxis.l2p(all.x[node]), box.y + yaxis._offset + yaxis.l2p(all.y[node])]]));
}"""
_NAMES = """texts => texts.filter(text => text.textContent.trim()).map(text => {
    const {left, right, top, bottom, height} = text.getBoundingClientRect();
    return [left, right, top + height / 6, bottom - height / 6];  // without the line spacing
})"""


def chart(page):
    return page.locator(".st-key-network .js-plotly-plot")


def places(page):
    return {name: np.array(place) for name, place in chart(page).evaluate(_GEOMETRY).items()}


def window(page):
    return chart(page).evaluate("chart => [...chart.layout.xaxis.range, ...chart.layout.yaxis.range]")


def shown_names(page):
    """Fails if two overlap."""
    texts = chart(page).locator(".textpoint text")
    boxes = texts.evaluate_all(_NAMES)
    for one, other in combinations(boxes, 2):
        assert min(one[1], other[1]) <= max(one[0], other[0]) or min(one[3], other[3]) <= max(
            one[2], other[2]
        )
    return set(texts.all_text_contents()) - {" "}


def opened(page):
    return {box.input_value() for box in page.locator(".st-key-opened").get_by_role("combobox").all()} - {""}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()
    wait_idle(page)


def test_it_grows_with_the_window_and_names_never_collide(page):
    page.set_viewport_size({"width": 800, "height": 600})
    visit(page)
    small, at_first = chart(page).bounding_box()["height"], shown_names(page)
    assert len(at_first) < 96
    press(page, "Zoom in")
    assert shown_names(page) - at_first
    press(page, "Fit")
    page.set_viewport_size({"width": 1920, "height": 1080})
    wait_idle(page)
    assert chart(page).bounding_box()["height"] > 750 > 450 > small
    assert len(shown_names(page)) > 90


def test_find_zooms_and_inspects_and_each_link_opens_itself(page):
    visit(page)
    whole = window(page)
    page.locator(".st-key-find").get_by_role("combobox").fill("JPM")
    page.get_by_role("option").first.click()
    wait_idle(page)
    assert opened(page) == {"JPM"}
    zoomed, at = window(page), places(page)
    assert zoomed[1] - zoomed[0] < whole[1] - whole[0]

    degree = len(chart(page).evaluate("chart => chart.data.at(-1).meta.lit.filter(Boolean)")) - 1
    assert len(shown_names(page)) >= degree + 1
    page.mouse.move(*at["JPM"])
    expect(page.locator(".st-key-network .tip")).to_contain_text(f"{degree} links")
    expect(page.locator(".st-key-network .lights line")).to_have_count(degree)
    for other in ("BAC", "WFC", "BAC"):
        page.mouse.click(*(0.45 * at["JPM"] + 0.55 * at[other]))
        page.wait_for_url(re.compile(f"link_to={other}"))
        wait_idle(page)
        assert opened(page) == {"JPM", other}
        expect(page.locator(".st-key-side").get_by_test_id("stPlotlyChart")).to_have_count(3)
    page.mouse.click(*at["WFC"])
    page.wait_for_url(re.compile("variable=WFC"))
    assert window(page) == zoomed
    for _ in range(4):
        press(page, "Zoom in")
    assert places(page)["WFC"] == pytest.approx(at["WFC"], abs=25)


def test_the_zoom_and_the_tables_sort_outlive_the_details_and_a_move_of_lambda(page):
    visit(page, "/?stocks=By+name")
    press(page, "Zoom in")
    zoomed, table = window(page), page.locator(".st-key-edges canvas").first
    expect(page.get_by_label("Download as CSV")).to_be_hidden()

    def click_table(x, y):
        table.scroll_into_view_if_needed()
        page.wait_for_timeout(600)  # for the page to stop scrolling
        table.hover(position={"x": x, "y": y}, force=True)
        page.wait_for_timeout(100)
        table.click(position={"x": x, "y": y}, force=True)
        wait_idle(page)

    click_table(100, 15)  # sorts by the first name
    assert not opened(page)
    for _ in range(2):
        click_table(45, 50)
        assert "AAPL" in opened(page)
        press(page, "Close")
        assert not opened(page)
    table.focus()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
        page.wait_for_timeout(400)  # for the table to mark the cell
    page.wait_for_url(re.compile("link_to="))
    move_lambda(page, "ArrowLeft")
    choose(page, "Links show", "Sign")
    assert window(page) == zoomed


def test_on_a_phone_one_tap_opens_a_link(open_browser):
    phone = open_browser(viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    visit(phone, "/?stocks=By+name")
    if (close := phone.get_by_test_id("stSidebarCollapseButton")).is_visible():
        close.tap()
        wait_idle(phone)
    expect(phone.locator(".modebar").filter(visible=True)).to_have_count(0)
    at = places(phone)
    phone.touchscreen.tap(*(at["KO"] + at["PEP"]) / 2)
    phone.wait_for_url(re.compile("link_to="))
    wait_idle(phone)
    assert opened(phone) == {"KO", "PEP"}
    expect(phone.locator(".st-key-opened")).to_be_in_viewport()

    figure = phone.locator(".st-key-edge-0 .js-plotly-plot")
    figure.evaluate("figure => figure.scrollIntoView({block: 'center'})")
    phone.wait_for_timeout(500)
    box, finger = figure.bounding_box(), phone.context.new_cdp_session(phone)
    for kind, rise in [("touchStart", 0), *(("touchMove", 15 * step) for step in range(1, 8))]:
        point = {"x": box["x"] + 200 + rise / 5, "y": box["y"] + box["height"] / 2 - rise}
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    wait_idle(phone)
    assert figure.bounding_box()["y"] < box["y"] - 50

    choose(phone, "Find", "BAC · " + stock_directory()["company"]["BAC"])
    expect(chart(phone)).to_be_in_viewport(ratio=0.8)
