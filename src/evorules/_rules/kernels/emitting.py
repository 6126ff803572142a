"""Giving kernels vector instructions that LLVM does not find by itself.

Each such function is written twice: in plain Python, which says what it means and runs when Python
calls it, and as the few instructions that kernels get instead.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import ConcreteTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model, type_callable

from evorules._learning.jit import Function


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


def _lanes_at(builder: Any, array: Any, start: Any, lanes: Any) -> Any:
    return builder.bitcast(builder.gep(array, [start]), lanes.as_pointer())


def load_lanes(builder: Any, array: Any, start: Any, count: int) -> Any:
    lanes = ir.VectorType(array.type.pointee, count)
    return builder.load(_lanes_at(builder, array, start, lanes), align=1)


def store_lanes(builder: Any, array: Any, start: Any, lanes: Any) -> None:
    builder.store(lanes, _lanes_at(builder, array, start, lanes.type), align=1)


def repeat(builder: Any, value: Any, count: int) -> Any:
    """`value` in each of `count` lanes. A vector is left as it is."""
    if isinstance(value.type, ir.VectorType):
        return value
    empty = ir.VectorType(value.type, count)(None)
    first_lane = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first_lane, empty, ir.VectorType(ir.IntType(32), count)(None))


class _VectorType(types.Type):
    def __init__(self, number: Any, count: int) -> None:
        super().__init__(f"{count} x {number}")
        self.number, self.count = number, count


@register_model(_VectorType)
def _in_registers(manager: Any, kind: _VectorType) -> Any:
    lanes = ir.VectorType(manager.lookup(kind.number).get_value_type(), kind.count)
    return models.PrimitiveModel(manager, kind, lanes)


def vector_type(number: Any, count: int, instructions: Mapping[Any, str]) -> Any:
    """The type of `count` numbers as one value. One operand of its operators may be a number."""
    vector = _VectorType(number, count)
    operands = [(vector, vector), (vector, number), (number, vector)]
    for operation, instruction in instructions.items():

        @infer_global(operation)
        class Template(ConcreteTemplate):
            cases = tuple(signature(vector, *pair) for pair in operands)

        for pair in operands:
            lower_builtin(operation, *pair)(functools.partial(_operate, instruction, count))
    return vector


def _operate(instruction: str, count: int, _: Any, builder: Any, __: Any, values: Any) -> Any:
    return getattr(builder, instruction)(*(repeat(builder, value, count) for value in values))
