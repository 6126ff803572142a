"""CSV that a spreadsheet can open without taking the user's text for a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Protocol

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# Labels such as -1, +1, + and - start like a formula but cannot be one.
_HARMLESS = re.compile(r"[+-]((\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?)?")


class _Writable(Protocol):
    def write(self, text: str, /) -> object: ...


class _UnixLines:
    """Before Python 3.13, `csv` quotes a carriage return only if its own lines end with one."""

    def __init__(self, stream: _Writable) -> None:
        self._stream = stream

    def write(self, line: str) -> None:
        self._stream.write(line[:-2] + "\n")


def as_text(value: object) -> str:
    """A label, name or other text of the user's, after an apostrophe if it could be a formula."""
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def label_cells(codes: Iterable[int], classes: Sequence[object]) -> list[str]:
    """The label for each index into `classes`, and an empty cell for `NO_LABEL`."""
    cells = [*map(as_text, classes), ""]
    return [cells[code] for code in codes]


def write_rows(stream: _Writable, rows: Iterable[Iterable[object]]) -> None:
    """Write rows of numbers and of text that has been through `as_text`."""
    csv.writer(_UnixLines(stream)).writerows(rows)
