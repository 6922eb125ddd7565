"""Jobs on a Dask cluster."""

import operator
import pickle
import warnings
from collections.abc import Callable
from typing import TypeVar

from survpath.errors import StudyError, SurvpathError

Done = TypeVar("Done")
_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_WORKERS = 60


def on_cluster(task: Callable[[int], Done], count: int, address: str, advance: Callable[[], object]) -> list[Done]:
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
