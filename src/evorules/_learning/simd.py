"""Short vectors that a kernel keeps in registers. Called from Python, they are NumPy arrays.

LLVM vectorises a plain loop too, but first checks its length and whether its arrays overlap. On a
few dozen values those checks take longer than the arithmetic.

Vectors have NumPy's operators, and one operand may be a number. Each function here is written
twice: in Python, which says what it means, and as the instructions that kernels get instead.
A count of `lanes` must be a constant.
"""

import ctypes
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from evorules._learning.jit import Function, inlined

Vector = NDArray[Any]

_WORD = ir.IntType(64)


class _VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        super().__init__(f"{lanes} x {dtype}")
        self.dtype, self.lanes = dtype, lanes


@register_model(_VectorType)
def _in_registers(manager: Any, kind: _VectorType) -> Any:
    lanes = ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.lanes)
    return models.PrimitiveModel(manager, kind, lanes)


def _vector_of(dtype: Any, lanes: Any) -> _VectorType | None:
    """None makes Numba ask again, with constants as literals."""
    is_constant = isinstance(lanes, types.IntegerLiteral)
    return _VectorType(types.unliteral(dtype), lanes.literal_value) if is_constant else None


def _compiled_as(
    typer: Callable[..., Any], emit: Callable[..., Any], *operands: Any
) -> Callable[[Function], Function]:
    """In kernels, replace a function, on the given kinds of `operands` or on any.

    `typer` takes the arguments' Numba types and gives the result's, or a whole signature.
    `emit(builder, result's LLVM type, *arguments)` gets an array as a pointer to its data.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        result = context.get_value_type(signature.return_type)
        return emit(builder, result, *arguments) or context.get_dummy_value()

    def decorate(function: Function) -> Function:
        type_callable(function)(lambda _: typer)
        for kinds in operands or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *kinds)(lower)
        return function

    return decorate


def _emit_load(builder: Any, vector: Any, array: Any, start: Any, _: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(array, [start]), vector.as_pointer()), align=1)


@_compiled_as(lambda array, start, lanes: _vector_of(array.dtype, lanes), _emit_load)
def load(array: NDArray[Any], start: int, lanes: int) -> Vector:
    """The array must be contiguous. Nothing checks that it is long enough."""
    return array[start : start + lanes].copy()


def _emit_load_floats(builder: Any, vector: Any, address: Any, _: Any) -> Any:
    return builder.load(builder.inttoptr(address, vector.as_pointer()), align=1)


@_compiled_as(lambda address, lanes: _vector_of(types.float32, lanes), _emit_load_floats)
def load_floats(address: int, lanes: int) -> Vector:
    """From an address, which lets a kernel choose between two arrays without a branch."""
    return np.array((ctypes.c_float * lanes).from_address(int(address)))


def _emit_store(builder: Any, _: Any, array: Any, start: Any, vector: Any) -> None:
    target = builder.bitcast(builder.gep(array, [start]), vector.type.as_pointer())
    builder.store(vector, target, align=1)


@_compiled_as(lambda array, start, vector: types.none, _emit_store)
def store(array: NDArray[Any], start: int, vector: Vector) -> None:
    array[start : start + len(vector)] = vector


def _broadcast(builder: Any, value: Any, lanes: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    empty, zeros = (
        ir.VectorType(value.type, lanes)(None),
        ir.VectorType(ir.IntType(32), lanes)(None),
    )
    return builder.shuffle_vector(builder.insert_element(empty, value, _WORD(0)), empty, zeros)


@_compiled_as(
    _vector_of, lambda builder, vector, value, _: _broadcast(builder, value, vector.count)
)
def broadcast(value: np.generic, lanes: int) -> Vector:
    return np.full(lanes, value)


def _type_operator(gives_mask: bool, left: Any, right: Any) -> Any:
    """A number is cast to the vector's type."""
    vector = left if isinstance(left, _VectorType) else right
    if not isinstance(vector, _VectorType):
        return None
    result = _VectorType(types.boolean, vector.lanes) if gives_mask else vector
    return result(*(vector if each == vector else vector.dtype for each in (left, right)))


def _emit_operator(name: str, builder: Any, result: Any, *operands: Any) -> Any:
    left, right = (_broadcast(builder, each, result.count) for each in operands)
    are_integers = isinstance(left.type.element, ir.IntType)
    if name in _COMPARISONS.values():
        return (builder.icmp_signed if are_integers else builder.fcmp_ordered)(name, left, right)
    return getattr(builder, name if are_integers else f"f{name}")(left, right)


# `!=` is left out, since NumPy's holds for NaN. Integers are compared as signed.
_COMPARISONS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.eq: "==",
    operator.ge: ">=",
    operator.gt: ">",
}
_ARITHMETIC = {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
}
_BITWISE = {operator.and_: "and_", operator.xor: "xor", operator.lshift: "shl"}
_OPERANDS = (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)

for _operator, _name in (_COMPARISONS | _ARITHMETIC | _BITWISE).items():
    _typer = functools.partial(_type_operator, _operator in _COMPARISONS)
    _compiled_as(_typer, functools.partial(_emit_operator, _name), *_OPERANDS)(_operator)


def _emit_where(builder: Any, vector: Any, mask: Any, *choices: Any) -> Any:
    return builder.select(mask, *(_broadcast(builder, each, vector.count) for each in choices))


@_compiled_as(lambda mask, chosen, otherwise: otherwise, _emit_where)
def where(mask: Vector, chosen: Vector | np.generic, otherwise: Vector) -> Vector:
    return np.where(mask, chosen, otherwise)


@inlined
def maximum(vector: Vector, other: Vector | np.float32) -> Vector:
    return where(other > vector, other, vector)


@inlined
def minimum(vector: Vector, other: Vector | np.float32) -> Vector:
    return where(other < vector, other, vector)


def _emit_pack(builder: Any, _: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), _WORD)


@_compiled_as(lambda mask: types.uint64, _emit_pack)
def pack(mask: Vector) -> np.uint64:
    """Up to 64 truths as bits, the first lowest."""
    return np.uint64(sum(1 << lane for lane, truth in enumerate(mask) if truth))


@_compiled_as(
    lambda word: _VectorType(types.boolean, _WORD.width),
    lambda builder, mask, word: builder.bitcast(word, mask),
)
def unpack(word: np.uint64) -> Vector:
    return np.array([int(word) >> lane & 1 for lane in range(_WORD.width)], bool)


def _call_llvm(name: str, builder: Any, result: Any, words: Any) -> Any:
    kind, name = ir.FunctionType(result, [words.type]), f"llvm.{name}.v{words.type.count}i64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [words])


@_compiled_as(lambda words: words, functools.partial(_call_llvm, "ctpop"))
def popcounts(words: Vector) -> Vector:
    return np.bitwise_count(words).astype(np.uint64)


@_compiled_as(lambda words: types.int64, functools.partial(_call_llvm, "vector.reduce.add"))
def sum_lanes(words: Vector) -> int:
    return sum(words.tolist())


@_compiled_as(lambda word: types.int64, lambda builder, _, word: builder.ctpop(word))
def popcount(word: np.uint64) -> int:
    return int(word).bit_count()


@_compiled_as(
    lambda word: types.int64, lambda builder, _, word: builder.ctlz(word, cgutils.false_bit)
)
def leading_zeros(word: np.uint64) -> int:
    return _WORD.width - int(word).bit_length()
