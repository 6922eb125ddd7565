"""Independent jobs on all cores or on a Dask cluster, with the same results either way."""

import operator
import os
import pickle
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

from survpath.caught import Caught, caught_warnings
from survpath.errors import StudyError, SurvpathError
from survpath.progress import covered, progress

Job = TypeVar("Job")
Result = TypeVar("Result")
Done = tuple[Any, Caught]  # a job's result, and the warnings that it gave
Task = Callable[[int], Done]

_SECONDS_BEFORE_WORKERS = 0.3  # less work than this does not repay starting them
_SECONDS_FOR_IDLE_WORKERS = 20
_SECONDS_A_BATCH = 0.3  # the data are sent with each, and a newer run's jobs wait for it
_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_WORKERS = 60
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_thread = threading.local()
_pool_lock = threading.Lock()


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
        yield partial(results, partial(_on_cluster, task, len(jobs), scheduler))
        return
    with _Shared(task, len(jobs)) as shared:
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


class _Shared:
    """Jobs that the caller and a worker process for each other core take from one queue."""

    def __init__(self, task: Task, count: int) -> None:
        self._task, self._count = task, count
        self._waiting = iter(range(count))
        self._returned: SimpleQueue[list[tuple[int, Done]] | BaseException] = SimpleQueue()
        self._sent: list[Future] = []
        self._ended = threading.Event()

    def __enter__(self) -> "_Shared":
        import cloudpickle

        if self._count > 1 and _spare_cores():
            packed = cloudpickle.dumps(self._task)  # before the caller can change what it holds
            for _ in range(min(self._count - 1, _spare_cores())):
                threading.Thread(target=self._feed_a_worker, args=(packed,), daemon=True).start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._ended.set()
        deque(self._waiting, maxlen=0)
        if error and not all(batch.done() for batch in self._sent):
            _workers().shutdown(wait=False, kill_workers=True)
            _workers.cache_clear()

    def finish(self, advance: Callable[[], object]) -> list[Done]:
        outcomes: dict[int, Done] = {}
        while len(outcomes) < self._count:
            index = next(self._waiting, None) if self._returned.empty() else None
            batch = self._returned.get() if index is None else [(index, self._task(index))]
            if isinstance(batch, BrokenExecutor):
                advice = "If memory ran out, set LOKY_MAX_CPU_COUNT to fewer cores."
                raise SurvpathError(f"A worker process died. {advice}") from batch
            if isinstance(batch, BaseException):
                raise batch
            for index, outcome in batch:
                outcomes[index] = outcome
                advance()
        return [outcomes[index] for index in range(self._count)]

    def _feed_a_worker(self, packed: bytes) -> None:
        if self._ended.wait(_SECONDS_BEFORE_WORKERS):
            return
        try:
            workers = _ready_workers(packed)  # nobody should wait for one that is still starting
            size = 1
            while jobs := list(islice(self._waiting, size)):
                self._sent.append(sent := workers.submit(_run_batch, packed, jobs))
                batch, seconds = sent.result()
                self._returned.put(batch)
                fair_share = operator.length_hint(self._waiting) // (_spare_cores() + 1)
                size = max(1, min(int(size * _SECONDS_A_BATCH / seconds), 4 * size, fair_share))
        except BaseException as error:
            self._returned.put(error)


@cache
def _spare_cores() -> int:
    import joblib

    return joblib.cpu_count() - 1


def _ready_workers(packed: bytes) -> Any:
    with _pool_lock:
        try:
            ready = _workers().submit(_run_batch, packed, [])
        except BrokenExecutor:  # one has died since the last run
            _workers.cache_clear()
            ready = _workers().submit(_run_batch, packed, [])
        workers = _workers()
    ready.result()
    return workers


@cache
def _workers() -> Any:
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(
        _spare_cores(),
        timeout=_SECONDS_FOR_IDLE_WORKERS,
        initializer=_start_worker,
        initargs=(os.getpid(),),
        env=_ONE_THREAD,
    )


def _start_worker(parent: int) -> None:
    """A worker holds patients' rows, and must not outlive a parent that was killed."""
    from joblib.externals.loky import process_executor

    # Loky would take a first fit's imports and arrays for a leak, and start the worker afresh.
    process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")

    def watch() -> None:
        while os.getppid() == parent or sys.platform == "win32":  # there the idle timeout ends it
            time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run_batch(packed: bytes, jobs: list[int]) -> tuple[list[tuple[int, Done]], float]:
    """With the seconds that the jobs took."""
    task, began = pickle.loads(packed), time.perf_counter()
    return [(index, task(index)) for index in jobs], time.perf_counter() - began


def _on_cluster(task: Task, count: int, address: str, advance: Callable[[], object]) -> list[Done]:
    try:
        import cloudpickle
        from distributed import Client, KilledWorker, as_completed
        from distributed.comm import get_address_host_port
    except ImportError:
        raise StudyError("A scheduler needs Dask. Install it with: pip install distributed") from None
    try:
        get_address_host_port(address)  # a client would hang on a malformed address
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StudyError(
            f"No Dask scheduler answers at {address}. Check the address, such as tcp://HOST:8786."
        ) from error
    with client, warnings.catch_warnings():
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_WORKERS)
        except TimeoutError:
            raise StudyError(f"The Dask cluster at {address} has no workers. Start one, and try again.") from None
        # Scattered data is lost with its worker; as a task, the scheduler can hand it out again.
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, cloudpickle.dumps(task), pure=False)
        futures = client.map(operator.call, [shared] * count, range(count), pure=False)
        outcomes = {}
        try:
            for future in as_completed(futures, loop=client.loop):
                outcomes[future.key] = future.result()
                advance()
        except KilledWorker:
            raise SurvpathError(f"Workers at {address} keep dying on one job. Give them more memory.") from None
        except ImportError as error:
            raise StudyError(f"A worker at {address} lacks {error.name}. Install this survpath on each.") from None
        return [outcomes[future.key] for future in futures]
