"""The options that say where trials run, and the folder that keeps the finished ones."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evorules._cli.console import announce_compiling, progress, say
from evorules._cli.options import Jobs
from evorules._common.errors import InputError
from evorules._common.files import write_atomically

if TYPE_CHECKING:
    from evorules._evaluation.runner import Runner


@dataclass(frozen=True)
class Workers:
    """An option group."""

    jobs: Jobs = 1
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the trials on this Dask cluster.")
    ] = None
    keep_trials: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Keep finished trials here for later runs. Default: until this run has finished.",
        ),
    ] = None

    @contextmanager
    def runner(self) -> Iterator["Runner"]:
        """If the block is cut short, the same command will go on from the trials it finished."""
        from evorules._evaluation.runner import Runner

        announce_compiling()
        if self.keep_trials:
            if self.keep_trials.is_file():
                raise InputError(f"{self.keep_trials}: not a folder")
            self.keep_trials.mkdir(parents=True, exist_ok=True)
        folder = TrialFolder(self.keep_trials or _cache_folder())
        try:
            yield Runner(self.jobs, self.scheduler, folder, progress, say)
        except KeyboardInterrupt:
            if folder.used:
                say(f"Stopped. {len(folder.used):,} finished trials are kept for the next run.")
            raise
        if folder.n_reused:
            say(f"Reused {folder.n_reused:,} trials that an earlier run had finished.")
        if not self.keep_trials:
            folder.discard()


class TrialFolder:
    """A file for each trial. If it cannot be written, the run only loses its ability to resume."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.used: set[Path] = set()
        self.n_reused = 0
        self._is_writable = True

    def get(self, key: str) -> bytes | None:
        file = self.path / key
        try:
            outcome = file.read_bytes()
        except OSError:
            return None
        self.n_reused += file not in self.used
        self.used.add(file)
        return outcome

    def put(self, key: str, outcome: bytes) -> None:
        if not self._is_writable:
            return
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with write_atomically(self.path / key, private=True) as stream:
                stream.buffer.write(outcome)
            self.used.add(self.path / key)
        except OSError as error:
            self._is_writable = False
            say(f"Finished trials are not kept: {self.path}: {error.strerror}.")

    def discard(self) -> None:
        for file in self.used:
            with suppress(OSError):
                file.unlink()


def _cache_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(cache, "evorules", "trials")
