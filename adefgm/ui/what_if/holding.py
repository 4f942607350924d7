"""The shock: hold some variables fixed and see what the others do."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from adefgm.datasets import Dataset
from adefgm.errors import DataError
from adefgm.explore.given import levels_of, with_baskets
from adefgm.explore.importance import telling_value
from adefgm.explore.shock import Shock, known_rows, shock, value_text
from adefgm.explore.summary import nouns
from adefgm.plots.effects import effect_names, effects_figure
from adefgm.plots.what_if import outcome_figure, parts_figure
from adefgm.results import Result
from adefgm.settings import Settings
from adefgm.ui.address import pick_view, setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.data.picker import market_of
from adefgm.ui.text import escape_markdown
from adefgm.ui.what_if.portfolio import show_portfolio
from adefgm.ui.what_if.subject import Moves, Subject, show_headline, signed

MOST_HELD = 3
N_SHOWN = 10
FAMILIAR = "JPM"
MARKET = "The market"
MOVE = "Price move (%)"


def hold_fixed(subject: Subject) -> None:
    subject, borrowed = subject.with_model()
    dataset, network, moves = subject.dataset, subject.network, Moves.of(subject.dataset)
    rows, market = known_rows(dataset.table, network), market_of(dataset)
    drawn = list(rows[list(network.names)].select_dtypes("number")) if moves else []
    stocks = (
        drawn if market is dataset else list(market.table.columns.drop(list(subject.settings.adjust_for)))
    )
    baskets = _baskets(market, stocks)
    given, as_of = _pick_shock(dataset, market, network, rows, baskets, moves)
    baskets = {name: baskets[name] for name in given if name in baskets}

    def answer(holdings: Iterable[str] = ()) -> Shock:
        """From the whole market's model, if the shock or the holdings reach beyond the stocks on show."""
        reached = {*holdings, *chain(*baskets.values())}
        asked = subject
        if not reached <= set(drawn):
            asked = replace(subject.with_estimator(Settings.estimator), dataset=market)
        log = bool(moves and moves.log)
        result = asked.task(
            ("shock", as_of, log, *given.items()),
            lambda table, network, _: shock(table, network, given, as_of=as_of, baskets=baskets, log=log),
            "Drawing outcomes",
        ).wait()
        return result.converted(moves.shown) if moves else result

    result = answer()
    if result.unseen:
        both = " and ".join(_doing(name, result.values[name], False) for name in result.unseen)
        show_headline(f"**The data cannot say:** there is no row in which {both}. Choose other levels.")
        return
    effects = result.largest(same_units=bool(moves))
    effects = effects[effects.index.isin(rows.columns)] if set(drawn) - set(given) else effects

    show_headline(_sentence(result, effects, bool(moves)))
    effects = effects.drop(columns=["shifted", "rescaled"])
    if result.extrapolated:
        names = " and ".join(map(_called, result.extrapolated))
        st.caption(f":orange-badge[Extrapolation] The data never go so far for {names}. This extends a line.")
    views = ["Largest moves", "On the network", *["A portfolio"] * bool(moves)]
    tabs = setting(st.tabs, views, key="shock_view")
    for view, tab in zip(views, tabs, strict=True):
        with tab:
            if tab.open and view == "Largest moves":
                _show_largest(result, effects, MOVE if moves else None)
            elif tab.open and view == "On the network":
                _show_routes(subject, result, effects, bool(moves))
            elif tab.open:
                show_portfolio(answer, stocks, stocks if baskets else drawn)
    notes = borrowed + _about_market(len(stocks), market is dataset) * (MARKET in given)
    st.caption(_caption(result, notes, bool(moves)))
    with st.expander(f"All {len(effects):,} {nouns(dataset)[0]}"):
        shares = " A category's numbers are the share of the level named." if "level" in effects else ""
        st.caption(
            "Effect is the shift of the mean in usual standard deviations; spread is the standard deviation "
            f"over the usual one. Low and high are the 10% and 90% points.{shares}"
        )
        show_table(effects.astype({"level": "string"} if shares else {}).reset_index())


def _baskets(dataset: Dataset, stocks: list[str]) -> dict[str, dict[str, float]]:
    """The market and each sector, as equal parts of their stocks."""
    sectors = pd.Index(stocks).groupby([dataset.groups.get(name) for name in stocks])
    members = {MARKET: stocks} | {name: some for name, some in sectors.items() if len(some) < len(stocks)}
    return {
        basket: dict.fromkeys(names, 1 / len(names))
        for basket, names in members.items()
        if len(names) > 1 and basket not in dataset.table
    }


