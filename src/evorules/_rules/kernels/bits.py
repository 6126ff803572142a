"""Rows as bits: 64 to a word, and eight words to a cache line, which kernels take as one vector.

Arrays of bits are padded to whole lines, so a loop over them has no checks and no slow ending.
"""

import numpy as np

from evorules._common.arrays import Bools, Floats32, Words, aligned_empty
from evorules._learning import simd
from evorules._learning.jit import inlined

WORD, LINE = 64, 8


def empty_bits(*shape: int) -> Words:
    """The last axis counts rows, and becomes whole lines of words."""
    return aligned_empty((*shape[:-1], -(-shape[-1] // (LINE * WORD)) * LINE), np.uint64)


def zero_bits(*shape: int) -> Words:
    bits = empty_bits(*shape)
    bits.fill(0)
    return bits


def pack_rows(outcomes: Bools) -> Words:
    """(anything, rows) as (anything, words)."""
    bits, packed = zero_bits(*outcomes.shape), np.packbits(outcomes, axis=1, bitorder="little")
    bits.view(np.uint8)[:, : packed.shape[1]] = packed
    return bits


@inlined
def line_start(word: int) -> int:
    return word & -LINE


@inlined
def zero_line() -> simd.Vector:
    return simd.broadcast(np.uint64(0), LINE)


@inlined
def unpack_word(out: Floats32, start: int, word: np.uint64) -> None:
    """Write the word's bits as ones and zeros from `start`."""
    zeros = simd.broadcast(np.float32(0), WORD)
    simd.store(out, start, simd.where(simd.unpack(word), np.float32(1), zeros))
