import os
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from survpath import parallel
from survpath.errors import DataError, SurvpathWarning
from survpath.parallel import run_jobs, started_jobs

# No __main__ guard. Jobs dawdle until a worker has joined in, which leaves a mark.
SCRIPT = """
import os, pathlib, sys, time, warnings
from functools import partial
import numpy as np
from threadpoolctl import threadpool_info
from survpath.parallel import run_jobs

print("started")
parent, mark = os.getpid(), pathlib.Path("worker-seen")

def job(rows, seed):
    if os.getpid() != parent:
        mark.touch()
        warnings.warn("from a worker")
        assert not os.listdir(os.environ["TMPDIR"])
        if sys.argv[1:] == ["crash"]:
            os._exit(1)
    elif not mark.exists():
        time.sleep(0.1)
    assert {pool["num_threads"] for pool in threadpool_info()} <= {1}
    return np.random.default_rng(seed).choice(rows)

rows = np.arange(1e6)
assert run_jobs(partial(job, rows), range(300)) == [np.random.default_rng(seed).choice(rows) for seed in range(300)]
assert mark.exists()
"""


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
@pytest.mark.parametrize("worker", ["lives", "crash"])
def test_an_unguarded_script_gets_the_single_process_result_from_workers_or_hears_of_their_death(tmp_path, worker):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "temp").mkdir()
    env = os.environ | {"TMPDIR": str(tmp_path / "temp"), "JOBLIB_TEMP_FOLDER": str(tmp_path / "temp")}
    done = subprocess.run([sys.executable, "script.py", worker], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == "started\n"
    if worker == "lives":
        assert (done.returncode, done.stderr.count("UserWarning: from a worker")) == (0, 1), done.stderr
    else:
        assert "SurvpathError: A worker process died" in done.stderr


def test_tiny_work_stays_in_this_process_and_is_quiet(capsys):
    assert run_jobs(lambda n: (n * n, os.getpid()), range(4), label="Squares") == [
        (n * n, os.getpid()) for n in range(4)
    ]
    assert run_jobs(abs, []) == []
    assert capsys.readouterr() == ("", "")


def test_jobs_may_start_jobs():
    assert run_jobs(lambda n: sum(run_jobs(abs, range(n))), [3, 4]) == [3, 6]


def test_errors_keep_their_kind():
    def fail(n):
        raise DataError(f"job {n}")

    with pytest.raises(DataError, match="job 0"):
        run_jobs(fail, range(3))


def test_a_warning_of_every_job_is_given_once():
    with pytest.warns(SurvpathWarning) as caught:
        run_jobs(lambda _: warnings.warn("doubtful", SurvpathWarning, stacklevel=1), range(3))
    assert [str(warning.message) for warning in caught] == ["doubtful"]


def test_jobs_that_share_a_process_keep_their_own_warnings():
    both_inside = threading.Barrier(2)

    def job(number):
        both_inside.wait()
        warnings.warn(f"from {number}", SurvpathWarning, stacklevel=1)
        both_inside.wait()

    with ThreadPoolExecutor(2) as threads:
        done = threads.map(partial(parallel._run, job, [0, 1]), range(2))
    assert [caught for _, caught in done] == [[("from 0", SurvpathWarning)], [("from 1", SurvpathWarning)]]


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_started_jobs_go_on_while_the_caller_does_other_work(tmp_path):
    def job(number):
        (tmp_path / str(number)).touch()
        return number, os.getpid()

    with started_jobs(job, range(5)) as results:
        deadline = time.monotonic() + 100
        while not (tmp_path / "0").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        numbers, pids = zip(*results(), strict=True)
    assert numbers == (0, 1, 2, 3, 4) and pids[0] != os.getpid()


@pytest.mark.skipif(os.cpu_count() < 2 or sys.platform == "win32", reason="needs two cores and POSIX signals")
def test_a_worker_leaves_ctrl_c_to_the_caller_from_its_very_start():
    script = """
import os, signal, time
from survpath.parallel import run_jobs
masks = dict(run_jobs(lambda _: time.sleep(0.1) or (os.getpid(), signal.pthread_sigmask(0, [])), range(60)))
assert not masks.pop(os.getpid()) and masks and all(signal.SIGINT in mask for mask in masks.values())
"""
    subprocess.run([sys.executable, "-c", script], check=True)
