"""Independent jobs on all cores or on a Dask cluster, with the same results either way."""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, TypeVar

from survpath.caught import Caught, caught_warnings
from survpath.parallel.cluster import on_cluster
from survpath.parallel.cores import SharedJobs
from survpath.progress import covered, progress

Job = TypeVar("Job")
Result = TypeVar("Result")
Done = tuple[Any, Caught]  # a job's result, and the warnings that it gave

_thread = threading.local()


def run_jobs(
    function: Callable[[Job], Result], jobs: Iterable[Job], *, label: str | None = None, scheduler: str | None = None
) -> list[Result]:
    """`[function(job) for job in jobs]`, on all cores or on the Dask cluster at the address `scheduler`.

    Bind shared data with `functools.partial`: workers are sent it through pipes, never through a file. A job must draw
    its random numbers from a seed of its own. Its numerical libraries get one thread, and jobs that it starts itself
    run one after another. Each distinct warning is given once, here.
    """
    with started_jobs(function, jobs, label=label, scheduler=scheduler) as results:
        return results()


@contextmanager
def started_jobs(
    function: Callable[[Job], Result], jobs: Iterable[Job], *, label: str | None = None, scheduler: str | None = None
) -> Iterator[Callable[[], list[Result]]]:
    """`run_jobs`, but spare cores begin while the block does other work. It gives a call that finishes the jobs."""
    jobs = list(jobs)
    if _inside_job():
        yield lambda: [function(job) for job in jobs]
        return
    task = partial(_run, function, jobs)

    def results(finish: Callable[[Callable[[], object]], list[Done]]) -> list[Result]:
        with progress(label, len(jobs)) as bar:
            outcomes = finish(bar.update)
        for message, category in dict.fromkeys(warning for _, given in outcomes for warning in given):
            warnings.warn(message, category, stacklevel=3)
        return [result for result, _ in outcomes]

    if scheduler:
        yield partial(results, partial(on_cluster, task, len(jobs), scheduler))
        return
    with SharedJobs(task, len(jobs)) as shared:
        yield partial(results, shared.finish)


def thread_pool() -> ThreadPoolExecutor:
    """For NumPy work on large shared arrays, which a process would copy. Keep one: each new thread costs memory."""
    return ThreadPoolExecutor(1 if _inside_job() else min(4, os.cpu_count() or 1))


def one_thread() -> Any:
    """A `with` block in which numerical libraries use one thread: on small matrices more are only slower."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


def _inside_job() -> bool:
    return getattr(_thread, "inside_job", False)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> Any:
    """Looking for thread pools is slow, and only an import can add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _run(function: Callable[[Any], Any], jobs: list[Any], index: int) -> Done:
    _thread.inside_job = True
    try:
        with one_thread(), covered(), caught_warnings() as caught:
            result = function(jobs[index])
    finally:
        _thread.inside_job = False
    return result, caught
