"""The questions whose answer is one network against another."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd
import streamlit as st

from adefgm.arrays import Floats
from adefgm.errors import DataError
from adefgm.estimators import ESTIMATORS
from adefgm.explore import changes
from adefgm.explore.changes import Change
from adefgm.explore.structure import hubs
from adefgm.explore.summary import count_links, nouns
from adefgm.metrics import category_curves
from adefgm.plots.what_if import chance_figure, change_figure
from adefgm.settings import Settings
from adefgm.table.checking import list_names
from adefgm.ui.address import setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.data.stocks import pick_dates
from adefgm.ui.model_controls import pick_estimator
from adefgm.ui.text import escape_markdown
from adefgm.ui.what_if.subject import Subject, show_headline, warn_if_unconverged

WEAK_FACTOR = 0.15
CLEARLY_MORE = 1.2
_HALVES = "Each dot refits a random half of the rows, and compares it with the network of all of them."
_RESHUFFLES = (
    "Each dot deals the two periods' rows between them at random, a few days at a time, and refits both."
)


def remove_market(subject: Subject) -> None:
    factor = "the market" if subject.dataset.is_returns else "the strongest common factor"
    change = subject.ask(
        "market", lambda table, network, _: changes.without_factor(table, network), "Refitting without it"
    )
    share = change.after.background.factor_share if change.after.background else 0.0
    if share < WEAK_FACTOR:
        st.info(f"No common factor stands out here: the strongest explains only {share:.0%} of the variance.")
        return
    opening = f"Without {factor}, which explains {share:.0%} of the variance,"
    method = f"Each column loses its straight-line response to {factor}. {subject.method()}"
    _show(subject, change, opening, method, lambda: _resampled(subject), _HALVES)


def drop_variables(subject: Subject) -> None:
    variables, _ = nouns(subject.dataset)
    network = subject.fit().network
    dropped = setting(
        st.multiselect,
        f"{variables.capitalize()} to drop",
        network.names,
        hubs(network)["variable"][: 1 + len(network.names) // 40].tolist(),
        key="drop",
        help="What a dropped one explained is no longer accounted for, so its neighbours may become linked.",
    )
    if not dropped:
        st.info(f"Choose one or more {variables} to drop.")
        return
    change = subject.ask(
        ("drop", frozenset(dropped)),
        lambda table, network, _: changes.without_variables(table, network, dropped),
        "Refitting without them",
    )
    gone = count_links(network.n_edges - change.before.n_edges)
    opening = f"Dropping {escape_markdown(list_names(dropped, 3))} removes {gone}. Among the rest,"
    _show(subject, change, opening, subject.method(), lambda: _resampled(subject), _HALVES)


def compare_periods(subject: Subject) -> None:
    days = changes.dates_of(subject.dataset.table).unique().sort_values().date
    if len(days) < 2:
        raise DataError("All the rows are from one day. Choose data that cover at least two.")
    half = len(days) // 2
    periods = []
    for column, which, span in zip(
        st.columns(2, gap="large"), ("first", "second"), (days[:half], days[half:]), strict=True
    ):
        with column.container(gap="xxsmall"):
            st.markdown(f"**{which.capitalize()} period**")
            periods.append(pick_dates(f"{which}_", span[0], span[-1]))
    first, second = periods
    change = subject.ask(
        (first, second),
        lambda table, network, _: changes.between_periods(table, network, first, second),
        "Fitting both periods",
    )

    def by_chance() -> Floats:
        return subject.ask(
            (first, second, "reshuffled"),
            lambda table, network, progress: changes.reshuffled_changes(
                table, network, first, second, progress
            ),
            "Reshuffling the days",
        )

    _show(subject, change, "From the first period to the second,", subject.method(), by_chance, _RESHUFFLES)


def compare_estimators(subject: Subject) -> None:
    own = subject.settings.estimator
    with st.container(width=320):
        other = pick_estimator(
            "Other estimator", "other", "glasso" if own != "glasso" else Settings.estimator
        )
    if other == own:
        st.info("That is the sidebar's estimator. Choose another to compare it with.")
        return
    change = Change(subject.fit().network, replace(subject, settings=Settings(other)).fit().network)
    opening = f"From {ESTIMATORS[own].title} to {ESTIMATORS[other].title},"
    method = "Their penalties are on different scales, so each estimator chooses its own from the data."
    _show(subject, change, opening, method, lambda: _resampled(subject), _HALVES)


def _resampled(subject: Subject) -> Floats:
    return subject.ask("resampled", changes.resampled_changes, "Resampling")


def _show(
    subject: Subject, change: Change, opening: str, method: str, resample: Callable[[], Floats], how: str
) -> None:
    """The picture comes first; resampling takes longer and fills its place when it lands."""
    dataset, fit, counts = subject.dataset, subject.fit(), change.counts
    show_headline(
        f"{opening} links go from {change.before.n_edges:,} to {change.after.n_edges:,}: "
        f"**{counts['gained']:,} gained, {counts['lost']:,} lost, {counts['kept']:,} kept.**"
        + _group_sentence(subject, change)
    )
    left, right = st.columns([2, 1])
    chance = right.container(gap="xsmall", key="verdict")
    with left:
        picked = setting(
            st.segmented_control,
            "Links shown",
            ["All", "Gained", "Lost", "Kept"],
            default="All",
            required=True,
            key="only",
            label_visibility="collapsed",
        )
        only, edges = None if picked == "All" else picked, change.edges()
        positions = fit.positions[pd.Index(fit.network.names).get_indexer(change.after.names)]
        figure = change_figure(change, positions, dataset.groups, dataset.labels, only)
        show_figure(figure, "change", alt="Links gained, lost and kept")
    show_table(edges if only is None else edges[edges["change"] == only.lower()])
    st.caption(method)
    warn_if_unconverged(change.before, change.after)
    with chance:
        by_chance = resample()
        st.markdown(_verdict(change.share, by_chance), help=how)
        show_figure(chance_figure(change.share, by_chance), "chance", alt="The change beside resampling's")


def _group_sentence(subject: Subject, change: Change) -> str:
    curves = [category_curves(network, subject.dataset.groups) for network in (change.before, change.after)]
    if not all(curve.n_edges and 0 < curve.chance < 1 for curve in curves):
        return ""
    before, after = (curve.precision[curve.n_edges - 1] for curve in curves)
    return f" The share within a {nouns(subject.dataset)[1]} goes from {before:.0%} to {after:.0%}."


def _verdict(share: float, by_chance: Floats) -> str:
    least, most = by_chance.min(), by_chance.max()
    verdict = "More" if share > CLEARLY_MORE * most else "A little more" if share > most else "No more"
    return (
        f"**{verdict} change than resampling makes:** "
        f"{share:.0%} of the links, against {least:.0%} to {most:.0%}."
    )
