"""A stream's predictions as lines of CSV."""

import io
import re
from collections.abc import Sequence

import msgspec
import numpy as np

from evorules._common.csv_output import as_text, write_rows
from evorules._data.table import NO_LABEL
from evorules._stream.run import Answers

_COLUMNS = (b"prediction", b"confidence", b"model_version")
_NEEDS_NO_CARE = re.compile(r"(\w[\w.:/-]*)?")


def header_line(id_column: str | None) -> bytes:
    names = _COLUMNS if id_column is None else (_text_cell(id_column), *_COLUMNS)
    return b",".join(names) + b"\n"


def empty_line(has_id: bool) -> bytes:
    return b"," * (len(_COLUMNS) + has_id - 1) + b"\n"


def answer_lines(answers: Answers, version_offset: int, ids: Sequence[str]) -> bytes:
    """Made column by column, since the `csv` module would take longer than the learner."""
    codes = answers.labels.codes
    labels = np.array([*map(_text_cell, answers.labels.classes), b""], object)
    columns = [
        labels[codes].tolist(),
        _number_cells(answers.confidences.round(6)),
        _number_cells(answers.versions + version_offset),
    ]
    for row in np.flatnonzero(codes == NO_LABEL).tolist():
        columns[1][row] = columns[2][row] = b""
    if ids:
        columns.insert(0, list(map(_text_cell, ids)))
    return b"\n".join(map(b",".join, zip(*columns, strict=True))) + b"\n"


def _number_cells(numbers: np.ndarray) -> list[bytes]:
    return msgspec.json.encode(numbers.tolist())[1:-1].split(b",")


def _text_cell(value: object) -> bytes:
    if _NEEDS_NO_CARE.fullmatch(text := str(value)):
        return text.encode()
    line = io.StringIO()
    write_rows(line, [[as_text(text)]])
    return line.getvalue()[:-1].encode()