def _pick_shock(
    dataset: Dataset,
    market: Dataset,
    network: Result,
    rows: pd.DataFrame,
    baskets: dict[str, Any],
    moves: Moves | None,
) -> tuple[dict[str, Any], date | None]:
    """The held values in the table's units, and the date."""
    busiest = network.names[network.adjacency.sum(axis=1).argmax()]
    others = [name for name in dataset.table.select_dtypes("number") if name not in rows]
    adjusted = [] if moves else list(rows.columns.drop(list(network.names)))
    with st.container(horizontal=True):
        names = setting(
            st.multiselect,
            "Hold fixed",
            [*baskets, *network.names, *adjusted, *others],
            [FAMILIAR if FAMILIAR in network.names else busiest],
            max_selections=MOST_HELD,
            key="hold",
            width=340,
            help=f"Up to {MOST_HELD} to set by hand. The model answers for all the others."
            + " The market and each sector are equal parts of their stocks." * bool(baskets),
        )
        places = [st.container(width=170) for _ in names]
        as_of = _pick_date(rows.index, network)
    held = {name: baskets[name] for name in names if name in baskets}
    rows = rows.assign(**{name: dataset.table[name] for name in names if name in others})
    sums = with_baskets(rows if market is dataset else market.table, held, bool(moves and moves.log))
    memory = network.background.memory if network.background else None
    given = {}
    for name, place in zip(names, places, strict=True):
        with place:
            column = (sums if name in held else rows)[name]
            if moves and column.dtype != "category":
                given[name] = _pick_move(moves.shown(column), moves)
            else:
                given[name] = _pick_value(column, as_of if memory else None)
    return given, as_of


def _pick_date(index: pd.Index, network: Result) -> date | None:
    dated = isinstance(index, pd.DatetimeIndex) and index.is_unique and not index.hasnans
    if not (dated and network.background and network.background.timed):
        return None
    meaning = (
        "After a date, the answer uses the volatility and betas of that time. Any day mixes calm times "
        "with storms, as far as each makes the shock likely."
    )
    choices = {"After a date": True, "Any day": False}
    if not pick_view("When", choices, "when", help=meaning, label_visibility="visible"):
        return None
    first, last = index.min().date(), index.max().date()
    as_of: date = setting(
        st.date_input, "As of", last, first, last, format="YYYY-MM-DD", key="as_of", width=130
    )
    return as_of


def _pick_move(percent: pd.Series, moves: Moves) -> float:
    move = _number(percent, "moves by (%)", float(f"{percent.quantile(0.02):.1g}"), percent.std(), "%")
    if move <= -100:
        raise DataError(f"'{percent.name}' cannot fall by 100% or more. Use a smaller fall.")
    return moves.meant(move)


def _pick_value(column: pd.Series, as_of: date | None) -> Any:
    """With `as_of`, the default is a large step from the level of that day."""
    value = telling_value(column)
    if levels := levels_of(column):
        label, key = f"{escape_markdown(str(column.name))} is", f"at_{column.name}"
        return setting(st.selectbox, label, levels, levels.index(value), format_func=_level_text, key=key)
    column = column.dropna().sort_index()
    spread, steps = column.std(), column.diff()
    if as_of and steps.std() < spread / 2:
        known = column[column.index.date <= max(as_of, column.index[0].date())]
        value, spread = known.iloc[-1] + steps.quantile(0.95), steps.std()
    return _number(column, "is at", round(value, 1 - int(np.floor(np.log10(spread)))), spread, "")


def _level_text(level: Any) -> str:
    return f"{level:.10g}" if isinstance(level, float) else str(level)


def _number(column: pd.Series, verb: str, default: float, spread: float, suffix: str) -> float:
    value = setting(
        st.number_input,
        f"{escape_markdown(str(column.name))} {verb}",
        value=float(default),
        step=10 ** np.floor(np.log10(spread)).item(),
        format="%g",
        key=f"at_{column.name}",
        help=f"The data run from {column.min():.4g}{suffix} to {column.max():.4g}{suffix}.",
    )
    return float(value)


def _show_largest(result: Shock, effects: pd.DataFrame, unit: str | None) -> None:
    left, right = st.columns([3, 2])
    with left:
        figure = effects_figure(effects.head(N_SHOWN), result.usual, result.titles, unit)
        show_figure(figure, "effects", alt="The largest effects")
    with right:
        options = {"placeholder": effects.index[0], "help": "Listed from the largest effect down."}
        name = setting(st.selectbox, "Look closer at", effects.index, None, key="closer", **options)
        name = name or effects.index[0]
        figure = outcome_figure(result, name, f"{name}: {unit.lower()}" if unit else name)
        show_figure(figure, "outcome", alt="One variable's distribution, as usual and under the shock")


