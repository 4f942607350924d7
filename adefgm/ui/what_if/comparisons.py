"""The questions whose answer is one network against another."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from adefgm.errors import DataError
from adefgm.estimators import ESTIMATORS
from adefgm.explore import changes
from adefgm.explore.changes import Change
from adefgm.explore.structure import hubs
from adefgm.explore.summary import count_links, nouns
from adefgm.explore.windows import share_within
from adefgm.plots.what_if import change_edges
from adefgm.selection import splits
from adefgm.selection.comparing import LEVEL, compare
from adefgm.settings import Settings
from adefgm.table.checking import list_names
from adefgm.ui.address import pick_view, setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.data.stocks import pick_dates
from adefgm.ui.model_controls import pick_estimator
from adefgm.ui.slow import run_slow
from adefgm.ui.text import escape_markdown
from adefgm.ui.what_if.subject import Subject, show_headline, warn_if_unconverged

MOST_GROUPS = 20
MOST_PAIRS = 1000
SAMPLES = ("first", "second")


def remove_market(subject: Subject) -> None:
    network, is_returns, settings = subject.network, subject.dataset.is_returns, subject.settings
    searched = settings.background == "auto" or (settings.background is None and settings.lam is None)
    if searched and not (network.background and network.background.factors):
        anyway = " Here the strongest one is removed anyway." if is_returns else ""
        st.info(
            "No common factor stands out: links alone explain these rows as well as a hidden factor would, "
            f"so the Network page removes none.{anyway}"
        )
        if not is_returns:
            return
    change = subject.ask(
        "market", lambda table, network, _: changes.without_factor(table, network), "Fitting it the other way"
    )
    if (found := change.after.background) is None or found.factors is None:
        raise DataError(
            "A common factor needs at least 3 columns with ordered values that are not adjusted for."
        )
    if (count := found.factors.loadings.shape[1]) == 1:
        factors = "the market" if is_returns else "the common factor"
    else:
        factors = f"the {count} common factors" + (", above all the market" if is_returns else "")
    method = (
        "A common factor that is left in can both create links and hide them. The Network page shows the "
        f"network {'without' if change.after is network else 'with'} {factors}. {subject.method()}"
    )
    _show(subject, "market", change, f"Without {factors} ({found.factor_share:.0%} of the variance),", method)


def drop_variables(subject: Subject) -> None:
    variables, network = nouns(subject.dataset)[0], subject.network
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
    _show(subject, frozenset(dropped), change, opening, subject.method())


def compare_periods(subject: Subject) -> None:
    days = splits.dates_of(subject.dataset.table).unique().sort_values().date
    if len(days) < 2:
        raise DataError("All the rows are from one day. Choose data that cover at least two.")
    halves, periods = (days[: len(days) // 2], days[len(days) // 2 :]), []
    for column, which, span in zip(st.columns(2, gap="large"), SAMPLES, halves, strict=True):
        with column.container(gap="xxsmall"):
            st.markdown(f"**{which.capitalize()} period**")
            periods.append(pick_dates(f"{which}_", span[0], span[-1]))
    samples = splits.by_period(subject.dataset.table, periods)
    _show_test(subject, tuple(periods), samples, periods=periods)


def compare_groups(subject: Subject) -> None:
    table = subject.dataset.table
    levels = {}
    for name in table.columns[table.nunique() <= MOST_GROUPS]:
        sizes = table[name].value_counts().sort_index()
        levels[name] = {splits.level_name(level): level for level in sizes.index[sizes >= splits.FEWEST_ROWS]}
    # Named categories come first, since a column of few numbers is more often a rating.
    offered = [name for name in levels if len(levels[name]) > 1]
    offered.sort(key=lambda name: (table[name].dtype.kind == "f", len(levels[name])))
    if not offered:
        st.info(
            "This question needs a column that sorts the rows into groups, such as sex or treatment, "
            f"with {splits.FEWEST_ROWS} rows or more in two of them. Try the Palmer penguins under Data."
        )
        return
    left, middle, right = st.columns(3, gap="large")
    by = setting(left.selectbox, "Group by", offered, key="group_by")
    first = setting(middle.selectbox, "First group", list(levels[by]), 0, key="first_group")
    second = setting(right.selectbox, "Second group", list(levels[by]), 1, key="second_group")
    if first == second:
        st.info("Both groups are the same. Choose two different ones.")
        return
    groups = [levels[by][first], levels[by][second]]
    _show_test(subject, (by, first, second), splits.by_group(table, by, groups), by=by, groups=groups)


def compare_estimators(subject: Subject) -> None:
    own = subject.settings.estimator
    with st.container(width=320):
        usual_rival = "glasso" if own != "glasso" else Settings.estimator
        other = pick_estimator("Other estimator", "other", usual_rival)
    if other == own:
        st.info("That is the sidebar's estimator. Choose another to compare it with.")
        return
    method = "Their penalties are on different scales, so each estimator chooses its own from the data."
    network = subject.network
    unordered = [name for name, nominal in zip(network.names, network.rows.nominal, strict=True) if nominal]
    if unordered and "basis" not in ESTIMATORS[other].options:
        adjust_for = (*subject.settings.adjust_for, *unordered)
        subject = Subject(subject.dataset, replace(subject.settings, adjust_for=adjust_for))
        names = escape_markdown(list_names(unordered))
        method += f" {ESTIMATORS[other].title} cannot draw {names}, so both fits adjust for them."
    change = Change(subject.network, subject.with_estimator(other).network)
    _show(subject, other, change, f"From {ESTIMATORS[own].title} to {ESTIMATORS[other].title},", method)


def _show_test(subject: Subject, question: Hashable, samples: dict[str, pd.DataFrame], **split: Any) -> None:
    """The test comes first, since it needs no network of the whole table."""
    dataset, settings = subject.dataset, subject.settings
    options: dict[str, Any] = split | {"adjust_for": settings.adjust_for, "kinds": settings.kinds}
    options |= {"background": settings.background or "auto", "seed": settings.seed}
    result = run_slow(
        (dataset.digest, settings, "compare", question),
        lambda job: compare(dataset.table, progress=job, **options),
        "Testing for a difference",
    )
    findings = result.findings
    if result.p_value > LEVEL:  # the answer is then that nothing differs, whatever else is listed
        findings = [findings[-1], *findings[:-1]]
    main, *others = map(escape_markdown, findings)
    show_headline(" ".join([f"**{main}**", *others]))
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
        change = subject.task(
            question, lambda _, network, job: changes.between(samples.values(), network), "Fitting each apart"
        ).wait()
        st.markdown(f"**Fitted apart,** {_counts(change)}. Faint links come and go by chance.")
        _show_change(subject, change)
    st.caption(subject.method())
    show_table(result.edges().head(MOST_PAIRS).drop(columns="linked"))
    warn_if_unconverged(change.before, change.after)


def _show(subject: Subject, question: Hashable, change: Change, opening: str, method: str) -> None:
    """The picture comes first. The links' effects and probabilities take longer, and follow it."""
    sentence = f"{opening} {_counts(change, '**')}."
    before, after = (share_within(one, subject.dataset.groups)[0] for one in (change.before, change.after))
    if pd.notna(before + after):
        sentence += f" The share within a {nouns(subject.dataset)[1]} goes from {before:.0%} to {after:.0%}."
    show_headline(sentence)
    left, right = st.columns([2, 1])
    chance = right.container(gap="xsmall", key="verdict")
    right.caption(method)
    with left:
        shown = _show_change(subject, change)
    edges = subject.task(("edges", question), lambda *_: change.edges(), "Measuring the effects").wait()
    edges = edges if shown == "All" else edges[edges["change"] == shown.lower()]
    show_table(edges.rename(columns={"before": "effect before", "after": "effect after"}), placeholder="")
    warn_if_unconverged(change.before, change.after)
    with chance:
        _show_verdict(subject, question, change)


