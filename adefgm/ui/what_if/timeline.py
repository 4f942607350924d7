"""A window that slides through time."""

from math import isnan

import streamlit as st

from adefgm.errors import DataError
from adefgm.explore.summary import count_links, nouns
from adefgm.explore.windows import Windows, share_within, slide_window
from adefgm.plots.what_if import timeline_figure
from adefgm.selection.splits import FEWEST_ROWS, dates_of
from adefgm.ui.address import setting
from adefgm.ui.charts import show_figure
from adefgm.ui.slow import Task, run_behind
from adefgm.ui.what_if.subject import Subject, show_headline, warn_if_unconverged

LENGTHS = (FEWEST_ROWS, 60, 125, 250, 500, 1000, 5000)
MOST_WINDOWS = 100
USUAL_LENGTH = 125


def slide(subject: Subject) -> None:
    dataset = subject.dataset
    n_rows = len(dates_of(dataset.table))
    lengths = [length for length in LENGTHS if 2 * length <= n_rows <= MOST_WINDOWS * length]
    lengths += [n_rows // MOST_WINDOWS] * (n_rows > MOST_WINDOWS * LENGTHS[-1])
    if not lengths:
        raise DataError(f"A window needs at least {2 * LENGTHS[0]} rows to slide through. Widen the dates.")
    narrow, wide = st.columns([1, 4], gap="large")
    length = setting(
        narrow.selectbox,
        "Window",
        lengths,
        lengths.index(min(max(USUAL_LENGTH, lengths[0]), lengths[-1])),
        format_func=lambda rows: f"{rows:,} rows",
        key="window",
        help="Short windows follow events closely, and are noisier. A year has about 250 trading days.",
    )
    task = subject.task(
        ("windows", length),
        lambda table, network, job: slide_window(table, network, length, job, job.partial.append),
        "Fitting each window",
    )
    windows = _so_far(task)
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
    windows = _so_far(task, shown)
    network, group = windows.networks[shown], nouns(dataset)[1]
    assert network is not None
    share = share_within(network, dataset.groups)[0]
    within = "" if isnan(share) else f", {share:.0%} within a {group}"
    sentence = f"From {windows.starts[shown]:%Y-%m-%d} to {day}: **{count_links(network.n_edges)}{within}.**"
    if all(windows.networks):
        counts = [one.n_edges for one in windows.networks if one]
        sentence += f" The {len(days)} windows have {min(counts):,} to {max(counts):,} links."
    else:
        run_behind([task], 2 * sum(map(bool, windows.networks)))  # a redraw each time that they double
    show_headline(sentence)

    left, right = st.columns([3, 4])
    with left:
        show_figure(
            timeline_figure(windows.table(dataset.groups), shown, group), "timeline", alt="Links by date"
        )
    with right:
        subject.show_network(network, "window_network")
    st.caption(
        f"{subject.method()} Fewer rows show fewer links, so compare windows with each other. "
        "Two periods tests whether a change is more than chance."
    )
    warn_if_unconverged(*filter(None, windows.networks))


def _so_far(task: Task[Windows], needed: int | None = None) -> Windows:
    """The windows fitted so far, once there is any, or once the `needed` one is among them."""
    job = task.follow(lambda job: bool(job.partial and (needed is None or job.partial[-1].networks[needed])))
    return job.result() if job.done else job.partial[-1]
