"""Array types, declared once, and the few array functions that several layers need."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Ints32 = NDArray[np.int32]
Records = NDArray[np.void]
Words = NDArray[np.uint64]

_CACHE_LINE = 64


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """It starts on a cache line, since a vector across two lines takes twice as long to fetch."""
    room = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, room.data, -room.ctypes.data % _CACHE_LINE)


def aligned_full(shape: tuple[int, ...], dtype: DTypeLike, value: float = 0) -> NDArray[Any]:
    array = aligned_empty(shape, dtype)
    array.fill(value)
    return array


def in_order_of_arrival(codes: Ints) -> list[int]:
    """The different codes, which are from -1 up to a small number, by their first places."""
    firsts = np.full(codes.max(initial=0) + 2, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return codes[np.sort(firsts[firsts < len(codes)])].tolist()


def running_leader(counts: Ints, codes: Ints) -> Ints:
    """The commonest code before the first of `codes` and after each, the lowest in a tie.

    `counts` says how often each code came earlier.
    """
    # Mostly there is just one code that can take the lead.
    rivals = np.flatnonzero(counts + np.bincount(codes, minlength=len(counts)) >= counts.max())
    if len(rivals) == 1:
        return np.full(len(codes) + 1, rivals[0])
    running = np.vstack([counts[rivals], codes[:, None] == rivals]).cumsum(axis=0)
    return rivals[running.argmax(axis=1)]


def copy_into(target: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Copy `source` to the first corner of `target`, which is at least as large each way."""
    target[tuple(map(slice, source.shape))] = source
    return target


def enlarged(array: np.ndarray, shape: tuple[int, ...], fill: float = 0) -> np.ndarray:
    larger = np.full(shape, fill, array.dtype) if fill else np.zeros(shape, array.dtype)
    return copy_into(larger, array)
