"""The trees' functions on `LANES` rows at a time, written as LLVM vector instructions.

A plain loop is vectorised too, but first checks its length and whether its slots overlap. On a few
dozen rows those checks take longer than the arithmetic.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 32

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZEROS, _ONES = (ir.Constant(_VECTOR, [value] * LANES) for value in (0.0, 1.0))


def _on_lanes(build: Callable[..., ir.Value]) -> Any:
    """A compiled function of `(target, at, source, places)`, two float32 vectors and places in them.

    It puts at `at` what `build` makes of the `LANES` values from each of `places` on.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        def address(argument: int, place: ir.Value) -> ir.Value:
            array = context.make_array(signature.args[argument])
            start = builder.gep(array(context, builder, arguments[argument]).data, [place])
            return builder.bitcast(start, _VECTOR.as_pointer())

        places = [builder.extract_value(arguments[3], i) for i in range(len(signature.args[3]))]
        operands = [builder.load(address(2, place), align=4) for place in places]
        builder.store(build(builder, *operands), address(0, arguments[1]), align=4)

    @intrinsic
    def operate(_: Any, target: Any, at: Any, source: Any, places: Any) -> Any:
        return types.void(target, at, source, places), generate

    return operate


def _protected_quotient(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("==", b, _ZEROS), _ONES, builder.fdiv(a, b))


def _if_negative(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, _ZEROS), b, c)


add = _on_lanes(ir.IRBuilder.fadd)
subtract = _on_lanes(ir.IRBuilder.fsub)
multiply = _on_lanes(ir.IRBuilder.fmul)
divide = _on_lanes(_protected_quotient)
choose = _on_lanes(_if_negative)
copy = _on_lanes(lambda _, a: a)
