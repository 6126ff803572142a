"""The trees' functions on `LANES` rows at a time, written as LLVM vector instructions.

A plain loop is vectorised too, but first checks its length and whether its slots overlap. On a few
dozen rows those checks take longer than the arithmetic.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZEROS, _ONES = (ir.Constant(_VECTOR, [value] * LANES) for value in (0.0, 1.0))


def _on_lanes(build: Callable[..., ir.Value]) -> Any:
    """A compiled function of `(target, at, addresses, width)`, for float32 vectors.

    From `at` on, it puts what `build` makes of the `width` values at each of `addresses`. `width`
    is a multiple of `LANES`.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        target, at, addresses, width = arguments
        values = context.make_array(signature.args[0])(context, builder, target).data
        out = builder.bitcast(builder.gep(values, [at]), _VECTOR.as_pointer())
        inputs = [
            builder.inttoptr(each, _VECTOR.as_pointer())
            for each in cgutils.unpack_tuple(builder, addresses)
        ]
        with cgutils.for_range(builder, builder.udiv(width, width.type(LANES))) as loop:
            operands = [builder.load(builder.gep(each, [loop.index]), align=4) for each in inputs]
            builder.store(build(builder, *operands), builder.gep(out, [loop.index]), align=4)

    @intrinsic
    def operate(_: Any, target: Any, at: Any, addresses: Any, width: Any) -> Any:
        return types.void(target, at, addresses, width), generate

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
