"""32 floats as one value, which a kernel keeps in registers. In Python it is a NumPy array.

Loops this short spend most of their time checking that their arrays do not overlap.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from evorules._common.arrays import Floats32
from evorules._rules.kernels.emitting import (
    compiled_as,
    load_lanes,
    repeat,
    store_lanes,
    vector_type,
)

LANES = 32
Vector = NDArray[np.floating[Any]]

_INSTRUCTIONS = {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}
_VECTOR = vector_type(types.float32, LANES, _INSTRUCTIONS)
_FIRST = ir.IntType(64)(0)


@compiled_as(_VECTOR, lambda builder, values: load_lanes(builder, values, _FIRST, LANES))
def load(values: Floats32) -> Vector:
    return values[:LANES].copy()


@compiled_as(types.none, lambda builder, values, lanes: store_lanes(builder, values, _FIRST, lanes))
def store(values: Floats32, vector: Vector) -> None:
    values[:LANES] = vector


@compiled_as(_VECTOR, lambda builder, value: repeat(builder, value, LANES))
def each(value: np.float32) -> Vector:
    return np.full(LANES, value, np.float32)


def _chooser(relation: str) -> Any:
    def emit(builder: Any, vector: Any, limit: Any) -> Any:
        limit = repeat(builder, limit, LANES)
        return builder.select(builder.fcmp_ordered(relation, limit, vector), limit, vector)

    return emit


@compiled_as(_VECTOR, _chooser(">"))
def at_least(vector: Vector, limit: Vector | np.float32) -> Vector:
    return np.maximum(vector, limit)


@compiled_as(_VECTOR, _chooser("<"))
def at_most(vector: Vector, limit: Vector | np.float32) -> Vector:
    return np.minimum(vector, limit)
