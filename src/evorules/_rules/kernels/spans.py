"""Several symbols of a gene at once: a quad of 4, or a span of 32, which is a cache line.

A span may reach past the end of a gene, so it needs the padded rows of a `Nursery`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from evorules._rules.kernels.emitting import compiled_as, load_lanes, repeat, store_lanes

QUAD, SPAN = 4, 32
Symbols = NDArray[np.int16]

_SYMBOL = ir.IntType(16)


def _copier(count: int) -> Any:
    def emit(builder: Any, source: Any, target: Any, start: Any) -> None:
        store_lanes(builder, target, start, load_lanes(builder, source, start, count))

    @compiled_as(types.none, emit)
    def copy(source: Symbols, target: Symbols, start: int) -> None:
        target[start : start + count] = source[start : start + count]

    return copy


copy_quad, copy_span = _copier(QUAD), _copier(SPAN)


def _lanes_before(builder: Any, start: Any, end: Any) -> Any:
    count = repeat(builder, builder.trunc(builder.sub(end, start), _SYMBOL), SPAN)
    return builder.icmp_signed("<", count.type(list(range(SPAN))), count)


def _emit_differ(builder: Any, gene: Any, other: Any, start: Any, end: Any) -> Any:
    spans = (load_lanes(builder, each, start, SPAN) for each in (gene, other))
    lanes = builder.and_(builder.icmp_signed("!=", *spans), _lanes_before(builder, start, end))
    bits = builder.bitcast(lanes, ir.IntType(SPAN))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


@compiled_as(types.boolean, _emit_differ)
def spans_differ(gene: Symbols, other: Symbols, start: int, end: int) -> bool:
    """Whether the spans from `start` differ before position `end`."""
    return bool((gene[:end] != other[:end])[start : start + SPAN].any())


def _emit_swap(builder: Any, gene: Any, other: Any, start: Any, low: Any, high: Any) -> None:
    inside = builder.xor(*(_lanes_before(builder, start, end) for end in (low, high)))
    ours, theirs = (load_lanes(builder, each, start, SPAN) for each in (gene, other))
    store_lanes(builder, gene, start, builder.select(inside, theirs, ours))
    store_lanes(builder, other, start, builder.select(inside, ours, theirs))


@compiled_as(types.none, _emit_swap)
def swap_in_spans(gene: Symbols, other: Symbols, start: int, cut: int, other_cut: int) -> None:
    """In the spans from `start`, swap what lies between two cuts, which come in any order."""
    low, high = sorted((cut, other_cut))
    inside = slice(max(low, start), min(high, start + SPAN))
    gene[inside], other[inside] = other[inside].copy(), gene[inside].copy()
