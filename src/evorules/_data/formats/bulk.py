"""Regular delimited records in bulk, without making a Python string of every cell.

Array operations on the bytes find the cells. The numeric ones, strung together, are a JSON array,
which msgspec reads several times faster than float() and to the same values.
"""

import struct
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.formats.source import Grid

_Bytes = NDArray[np.uint8]
_END, _QUOTE = ord("\n"), ord('"')
_NUMBERS = msgspec.json.Decoder(list[float])


class Cells:
    """Records whose every cell ends in a line feed. `sizes` is (rows, columns), in bytes."""

    def __init__(self, data: _Bytes, sizes: Ints) -> None:
        self._data, self._sizes = data, sizes

    def texts(self, columns: Ints) -> Grid:
        wanted, order = self._choose(columns)
        cells = self._gather(wanted).decode().split("\n")[:-1]
        return np.fromiter(cells, object, len(cells)).reshape(len(wanted), -1)[:, order]

    def numbers(self, columns: Ints, decimal: str | None) -> Floats | None:
        """The columns, if each of their cells is empty or a number as JSON writes it."""
        wanted, order = self._choose(columns)
        is_filled = wanted & (self._sizes > 1)
        text = self._gather(is_filled)
        if decimal == ",":
            if b"." in text:
                return None
            text = text.replace(b",", b".")
        try:
            found = _NUMBERS.decode(b"[%b]" % text[:-1].replace(b"\n", b","))
        except msgspec.DecodeError:
            return None
        if len(found) != np.count_nonzero(is_filled):
            return None
        # struct unboxes floats three times as fast as NumPy does.
        numbers = np.frombuffer(struct.Struct(f"{len(found)}d").pack(*found))
        if len(found) < np.count_nonzero(wanted):
            filled, numbers = numbers, np.full(np.count_nonzero(wanted), np.nan)
            numbers[is_filled[wanted]] = filled
        return numbers.reshape(len(wanted), -1)[:, order]

    def _choose(self, columns: Ints) -> tuple[Bools, Ints | slice]:
        """A mask of the columns' cells, and what takes them from file order to the given one."""
        wanted = np.zeros(self._sizes.shape[1], bool)
        wanted[columns] = True
        order = slice(None) if (np.diff(columns) > 0).all() else (np.cumsum(wanted) - 1)[columns]
        return np.tile(wanted, (len(self._sizes), 1)), order

    def _gather(self, wanted: Bools) -> bytes:
        if not wanted.any():
            return b""
        return self._data[np.repeat(wanted.ravel(), self._sizes.ravel())].tobytes()


def find_cells(records: Sequence[str], separator: str, width: int) -> Cells | None:
    """The cells, unless a record is ragged, undecoded or has quotes anywhere but around a cell."""
    if separator == " " or not separator.isascii():
        return None
    try:
        encoded = bytearray("\n".join([*records, ""]).encode())
    except UnicodeEncodeError:
        return None
    data = np.frombuffer(encoded, np.uint8)
    is_end = (data == ord(separator)) | (data == _END)
    if _QUOTE in encoded:
        if (
            unquoted := _without_quotes(data, is_end)
        ) is None or f'{separator} "'.encode() in encoded:
            return None
        data, is_end = unquoted
    ends = np.flatnonzero(is_end)
    n_cells, left_over = divmod(len(ends), len(records))
    if left_over or n_cells < width or (data[ends[n_cells - 1 :: n_cells]] != _END).any():
        return None
    sizes = np.diff(ends, prepend=-1).reshape(len(records), n_cells)
    if (sizes[:, width:] > 1).any():
        return None
    data[ends] = _END
    return Cells(data, sizes)


def _without_quotes(data: _Bytes, is_end: Bools) -> tuple[_Bytes, Bools] | None:
    is_quote = data == _QUOTE
    is_inside = np.logical_xor.accumulate(is_quote)
    quotes = np.flatnonzero(is_quote)
    if is_inside[data == _END].any():
        return None
    if not (is_end[quotes[::2] - 1].all() and is_end[quotes[1::2] + 1].all()):
        return None
    return data[~is_quote], (is_end & ~is_inside)[~is_quote]