def _show_routes(subject: Subject, result: Shock, effects: pd.DataFrame, percent: bool) -> None:
    """Every move on the network, and the largest split into the background's part and the links'."""
    parts = effects[["through_market", "through_links"]]
    held = result.draws[list(result.given)].select_dtypes("number")
    own = held.mean() - result.usual[held.columns].mean()
    if percent:
        title, unit, background = "Move (%)", "Change from the usual move (%)", "Through the market"
    else:
        title, unit, background = "Shift", "Shift in standard deviations", "Through the background"
        parts = parts.mul((effects["effect"] / parts.sum(axis=1)).fillna(0), axis=0)
        own /= result.usual[held.columns].std()
    left, right = st.columns([3, 2])
    with left:
        subject.show_on_network(title, pd.concat([parts.sum(axis=1), own]), "shocked")
    with right:
        top = pd.DataFrame(parts.to_numpy(), effect_names(effects), [background, "Through links"])[:N_SHOWN]
        figure = parts_figure(top if top[background].any() else top.drop(columns=background), unit)
        show_figure(figure, "routes", alt="The largest moves, split by the way that they come")


def _called(name: str) -> str:
    return "the market" if name == MARKET else escape_markdown(name)


def _doing(name: str, value: Any, percent: bool) -> str:
    if percent and isinstance(value, float):
        state = f"{'falls' if value < 0 else 'rises'} {abs(round(value, 1)):g}%"
    else:
        state = f"is {'at ' * isinstance(value, float)}{escape_markdown(value_text(value))}"
    return f"{_called(name)} {state}"


def _sentence(result: Shock, effects: pd.DataFrame, percent: bool) -> str:
    doing = partial(_doing, percent=percent)
    when = "When " + " and ".join(doing(name, value) for name, value in result.values.items())
    name, top, similar = effects.index[0], effects.iloc[0], result.titles["similar"]
    if not top["shifted"]:
        numbers = effects[effects["level"].isna()] if "level" in effects else effects
        if (spreads := numbers["spread"][numbers["rescaled"]]).empty:
            return f"{when}, **nothing else clearly changes.**"
        name = np.log(spreads).abs().idxmax()
        swings = f"{escape_markdown(name)} swings {spreads[name]:.1f} times as widely"
        return f"{when}, no mean clearly shifts, but **{swings}** as usual."
    if pd.notna(top.get("level")):
        return (
            f"{when}, **{doing(name, str(top['level']))} in {top['model_mean']:.0%} of cases**, "
            f"against a usual {top['usual_mean']:.0%}. The {similar} gave {top['similar_mean']:.0%}."
        )
    if percent:
        return (
            f"{when}, **{doing(name, top['model_mean'])}** on average, the largest move. "
            f"The average stock moves {signed(effects['model_mean'].mean())}."
        )
    return (
        f"{when}, **{doing(name, top['model_mean'])}** on average, against a usual "
        f"{top['usual_mean']:.4g}, the largest shift. The {similar} gave {top['similar_mean']:.4g}."
    )


def _about_market(n_stocks: int, own: bool) -> str:
    if not own:
        return f"The market is equal parts of all {n_stocks:,} stocks of these years."
    return (
        f"The market here is only your {n_stocks:,} stocks, in equal parts. "
        "For the real one, add an index fund such as SPY and hold that."
    )


def _caption(result: Shock, borrowed: str, percent: bool) -> str:
    notes = [
        "**This is association, not cause:** what goes with such values, not what forcing them would do.",
        borrowed,
    ]
    if result.as_of:
        notes.append(f"The shock comes right after {result.as_of:%Y-%m-%d}.")
        earlier = result.history.index.max() <= result.as_of
        notes.append(
            "The similar days are earlier." if earlier else "So early, later days count as similar too."
        )
    means = result.similar[list(result.given)].select_dtypes("number").mean()
    if len(means):
        text = signed if percent else value_text
        averages = ", ".join(f"{_called(name)} averaged {text(mean)}" for name, mean in means.items())
        notes.append(f"On the {result.titles['similar']}, {averages}.")
    if result.thin:
        notes.append(f"The draws rest on only {result.n_scenarios} real rows, so treat them as rough.")
    return " ".join(notes)
