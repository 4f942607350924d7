"""The job runner: sharing, abandoning, and bounds on threads and memory."""

from threading import Event

import numpy as np
import pytest

from adefgm.errors import DataError
from adefgm.table.capacity import HOSTED, PUBLIC_HOST
from adefgm.ui import jobs
from adefgm.ui.jobs import JobRunner, footprint


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(jobs, "monotonic", lambda: now[0])
    return now


def finish(job):
    assert job.wait(30)
    return job.result()


def until(release, started=None):
    def work(job):
        job.partial.append("first")
        job(0.5)
        if started:
            started.set()
        assert release.wait(30)
        job(0.9)
        return "finished"

    return work


def test_identical_work_runs_once_and_shows_partial_results(clock):
    runner, release, started = JobRunner(), Event(), Event()
    job = runner.ask("key", until(release, started))
    assert started.wait(30)
    assert runner.ask("key", pytest.fail) is job
    assert (job.share, job.partial, job.done) == (0.5, ["first"], False)
    release.set()
    assert finish(job) == "finished"
    clock[0] = 1000
    assert runner.ask("key", pytest.fail).result() == "finished"


def test_work_stops_when_nobody_asks_and_restarts_when_somebody_does(clock):
    runner, release, started = JobRunner(patience=3), Event(), Event()
    job = runner.ask("key", until(release, started))
    assert started.wait(30)
    clock[0] = 4
    release.set()
    assert job.wait(30)
    assert job.abandoned
    assert job.partial == []
    assert runner.peek("key") is None
    assert finish(runner.ask("key", until(release))) == "finished"


def test_one_remaining_visitor_keeps_work_alive(clock):
    runner, release = JobRunner(patience=3), Event()
    job = runner.ask("key", until(release))
    for clock[0] in (2, 4, 6):
        runner.ask("key", pytest.fail)
    release.set()
    assert finish(job) == "finished"


def test_work_queues_for_a_thread_and_never_starts_if_abandoned_meanwhile(clock):
    runner, release, started = JobRunner(n_threads=1, patience=3), Event(), Event()
    runner.ask("running", until(release))
    queued = runner.ask("queued", lambda job: started.set())
    assert not queued.wait(0.05)
    clock[0] = 4
    release.set()
    assert queued.wait(30)
    assert queued.abandoned
    assert not started.is_set()


def test_work_that_a_visitor_waits_for_passes_the_work_behind(clock):
    runner, release = JobRunner(n_threads=1), Event()
    for key in range(jobs.N_THREADS_BEHIND):
        runner.ask(key, until(release), behind=True)
    assert not runner.ask("path", pytest.fail, behind=True).wait(0.05)
    assert finish(runner.ask("path", lambda job: "at once")) == "at once"
    release.set()


def test_a_data_error_is_kept_but_another_failure_is_tried_again(clock):
    def failing(error):
        def work(job):
            raise error

        return work

    runner = JobRunner()
    for key, error in (("data", DataError("No rows.")), ("memory", MemoryError())):
        with pytest.raises(type(error)):
            finish(runner.ask(key, failing(error)))
    clock[0] = 100
    with pytest.raises(DataError, match="No rows"):
        finish(runner.ask("data", lambda job: 1))
    assert finish(runner.ask("memory", lambda job: 1)) == 1


@pytest.mark.parametrize("bound", [{"max_bytes": 2_500_000}, {"max_jobs": 2}])
def test_the_least_recently_used_result_is_forgotten(clock, bound):
    runner = JobRunner(**bound)
    for key in "abacc":
        clock[0] += 10
        finish(runner.ask(key, lambda job: np.zeros(1_000_000, np.uint8)))
    assert [key for key in "abc" if runner.peek(key)] == ["a", "c"]


def test_footprint_counts_a_shared_array_once_even_through_views():
    array = np.zeros(1_000_000)
    assert footprint({"a": [array[:5]], "b": (array[5:], array.T)}) == pytest.approx(array.nbytes, rel=0.01)


def test_a_host_cuts_long_work_short_but_keeps_its_examples(clock, monkeypatch):
    monkeypatch.setenv(PUBLIC_HOST, "class.test")
    monkeypatch.setattr(jobs, "thread_time", lambda: clock[0])
    runner, release = JobRunner(max_jobs=1, patience=100), Event()

    def slow(job):
        assert release.wait(30)
        clock[0] += HOSTED.seconds + 1
        job(0.5)
        return "finished"

    example = runner.keep("example", slow)
    release.set()
    assert finish(example) == "finished"
    with pytest.raises(DataError, match="longer than the 60 seconds"):
        finish(runner.ask("upload", slow))
    clock[0] += 1000
    finish(runner.ask("another", lambda job: 1))
    assert (runner.peek("example"), runner.peek("upload")) == (example, None)
