"""The predictions, events and rejects that a job writes as it goes."""

import io
import logging
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from evorules._common.csv_output import as_text, write_rows
from evorules._common.errors import InputError
from evorules._common.files import beside, write_atomically
from evorules._data.table import NO_LABEL, Label
from evorules._stream.events import json_line
from evorules._stream.kafka.producer import Producer
from evorules._stream.logs import (
    STANDARD_OUTPUT,
    FileLog,
    Log,
    Mark,
    all_or_nothing,
    hold,
    open_stream,
)
from evorules._stream.loop import Answers
from evorules._stream.source import BadRecord

_LOG = logging.getLogger("evorules")

_COLUMNS = ("prediction", "confidence", "model_version")
# Naming the usual characters too makes the test four times as quick as `\w` alone.
_PLAIN_LINES = re.compile(r"[0-9A-Za-z\w.:/\n-]*+")


class Outputs:
    """What is added goes out on `flush`. The files stay open until `stack` closes.

    `paths` are by role, in the order of writing. Unless the job `is_lasting`, they get all or
    nothing. A `producer` takes the answers in place of a file of predictions.
    """

    def __init__(
        self,
        paths: Mapping[str, Path],
        producer: Producer | None,
        checkpoint: Path | None,
        is_lasting: bool,
        stack: ExitStack,
    ) -> None:
        if producer:
            stack.callback(producer.close)
        self.producer, self.has_answers = producer, bool(producer or "predictions" in paths)
        self._checkpoint, self._is_lasting, self._needs_header = checkpoint, is_lasting, True
        self._has_risks = False
        self._names: list[str] = []
        self.logs = {role: self._open(role, path, stack) for role, path in paths.items()}
        self.files = {role: log for role, log in self.logs.items() if isinstance(log, FileLog)}

    def _open(self, role: str, path: Path, stack: ExitStack) -> Log:
        if path == STANDARD_OUTPUT or (path.exists() and not path.is_file()):
            return open_stream(path, stack)
        is_sole = role == "predictions"
        log = FileLog(path, self._checkpoint, private=role == "rejects", is_sole=is_sole)
        # Two runs' predictions could not be told apart.
        if is_sole and (self._is_lasting or beside(path, "lock").exists()):
            stack.enter_context(hold(log.lock, f"{path}: the file"))
        stack.callback(log.close)
        if self._is_lasting:
            return log
        if is_sole and not _is_shared(log):
            draft = stack.enter_context(write_atomically(path))
            log.forget_writers()
            return Log(draft.buffer, path)
        self._needs_header &= not is_sole
        return stack.enter_context(all_or_nothing(log))

    def start_afresh(self) -> None:
        if (log := self.files.get("predictions")) and log.size and not _is_shared(log):
            os.truncate(log.path, 0)

    def wind_back(self, marks: Mapping[str, Mark], but: str | None = None) -> None:
        """Take back what was written after the checkpoint, since those rows will be read again."""
        for role, log in self.files.items():
            if role == but:
                continue
            if (mark := marks.get(role)) and log.has(mark):
                log.wind_back(mark)
            elif role == "predictions":
                _LOG.warning(
                    "The predictions file is not the checkpoint's; only the rows to come are added."
                )

    def carry_on(self, marks: Mapping[str, Mark]) -> None:
        """Keep what was written after the checkpoint."""
        for role in marks.keys() & self.files:
            self.files[role].drop_unfinished_line(marks[role])

    def add_header(self, id_column: str | None, positive: Label | None) -> None:
        """Lines with other columns than a file's header has would spoil it."""
        self._has_risks = positive is not None
        names = [*([] if id_column is None else [id_column]), *_COLUMNS]
        self._names = names = names + [f"probability_{positive}"] * self._has_risks
        header = b",".join(map(_text_cell, names)) + b"\n"
        if (log := self.logs.get("predictions")) and self._needs_header and log.is_empty:
            log.add(header)
        elif file := self.files.get("predictions"):
            first = next(file.lines_after(None), header)
            if first != header and ",".join(_COLUMNS).encode() in first:
                raise InputError(f"{file.path} has other columns than this run's; name a new file")

    def add_answers(
        self, answers: Answers, classes: Sequence[Label], ids: Sequence[str] | None
    ) -> None:
        """Made column by column, since the `csv` module would take longer than the learner."""
        if self.producer:
            self.producer.add(self._names, *_fields(answers, classes, ids, self._has_risks))
        if (log := self.logs.get("predictions")) is None:
            return
        labels = np.array([*map(_text_cell, classes), b""], object)[answers.labels].tolist()
        numbers = [answers.confidences.round(6), answers.versions]
        cells = list(map(_number_cells, numbers + [answers.risks.round(9)] * self._has_risks))
        for row, column in product(np.flatnonzero(answers.labels == NO_LABEL).tolist(), cells):
            column[row] = b""
        columns = [*([_text_cells(ids)] if ids else []), labels, *cells]
        log.add(b"\n".join(map(b",".join, zip(*columns, strict=True))) + b"\n")

    def add_reject(self, record: BadRecord, place: Mapping[str, Any]) -> None:
        entry = {**place, "cause": record.cause, "record": record.text}
        self.logs["rejects"].add(json_line(entry))
        if log := self.logs.get("predictions"):
            log.add(b"," * (len(self._names) - 1) + b"\n")

    def flush(self) -> None:
        for log in self.logs.values():
            log.flush()
        if self.producer:
            self.producer.send()

    def deliver(self) -> None:
        """Wait until a topic has its answers."""
        if self.producer:
            self.producer.send()
            self.producer.deliver()

    def marks(self) -> dict[str, Mark]:
        return {role: log.mark() for role, log in self.files.items()}


def _is_shared(predictions: FileLog) -> bool:
    if other := predictions.other_checkpoint():
        _LOG.warning(f"Adding to {predictions.path}, which has the predictions of {other}.")
    return other is not None


def _fields(
    answers: Answers, classes: Sequence[Label], ids: Sequence[str] | None, has_risks: bool
) -> tuple[list[list[Any]], list[str | None] | None]:
    """The columns of the events' answers, with None or NaN for an empty cell, and their ids."""
    labels = np.array([*map(str, classes), None], object)[answers.labels]
    versions = np.where(answers.labels == NO_LABEL, None, answers.versions)  # type: ignore[call-overload]
    columns = [labels, answers.confidences.round(6), versions]
    columns += [answers.risks.round(9)] * has_risks
    if ids is not None:
        columns.insert(0, np.array([id_ or None for id_ in ids], object))
    fields = [column[answers.is_event].tolist() for column in columns]
    return fields, None if ids is None else fields[0]


def _number_cells(numbers: np.ndarray) -> list[bytes]:
    return msgspec.json.encode(numbers.tolist())[1:-1].split(b",")


def _text_cells(texts: Sequence[str]) -> list[bytes]:
    if _need_no_care(lines := "\n".join(texts), len(texts)):
        return lines.encode().split(b"\n")
    return list(map(_text_cell, texts))


def _need_no_care(lines: str, n_cells: int) -> bool:
    """Whether each line is a cell that needs no quotes, and cannot be taken for a formula."""
    is_plain = _PLAIN_LINES.fullmatch(lines) and "\n-" not in f"\n{lines}"
    return bool(is_plain) and lines.count("\n") < n_cells


def _text_cell(value: object) -> bytes:
    if _need_no_care(text := str(value), 1):
        return text.encode()
    line = io.StringIO()
    write_rows(line, [[as_text(text)]])
    return line.getvalue()[:-1].encode()
