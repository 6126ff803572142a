"""A file as a whole table or as a stream. Each reader's `note` is told what was left out."""
# ruff: noqa: F401

from evorules._data.formats.source import Note
from evorules._data.reading.stream import (
    BadRecord,
    Block,
    MismatchError,
    Position,
    checksum_of,
    read_stream,
)
from evorules._data.reading.whole import Dataset, read_dataset
