"""Running trials here or on a Dask cluster, without repeating those that are already finished."""

import functools
import hashlib
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import msgspec

from evorules._common.errors import InputError
from evorules._evaluation.cluster import run_on_cluster
from evorules._evaluation.trials import Data, Outcome, Task, Trial

Progress = Callable[[int, int], None]


class Store(Protocol):
    """Where finished trials are kept, as MessagePack."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, outcome: bytes) -> None: ...


def _no_progress(_: str) -> AbstractContextManager[Progress]:
    return nullcontext(lambda done, total: None)


@dataclass(frozen=True)
class Runner:
    """A trial's outcome depends on its data and its fields alone, so it may run anywhere."""

    jobs: int = 1
    scheduler: str | None = None
    store: Store | None = None
    progress: Callable[[str], AbstractContextManager[Progress]] = _no_progress
    note: Callable[[str], None] = warnings.warn

    def run(self, what: str, groups: Sequence[Sequence[Task]]) -> list[list[Outcome]]:
        """The outcomes of all tasks, grouped as they are. `what` names them to the user."""
        keys = [[_key(*task) for task in group] for group in groups]
        tasks = {
            key: task
            for group_keys, group in zip(keys, groups, strict=True)
            for key, task in zip(group_keys, group, strict=True)
        }
        outcomes = {key: kept for key in tasks if (kept := self._recall(key)) is not None}
        waiting = {key: task for key, task in tasks.items() if key not in outcomes}
        with self.progress(what) as report, closing(self._carry_out(waiting)) as finished:
            report(len(outcomes), len(tasks))
            for key, outcome in finished:
                outcomes[key] = outcome
                if self.store:
                    self.store.put(key, msgspec.msgpack.encode(outcome))
                report(len(outcomes), len(tasks))
        return [[outcomes[key] for key in group_keys] for group_keys in keys]

    def _recall(self, key: str) -> Outcome | None:
        kept = self.store.get(key) if self.store else None
        try:
            return msgspec.msgpack.decode(kept, type=Outcome) if kept else None
        except msgspec.DecodeError:
            return None

    def _carry_out(self, tasks: Mapping[str, Task]) -> Generator[tuple[str, Outcome], None, None]:
        if self.scheduler and tasks:
            yield from run_on_cluster(_attempt, tasks, self.scheduler, self.note)
        elif min(self.jobs, len(tasks)) > 1:
            yield from _in_processes(tasks, min(self.jobs, len(tasks)))
        else:
            yield from (_attempt(key, *task) for key, task in tasks.items())


def _in_processes(tasks: Mapping[str, Task], jobs: int) -> Iterator[tuple[str, Outcome]]:
    from joblib import Parallel, delayed

    # joblib writes a large table once and maps it into each worker. Mapped copy-on-write, it is
    # not read-only, which to Numba would be another type to compile for.
    workers = Parallel(jobs, return_as="generator_unordered", mmap_mode="c", batch_size=1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*tasks.*input task iterator")  # on Ctrl-C
        yield from workers(delayed(_attempt)(key, *task) for key, task in tasks.items())


def _attempt(key: str, data: Data, trial: Trial) -> tuple[str, Outcome]:
    if _key(data, trial) != key:
        raise InputError("a worker has another version of evorules; install the same one on all")
    return key, trial.run(data)


def _key(data: Data, trial: Trial) -> str:
    """Changes with the data, the settings, the seed and the code, so no outcome is ever stale."""
    return hashlib.sha256(f"{_code_digest()} {data.digest} {trial!r}".encode()).hexdigest()[:32]


@functools.cache
def _code_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
