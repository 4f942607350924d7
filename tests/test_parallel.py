import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event, Lock
from types import ModuleType

import joblib
import numpy as np
import pytest
from tables import chain
from threadpoolctl import threadpool_info, threadpool_limits

import adefgm
from adefgm import parallel
from adefgm.parallel import all_cores, parallel_map


def test_tasks_run_on_one_blas_thread_and_progress_can_abandon_them():
    assert list(parallel_map(lambda _: max(pool["num_threads"] for pool in threadpool_info()), [0])) == [1]
    ran = []

    def give_up(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(parallel_map(ran.append, range(50), give_up))
    assert len(ran) == 1


def test_overlapping_calls_give_the_blas_threads_back(request):
    first_inside, second_inside = Event(), Event()

    def threads():
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    def first(_):
        first_inside.set()
        assert second_inside.wait(30)
        return threads()

    def second(_):
        second_inside.set()
        earlier.result()

    def set_threads(n):  # In a thread that ends, since threadpoolctl obeys only the first living one to ask.
        with ThreadPoolExecutor() as pool:
            pool.submit(threadpool_limits, n, "blas")

    request.addfinalizer(partial(set_threads, threads()))
    set_threads(2)
    with ThreadPoolExecutor() as pool:
        earlier = pool.submit(list, parallel_map(first, [0]))
        assert first_inside.wait(30)
        list(parallel_map(second, [0]))
        assert (earlier.result(), threads()) == ([1], 2)


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_other_backends_give_the_serial_result(backend):
    values = chain(120, 8)
    network = adefgm.fit(values, lam=0.2)
    with joblib.parallel_config(backend=backend, n_jobs=2):
        elsewhere = adefgm.edge_stability(values, network, 10).frequencies
    assert np.array_equal(elsewhere, adefgm.edge_stability(values, network, 10).frequencies)


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    with all_cores():
        yield
    parallel.stop_workers()


def until_a_worker_joins(flag, in_worker):
    """A task that the test's process cannot finish before a worker has taken an item."""
    here = os.getpid()

    def task(item):
        if os.getpid() != here:
            flag.touch()
            in_worker()
        for _ in range(6_000):
            if flag.exists():
                return item, os.getpid()
            time.sleep(0.01)
        raise TimeoutError

    return task


def test_workers_join_long_work_and_one_that_dies_loses_nothing(two_cores, tmp_path):
    for n_processes, in_worker in ((1, partial(os._exit, 1)), (2, int)):
        task = until_a_worker_joins(tmp_path / str(n_processes), in_worker)
        items, processes = zip(*parallel_map(task, range(6)), strict=True)
        assert items == tuple(range(6))
        assert len(set(processes)) == n_processes


def test_short_or_unpicklable_work_starts_no_process(two_cores, monkeypatch):
    started, lock = [], Lock()
    monkeypatch.setattr(parallel._WORKERS, "run", lambda *call: started.append(call))
    assert list(parallel_map(abs, [-1, -2])) == [1, 2]
    assert list(parallel_map(lambda _: lock.locked(), [1, 2])) == [False, False]
    with pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda item: 1 / item, [1, 0]))
    assert not started


def test_a_dask_cluster_gives_the_serial_result(monkeypatch):
    # Streamlit's test runner leaves its page as the main module, which new workers would import.
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    distributed = pytest.importorskip("distributed")
    values = chain(120, 8)
    network = adefgm.fit(values, lam=0.2)

    def work():
        return adefgm.edge_stability(values, network, 8).frequencies, adefgm.fit(
            values, select="cv"
        ).selection.scores

    serial = work()
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        remote = work()
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert 0 < serial[0].mean() < 1
    assert np.array_equal(remote[0], serial[0])
    assert np.allclose(remote[1], serial[1], rtol=1e-6)
