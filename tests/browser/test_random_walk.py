"""A seeded walk over every page's controls meets no exception, and the address always gives the screen.

For a longer shake: WALK_STEPS=40 WALK_SEED=1 make test ARGS="-k random_walk"
"""

import os
import random

import pytest
from browser.driving import click_in_view, screen, visit, wait_idle

N_STEPS = int(os.environ.get("WALK_STEPS", "3"))
SEED = os.environ.get("WALK_SEED", "0")
BY_NAME = "stocks=By+name&tickers=BAC&tickers=JPM"
STARTS = {
    "two stocks": f"/?{BY_NAME}&from=2012-01-03",
    "ten days": f"/?{BY_NAME}&tickers=CVX&tickers=XOM&from=2012-08-28",
    "what if": f"/what_if?{BY_NAME}&tickers=CVX&tickers=XOM&tickers=KO&from=2011-09-01",
    "what if, two stocks and ten days": f"/what_if?{BY_NAME}&from=2012-08-28",
    "simulation": "/simulation?p=8&n=60",
    "lessons": "/lessons",
    "paper": "/paper",
}
# Another table would only be larger, or come from Yahoo; the paper's live rerun takes minutes.
CONTROLS = {
    "menu": ":is([data-testid=stSelectbox], [data-testid=stMultiSelect]) [role=combobox]"
    ":not(.st-key-data *, .st-key-stocks *, .st-key-panel *)",
    "slider": "[data-testid=stSlider] :is([role=slider], input[type=range])",
    "button": "[role=tab], [data-testid=stButtonGroup] button, [data-testid=stRadio] [role=radiogroup] label,"
    " [data-testid=stCheckbox] label, [data-testid=stExpander] details:not([open]) summary,"
    " [data-testid^=stNumberInputStep]:enabled",
}


def move_something(page, rng):
    found = [
        (kind, control)
        for kind, selector in CONTROLS.items()
        for control in page.locator(selector).filter(visible=True).all()
    ]
    kind, control = rng.choice(found)
    if kind == "slider":
        control.press(rng.choice(["Home", "End", "ArrowLeft", "ArrowRight"]))
        return
    click_in_view(control)
    if kind == "menu":
        page.get_by_role("listbox").wait_for()
        if options := page.get_by_role("option").filter(has_not_text="Select all").all():
            rng.choice(options[:8]).click()
        page.keyboard.press("Escape")


@pytest.mark.parametrize("start", STARTS)
def test_after_every_step_a_new_visitor_at_the_address_sees_the_same(start, open_browser):
    rng, page, fresh = random.Random(SEED + start), open_browser(), open_browser()
    visit(page, STARTS[start])
    for _ in range(N_STEPS):
        move_something(page, rng)
        wait_idle(page)
        visit(fresh, page.url)
        assert screen(fresh) == screen(page), page.url
