"""The command's checkpoint: what it holds beside the learner, and whether it fits this run."""

import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from evorules._checkpoint import describe_settings, read_checkpoint
from evorules._cli.console import say
from evorules._cli.streaming.logs import Mark
from evorules._cli.streaming.method import new_run_state, option_for
from evorules._cli.streaming.options import Request
from evorules._common.errors import InputError
from evorules._data.reading import Block, Position, read_stream
from evorules._data.table import Time
from evorules._experiments.streams.run import RunState
from evorules._learners.stream import StreamLearner, StreamSettings

_ROWS_THAT_IDENTIFY = 100
_NO_ROWS_YET = (-1,)


class Progress(Struct, forbid_unknown_fields=True):
    """Everything about a run of the command but its learner.

    `options` must be the same on resuming. The run has `answered` that many rows after `position`.
    `source` identifies the file being read, and is empty for a pipe. `marks` are the ends of the
    logs. `version_offset` is added to the learner's versions.
    """

    options: dict[str, Any]
    state: RunState
    position: Position = field(default_factory=Position)
    answered: int = 0
    source: tuple[int, ...] = ()
    rejected: int = 0
    marks: dict[str, Mark] = {}
    version_offset: int = 0
    recorded_version: int = 0
    recorded_rules: dict[str, None] = {}
    times: dict[str, Time] = {}

    @property
    def records(self) -> int:
        return self.position.records + self.answered

    def is_reading(self, source: tuple[int, ...]) -> bool:
        if self.source == _NO_ROWS_YET and not self.records:
            return bool(source)
        return bool(self.source) and source[: len(self.source)] == self.source


class _Origin(Struct):
    """Tells the command's checkpoints from those of the Python classes."""

    options: dict[str, Any] | None = None


def start_or_resume(request: Request, settings: StreamSettings) -> tuple[StreamLearner, Progress]:
    path, options = request.files.checkpoint, _fixed_options(request)
    if path is None or not path.exists():
        learner = settings.start(request.seed, request.jobs)
        return learner, Progress(options, new_run_state(request.late))
    try:
        checkpoint = read_checkpoint(path)
    except InputError as error:
        raise InputError(f"{path}: {error}; to start over, name another --checkpoint") from error
    try:
        origin: _Origin | None = checkpoint.run_state(_Origin | None)  # type: ignore[arg-type]
        if origin is None or origin.options is None:
            raise InputError("the checkpoint was saved from Python, and only Python can resume it")
        progress = checkpoint.run_state(Progress)
        options |= _as_options(describe_settings(settings))
        for option, saved in (progress.options | _as_options(checkpoint.settings)).items():
            if (given := options.get(option, saved)) != saved:
                raise InputError(
                    f"the checkpoint was made with {_spell(option, saved)}, "
                    f"and this run has {_spell(option, given)}"
                )
        learner = checkpoint.resume(settings, request.jobs)
    except InputError as error:
        raise refusal(path, str(error)) from error
    if (regrown := learner.state()).search_name != checkpoint.learner.search_name:
        say("The checkpoint is from another release, so the rule was regrown from its saved rows.")
        # What the old search noted of the waiting rows would mislead this one.
        progress.state.waiting.evidence = progress.state.waiting.evidence[:, :0]
        progress.state.labels_learned = regrown.kept["n_learned"]
    return learner, progress


def refusal(checkpoint: Path | None, cause: str) -> InputError:
    return InputError(
        f"{checkpoint}: {cause}; to start over, delete the checkpoint or name another"
    )


def identify_source(request: Request) -> tuple[int, ...]:
    """Checksums of a file's first good rows, which stay as the file grows, moves or is mended."""
    if request.is_live or request.files.checkpoint is None:
        return ()
    options, id_column = request.reading.options(), request.late.id_column
    items = read_stream(
        request.data, options, id_column=id_column, may_grow=True, note=lambda _: None
    )
    for block in items:
        if isinstance(block, Block) and not block.is_unfinished:
            rows = block.table.values[:_ROWS_THAT_IDENTIFY].tolist()
            records = zip(rows, block.ids or repeat(None), strict=False)
            return tuple(zlib.crc32(repr(record).encode()) for record in records)
    return _NO_ROWS_YET


@contextmanager
def hold(checkpoint: Path) -> Iterator[None]:
    """Keep other processes off a checkpoint. The system lets go if this one is killed."""
    target = checkpoint.resolve()
    with target.with_name(f".{target.name}.lock").open("a") as file:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError) as error:
            raise InputError(
                f"{checkpoint}: the checkpoint is in use by another process"
            ) from error
        yield


def _fixed_options(request: Request) -> dict[str, Any]:
    """What a resumed run may not change, beside the method's settings and the columns."""
    return {
        "--method": request.learning.method,
        "--seed": request.seed,
        "--delay": request.late.delay,
        "--id": request.late.id_column,
        "--max-waiting": request.late.max_waiting,
        "--ignore": sorted(request.reading.ignore or ()),
    }


def _as_options(settings: dict[str, Any]) -> dict[str, Any]:
    options = {option_for(name): value for name, value in settings.items()}
    return {"--balanced": settings.get("class_weight") == "balanced"} | options


def _spell(option: str, value: Any) -> str:
    if option.startswith("--set "):
        return f"{option}={value}"
    if isinstance(value, bool):
        return option if value else f"no {option}"
    values = value if isinstance(value, list) else [] if value is None else [value]
    return " ".join(f"{option} {value}" for value in values) or f"no {option}"
