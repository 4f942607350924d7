"""How a page runs slow work: behind a progress bar, cached under a key, shared between visitors."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Any, Generic, TypeVar

import streamlit as st

from adefgm.ui.jobs import RUNNER, Job

Result = TypeVar("Result")

POLL_SECONDS = 0.15
REDRAW_SECONDS = 0.4
"""Every message costs the browser a redraw, and a slow one falls behind."""
BACKGROUND_POLL_SECONDS = 1.0


def run_slow(key: Hashable, work: Callable[[Job[Result]], Result], label: str) -> Result:
    """Return `work(progress)`, computed once for all who use this key. A `DataError` ends the page.

        key = (dataset.digest, settings, "stability")
        run_slow(key, lambda progress: edge_stability(table, network, progress=progress), "Resampling")

    The key must hold everything that the result depends on. The work runs in another thread, so it may
    call neither Streamlit nor `run_slow`; its result is shared, so nobody may change it. It is abandoned
    at a call of `progress` once every visitor has moved on.
    """
    return Task(key, work, label).wait()


@dataclass(frozen=True)
class Task(Generic[Result]):
    """The arguments of `run_slow`, for work that a page does not always wait for."""

    key: Hashable
    work: Callable[[Job[Result]], Result]
    label: str

    def ask(self, behind: bool = False) -> Job[Result]:
        return RUNNER.ask(self.key, self.work, behind)

    def peek(self) -> Job[Result] | None:
        return RUNNER.peek(self.key)

    def finished(self) -> Result | None:
        """The result if it is already there. Starts nothing."""
        job = self.peek()
        return job.result() if job and job.done and job.error is None else None

    def failure(self) -> Exception | None:
        job = self.peek()
        return job.error if job else None

    def follow(self, enough: Callable[[Job[Result]], bool] = lambda job: False) -> Job[Result]:
        """Show progress until the job is done, or has got far enough."""
        place, shown_at = st.empty(), -inf
        while True:
            job = self.ask()
            for task, _ in st.session_state.get("behind", ()):
                task.ask(behind=True)  # `watch_behind` cannot poll while the page waits here
            if (enough(job) or job.wait(POLL_SECONDS)) and not job.abandoned:
                place.empty()
                return job
            if monotonic() - shown_at > REDRAW_SECONDS:
                place.progress(job.share, f"{self.label}…")  # also where Streamlit stops a superseded run
                shown_at = monotonic()

    def wait(self) -> Result:
        return self.follow().result()

    def so_far(self) -> Result:
        """The result, or else the latest in the job's `partial`. The page is redrawn as better ones land."""
        job = self.follow(lambda job: bool(job.partial))
        landed = list(job.partial)
        if job.done or not landed:
            return self.wait()
        run_behind([self], len(landed))
        return landed[-1]


def unfinished(*tasks: Task[Any]) -> list[Task[Any]]:
    """For `run_behind`. Ask before drawing, so that a task which lands meanwhile still gets its redraw."""
    return [task for task in tasks if not ((job := task.peek()) and job.done)]


def begin_page() -> None:
    """Stop keeping the last run's tasks going. `run_behind` adds those that this run still wants."""
    st.session_state["behind"] = []


def run_behind(tasks: Sequence[Task[Any]], n_shown: float = inf) -> None:
    """Keep unfinished tasks going behind a finished page, and redraw the page as each one lands.

    If the page shows `n_shown` partial results, a further one redraws it too.
    """
    st.session_state["behind"] += [(task, n_shown) for task in tasks]


def watch_behind() -> None:
    """The page's one timer, with its progress bar.

    A tick can arrive after the page has changed, and still writes where this was called. So call it only
    in a place that every page has.
    """
    behind = list(st.session_state["behind"])

    @st.fragment(run_every=BACKGROUND_POLL_SECONDS)
    def watch() -> None:
        jobs = [(task.ask(behind=True), n_shown) for task, n_shown in behind]
        if any(len(job.partial) > n_shown or (job.done and not job.abandoned) for job, n_shown in jobs):
            st.rerun()
        st.progress(jobs[0][0].share, f"{behind[0][0].label}…")

    if behind:
        watch()
