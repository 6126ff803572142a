"""32 floats as one value, which a kernel keeps in registers. In Python it is a NumPy array.

Loops this short spend most of their time checking that their arrays do not overlap.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import ConcreteTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model
from numpy.typing import NDArray

from evorules._common.arrays import Floats32
from evorules._kernels.boolean.bits import compiled_as, repeat

LANES = 32
Vector = NDArray[np.floating[Any]]

_IN_KERNELS = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _IN_KERNELS))


def _widened(builder: Any, *values: Any) -> list[Any]:
    return [v if v.type == _IN_KERNELS else repeat(builder, v, LANES) for v in values]


def _define(operation: Any, instruction: str) -> None:
    """Give vectors an operator. Its other operand may be a float32."""
    operands = [(_VECTOR, _VECTOR), (_VECTOR, types.float32), (types.float32, _VECTOR)]

    @infer_global(operation)
    class Template(ConcreteTemplate):
        cases = tuple(signature(_VECTOR, *pair) for pair in operands)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_widened(builder, *values))

    for pair in operands:
        lower_builtin(operation, *pair)(lower)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _place(builder: Any, values: Any) -> Any:
    return builder.bitcast(values, _IN_KERNELS.as_pointer())


@compiled_as(_VECTOR, lambda builder, values: builder.load(_place(builder, values), align=4))
def load(values: Floats32) -> Vector:
    return values[:LANES].copy()


def _emit_store(builder: Any, values: Any, vector: Any) -> None:
    builder.store(vector, _place(builder, values), align=4)


@compiled_as(types.none, _emit_store)
def store(values: Floats32, vector: Vector) -> None:
    values[:LANES] = vector


@compiled_as(_VECTOR, lambda builder, value: repeat(builder, value, LANES))
def each(value: np.float32) -> Vector:
    return np.full(LANES, value, np.float32)


def _chooser(relation: str) -> Any:
    def emit(builder: Any, *values: Any) -> Any:
        vector, limit = _widened(builder, *values)
        return builder.select(builder.fcmp_ordered(relation, limit, vector), limit, vector)

    return emit


@compiled_as(_VECTOR, _chooser(">"))
def at_least(vector: Vector, limit: Vector | np.float32) -> Vector:
    return np.maximum(vector, limit)


@compiled_as(_VECTOR, _chooser("<"))
def at_most(vector: Vector, limit: Vector | np.float32) -> Vector:
    return np.minimum(vector, limit)
