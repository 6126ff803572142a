"""The command's checkpoint: what it holds beside the learner, and whether it fits this run."""

from pathlib import Path
from typing import Any

from msgspec import Struct, field

from evorules._cli.console import say
from evorules._cli.streaming.first_rows import is_same_by_rows
from evorules._cli.streaming.logs import Mark
from evorules._cli.streaming.method import new_run_state, option_for
from evorules._cli.streaming.options import Request
from evorules._common.errors import InputError
from evorules._data.reading import Position, checksum_of
from evorules._data.table import Time
from evorules._learning.stream import StreamLearner, StreamSettings
from evorules._stream.checkpoint import describe_settings, read_checkpoint
from evorules._stream.run import RunState


class Progress(Struct, forbid_unknown_fields=True):
    """Everything about a run of the command but its learner.

    `options` must be the same on resuming. The run has `answered` that many rows after `position`.
    `read` is the count and checksum of all that was read of a file; older checkpoints have `source`
    instead. `marks` are the ends of the logs.
    `version_offset` is added to the learner's versions.
    """

    options: dict[str, Any]
    state: RunState
    position: Position = field(default_factory=Position)
    answered: int = 0
    read: tuple[int, int | None] = (0, None)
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


def is_same_file(request: Request, learner: StreamLearner, progress: Progress) -> bool:
    """Whether the input begins with all that the checkpoint has read of its file."""
    if request.is_live:
        return False
    options, id_column = request.reading.options(), request.late.id_column
    if progress.source:
        return is_same_by_rows(
            request, progress.source, progress.position, progress.records, learner, progress.state
        )
    records, checksum = progress.read
    if checksum is None:
        return False
    return checksum == checksum_of(request.data, options, records, id_column=id_column)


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
