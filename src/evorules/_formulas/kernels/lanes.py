"""The trees' functions on `LANES` rows at a time.

Each takes `(target, at, addresses, width)`. From `at` on, it stores its value for the `width`
float32 values at each operand's address. `width` is a multiple of `LANES`.
"""

import operator
from collections.abc import Callable

import numpy as np

from evorules._common.arrays import Floats32
from evorules._learning import simd
from evorules._learning.jit import inlined
from evorules._learning.simd import Vector

LANES = 32

_BYTES = LANES * np.float32().itemsize
_ZERO, _ONE = np.float32(0), np.float32(1)


@inlined
def _operand(address: int, block: int) -> Vector:
    return simd.load_floats(address + block * _BYTES, LANES)


def _binary(function: Callable[[Vector, Vector], Vector]) -> Callable[..., None]:
    @inlined
    def apply(target: Floats32, at: int, addresses: tuple[int, int], width: int) -> None:
        a, b = addresses
        for block in range(width // LANES):
            simd.store(target, at + block * LANES, function(_operand(a, block), _operand(b, block)))

    return apply


@inlined
def _protected_quotient(a: Vector, b: Vector) -> Vector:
    return simd.where(b == _ZERO, _ONE, a / b)


add, subtract, multiply = map(_binary, (operator.add, operator.sub, operator.mul))
divide = _binary(_protected_quotient)


@inlined
def choose(target: Floats32, at: int, addresses: tuple[int, int, int], width: int) -> None:
    """The second operand where the first is negative, and elsewhere the third."""
    a, b, c = addresses
    for block in range(width // LANES):
        chosen = simd.where(_operand(a, block) < _ZERO, _operand(b, block), _operand(c, block))
        simd.store(target, at + block * LANES, chosen)


@inlined
def copy(target: Floats32, at: int, addresses: tuple[int], width: int) -> None:
    for block in range(width // LANES):
        simd.store(target, at + block * LANES, _operand(addresses[0], block))
