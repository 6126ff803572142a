"""Eight words of bits, a cache line, as one value. In Python it is a NumPy array.

Rows of bits are padded to whole lines, so a loop over them has no checks and no slow ending.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from evorules._common.arrays import Words, aligned_full
from evorules._learning.jit import inlined
from evorules._rules.kernels.emitting import compiled_as, load_lanes, store_lanes, vector_type

LINE = 8
Line = Words

_INSTRUCTIONS = {
    operator.and_: "and_",
    operator.xor: "xor",
    operator.add: "add",
    operator.lshift: "shl",
}
_LINE = vector_type(types.uint64, LINE, _INSTRUCTIONS)
_IN_KERNELS = ir.VectorType(ir.IntType(64), LINE)


def whole_lines(n_words: int) -> int:
    return -(-n_words // LINE) * LINE


def cleared_lines(*shape: int) -> Words:
    """Zeros, with the last axis padded to whole lines."""
    return aligned_full((*shape[:-1], whole_lines(shape[-1])), np.uint64)


@inlined
def line_start(word: int) -> int:
    return word & -LINE


@compiled_as(_LINE, lambda builder, words, start: load_lanes(builder, words, start, LINE))
def load_line(words: Words, start: int) -> Line:
    return words[start : start + LINE].copy()


@compiled_as(types.none, store_lanes)
def store_line(words: Words, start: int, line: Line) -> None:
    words[start : start + LINE] = line


@compiled_as(_LINE, lambda _: _IN_KERNELS(None))
def zero_line() -> Line:
    return np.zeros(LINE, np.uint64)


def _call(builder: Any, name: str, result: Any, line: Any) -> Any:
    kind = ir.FunctionType(result, [_IN_KERNELS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LINE}i64")
    return builder.call(function, [line])


@compiled_as(_LINE, lambda builder, line: _call(builder, "ctpop", _IN_KERNELS, line))
def count_each(line: Line) -> Line:
    """The number of ones in each word."""
    return np.array([word.bit_count() for word in line.tolist()], np.uint64)


@compiled_as(
    types.int64, lambda builder, line: _call(builder, "vector.reduce.add", ir.IntType(64), line)
)
def add_up(line: Line) -> int:
    return sum(line.tolist())
