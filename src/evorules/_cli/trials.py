"""The options that say where trials run, and where the finished ones are kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evorules._cli.console import announce_compiling, progress, say
from evorules._cli.options import Jobs

if TYPE_CHECKING:
    from evorules._evaluation.runner import TrialRunner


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
    def runner(self) -> Iterator["TrialRunner"]:
        """If the block is cut short, the same command will go on from the trials it finished."""
        from evorules._evaluation.runner import TrialFolder, TrialRunner, chosen_folder

        announce_compiling()
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        folder = TrialFolder(Path(cache, "evorules", "trials"), say)
        if self.keep_trials:
            folder = chosen_folder(self.keep_trials, say)
        try:
            yield TrialRunner(self.jobs, self.scheduler, folder, say, progress)
        except KeyboardInterrupt:
            if folder.used:
                say(f"Stopped. {len(folder.used):,} finished trials are kept for the next run.")
            raise
        if folder.n_reused:
            say(f"Reused {folder.n_reused:,} trials that an earlier run had finished.")
        if not self.keep_trials:
            folder.discard()
