"""The predictions, events and rejects that a run writes as it goes."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from evorules._cli.console import say
from evorules._cli.streaming.answers import answer_lines, empty_line, header_line
from evorules._cli.streaming.logs import FileLog, Log, all_or_nothing, hold, open_stream
from evorules._cli.streaming.options import STANDARD_OUTPUT, Request
from evorules._cli.streaming.resume import Progress
from evorules._cli.streaming.versions import version_events
from evorules._common.files import beside, write_atomically
from evorules._data.reading import BadRecord
from evorules._model.model import Model
from evorules._stream.changes import Change
from evorules._stream.run import Answers
from evorules._stream.scores import Scores


class Outputs:
    """What is added goes out on `flush`. The files stay open until `stack` closes."""

    def __init__(self, request: Request, progress: Progress, stack: ExitStack) -> None:
        files = request.files
        self._progress = progress
        self._is_live = request.is_live
        self._has_ids = progress.state.by_id is not None
        # In the order of writing: a version is on record before a prediction names it.
        paths = {
            "events": files.events,
            "rejects": files.rejects_path,
            "predictions": files.predictions,
        }
        self._needs_header = True
        self._logs = {
            role: self._open(role, path, request, stack) for role, path in paths.items() if path
        }
        self._files = {role: log for role, log in self._logs.items() if isinstance(log, FileLog)}

    def _open(self, role: str, path: Path, request: Request, stack: ExitStack) -> Log:
        if path == STANDARD_OUTPUT or (path.exists() and not path.is_file()):
            return open_stream(path, stack)
        is_sole = role == "predictions"
        log = FileLog(path, request.files.checkpoint, private=role == "rejects", is_sole=is_sole)
        # Two runs' predictions could not be told apart.
        if is_sole and (request.is_lasting or beside(path, "lock").exists()):
            stack.enter_context(hold(log.lock, f"{path}: the file"))
        stack.callback(log.close)
        if request.is_lasting:
            return log
        if is_sole and not _is_shared(log):
            draft = stack.enter_context(write_atomically(path))
            log.forget_writers()
            return Log(draft.buffer, path)
        if is_sole:
            self._needs_header = False
        return stack.enter_context(all_or_nothing(log))

    @property
    def records_versions(self) -> bool:
        return "events" in self._logs and "predictions" in self._logs

    def start_afresh(self) -> None:
        if (log := self._files.get("predictions")) and log.size and not _is_shared(log):
            os.truncate(log.path, 0)

    def wind_back(self) -> None:
        """Take back what was written after the checkpoint, since those rows will be read again."""
        for role, log in self._files.items():
            if (mark := self._progress.marks.get(role)) and log.has(mark):
                log.wind_back(mark)
            elif role == "predictions":
                say(
                    "The predictions file is not the checkpoint's; only the rows to come are added."
                )

    def carry_on(self, version: int) -> None:
        """Keep what was written after the checkpoint, and never use its version numbers again."""
        progress = self._progress
        for role, mark in progress.marks.items():
            if role in self._files:
                self._files[role].drop_unfinished_line(mark)
        if events := self._files.get("events"):
            lines = events.lines_after(progress.marks.get("events"))
            highest = max(map(_model_version, lines), default=0)
            if highest > version + progress.version_offset:
                progress.version_offset = highest + 1 - version
                progress.recorded_version = 0

    def add_header(self, id_column: str | None) -> None:
        if (log := self._logs.get("predictions")) and self._needs_header and log.is_empty:
            log.add(header_line(id_column))

    def add_answers(self, answers: Answers, ids: Sequence[str]) -> None:
        if log := self._logs.get("predictions"):
            log.add(answer_lines(answers, self._progress.version_offset, ids))

    def add_reject(self, record: BadRecord) -> None:
        entry = {"line": record.line, "cause": record.cause, "record": record.text}
        self._logs["rejects"].add(_json_line(entry))
        if log := self._logs.get("predictions"):
            log.add(empty_line(self._has_ids))

    def add_event(self, kind: str, version: int, **facts: Any) -> None:
        if log := self._logs.get("events"):
            event: dict[str, Any] = {"event": kind, "row": self._progress.state.rows}
            if self._is_live:
                event["time"] = datetime.now(UTC).isoformat(timespec="seconds")
            event["model_version"] = version + self._progress.version_offset
            log.add(_json_line(event | facts))

    def add_metrics(self, version: int, scores: Scores, counts: dict[str, int]) -> None:
        self.add_event("metrics", version, **asdict(scores), **counts)

    def add_change(self, version: int, change: Change) -> None:
        self.add_event(
            "change",
            version,
            began_at=change.began_at,
            rule_before=str(change.before),
            rule_after=str(change.after),
            accuracy_before=change.accuracy_before,
            accuracy_since=change.accuracy_since,
            old_rule_accuracy_since=change.old_accuracy_since,
        )

    def add_version(self, version: int, model: Model) -> None:
        progress = self._progress
        if version != progress.recorded_version:
            progress.recorded_version = version
            events = version_events(
                model, version + progress.version_offset, progress.recorded_rules
            )
            self._logs["events"].add(b"".join(map(_json_line, events)))

    def flush(self) -> None:
        for log in self._logs.values():
            log.flush()

    def mark(self) -> None:
        self._progress.marks = {role: log.mark() for role, log in self._files.items()}


def _is_shared(predictions: FileLog) -> bool:
    if other := predictions.other_checkpoint():
        say(f"Adding to {predictions.path}, which holds predictions of the checkpoint {other}.")
    return other is not None


def _json_line(content: object) -> bytes:
    return msgspec.json.encode(content) + b"\n"


class _Versioned(msgspec.Struct):
    model_version: int = 0


def _model_version(line: bytes) -> int:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(line, type=_Versioned).model_version
    return 0
