"""The three ways to read a file: whole, in blocks for a model, and as a stream.

A path of "-" is standard input. Each reader's `note` is told what was read and what was left out.
"""

from evorules._data.formats.source import Note
from evorules._data.reading.for_model import read_for_model
from evorules._data.reading.stream import (
    BadRecord,
    Block,
    MismatchError,
    Position,
    checksum_of,
    read_stream,
)
from evorules._data.reading.whole import Dataset, read_dataset

__all__ = [
    "BadRecord",
    "Block",
    "Dataset",
    "MismatchError",
    "Note",
    "Position",
    "checksum_of",
    "read_dataset",
    "read_for_model",
    "read_stream",
]
