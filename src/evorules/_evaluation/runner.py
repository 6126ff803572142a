"""Running trials here or on a Dask cluster, without repeating those that are already finished."""

import functools
import hashlib
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from evorules._common.errors import InputError, import_extra
from evorules._common.files import PathLike, write_atomically
from evorules._evaluation.data import Data, Note
from evorules._evaluation.trials import Measurement, Task, Trial

Progress = Callable[[int, int], None]
Finished = tuple[str, Measurement]

_SECONDS_TO_CONNECT = 10


class TrialFolder:
    """A file for each trial. If it cannot be written, the run only loses its ability to resume."""

    def __init__(self, path: Path, note: Note) -> None:
        self.path = path
        self.used: set[Path] = set()
        self.n_reused = 0
        self._note = note
        self._is_writable = True

    def get(self, key: str) -> Measurement | None:
        file = self.path / key
        try:
            measurement = msgspec.msgpack.decode(file.read_bytes(), type=Measurement)
        except (OSError, msgspec.DecodeError):
            return None
        self.n_reused += file not in self.used
        self.used.add(file)
        return measurement

    def put(self, key: str, measurement: Measurement) -> None:
        if not self._is_writable:
            return
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with write_atomically(self.path / key, private=True) as stream:
                stream.buffer.write(msgspec.msgpack.encode(measurement))
            self.used.add(self.path / key)
        except OSError as error:
            self._is_writable = False
            self._note(f"Finished trials are not kept: {self.path}: {error.strerror}.")

    def discard(self) -> None:
        for file in self.used:
            with suppress(OSError):
                file.unlink()


def chosen_folder(path: PathLike, note: Note) -> TrialFolder:
    """One that the user named must be there before the long work."""
    if Path(path).is_file():
        raise InputError(f"{path}: not a folder")
    Path(path).mkdir(parents=True, exist_ok=True)
    return TrialFolder(Path(path), note)


def _no_progress(_: str) -> AbstractContextManager[Progress]:
    return nullcontext(lambda done, total: None)


@dataclass(frozen=True)
class TrialRunner:
    """A trial's measurement depends on its data and its fields alone, so it may run anywhere."""

    jobs: int = 1
    scheduler: str | None = None
    folder: TrialFolder | None = None
    note: Note = warnings.warn
    progress: Callable[[str], AbstractContextManager[Progress]] = _no_progress

    def run(self, what: str, groups: Sequence[Sequence[Task]]) -> list[list[Measurement]]:
        """The measurements of all tasks, grouped as they are. `what` names them to the user."""
        tasks = {_key(*task): task for group in groups for task in group}
        lasting = {key for key, (_, trial) in tasks.items() if not _runs_users_code(trial)}
        folder = self.folder
        done = {key: kept for key in lasting if folder and (kept := folder.get(key))}
        waiting = {key: task for key, task in tasks.items() if key not in done}
        with self.progress(what) as report, closing(self._carry_out(waiting)) as finished:
            report(len(done), len(tasks))
            for key, measurement in finished:
                done[key] = measurement
                if folder and key in lasting:
                    folder.put(key, measurement)
                report(len(done), len(tasks))
        return [[done[_key(*task)] for task in group] for group in groups]

    def _carry_out(self, tasks: Mapping[str, Task]) -> Generator[Finished, None, None]:
        if self.scheduler and tasks:
            yield from _on_cluster(tasks, self.scheduler, self.note)
        elif min(self.jobs, len(tasks)) > 1:
            yield from _in_processes(tasks, min(self.jobs, len(tasks)))
        else:
            yield from ((key, trial.run(data)) for key, (data, trial) in tasks.items())


def _in_processes(tasks: Mapping[str, Task], jobs: int) -> Iterator[Finished]:
    from joblib import Parallel, delayed

    # joblib writes a large table once and maps it into each worker. Mapped copy-on-write, it is
    # not read-only, which to Numba would be another type to compile for.
    workers = Parallel(jobs, return_as="generator_unordered", mmap_mode="c", batch_size=1)
    attempt = functools.partial(_attempt, _code_digest())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*tasks.*input task iterator")  # on Ctrl-C
        yield from workers(delayed(attempt)(key, *task) for key, task in tasks.items())


def _on_cluster(tasks: Mapping[str, Task], address: str, note: Note) -> Iterator[Finished]:
    """The results as they come. Dask redoes those of a lost worker."""
    distributed = import_extra("distributed", extra="dask")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            note(f"Waiting for a worker to join {address}.")
        try:
            futures = _submit(client, tasks)
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()
        except (CancelledError, OSError, distributed.KilledWorker) as error:
            raise ConnectionError(
                f"the cluster at {address} lost its scheduler or workers"
            ) from error


def _submit(client: Any, tasks: Mapping[str, Task]) -> list[Any]:
    """Each table becomes a task that its trials depend on, so a worker fetches it once.

    Scattering it would avoid Dask's warning, but scattered data dies with the workers that hold it.
    """
    attempt = functools.partial(_attempt, _code_digest())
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


def _attempt(code_digest: str, key: str, data: Data, trial: Trial) -> Finished:
    if code_digest != _code_digest():
        raise InputError("a worker has another version of evorules; install the same one on all")
    return key, trial.run(data)


def _runs_users_code(trial: Trial) -> bool:
    """A fitness function or a detector of the user's can change while its `repr` stays the same."""
    return any(
        callable(value)
        or type(value).__module__.split(".")[0] not in ("builtins", "numpy", "river")
        for value in vars(trial.settings).values()
    )


def _key(data: Data, trial: Trial) -> str:
    """Changes with the data, the settings, the seed and the code, so no trial is ever stale."""
    return hashlib.sha256(f"{_code_digest()} {data.digest} {trial!r}".encode()).hexdigest()[:32]


@functools.cache
def _code_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
