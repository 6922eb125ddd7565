"""Jobs that the caller, and a worker process for each other core, take from one queue."""

import atexit
import math
import os
import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from itertools import islice
from multiprocessing import resource_tracker
from operator import length_hint
from queue import SimpleQueue
from typing import Any, Self

from survpath.errors import SurvpathError

Batch = list[tuple[int, Any]]  # jobs by number, with their results

_SECONDS_WORTH_WORKERS = 1.5  # of work left: about what starting them takes
_SECONDS_WORTH_IDLE_WORKERS = 0.1
_SECONDS_FOR_IDLE_WORKERS = 20
_SECONDS_BETWEEN_LOOKS = 0.05
_SECONDS_A_BATCH = 0.3  # the data are sent with each, and a newer run's jobs wait for it
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


class _Workers:
    """One pool for all runs, so that each worker pays for its imports once."""

    def __init__(self) -> None:
        self._lock, self._last_used = threading.Lock(), -math.inf
        self._pool: Any = None

    @property
    def are_up(self) -> bool:
        return time.monotonic() - self._last_used < _SECONDS_FOR_IDLE_WORKERS

    def submit(self, packed: bytes, jobs: list[int]) -> Future[tuple[Batch, float]]:
        with self._lock:
            self._last_used = time.monotonic()
            if self._pool is not None:
                with suppress(BrokenExecutor):  # one died between runs
                    return _sent(self._pool, packed, jobs)
            self._pool = _new_pool()
            return _sent(self._pool, packed, jobs)

    def kill(self) -> None:
        with self._lock:
            if self._pool is not None:
                self._pool.shutdown(wait=False, kill_workers=True)
            self._pool, self._last_used = None, -math.inf


_workers = _Workers()


class SharedJobs:
    """Workers begin within the `with` block, if the work is worth it. The caller joins in with `finish`."""

    def __init__(self, task: Callable[[int], Any], count: int) -> None:
        self._task, self._count = task, count
        self._waiting = iter(range(count))
        self._returned: SimpleQueue[Batch | BaseException] = SimpleQueue()
        self._sent: list[Future] = []
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        import cloudpickle

        if self._count > 1:
            packed = cloudpickle.dumps(self._task)  # before the caller can change what it holds
            threading.Thread(target=self._recruit, args=(packed, time.monotonic()), daemon=True).start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._ended.set()
        deque(self._waiting, maxlen=0)
        if error and not all(batch.done() for batch in self._sent):
            _workers.kill()

    def finish(self, advance: Callable[[], object]) -> list[Any]:
        results: dict[int, Any] = {}
        while len(results) < self._count:
            job = next(self._waiting, None) if self._returned.empty() else None
            batch = self._returned.get() if job is None else [(job, self._task(job))]
            if isinstance(batch, BrokenExecutor):
                advice = "If memory ran out, set LOKY_MAX_CPU_COUNT to fewer cores."
                raise SurvpathError(f"A worker process died. {advice}") from batch
            if isinstance(batch, BaseException):
                raise batch
            for job, result in batch:
                results[job] = result
                advance()
        return [results[job] for job in range(self._count)]

    def _recruit(self, packed: bytes, began: float) -> None:
        while not self._ended.wait(_SECONDS_BETWEEN_LOOKS):
            left = length_hint(self._waiting)
            seconds_left = (time.monotonic() - began) * left / max(self._count - left, 1)
            if seconds_left > (_SECONDS_WORTH_IDLE_WORKERS if _workers.are_up else _SECONDS_WORTH_WORKERS):
                for _ in range(min(left, spare := _spare_cores())):
                    threading.Thread(target=self._feed_a_worker, args=(packed, spare + 1), daemon=True).start()
                return

    def _feed_a_worker(self, packed: bytes, cores: int) -> None:
        try:
            _workers.submit(packed, []).result()  # so that the caller never waits for a worker to start
            size = 1
            while jobs := list(islice(self._waiting, size)):
                self._sent.append(sent := _workers.submit(packed, jobs))
                batch, seconds = sent.result()
                self._returned.put(batch)
                size = max(1, min(int(size * _SECONDS_A_BATCH / seconds), length_hint(self._waiting) // cores))
        except BaseException as error:
            self._returned.put(error)


def _new_pool() -> Any:
    from joblib.externals.loky import ProcessPoolExecutor

    starting = {"initializer": _start_worker, "initargs": (os.getpid(),), "env": _ONE_THREAD}
    pool = ProcessPoolExecutor(_spare_cores(), timeout=_SECONDS_FOR_IDLE_WORKERS, **starting)
    atexit.register(pool.shutdown)  # left to the interpreter's last sweep, it prints an error
    return pool


def _sent(pool: Any, packed: bytes, jobs: list[int]) -> Future[tuple[Batch, float]]:
    if sys.platform != "win32":  # workers that this thread starts inherit it, and leave Ctrl-C to the caller
        resource_tracker.ensure_running()  # first, as starting it would lift the block
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    return pool.submit(_run_batch, packed, jobs)


def _spare_cores() -> int:
    import joblib

    return joblib.cpu_count() - 1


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


def _run_batch(packed: bytes, jobs: list[int]) -> tuple[Batch, float]:
    """With the seconds that the jobs took."""
    task, began = pickle.loads(packed), time.perf_counter()
    return [(index, task(index)) for index in jobs], time.perf_counter() - began
