"""The option groups of `evorules stream`."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from evorules._cli.settings import Assignments
from evorules._common.errors import InputError
from evorules._common.topics import as_topic

STANDARD_OUTPUT = Path("-")

DETECTORS = ("adwin", "ddm", "eddm", "fhddm", "hddm-a", "hddm-w", "kswin", "page-hinkley")


class OnError(StrEnum):
    STOP = "stop"
    SKIP = "skip"


def _panel(title: str) -> Any:
    def option(metavar: str, help: str, *names: str, **limits: Any) -> Any:
        return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=title, **limits)

    return option


_adaptive = _panel("The adaptive method")
_paper = _panel("The 2018 paper's methods")
_late = _panel("Late labels")
_rare = _panel("A rare class")
_models = _panel("Models")
_output = _panel("Files to write")


@dataclass(frozen=True)
class Learning:
    """Past the first three, a field that is not None is a direction or the setting so named."""

    method: Annotated[
        str, typer.Option(metavar="NAME", help="adaptive, inc-gep1, inc-gep2 or inc-gep3.")
    ] = "adaptive"
    balanced: Annotated[
        bool, typer.Option("--balanced", help="Aim for balanced accuracy, for a rare class.")
    ] = False
    assignments: Assignments = None
    update_every: Annotated[
        int | None, _adaptive("N", "Update the rule every N labels. Default: 1.", min=1)
    ] = None
    max_comparisons: Annotated[
        int | None, _adaptive("N", "The largest size of the model. Default: 60.", min=1)
    ] = None
    keep_rules: Annotated[
        list[str] | None,
        _adaptive("TEXT", "A rule that the card must have, written as it prints.", "--keep-rule"),
    ] = None
    increasing: Annotated[
        list[str] | None, _adaptive("COLUMN", "The positive class's risk may never fall with it.")
    ] = None
    decreasing: Annotated[
        list[str] | None, _adaptive("COLUMN", "The positive class's risk may never rise with it.")
    ] = None
    chunk_size: Annotated[int | None, _paper("CH", "Rows in a chunk. Default: 500.")] = None
    base_rules: Annotated[int | None, _paper("NB", "Genes under the metagene. Default: 20.")] = None
    attributes: Annotated[
        int | None, _paper("NA", "Columns that each gene sees. Default: all.")
    ] = None
    base_rows: Annotated[
        float | None, _paper("RB", "Percent of a chunk for each gene. Default: 50.")
    ] = None
    meta_rows: Annotated[
        float | None, _paper("RM", "Percent of a chunk for the metagene. Default: 50.")
    ] = None
    detector: Annotated[
        str | None, _paper("NAME", f"Retrain when river sees drift: {', '.join(DETECTORS)}.")
    ] = None


@dataclass(frozen=True)
class LateLabels:
    delay: Annotated[int, _late("N", "Act as if each label came N rows late.", min=0)] = 0
    id_column: Annotated[
        str | None, _late("COLUMN", "Match labels that come later to events by this.", "--id")
    ] = None
    time: Annotated[
        str | None, _late("COLUMN", "Each record's time, which is then no feature.")
    ] = None
    wait: Annotated[
        str | None, _late("DURATION", "Score and learn each event this long after it, such as 3d.")
    ] = None
    default_label: Annotated[
        str | None, _late("CLASS", "The class of an event that gets no label in time.")
    ] = None
    max_waiting: Annotated[
        int | None, _late("N", "How many events may wait for a label. Default: 100,000.", min=1)
    ] = None

    def __post_init__(self) -> None:
        if self.delay and self.id_column is not None:
            raise InputError("--delay imitates late labels and --id matches real ones; give one")
        if self.max_waiting is not None and self.id_column is None and self.wait is None:
            raise InputError("--max-waiting needs --id or --wait")


@dataclass(frozen=True)
class Answering:
    """Each field is the `StreamRunner`'s parameter of the same name."""

    positive: Annotated[
        str | None, _rare("CLASS", "Give this class's risk on each line, and score it.")
    ] = None
    threshold: Annotated[
        float | None, _rare("RISK", "Say the positive class beyond this risk of it.")
    ] = None
    champion: Annotated[
        Path | None, _models("MODEL", "This model answers; replace the file to promote another.")
    ] = None
    start_from: Annotated[Path | None, _models("MODEL", "Begin with this scorecard.")] = None
    by: Annotated[str | None, _models("COLUMN", "Keep a learner for each of its values.")] = None


@dataclass(frozen=True)
class Files:
    predictions: Annotated[
        Path | None,
        _output("FILE", "A CSV line for each row; - is standard output. Or a kafka:// topic."),
    ] = None
    model: Annotated[Path | None, _output("FILE", "The model that lasts, as JSON.")] = None
    report: Annotated[
        Path | None, _output("FILE.html", "A self-contained HTML report, when the run ends.")
    ] = None
    events: Annotated[
        Path | None, _output("FILE", "Append metrics and changes of concept, as JSON Lines.")
    ] = None
    checkpoint: Annotated[
        Path | None, _output("FILE", "Save the whole run here, and resume from it.")
    ] = None
    checkpoint_every: Annotated[
        float | None, _output("SECONDS", "Time between checkpoints. Default: 30.", min=0)
    ] = None
    on_error: Annotated[
        OnError, _output("stop|skip", "Stop at a bad record, or put it in the rejects file.")
    ] = OnError.STOP
    rejects: Annotated[
        Path | None, _output("FILE", "Append skipped records here. Default: rejects.jsonl.")
    ] = None
    kafka_config: Annotated[
        Path | None, _panel("Kafka")("FILE", "Settings such as TLS and SASL, as name=value lines.")
    ] = None

    @property
    def rejects_path(self) -> Path | None:
        return (self.rejects or Path("rejects.jsonl")) if self.on_error is OnError.SKIP else None

    @property
    def paths(self) -> list[Path | None]:
        """The outputs that are neither standard output nor a topic."""
        logs = [
            None if as_topic(self.predictions) else self.predictions,
            self.events,
            self.rejects_path,
        ]
        paths = [*logs, self.model, self.checkpoint, self.report]
        return [path for path in paths if path != STANDARD_OUTPUT]

    @property
    def use_standard_output(self) -> bool:
        return STANDARD_OUTPUT in (self.predictions, self.events, self.rejects)

    def __post_init__(self) -> None:
        if self.checkpoint_every is not None and self.checkpoint is None:
            raise InputError("--checkpoint-every needs --checkpoint")
        if self.rejects and self.on_error is not OnError.SKIP:
            raise InputError("--rejects needs --on-error skip")
        if STANDARD_OUTPUT in (self.model, self.checkpoint):
            raise InputError("--model and --checkpoint need a file, not standard output")
        if [self.predictions, self.events, self.rejects].count(STANDARD_OUTPUT) > 1:
            raise InputError("only one of --predictions, --events and --rejects can be -")
