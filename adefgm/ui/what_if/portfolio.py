"""A portfolio under the shock: its weights, its risk and each holding's part."""

import streamlit as st

from adefgm.datasets.cells import File, as_text
from adefgm.errors import DataError
from adefgm.explore.portfolio import read_weights
from adefgm.explore.shock import Shock
from adefgm.plots.what_if import portfolio_figure
from adefgm.table.checking import MAX_COLUMNS
from adefgm.ui.address import choose, setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.text import escape_markdown
from adefgm.ui.what_if.subject import signed


def show_portfolio(result: Shock, names: list[str]) -> None:
    """`result` is in percent, and `names` are the stocks that can be weighed."""
    left, right = st.columns([3, 2])
    with left:
        text = setting(
            st.text_area,
            "Holdings",
            "",
            height=68,
            key="portfolio",
            placeholder=f"Equal parts of all {len(names):,}. Or type: {names[0]} 60, {names[-1]} 40",
            help="Names with percentages, shares or amounts of money, typed or pasted from a sheet. "
            "A negative amount is a short position. The holdings become part of this page's address.",
        )
    right.file_uploader(
        "Or a file of names and amounts", max_upload_size=1, key="weights_file", on_change=_take_file
    )
    try:
        if problem := st.session_state.pop("weights_problem", None):
            raise problem
        weights = read_weights(text, names) if text.strip() else dict.fromkeys(names, 1 / len(names))
    except DataError as error:
        st.warning(escape_markdown(str(error)))
        return
    portfolio = result.portfolio(weights, log=False)
    expected, beta, low, high = map(
        signed, (portfolio.expected, portfolio.beta_estimate, portfolio.low, portfolio.high)
    )
    figures = {
        "Expected move": (expected, "The mean of the model's outcomes."),
        "Beta estimate": (beta, "A plain regression on what is held, over past days."),
        "80% range": (f"{low} to {high}", "From the 10% to the 90% point."),
        "Value at risk, 5%": (_loss(portfolio.value_at_risk), "One outcome in twenty loses more than this."),
        "Expected shortfall": (_loss(portfolio.expected_shortfall), "The mean loss of that worst twentieth."),
    }
    for place, (label, (value, meaning)) in zip(st.columns([2, 2, 3.4, 2, 2]), figures.items(), strict=True):
        place.metric(label, value, help=meaning)
    left, right = st.columns(2)
    with left:
        show_figure(portfolio_figure(portfolio), "portfolio_moves", alt="The portfolio's outcomes")
    with right:
        holdings = portfolio.holdings.assign(weight=100 * portfolio.holdings["weight"])
        show_table(holdings.reset_index(), height=min(280, 38 + 35 * len(holdings)))
        st.caption(
            "In percent. Contributions add up to the expected move, and shortfalls to the expected shortfall."
        )


def _loss(percent: float) -> str:
    return signed(percent).removeprefix("+")


def _take_file() -> None:
    """The file's cells go into the text box, where they can be checked and edited."""
    if upload := st.session_state["weights_file"]:
        try:
            cells = as_text(File(upload.name, upload.getvalue()), None, MAX_COLUMNS)[0]
            choose(portfolio="\n".join(" ".join(row) for row in cells.to_numpy()))
        except DataError as error:
            st.session_state["weights_problem"] = error