def _counts(change: Change, mark: str = "") -> str:
    counts = "{gained:,} gained, {lost:,} lost, {kept:,} kept".format(**change.counts)
    return f"links go from {change.before.n_edges:,} to {change.after.n_edges:,}: {mark}{counts}{mark}"


def _show_change(subject: Subject, change: Change) -> str:
    """The two networks on one layout. Returns which links the visitor chose to see."""
    shown = pick_view("Links shown", {name: name for name in ("All", "Gained", "Lost", "Kept")}, "only")
    subject.show_network(change.after, "change", change_edges(change, shown))
    return shown


def _show_verdict(subject: Subject, question: Hashable, change: Change) -> None:
    """Both networks are of the same rows, so what matters is whether a pair was a close call anyway."""
    if not (n_changed := change.counts["gained"] + change.counts["lost"]):
        return
    n_close = subject.task(("borderline", question), lambda *_: change.n_borderline, "Testing").wait()
    verdict = (
        "No change is clear-cut."
        if n_close == n_changed
        else f"{n_changed - n_close:,} of {n_changed:,} changes are clear-cut."
    )
    st.markdown(
        f"**{verdict}**" + f" Close calls, which other rows could tip as well: {n_close:,}." * bool(n_close),
        help="A close call has a probability of 5% to 95% in either network, which moves by under half.",
    )
