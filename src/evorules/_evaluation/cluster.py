"""Running trials on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from evorules._common.errors import InputError, import_extra
from evorules._evaluation.trials import Data, Task, Trial

Result = TypeVar("Result")

_SECONDS_TO_CONNECT = 10


def run_on_cluster(
    attempt: Callable[[str, Data, Trial], Result],
    tasks: Mapping[str, Task],
    address: str,
    note: Callable[[str], None],
) -> Iterator[Result]:
    """`attempt` each task, and yield the results as they come. Dask redoes a lost worker's."""
    distributed = import_extra("distributed", extra="dask")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            note(f"Waiting for a worker to join {address}.")
        try:
            futures = _submit(client, attempt, tasks)
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()
        except (CancelledError, OSError, distributed.KilledWorker) as error:
            raise ConnectionError(
                f"the cluster at {address} lost its scheduler or workers"
            ) from error


def _submit(client: Any, attempt: Callable[..., Any], tasks: Mapping[str, Task]) -> list[Any]:
    """Each table becomes a task that its trials depend on, so a worker fetches it once.

    Scattering it would avoid Dask's warning, but scattered data dies with the workers that hold it.
    """
    tables = {data.digest: data for data, _ in tasks.values()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        sent = {
            name: client.submit(_keep, data, key=f"data-{name}") for name, data in tables.items()
        }
    return [
        client.submit(attempt, key, sent[data.digest], trial, key=(f"trial-{data.digest}", key))
        for key, (data, trial) in tasks.items()
    ]


def _keep(data: Data) -> Data:
    return data
