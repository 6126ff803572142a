"""Moving between one word of bits and 64 rows, or four symbols.

Each function is written twice: in plain Python, which says what it means and runs when Python calls
it, and as the few vector instructions that kernels get instead. LLVM does not find those by itself.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Floats32
from evorules._kernels.jit import Function

WORD = 64
QUAD = 4
_WORD_TYPE = ir.IntType(WORD)

# Without AVX-512, LLVM carries a vector of more truths than this out of a branch a lane at a time.
_PART = 16


def compiled_as(result: Any, emit: Callable[..., Any]) -> Callable[[Function], Function]:
    """In kernels, replace the function by what `emit(builder, *arguments)` builds.

    An array and the index after it reach `emit` as they are: a pointer and a number.
    """

    def decorate(twin: Function) -> Function:
        type_callable(twin)(lambda _: functools.wraps(twin)(lambda *_: result))

        @lower_builtin(twin, types.VarArg(types.Any))
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return emit(builder, *arguments) or context.get_dummy_value()

        return twin

    return decorate


def _lanes_at(builder: Any, array: Any, start: Any, count: int = WORD) -> Any:
    lanes = ir.VectorType(array.type.pointee, count)
    return builder.bitcast(builder.gep(array, [start]), lanes.as_pointer())


def _load(builder: Any, array: Any, start: Any, count: int = WORD) -> Any:
    return builder.load(_lanes_at(builder, array, start, count), align=1)


def repeat(builder: Any, value: Any, count: int = WORD) -> Any:
    empty = ir.VectorType(value.type, count)(None)
    first_lane = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first_lane, empty, ir.VectorType(ir.IntType(32), count)(None))


def _pack(truths: Iterable[Any]) -> np.uint64:
    return np.uint64(sum(1 << lane for lane, truth in enumerate(truths) if truth))


@compiled_as(types.int64, lambda builder, word: builder.ctpop(word))
def count_ones(word: np.uint64) -> int:
    return int(word).bit_count()


def _packer(symbol: str, holds: Callable[[float, float], bool]) -> Callable[..., np.uint64]:
    def emit(builder: Any, values: Any, start: Any, value: Any) -> Any:
        word, rivals = _WORD_TYPE(0), repeat(builder, value, _PART)
        for first in map(_WORD_TYPE, range(0, WORD, _PART)):
            lanes = _load(builder, values, builder.add(start, first), _PART)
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
    mask = repeat(builder, builder.trunc(bit, ir.IntType(8)))
    lanes = builder.and_(_load(builder, levels, start), mask)
    return builder.bitcast(builder.icmp_unsigned("==", lanes, mask), _WORD_TYPE)


@compiled_as(types.uint64, _emit_pack_bit)
def pack_bit(levels: NDArray[np.uint8], start: int, bit: int) -> np.uint64:
    """Which of 64 bytes from `start` have `bit`, a power of two, set."""
    return _pack(levels[start : start + WORD] & bit)


def _emit_unpack(builder: Any, out: Any, start: Any, word: Any) -> None:
    truths = builder.bitcast(word, ir.VectorType(ir.IntType(1), WORD))
    lanes = ir.VectorType(ir.FloatType(), WORD)
    ones = builder.select(truths, lanes([1.0] * WORD), lanes(None))
    builder.store(ones, _lanes_at(builder, out, start), align=1)


@compiled_as(types.none, _emit_unpack)
def unpack(out: Floats32, start: int, word: np.uint64) -> None:
    """Write the word's bits as 64 ones and zeros from `start`."""
    out[start : start + WORD] = [int(word) >> lane & 1 for lane in range(WORD)]


def _quad_at(builder: Any, symbols: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(symbols, [start]), _WORD_TYPE.as_pointer())


@compiled_as(types.uint64, lambda builder, *place: builder.load(_quad_at(builder, *place), align=1))
def read_quad(symbols: NDArray[np.int16], start: int) -> np.uint64:
    """Four symbols of a gene as one word, the first of them lowest."""
    return symbols[start : start + QUAD].view(np.uint64)[0]


def _emit_write_quad(builder: Any, symbols: Any, start: Any, quad: Any) -> None:
    builder.store(quad, _quad_at(builder, symbols, start), align=1)


@compiled_as(types.none, _emit_write_quad)
def write_quad(symbols: NDArray[np.int16], start: int, quad: np.uint64) -> None:
    symbols[start : start + QUAD].view(np.uint64)[0] = quad
