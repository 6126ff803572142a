"""Decimals of up to eight characters, each held in a word and read by arithmetic on its bytes.

The digits and the power of ten are both exact in a float, so their quotient is what float() gives.
"""

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints, Words

LONGEST = 8

_EACH_BYTE, _LAST_BYTE = 0x0101010101010101, 1 << 56
_ZEROS = np.frombuffer(b"".join((b"0" * n).rjust(8, b"\0") for n in range(LONGEST + 1)), "<u8")

# By the number of bits before the mark. A word without one has 64.
_DIVISORS = 10.0 ** (LONGEST - 1 - np.arange(65) // 8).clip(0)


def read_decimals(words: Words, lengths: Ints, mark: str | None) -> tuple[Floats, Bools]:
    """The numbers in the words' last `lengths` bytes, and which of them could be read.

    Those are digits, with at most one `mark` before the last. A word's first byte is its lowest,
    and those before the number are 0.
    """
    digits = words ^ _ZEROS.take(lengths, mode="clip")
    others = _non_digits(digits)
    before = others - 1
    is_read = (lengths > 0) & (lengths <= LONGEST) & (others < _LAST_BYTE)
    if not others.any():
        return _join(digits).astype(np.float64), is_read
    digits ^= others * (ord(mark or "0") ^ ord("0"))  # which leaves 0 in the place of a mark
    is_read &= (digits & others * 255 | others & before) == 0
    # The digits before the mark move up into its place: adding 255 times them shifts them a byte.
    digits += (digits & before) * 255 * (others > 0)
    return _join(digits) / _DIVISORS.take(np.bitwise_count(before)), is_read


def _non_digits(digits: Words) -> Words:
    """1 in each byte that is above 9. A byte after one that is above 137 may get a false 1."""
    found = digits + (128 - 10) * _EACH_BYTE
    found |= digits
    found >>= 7
    found &= _EACH_BYTE
    return found


def _join(digits: Words) -> Ints:
    """Make neighbours into numbers of two digits, then four, then eight. This uses up `digits`."""
    for bits, power, kept in (8, 10, 0x00FF00FF00FF00FF), (16, 100, 0x0000FFFF0000FFFF):
        digits *= (power << bits) + 1
        digits >>= bits
        digits &= kept
    digits *= (10_000 << 32) + 1
    digits >>= 32
    return digits.view(np.int64)
