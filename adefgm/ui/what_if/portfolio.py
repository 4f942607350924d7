"""A portfolio under the shock: its weights, its risk and each holding's part."""

from collections.abc import Callable, Iterable

import streamlit as st

from adefgm.datasets.cells import File
from adefgm.errors import DataError
from adefgm.explore.holdings import UNITS, holdings_text, read_holdings
from adefgm.explore.shock import Shock
from adefgm.plots.what_if import portfolio_figure
from adefgm.ui.address import choose, setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.text import escape_markdown
from adefgm.ui.what_if.subject import signed


def show_portfolio(answer: Callable[[Iterable[str]], Shock], names: list[str], usual: list[str]) -> None:
    """`answer` gives the shock, in percent, to any of the stocks `names`. `usual` are held by default."""
    try:
        weights = _pick_weights(names, usual)
    except DataError as error:
        st.warning(escape_markdown(str(error)))
        return
    portfolio = answer(weights).portfolio(weights, log=False)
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
    with st.container(horizontal=True, gap="medium", key="risk"):
        for label, (value, meaning) in figures.items():
            st.metric(label, value, help=meaning, width="content")
    left, right = st.columns(2)
    with left:
        show_figure(portfolio_figure(portfolio), "portfolio_moves", alt="The portfolio's outcomes")
    with right:
        holdings = portfolio.holdings.assign(weight=100 * portfolio.holdings["weight"])
        show_table(holdings.reset_index(), height=min(280, 38 + 35 * len(holdings)))
        st.caption(
            "In percent. Contributions add up to the expected move, and shortfalls to the expected shortfall."
        )


def _pick_weights(names: list[str], usual: list[str]) -> dict[str, float]:
    left, right = st.columns([3, 2])
    text = setting(
        left.text_area,
        "Holdings",
        "",
        height=68,
        key="portfolio",
        placeholder=f"Equal parts of all {len(usual):,}. Or type: {usual[0]} 60%, {usual[-1]} 30%, cash 10%",
        help=f"Tickers with percentages, money, or shares and prices ({usual[0]} 10 @ 200), typed or pasted "
        "from a sheet. A negative amount is a short position. Holdings become part of the page's address.",
        on_change=lambda _: choose(amounts=None),
    )
    label = "Or a file, such as a broker's export"
    right.file_uploader(label, max_upload_size=1, key="weights_file", on_change=_take_file, args=[names])
    if problem := st.session_state.pop("weights_problem", None):
        raise problem
    if not text.strip():
        return dict.fromkeys(usual, 1 / len(usual))
    holdings = read_holdings(text, names)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        unit = setting(
            st.selectbox, "The amounts are", UNITS, UNITS.index(holdings.unit), key="amounts", width=180
        )
        weights, reading = holdings.weights(unit)
        st.markdown(reading, width="stretch")
    return weights


def _loss(percent: float) -> str:
    return signed(percent).removeprefix("+")


def _take_file(names: list[str]) -> None:
    """The file's holdings go into the text box, where they can be checked and edited."""
    if upload := st.session_state["weights_file"]:
        try:
            choose(portfolio=holdings_text(File(upload.name, upload.getvalue()), names), amounts=None)
        except DataError as error:
            st.session_state["weights_problem"] = error
