"""A seeded walk over every page's controls, by a visitor who never waits and has a slow connection.

No step ends on an error or a blank page, and each burst of steps settles on what a fresh visitor sees at its
address. For 300 steps: WALK_STEPS=60 WALK_SEED=1 make test ARGS="-k random_walk"
"""

import os
import random
import re

import pytest
from browser.driving import add_delay, screen, visit, wait_idle
from playwright.sync_api import Error

N_STEPS = int(os.environ.get("WALK_STEPS", "5"))
SEED = os.environ.get("WALK_SEED", "0")
BURST = 5
REACH_MS = 4000
"""A control that has gone by then is given up."""
# Every start carries small tables for all the pages, since the walk goes from page to page.
SMALL = "v=2&p=8&n=60&stocks=By+name&tickers=BAC&tickers=JPM"
FIVE = f"{SMALL}&tickers=CVX&tickers=XOM&tickers=KO&from=2011-09-01"
STARTS = {
    "network": f"/?{FIVE}",
    "two stocks and ten days": f"/?{SMALL}&from=2012-08-28",
    "what if": f"/what_if?{FIVE}",
    "simulation": f"/simulation?{FIVE}",
    "lessons and paper": f"/{random.Random(SEED).choice(['lessons', 'paper'])}?{FIVE}",
}
# Left out: what asks Yahoo, saves a file, or only takes minutes.
SLOW = re.compile(
    r"Select all|^All \d|across the sectors|^Stocks$|joint|Rerun it now|Browse|Upload|Download "
)
CONTROLS = {
    "menu": ":is([data-testid=stSelectbox], [data-testid=stMultiSelect]) [role=combobox]"
    ":not(.st-key-yahoo_preset *)",
    "slider": "[data-testid=stSlider] :is([role=slider], input[type=range])",
    "date": "[data-testid=stDateInput] [role=spinbutton]",
    "button": "[role=tab], [data-testid=stButtonGroup] button, [data-testid=stRadio] [role=radiogroup] label,"
    " [data-testid=stCheckbox] label, [data-testid=stExpander] details:not([open]) summary,"
    " [data-testid^=stNumberInputStep]:enabled, [data-testid=stButton] button:enabled",
    "picture": ".st-key-network .point",
    "page": "[data-testid=stTopNavLink]",
}
KEYS = {"slider": ["Home", "End", "ArrowLeft", "ArrowRight"], "date": ["ArrowUp", "ArrowDown"]}
WEIGHTS = {"menu": 6, "slider": 2, "date": 1, "button": 8, "picture": 1, "page": 1}
_TROUBLE = """() => document.querySelector('[data-testid=stException]')?.innerText
    || document.body.innerText.match(/Bad message format.*|Bad delta path.*/s)?.[0]
    || (document.querySelector('[data-testid=stMain]') ? '' : 'The page is blank.')"""


def move_something(page, rng):
    """Returns what was done, or None if the control went away under the hand."""
    found = {kind: page.locator(CONTROLS[kind]).filter(visible=True, has_not_text=SLOW) for kind in CONTROLS}
    counts = {kind: controls.count() for kind, controls in found.items()}
    (kind,) = rng.choices(list(counts), [WEIGHTS[kind] * bool(counts[kind]) for kind in counts])
    try:
        return use(kind, found[kind].nth(int(rng.random() * counts[kind])), rng)
    except Error:
        return None
    finally:
        page.keyboard.press("Escape")


def use(kind, control, rng):
    page, reach = control.page, {"timeout": REACH_MS}
    name = control.evaluate(
        "c => (c.scrollIntoView({block: 'center'}), c.ariaLabel || c.textContent)", **reach
    )
    if kind in KEYS:
        control.press(key := rng.choice(KEYS[kind]), **reach)
        page.keyboard.press("Enter")
        return f"{name}: {key}"
    control.click(force=kind == "picture", **reach)
    if kind != "menu":
        return f"{kind} {name}"
    options = page.get_by_role("option").filter(has_not_text=SLOW)
    options.first.wait_for(**reach)
    option = options.nth(int(rng.random() * min(options.count(), 8)))
    name += f": {option.inner_text(**reach)}"
    option.click(**reach)
    return name


@pytest.mark.parametrize("start", STARTS)
def test_a_visitor_who_never_waits_meets_no_error_and_ends_on_what_the_address_shows(start, open_browser):
    rng, page, fresh, steps, errors = random.Random(SEED + start), open_browser(), open_browser(), [], []
    add_delay(page)
    page.on("pageerror", lambda error: errors.append(error.message))
    visit(page, STARTS[start])
    for step in range(1, N_STEPS + 1):
        steps.append(next(filter(None, (move_something(page, rng) for _ in range(10)))))
        assert not (page.evaluate(_TROUBLE) or errors), (page.url, steps[-BURST:], errors)
        if step % BURST == 0 or step == N_STEPS:
            wait_idle(page, quiet_ms=1200)
            visit(fresh, page.url)
            assert screen(fresh) == screen(page), (page.url, steps[-BURST:])
            print(*steps[-BURST:], page.url, sep="\n")
