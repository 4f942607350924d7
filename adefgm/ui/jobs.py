"""Slow work in background threads: shared between visitors, bounded, and dropped when nobody wants it."""

import traceback
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from math import inf
from threading import Event, Lock
from time import monotonic, thread_time
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from adefgm.errors import DataError
from adefgm.parallel import all_cores
from adefgm.table.capacity import limits, public_host

Result = TypeVar("Result")

N_THREADS_BEHIND = 2


class Abandoned(Exception):
    """Raised inside work that no visitor has asked for lately."""


class Job(Generic[Result]):
    """One piece of work. The work receives its job, which serves as its `Progress` callback."""

    def __init__(self, patience: float) -> None:
        self.share = 0.0
        self.partial: list[Any] = []
        """The work may append results here as they land."""
        self.n_bytes = 0
        self.queued: Future[None] | None = None
        self.behind = False
        self.patience = patience
        self._deadline = inf
        self._asked_at = monotonic()
        self._finished = Event()
        self._result: Result
        self.error: Exception | None = None

    def __call__(self, share: float) -> None:
        if not self.wanted:
            raise Abandoned
        if thread_time() > self._deadline and self.patience < inf:
            raise DataError(
                f"This took longer than the {limits().seconds:g} seconds that this server gives to one task. "
                "Use fewer rows or columns, or run adefgm on your own computer."
            )
        self.share = min(max(float(share), 0.0), 1.0)

    @property
    def done(self) -> bool:
        return self._finished.is_set()

    @property
    def wanted(self) -> bool:
        return monotonic() - self._asked_at < self.patience

    @property
    def abandoned(self) -> bool:
        return isinstance(self.error, Abandoned)

    @property
    def worth_retrying(self) -> bool:
        """A `DataError` would only recur. Another failure, such as a lack of memory, may have passed."""
        return self.error is not None and not isinstance(self.error, DataError) and not self.wanted

    def renew(self) -> None:
        self._asked_at = monotonic()

    def wait(self, seconds: float | None) -> bool:
        return self._finished.wait(seconds)

    def result(self) -> Result:
        """What the finished work returned. Raises what it raised."""
        if self.error is not None:
            raise self.error.with_traceback(None)
        return self._result

    def run(self, work: Callable[["Job[Result]"], Result]) -> None:
        try:
            # The thread's own processor time, so that a busy server cuts nobody short.
            self._deadline = thread_time() + limits().seconds
            self(0.0)
            with all_cores(not public_host()):  # A host has no memory to spare for worker processes.
                self._result = work(self)
            self.n_bytes = footprint((self._result, self.partial))
        except Exception as error:  # raised again by `result`, in the thread of whoever asks
            self.partial = []
            self.error = _without_frames(error)
        self._finished.set()


class JobRunner:
    def __init__(
        self, n_threads: int = 4, max_bytes: int | None = None, max_jobs: int = 400, patience: float = 4.0
    ) -> None:
        """Work stops at its next progress report once nobody has asked for it for `patience` seconds."""
        self._threads = ThreadPoolExecutor(n_threads)
        self._threads_behind = ThreadPoolExecutor(N_THREADS_BEHIND)
        self._max_bytes, self._max_jobs, self._patience = max_bytes, max_jobs, patience
        self._jobs: OrderedDict[Hashable, Job[Any]] = OrderedDict()
        self._lock = Lock()

    def ask(self, key: Hashable, work: Callable[[Job[Result]], Result], behind: bool = False) -> Job[Result]:
        """The job under this key, started if need be. Keep asking, or it is abandoned.

        Work `behind` a finished page has threads of its own, so nobody's first picture queues after it.
        """
        with self._lock:
            job = self._jobs.get(key)
            if job is None or job.abandoned or job.worth_retrying:
                job = self._jobs[key] = Job(self._patience)
            job.renew()
            if job.queued is None or (job.behind and not behind and job.queued.cancel()):
                threads = self._threads_behind if behind else self._threads
                job.queued, job.behind = threads.submit(job.run, work), behind
            self._jobs.move_to_end(key)
            self._evict()
            return job

    def keep(self, key: Hashable, work: Callable[[Job[Result]], Result]) -> Job[Result]:
        """Like `ask`, for a result that is never abandoned, cut short or forgotten."""
        job = self.ask(key, work)
        job.patience = inf
        return job

    def peek(self, key: Hashable) -> Job[Any] | None:
        """The job under this key if there is one, without starting or prolonging it."""
        job = self._jobs.get(key)
        return None if job is None or job.abandoned else job

    def _evict(self) -> None:
        """Forget the results asked for longest ago, sparing those that a page is using right now."""
        total = sum(job.n_bytes for job in self._jobs.values())
        max_bytes = self._max_bytes or limits().cached_megabytes * 2**20
        for key, job in list(self._jobs.items()):
            if total <= max_bytes and len(self._jobs) <= self._max_jobs:
                return
            if job.done and not job.wanted:
                total -= self._jobs.pop(key).n_bytes


def footprint(result: object, counted: set[int] | None = None) -> int:
    """The bytes of the arrays, tables and text in a result, counting shared ones once. The rest is small."""
    counted = set() if counted is None else counted
    if isinstance(result, np.ndarray) and isinstance(result.base, np.ndarray):
        result = result.base  # A view keeps the whole array alive.
    if id(result) in counted:
        return 0
    counted.add(id(result))
    match result:
        case np.ndarray():
            return result.nbytes
        case pd.DataFrame() | pd.Series() | pd.Index():
            return int(np.sum(result.memory_usage()))
        case str() | bytes():
            return len(result)
        case dict():
            parts = list(result.values())
        case list() | tuple():
            parts = list(result)
        case _:
            parts = [] if isinstance(result, type) else list(getattr(result, "__dict__", {}).values())
    return sum(footprint(part, counted) for part in parts)


def _without_frames(error: Exception) -> Exception:
    """A traceback keeps the work's arrays alive. An unexpected one is kept as text, for the report."""
    if not isinstance(error, DataError | Abandoned):
        error.add_note("".join(traceback.format_tb(error.__traceback__)))
    error.__context__ = error.__cause__ = None
    return error.with_traceback(None)


RUNNER = JobRunner()
