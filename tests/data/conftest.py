import math
from pathlib import Path

import pytest

from evorules._data.dataset import read_dataset
from evorules._data.options import ReadOptions
from evorules._stream.source import BadRecord

CASES = Path(__file__).parents[1] / "cases"


def cells_of(table):
    """A table's columns as plain lists, with None for what is missing."""
    return {
        name: [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in column]
        for name, column in table.to_dict().items()
    }


def records(items):
    """What each record gave: its cells and label, or its line and what was wrong."""
    found = []
    for item in items:
        if isinstance(item, BadRecord):
            found.append((item.line, item.cause))
            continue
        columns = cells_of(item.table).items()
        for row, code in enumerate(item.labels.codes):
            label = None if code < 0 else (code, item.labels.classes[code])
            found.append(([(name, cells[row]) for name, cells in columns], label))
    return found


@pytest.fixture
def notes():
    return []


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write, notes):
    """Read a file's content, or a path, whole: its columns, with the labels under "->"."""

    def read(content, name="data.csv", **options):
        path = write(content, name) if isinstance(content, str | bytes) else content
        found = read_dataset(path, ReadOptions(**options), note=notes.append)
        return cells_of(found.table) | {"->": [found.labels.classes[c] for c in found.labels.codes]}

    return read
