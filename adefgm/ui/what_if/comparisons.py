"""The questions whose answer is one network against another."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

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
from adefgm.plots.edge_sets import plain_edges
from adefgm.plots.network import network_figure
from adefgm.plots.what_if import chance_figure, change_figure
from adefgm.selection import splits
from adefgm.selection.comparing import compare
from adefgm.settings import Settings
from adefgm.table.checking import list_names
from adefgm.ui.address import setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.data.stocks import pick_dates
from adefgm.ui.model_controls import pick_estimator
from adefgm.ui.slow import run_slow
from adefgm.ui.text import escape_markdown
from adefgm.ui.what_if.subject import Subject, show_headline, warn_if_unconverged

CLEARLY_MORE = 1.2
MOST_GROUPS = 20
MOST_PAIRS = 1000
_HALVES = "Each dot refits a random half of the rows, and compares it with the network of all of them."


def remove_market(subject: Subject) -> None:
    fit, dataset, settings = subject.fit(), subject.dataset, subject.settings
    searched = settings.background == "auto" or (settings.background is None and settings.lam is None)
    if searched and not (fit.network.background and fit.network.background.factors):
        st.info(
            "No common factor stands out: links alone explain these rows as well as a hidden factor would, "
            "so the Network page removes none."
            + " Here the strongest one is removed anyway."
            * dataset.is_returns
        )
        if not dataset.is_returns:
            return
    task = subject.task(
        "market", lambda table, network, _: changes.without_factor(table, network), "Fitting it both ways"
    )
    place = st.empty()
    if not task.finished():
        with place.container():
            st.markdown("This is the Network page's network. The other one is being fitted.")
            edges = plain_edges(fit.network)
            show_figure(network_figure(fit.network.names, fit.positions, edges, dataset.groups), "meanwhile")
    change = task.wait()
    place.empty()
    if (found := change.after.background) is None or found.factors is None:
        raise DataError("A common factor needs at least 3 columns with ordered values. Add columns.")
    count = found.factors.loadings.shape[1]
    factors = "the common factor" if count == 1 else f"the {count} common factors"
    if dataset.is_returns:
        factors = "the market" + (
            f" and {count - 1} more common factor{'s' * (count > 2)}" if count > 1 else ""
        )
    opening = f"Without {factors} ({found.factor_share:.0%} of the variance),"
    shown = "without" if change.after is fit.network else "with"
    method = (
        f"Links can stand in for {factors} or be hidden by that influence. "
        f"The Network page shows the network {shown} {factors}. {subject.method()}"
    )
    _show(subject, change, opening, method)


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
    _show(subject, change, opening, subject.method())


def compare_periods(subject: Subject) -> None:
    days = splits.dates_of(subject.dataset.table).unique().sort_values().date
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
    samples = splits.by_period(subject.dataset.table, periods)
    _show_test(subject, tuple(periods), samples, periods=periods)


def compare_groups(subject: Subject) -> None:
    table = subject.dataset.table
    sizes = {name: table[name].value_counts() for name in table.columns[table.nunique() <= MOST_GROUPS]}
    levels = {
        name: {
            splits.level_name(one): one
            for one in splits.levels_of(table[name])
            if own[one] >= splits.FEWEST_ROWS
        }
        for name, own in sizes.items()
    }
    # Named categories come first, since a column of few numbers is more often a rating.
    offered = [name for name in levels if len(levels[name]) > 1]
    offered.sort(key=lambda name: (table[name].dtype.kind == "f", len(levels[name])))
    if not offered:
        st.info(
            "This question needs a column that sorts the rows into groups, such as sex or treatment, "
            f"with {splits.FEWEST_ROWS} rows or more in two of them. Try the Palmer penguins under Data."
        )
        return
    left, *others = st.columns(3, gap="large")
    by = setting(left.selectbox, "Group by", offered, key="group_by")
    labels = [
        setting(
            column.selectbox, f"{which.capitalize()} group", list(levels[by]), place, key=f"{which}_group"
        )
        for place, (column, which) in enumerate(zip(others, ("first", "second"), strict=True))
    ]
    if labels[0] == labels[1]:
        st.info("Both groups are the same. Choose two different ones.")
        return
    groups = [levels[by][label] for label in labels]
    _show_test(subject, (by, *labels), splits.by_group(table, by, groups), by=by, groups=groups)


def _show_test(subject: Subject, question: Hashable, samples: dict[str, pd.DataFrame], **split: Any) -> None:
    """The test comes first, since it needs no network of the whole table."""
    dataset, settings = subject.dataset, subject.settings
    options: dict[str, Any] = {"adjust_for": settings.adjust_for, "kinds": settings.kinds} | split
    result = run_slow(
        (dataset.digest, settings, "compare", question),
        lambda job: compare(dataset.table, background=settings.background or "auto", progress=job, **options),
        "Testing for a difference",
    )
    verdict, rest = (
        escape_markdown(part) for part in (result.verdict, result.sentence[len(result.verdict) :])
    )
    show_headline(f"**{verdict}** {rest}")
    left, right = st.columns([5, 6], gap="medium")
    with left:
        st.markdown("**The pairs that differ most**")
        show_figure(result.plot(), "differences", alt="The pairs that differ most")
        method = (
            f"The test compares {result.n_rows[0]:,} rows with {result.n_rows[1]:,}, whichever estimator is "
            "chosen. Each pair's p-value allows for the number of pairs."
        )
        st.caption(escape_markdown(" ".join([method, *result.notes])))
    with right:
        change = subject.ask(
            question, lambda _, network, job: changes.between(samples.values(), network), "Fitting each apart"
        )
        st.markdown(f"**Fitted apart,** {_counts(change)}. Faint links come and go by chance.")
        _show_change(subject, change)
    st.caption(subject.method())
    show_table(result.edges().head(MOST_PAIRS).drop(columns="linked"))
    warn_if_unconverged(change.before, change.after)


def compare_estimators(subject: Subject) -> None:
    own = subject.settings.estimator
    with st.container(width=320):
        other = pick_estimator(
            "Other estimator", "other", "glasso" if own != "glasso" else Settings.estimator
        )
    if other == own:
        st.info("That is the sidebar's estimator. Choose another to compare it with.")
        return
    shared = {name: getattr(subject.settings, name) for name in ("background", "adjust_for", "kinds", "seed")}
    rival = replace(subject, settings=Settings(other, **shared)).fit().network
    change = subject.ask(("estimator", other), lambda _, network, job: Change.of(network, rival), "Comparing")
    opening = f"From {ESTIMATORS[own].title} to {ESTIMATORS[other].title},"
    method = "Their penalties are on different scales, so each estimator chooses its own from the data."
    _show(subject, change, opening, method)


def _show(subject: Subject, change: Change, opening: str, method: str) -> None:
    """The picture comes first; resampling takes longer and fills its place when it lands."""
    show_headline(f"{opening} {_counts(change, '**')}.{_group_sentence(subject, change)}")
    left, right = st.columns([2, 1])
    chance = right.container(gap="xsmall", key="verdict")
    with left:
        only, edges = _show_change(subject, change), change.edges()
    right.caption(method)
    shown = edges if only is None else edges[edges["change"] == only.lower()]
    show_table(shown.rename(columns={"before": "effect before", "after": "effect after"}), placeholder="")
    warn_if_unconverged(change.before, change.after)
    with chance:
        by_chance = subject.ask(
            "resampled", lambda _, network, job: changes.resampled_changes(network, job), "Resampling"
        )
        st.markdown(_verdict(change.share, by_chance), help=_HALVES)
        show_figure(chance_figure(change.share, by_chance), "chance", alt="The change beside resampling's")


def _counts(change: Change, mark: str = "") -> str:
    counts = "{gained:,} gained, {lost:,} lost, {kept:,} kept".format(**change.counts)
    return f"links go from {change.before.n_edges:,} to {change.after.n_edges:,}: {mark}{counts}{mark}"


def _show_change(subject: Subject, change: Change) -> str | None:
    """The two networks on one layout. Returns the one class of links that the visitor picked, if any."""
    dataset, fit = subject.dataset, subject.fit()
    picked = setting(
        st.segmented_control,
        "Links shown",
        ["All", "Gained", "Lost", "Kept"],
        default="All",
        required=True,
        key="only",
        label_visibility="collapsed",
    )
    only = None if picked == "All" else picked
    positions = fit.positions[pd.Index(fit.network.names).get_indexer(change.after.names)]
    figure = change_figure(change, positions, dataset.groups, dataset.labels, only)
    show_figure(figure, "change", alt="Links gained, lost and kept")
    return only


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
