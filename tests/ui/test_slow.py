"""Partial results, and work behind a page."""

from threading import Event

from streamlit.testing.v1 import AppTest

from adefgm.ui import jobs, slow
from adefgm.ui.slow import Task


def page():
    import streamlit as st

    from adefgm.ui import slow

    slow.begin_page()
    st.text(st.session_state["growing"].so_far())
    if "other" in st.session_state:
        st.session_state["other"].wait()


def open_page(monkeypatch, work, **state):
    monkeypatch.setattr(slow, "RUNNER", jobs.JobRunner())
    app = AppTest.from_function(page, default_timeout=60)
    for key, value in {"growing": Task("growing", work, "Growing"), **state}.items():
        app.session_state[key] = value
    return app


def test_a_page_shows_the_latest_partial_result_and_then_the_whole(monkeypatch):
    go_on, landed, finish = Event(), Event(), Event()

    def work(job):
        job.partial.append("first")
        assert go_on.wait(30)
        job.partial.append("second")
        landed.set()
        assert finish.wait(30)
        return "whole"

    app = open_page(monkeypatch, work)
    assert app.run().text[0].value == "first"
    go_on.set()
    assert landed.wait(30)
    assert app.run().text[0].value == "second"
    finish.set()
    assert slow.RUNNER.peek("growing").wait(30)
    assert app.run().text[0].value == "whole"
    assert not app.get("progress")


def test_work_behind_a_page_is_still_wanted_while_the_page_waits_for_other_work(monkeypatch):
    now, finish, wanted = [0.0], Event(), []
    monkeypatch.setattr(jobs, "monotonic", lambda: now[0])

    def long_wait(job):
        now[0] += 100
        growing = slow.RUNNER.peek("growing")
        wanted.append(any(finish.wait(0.05) or growing.wanted for _ in range(200)))
        finish.set()

    def work(job):
        job.partial.append("first")
        finish.wait(30)

    assert not open_page(monkeypatch, work, other=Task("other", long_wait, "Waiting")).run().exception
    assert wanted == [True]
