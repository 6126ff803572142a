"""Moving between one word of bits and 64 rows."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Floats32
from evorules._rules.kernels.emitting import compiled_as, load_lanes, repeat, store_lanes

WORD = 64
_WORD_TYPE = ir.IntType(WORD)

# Without AVX-512, LLVM carries a vector of more truths than this out of a branch a lane at a time.
_PART = 16


def _pack(truths: Iterable[Any]) -> np.uint64:
    return np.uint64(sum(1 << lane for lane, truth in enumerate(truths) if truth))


@compiled_as(types.int64, lambda builder, word: builder.ctpop(word))
def count_ones(word: np.uint64) -> int:
    return int(word).bit_count()


@compiled_as(types.int64, lambda builder, word: builder.ctlz(word, ir.IntType(1)(0)))
def leading_zeros(word: np.uint64) -> int:
    return WORD - int(word).bit_length()


def _packer(symbol: str, holds: Callable[[float, float], bool]) -> Callable[..., np.uint64]:
    def emit(builder: Any, values: Any, start: Any, value: Any) -> Any:
        word, rivals = _WORD_TYPE(0), repeat(builder, value, _PART)
        for first in map(_WORD_TYPE, range(0, WORD, _PART)):
            lanes = load_lanes(builder, values, builder.add(start, first), _PART)
            part = builder.bitcast(builder.fcmp_ordered(symbol, lanes, rivals), ir.IntType(_PART))
            word = builder.or_(word, builder.shl(builder.zext(part, _WORD_TYPE), first))
        return word

    @compiled_as(types.uint64, emit)
    def pack(values: Floats, start: int, value: float) -> np.uint64:
        """Compare 64 values from `start` with `value`. NaN fails."""
        return _pack(not math.isnan(x) and holds(x, value) for x in values[start : start + WORD])

    return pack


pack_below = _packer("<", operator.lt)
pack_at_most = _packer("<=", operator.le)
pack_above = _packer(">", operator.gt)
pack_at_least = _packer(">=", operator.ge)
pack_equal = _packer("==", operator.eq)
pack_unequal = _packer("!=", operator.ne)


def _emit_pack_bit(builder: Any, levels: Any, start: Any, bit: Any) -> Any:
    mask = repeat(builder, builder.trunc(bit, ir.IntType(8)), WORD)
    lanes = builder.and_(load_lanes(builder, levels, start, WORD), mask)
    return builder.bitcast(builder.icmp_unsigned("==", lanes, mask), _WORD_TYPE)


@compiled_as(types.uint64, _emit_pack_bit)
def pack_bit(levels: NDArray[np.uint8], start: int, bit: int) -> np.uint64:
    """Which of 64 bytes from `start` have `bit`, a power of two, set."""
    return _pack(levels[start : start + WORD] & bit)


def _emit_unpack(builder: Any, out: Any, start: Any, word: Any) -> None:
    truths = builder.bitcast(word, ir.VectorType(ir.IntType(1), WORD))
    lanes = ir.VectorType(ir.FloatType(), WORD)
    ones = builder.select(truths, lanes([1.0] * WORD), lanes(None))
    store_lanes(builder, out, start, ones)


@compiled_as(types.none, _emit_unpack)
def unpack(out: Floats32, start: int, word: np.uint64) -> None:
    """Write the word's bits as 64 ones and zeros from `start`."""
    out[start : start + WORD] = [int(word) >> lane & 1 for lane in range(WORD)]
