import sys
from types import ModuleType

import joblib
import numpy as np
import pytest
from tables import chain
from threadpoolctl import threadpool_info

import adefgm
from adefgm.parallel import parallel_map


def test_tasks_run_on_one_blas_thread_and_progress_can_abandon_them():
    assert list(parallel_map(lambda _: max(pool["num_threads"] for pool in threadpool_info()), [0])) == [1]
    ran = []

    def give_up(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(parallel_map(ran.append, range(50), give_up))
    assert len(ran) == 1


def test_a_dask_cluster_gives_the_serial_result(monkeypatch):
    # Streamlit's test runner leaves its page as the main module, which new workers would import.
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    distributed = pytest.importorskip("distributed")
    values = chain(120, 8)
    network = adefgm.fit(values, lam=0.2)

    def work():
        return adefgm.edge_stability(values, network, 8).stability, adefgm.fit(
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
