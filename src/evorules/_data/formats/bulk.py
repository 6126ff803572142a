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
from evorules._data.cells import EITHER_MARK
from evorules._data.grids import Texts, as_numbers, as_texts, parse_texts

_Bytes = NDArray[np.uint8]
_END, _QUOTE, _ZERO = b'\n"0'
_NUMBERS = msgspec.json.Decoder(list[float])
_DECIMAL_COMMAS = bytes.maketrans(b",\n.", b".,?")
_LONGEST_KEY = 32
_KEY_MASKS = (255 * np.tri(_LONGEST_KEY + 1, _LONGEST_KEY, -1, np.uint8)).view(np.uint64)
_SLOT_BITS, _HASH_FACTOR = 15, np.uint64(0x9E3779B97F4A7C15)


class Cells:
    """Records as bytes. `ends` and `sizes` are (rows, columns); a size includes the cell's end."""

    def __init__(self, data: _Bytes, ends: Ints, sizes: Ints) -> None:
        self._data, self._ends, self.sizes = data, ends, sizes
        self._padded = b"".join([data.data, bytes(_LONGEST_KEY)])

    def texts(self, columns: Ints) -> Texts:
        return self._texts(self._ends.take(columns, axis=1), self.sizes.take(columns, axis=1))

    def numbers(self, columns: Ints, decimal: str | None) -> tuple[Floats, Bools]:
        """The columns' numbers, and where a cell is neither a number nor missing."""
        wanted = np.zeros(self.sizes.shape[1], bool)
        wanted[columns] = True
        is_plain = wanted & (self._data.take(self._ends - 1) - _ZERO < 10)  # it ends in a digit
        if (plain := self._as_json(is_plain, decimal)) is None:
            return as_numbers(self._split(columns), decimal)
        if plain.size == len(is_plain) * len(columns) and (columns[1:] > columns[:-1]).all():
            shape = len(is_plain), len(columns)
            return plain.reshape(shape), np.zeros(shape, bool)
        numbers, strays = np.empty(is_plain.shape), np.zeros(is_plain.shape, bool)
        numbers[is_plain] = plain
        others = np.nonzero(wanted & ~is_plain)
        texts = self._texts(self._ends[others], self.sizes[others])
        numbers[others], strays[others] = parse_texts(texts, decimal)
        return numbers.take(columns, axis=1), strays.take(columns, axis=1)

    def _as_json(self, wanted: Bools, decimal: str | None) -> Floats | None:
        """The cells in file order, if each is a number as JSON writes it."""
        text = self._data[np.repeat(wanted.ravel(), self.sizes.ravel())][:-1]
        if decimal == EITHER_MARK and ord(".") in text:
            return None
        if decimal == ",":
            array = b"[%b]" % text.tobytes().translate(_DECIMAL_COMMAS)
        else:
            text += (text == _END).view(np.uint8) * (ord(",") - _END)
            array = b"".join([b"[", text.data, b"]"])
        try:
            found = _NUMBERS.decode(array)
        except msgspec.DecodeError:
            return None
        if len(found) != np.count_nonzero(wanted):
            return None
        # struct unboxes floats three times as fast as NumPy does.
        return np.frombuffer(struct.Struct(f"{len(found)}d").pack(*found))

    def _split(self, columns: Ints) -> NDArray[np.object_]:
        cells = self._data.tobytes().decode().split("\n")[:-1]
        return np.fromiter(cells, object, len(cells)).reshape(self.sizes.shape)[:, columns]

    def _texts(self, ends: Ints, sizes: Ints) -> Texts:
        """Decode only the cells that stand for all those with the same bytes."""
        shape, ends, sizes = ends.shape, ends.ravel(), sizes.ravel()
        starts = ends - sizes + 1
        twins = _find_twins(self._padded, starts, sizes)
        chosen = np.flatnonzero(twins == np.arange(len(twins)))
        spans = zip(starts[chosen].tolist(), ends[chosen].tolist(), strict=True)
        texts = as_texts([self._padded[start:end].decode() for start, end in spans], chosen.shape)
        which = np.empty(len(twins), np.int64)
        which[chosen] = texts.which
        return Texts(texts.distinct, which.take(twins).reshape(shape))


def _find_twins(padded: bytes, starts: Ints, sizes: Ints) -> Ints:
    """For each cell, one with the same bytes: whichever holds its hash slot, or else itself."""
    width = min(int(sizes.max(initial=1)), _LONGEST_KEY)
    hashes, words = np.zeros(len(starts), np.uint64), []
    for offset in range(0, width, 8):
        at_every_byte = np.ndarray(len(padded) - _LONGEST_KEY, np.uint64, padded, offset, (1,))
        words.append(at_every_byte[starts] & _KEY_MASKS[:, offset // 8].take(sizes, mode="clip"))
        hashes = (hashes ^ words[-1]) * _HASH_FACTOR
    slots, own = (hashes >> (64 - _SLOT_BITS)).view(np.int64), np.arange(len(starts))
    holders = np.empty(2**_SLOT_BITS, np.int64)
    holders[slots] = own
    twins = holders.take(slots)
    differs = sizes > _LONGEST_KEY
    for word in words:
        differs |= word.take(twins) != word
    twins[differs] = own[differs]
    return twins


def find_cells(records: Sequence[str], separator: str, width: int) -> Cells | None:
    """The cells, unless a record is ragged, undecoded or has quotes anywhere but around a cell."""
    if separator == " " or not separator.isascii():
        return None
    try:
        encoded = bytearray("\n".join([*records, ""]), "utf-8")
    except UnicodeEncodeError:
        return None
    data = np.frombuffer(encoded, np.uint8)
    is_end = (data == ord(separator)) | (data == _END)
    if _QUOTE in encoded:
        if (unquoted := _without_quotes(data, is_end)) is None:
            return None
        data, is_end = unquoted
    ends = np.flatnonzero(is_end)
    n_cells, left_over = divmod(len(ends), len(records))
    if left_over or n_cells < width or (data[ends[n_cells - 1 :: n_cells]] != _END).any():
        return None
    sizes = np.ediff1d(ends, to_begin=ends[0] + 1).reshape(len(records), n_cells)
    if (sizes[:, width:] > 1).any():
        return None
    data[ends] = _END
    return Cells(data, ends.reshape(sizes.shape), sizes)


def _without_quotes(data: _Bytes, is_end: Bools) -> tuple[_Bytes, Bools] | None:
    is_quote = data == _QUOTE
    is_inside = np.logical_xor.accumulate(is_quote)
    quotes = np.flatnonzero(is_quote)
    if is_inside[data == _END].any():
        return None
    if not (is_end[quotes[::2] - 1].all() and is_end[quotes[1::2] + 1].all()):
        return None
    return data[~is_quote], (is_end & ~is_inside)[~is_quote]
