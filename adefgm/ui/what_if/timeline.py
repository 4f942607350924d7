"""A window that slides through time."""

import streamlit as st

from adefgm.errors import DataError
from adefgm.explore.changes import MIN_PERIOD_ROWS, dates_of
from adefgm.explore.summary import count_links, nouns
from adefgm.explore.windows import slide_window
from adefgm.plots.edge_sets import plain_edges
from adefgm.plots.network import network_figure
from adefgm.plots.what_if import timeline_figure
from adefgm.ui.address import setting
from adefgm.ui.charts import show_figure
from adefgm.ui.what_if.subject import Subject, show_headline, warn_if_unconverged

LENGTHS = (MIN_PERIOD_ROWS, 60, 125, 250, 500, 1000, 5000)
USUAL_LENGTH = 125


def slide(subject: Subject) -> None:
    dataset = subject.dataset
    n_rows = len(dates_of(dataset.table))
    lengths = [length for length in LENGTHS if 2 * length <= n_rows]
    if not lengths:
        raise DataError(f"A window needs at least {2 * LENGTHS[0]} rows to slide through. Widen the dates.")
    narrow, wide = st.columns([1, 4], gap="large")
    length = setting(
        narrow.selectbox,
        "Window",
        lengths,
        lengths.index(min(USUAL_LENGTH, lengths[-1])),
        format_func=lambda rows: f"{rows:,} rows",
        key="window",
        help="Short windows follow events closely, and are noisier. A year has about 250 trading days.",
    )
    windows = subject.ask(
        ("windows", length),
        lambda table, network, progress: slide_window(table, network, length, progress),
        "Fitting each window",
    )
    timeline = windows.table(dataset.groups)
    days = [f"{end:%Y-%m-%d}" if windows.ends.normalize().is_unique else str(end) for end in windows.ends]
    day = setting(
        wide.select_slider,
        "Last day",
        days,
        days[windows.wildest],
        key="day",
        help="Drag it to watch the network change. It starts on the window with the largest swings.",
    )
    shown = days.index(day)
    network, (_, group) = windows.networks[shown], nouns(dataset)
    within = ""
    if "within_group" in timeline and network.n_edges:
        within = f", {timeline['within_group'][shown]:.0%} within a {group}"
    show_headline(
        f"From {windows.starts[shown]:%Y-%m-%d} to {day}: **{count_links(network.n_edges)}{within}.** "
        f"The {len(days)} windows have {timeline['links'].min():,} to {timeline['links'].max():,} links."
    )
    left, right = st.columns([3, 4])
    with left:
        show_figure(timeline_figure(timeline, shown, group), "timeline", alt="Links by date")
    with right:
        figure = network_figure(
            network.names,
            subject.fit().positions,
            plain_edges(network),
            dataset.groups,
            dataset.labels,
        )
        show_figure(figure, "window_network", alt="The window's network")
    st.caption(f"{subject.method()} Compare windows with each other: fewer rows make any network noisier.")
    warn_if_unconverged(*windows.networks)
