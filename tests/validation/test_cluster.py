import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from survpath import parallel
from survpath.analyses.compare import compare
from survpath.analyses.stability import split_stability
from survpath.errors import StudyError
from survpath.maps.growing import grow

distributed = pytest.importorskip("distributed")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@contextmanager
def scheduler_with_workers(folder, count):
    with (
        distributed.LocalCluster(n_workers=0, protocol="tcp", scheduler_port=0, **LOOPBACK) as cluster,
        ExitStack() as stack,
    ):
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = []
        for _ in range(count):
            workers.append(subprocess.Popen([*command, "--local-directory", folder], stderr=subprocess.DEVNULL))
            stack.callback(workers[-1].wait)
            stack.callback(workers[-1].kill)
        if count:
            cluster.wait_for_workers(count, timeout=120)
        yield cluster.scheduler_address, workers


def test_a_cluster_gives_the_single_process_result_even_when_a_worker_is_stopped(simulated, tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    cohort = simulated(250)
    cascade = grow(cohort)
    scores, stability = compare(cohort, folds=2), split_stability(cohort, cascade, refits=60)
    assert stability.height

    with scheduler_with_workers(tmp_path, 2) as (address, workers):
        pids = parallel.run_jobs(lambda _: os.getpid(), range(8), scheduler=address)
        assert set(pids) <= {worker.pid for worker in workers}
        assert compare(cohort, folds=2, scheduler=address).equals(scores)

        @contextmanager
        def stop_a_worker_at_the_fifth_result(label, total):
            done = iter(range(total))
            yield SimpleNamespace(update=lambda: next(done) == 4 and workers[0].kill())

        monkeypatch.setattr(parallel, "progress", stop_a_worker_at_the_fifth_result)
        assert split_stability(cohort, cascade, refits=60, scheduler=address).equals(stability)
        assert workers[0].wait(10) != 0


def test_a_cluster_without_workers_or_one_that_has_gone_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel.cluster, "_SECONDS_FOR_WORKERS", 0.2)
    with scheduler_with_workers(tmp_path, 0) as (address, _), pytest.raises(StudyError, match="has no workers"):
        parallel.run_jobs(abs, [1], scheduler=address)
    monkeypatch.setattr(parallel.cluster, "_SECONDS_TO_CONNECT", 0.3)
    with pytest.raises(StudyError, match="No Dask scheduler answers"):
        parallel.run_jobs(abs, [1], scheduler=address)


def test_a_malformed_address_is_refused_before_connecting(monkeypatch):
    monkeypatch.setattr(distributed, "Client", pytest.fail)
    with pytest.raises(StudyError, match="Check the address"):
        parallel.run_jobs(abs, [1], scheduler="nonsense://")
