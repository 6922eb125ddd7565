"""Independent jobs on all cores or on a Dask cluster, with the same results either way, and the progress bar."""

import os
import pickle
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from multiprocessing import resource_tracker
from queue import SimpleQueue
from typing import Any, TypeVar

from survpath.errors import StudyError, SurvpathError

Job = TypeVar("Job")
Result = TypeVar("Result")
Outcome = tuple[Any, list[tuple[str, type[Warning]]]]  # a job's result, and the warnings that it gave
Task = Callable[[int], Outcome]

_SECONDS_BEFORE_WORKERS = 0.5
_SECONDS_BEFORE_BAR = 2.0
_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_WORKERS = 60
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
_thread = threading.local()
_received: list[Task] = []  # in a worker process: the task that it serves


def progress(label: str | None, total: int) -> Any:
    """A tqdm bar on standard error, to use in a `with` block. Short or unlabelled work shows none."""
    from tqdm import tqdm

    return tqdm(
        desc=label,
        total=total,
        file=sys.stderr,
        delay=_SECONDS_BEFORE_BAR,
        mininterval=0.2 if sys.stderr.isatty() else 5,
        leave=not sys.stderr.isatty(),
        disable=label is None or _inside_job(),
        bar_format="{desc}: {n_fmt}/{total_fmt} |{bar:20}| {elapsed}, {remaining} left",
    )


def run_jobs(
    function: Callable[[Job], Result], jobs: Iterable[Job], *, label: str | None = None, scheduler: str | None = None
) -> list[Result]:
    """`[function(job) for job in jobs]`, on all cores or on the Dask cluster at the address `scheduler`.

    Bind shared data with `functools.partial`: each worker is sent it once, and never through a file. A job must draw
    its random numbers from a seed of its own. Its numerical libraries get one thread, and jobs that it starts itself
    run one after another. Each distinct warning is given once, here.
    """
    jobs = list(jobs)
    if _inside_job():
        return [function(job) for job in jobs]
    task = partial(_run, function, jobs)
    with progress(label, len(jobs)) as bar:
        if scheduler:
            outcomes = _on_cluster(task, len(jobs), bar.update, scheduler)
        else:
            outcomes = _on_cores(task, len(jobs), bar.update)
    for message, category in dict.fromkeys(warning for _, given in outcomes for warning in given):
        warnings.warn(message, category, stacklevel=2)
    return [result for result, _ in outcomes]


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


def _run(function: Callable[[Any], Any], jobs: list[Any], index: int) -> Outcome:
    _thread.inside_job = True
    try:
        with one_thread(), warnings.catch_warnings(record=True) as caught:
            result = function(jobs[index])
    finally:
        _thread.inside_job = False
    return result, [(str(warning.message), warning.category) for warning in caught]


def _on_cores(task: Task, count: int, advance: Callable[[], object]) -> list[Outcome]:
    """This process works through the jobs, and workers join in if that takes a while, so nobody waits for them."""
    waiting = deque(range(count))
    outcomes: dict[int, Outcome] = {}
    changed: SimpleQueue[None] = SimpleQueue()
    finished, starting = threading.Event(), threading.Lock()
    pools: list[Any] = []

    def record(index: int, outcome: Outcome) -> None:
        outcomes[index] = outcome
        advance()

    def feed(pool: Any, packed: bytes) -> None:
        if sys.platform != "win32":  # the worker inherits this, so Ctrl-C cannot catch it while it starts
            resource_tracker.ensure_running()  # starting it would lift the block
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        # A job that fails in a worker goes back to this process, which finishes it or raises the true error.
        with suppress(Exception):
            pool.submit(_receive, packed).result()
            while not finished.is_set():
                index = waiting.popleft()
                try:
                    record(index, pool.submit(_run_received, index).result())
                except Exception:
                    waiting.appendleft(index)
                    return
                finally:
                    changed.put(None)

    def start_workers() -> None:
        with starting, suppress(Exception):
            import cloudpickle
            from joblib.externals import loky  # unlike multiprocessing, it does not rerun the user's script

            workers = 0 if finished.is_set() else min(loky.cpu_count() - 1, len(waiting))
            packed = cloudpickle.dumps(task) if workers else b""
            for _ in range(workers):
                pools.append(loky.ProcessPoolExecutor(1, timeout=60, env=_ONE_THREAD))
                threading.Thread(target=feed, args=(pools[-1], packed), daemon=True).start()

    timer = threading.Timer(_SECONDS_BEFORE_WORKERS, start_workers)
    timer.start()
    try:
        while len(outcomes) < count:
            try:
                index = waiting.popleft()
            except IndexError:
                changed.get()
            else:
                record(index, task(index))
    finally:
        finished.set()
        timer.cancel()
        with starting:
            for pool in pools:
                pool.shutdown(kill_workers=True)
    return [outcomes[index] for index in range(count)]


def _receive(packed: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, and stops its workers
    _received[:] = [pickle.loads(packed)]


def _run_received(index: int) -> Outcome:
    return _received[0](index)


def _apply(task: Task, index: int) -> Outcome:
    return task(index)


def _on_cluster(task: Task, count: int, advance: Callable[[], object], address: str) -> list[Outcome]:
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
        futures = client.map(_apply, [shared] * count, range(count), pure=False)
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
