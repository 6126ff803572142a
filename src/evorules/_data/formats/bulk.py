"""Regular delimited records in bulk, without making a Python string of every cell.

Array operations on the bytes find the cells and read short decimals. Longer numbers, strung
together, are a JSON array, which msgspec reads several times faster than float() and to the same
values.
"""

import struct
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Floats, Ints, Words
from evorules._data.cells import EITHER_MARK
from evorules._data.formats import decimals
from evorules._data.formats.lines import join_lines
from evorules._data.grids import Texts, as_numbers, as_texts, parse_texts

_Bytes = NDArray[np.uint8]
_END, _QUOTE, _ZERO, _MINUS = b'\n"0-'
_NUMBERS = msgspec.json.Decoder(list[float])
_DECIMAL_COMMAS = bytes.maketrans(b",\n.", b".,?")
_MARKS = {None: ".", ".": ".", ",": ",", EITHER_MARK: None}

# A number that is read on its own costs as much as this many in the JSON array.
_PRICE_OF_ONE = 50

_LONGEST_KEY = 32
_KEY_MASKS = (
    (255 * np.tri(_LONGEST_KEY + 1, _LONGEST_KEY, -1, np.uint8))[:, ::-1].copy().view("<u8")
)
_SLOT_BITS, _HASH_FACTOR = 15, np.uint64(0x9E3779B97F4A7C15)


class Cells:
    """Records as bytes. `ends` and `sizes` are (rows, columns); a size includes the cell's end."""

    def __init__(self, data: _Bytes, ends: Ints, sizes: Ints) -> None:
        self._data, self._ends, self.sizes = data, ends, sizes
        self._padded = b"".join([b"\n" * _LONGEST_KEY, data.data])

    def texts(self, columns: Ints) -> Texts:
        return self._texts(self._ends.take(columns, axis=1), self.sizes.take(columns, axis=1))

    def numbers(self, columns: Ints, decimal: str | None) -> tuple[Floats, Bools]:
        """The columns' numbers, and where a cell is neither a number nor missing."""
        ends, sizes = self._ends.take(columns, axis=1), self.sizes.take(columns, axis=1)
        return self._short_numbers(ends, sizes, decimal) or self._long_numbers(columns, decimal)

    def _short_numbers(
        self, ends: Ints, sizes: Ints, decimal: str | None
    ) -> tuple[Floats, Bools] | None:
        """None unless nearly all the numbers are short decimals."""
        most_others = ends.size // _PRICE_OF_ONE
        if np.count_nonzero(sizes > len("-\n") + decimals.LONGEST) > most_others:
            return None
        lengths = sizes - 1
        is_negative = self._data.take(ends - lengths) == _MINUS
        lengths -= is_negative
        words = _last_bytes(self._padded, ends, lengths, 1)[..., 0]
        numbers, is_read = decimals.read_decimals(words, lengths, _MARKS[decimal])
        numbers *= 1 - 2 * is_negative.view(np.int8)
        strays = np.zeros(ends.shape, bool)
        if not is_read.all():
            others = np.nonzero(~is_read)
            if np.count_nonzero(self._ends_in_digit(ends[others])) > most_others:
                return None
            texts = self._texts(ends[others], sizes[others])
            numbers[others], strays[others] = parse_texts(texts, decimal)
        return numbers, strays

    def _ends_in_digit(self, ends: Ints) -> Bools:
        return self._data.take(ends - 1) - _ZERO < 10

    def _long_numbers(self, columns: Ints, decimal: str | None) -> tuple[Floats, Bools]:
        wanted = np.zeros(self.sizes.shape[1], bool)
        wanted[columns] = True
        is_plain = wanted & self._ends_in_digit(self._ends)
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
        twins = _find_twins(self._padded, ends, sizes)
        chosen = np.flatnonzero(twins == np.arange(len(twins)))
        stops = ends[chosen] + _LONGEST_KEY
        spans = zip((stops - sizes[chosen] + 1).tolist(), stops.tolist(), strict=True)
        texts = as_texts([self._padded[start:end].decode() for start, end in spans], chosen.shape)
        which = np.empty(len(twins), np.int64)
        which[chosen] = texts.which
        return Texts(texts.distinct, which.take(twins).reshape(shape))


def _last_bytes(padded: bytes, ends: Ints, sizes: Ints, n_words: int) -> Words:
    """The `sizes` bytes before each end, in the last places of as many words as they may fill."""
    width = 8 * n_words
    spans = np.ndarray(len(padded) - _LONGEST_KEY, f"V{width}", padded, _LONGEST_KEY - width, (1,))
    words = spans[ends.ravel()].view("<u8").reshape(*ends.shape, n_words)
    words &= np.ascontiguousarray(_KEY_MASKS[:, -n_words:]).take(sizes, axis=0, mode="clip")
    return words


def _find_twins(padded: bytes, ends: Ints, sizes: Ints) -> Ints:
    """For each cell, one with the same bytes: whichever holds its hash slot, or else itself."""
    longest = int(sizes.max(initial=1))
    keys = _last_bytes(padded, ends, sizes, -(-min(longest, _LONGEST_KEY) // 8))
    hashes = np.zeros(len(ends), np.uint64)
    for word in keys.T:
        hashes ^= word
        hashes *= _HASH_FACTOR
    hashes >>= 64 - _SLOT_BITS
    slots, own = hashes.view(np.int64), np.arange(len(ends))
    holders = np.empty(2**_SLOT_BITS, np.int64)
    holders[slots] = own
    twins = holders.take(slots)
    differs = keys.take(twins, axis=0) != keys
    if longest > _LONGEST_KEY or differs.any():
        return np.where(differs.any(axis=1) | (sizes > _LONGEST_KEY), own, twins)
    return twins


def find_cells(records: Sequence[str], separator: str, width: int) -> Cells | None:
    """The cells, unless a record is ragged, undecoded or has quotes anywhere but around a cell."""
    if separator == " " or not separator.isascii():
        return None
    try:
        encoded = bytearray(join_lines(records), "utf-8")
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
    sizes = np.empty((len(records), n_cells), np.int64)  # np.diff would first copy `ends`
    sizes[0, 0] = ends[0] + 1
    np.subtract(ends[1:], ends[:-1], out=sizes.ravel()[1:])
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
