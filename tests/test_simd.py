"""Vectors give in a kernel what they give as NumPy arrays."""

import operator

import numba
import numpy as np
import pytest

from evorules._learning import simd

LANES = 8
FLOATS = np.array(
    [[np.nan, -1, -0.0, 0, 0.5, 2, np.inf, 3], [1, -1, 0, np.nan, 2, 0.5, np.inf, -7]], np.float32
)
WORDS = np.array([[0, 1, 2**63, 2**64 - 1, 5, 6, 7, 8], [0, 1, 0, 3, 63, 2, 7, 9]], np.uint64)

pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in")


def assert_same_when_compiled(function, rows):
    """`function` fills an array from two."""
    in_numpy, in_kernel = np.zeros((2, 3 * LANES), rows.dtype)
    function(*rows, in_numpy)
    numba.njit(function)(*rows, in_kernel)
    np.testing.assert_array_equal(in_kernel, in_numpy)
    assert in_numpy.any()


@pytest.mark.parametrize(
    ("name", "rows"),
    [(name, FLOATS) for name in ("add", "sub", "mul", "truediv")]
    + [(name, WORDS) for name in ("add", "and_", "xor")],
)
def test_arithmetic_on_vectors_and_numbers(name, rows):
    operate = getattr(operator, name)

    def function(a, b, out):
        left, right = simd.load(a, 0, LANES), simd.load(b, 0, LANES)
        simd.store(out, 0, operate(left, right))
        simd.store(out, LANES, operate(left, b[5]))
        simd.store(out, 2 * LANES, operate(a[5], right))

    assert_same_when_compiled(function, rows)


@pytest.mark.parametrize("name", ["lt", "le", "eq", "ge", "gt"])
def test_masks_choose_and_pack(name):
    compare = getattr(operator, name)

    def function(a, b, out):
        left, right = simd.load(a, 0, LANES), simd.load_floats(b.ctypes.data, LANES)
        simd.store(out, 0, simd.where(compare(left, right), a[7], right))
        simd.store(out, LANES, simd.minimum(simd.maximum(left, b[1]), simd.broadcast(b[4], LANES)))
        out[-1] = simd.pack(compare(left, right))

    assert_same_when_compiled(function, FLOATS)


def test_counting_bits():
    def function(a, b, out):
        counts = simd.popcounts(simd.load(a, 0, LANES) << simd.load(b, 0, LANES))
        simd.store(out, 0, counts)
        out[-1] = simd.sum_lanes(counts)
        for lane in range(4):
            out[LANES + lane] = simd.pack(simd.unpack(a[lane]))
            out[2 * LANES + lane] = 100 * simd.popcount(a[lane]) + simd.leading_zeros(a[lane])

    assert_same_when_compiled(function, WORDS)
