"""Genes: fixed-length strings of symbols, read breadth-first as Boolean expressions.

A gene has a head of `h` functions or terminals and a tail of `h + 1` terminals, so that it always
decodes. A terminal names a row of `bits`: the outcomes of a comparison or, in a metagene, a gene.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Records, Words
from evorules._learning import simd
from evorules._learning.jit import inlined
from evorules._learning.random import random_below
from evorules._rules.kernels.bits import LINE, WORD, line_start
from evorules._rules.kernels.comparisons import holds

Genes = NDArray[np.int16]

AND, OR, XOR, NOR, NOT, FIRST_TERMINAL = range(6)

LONGEST_HEAD = WORD

# Symbols are moved 4 at a time or, in the padded rows of `Buffers`, a cache line at a time.
_QUAD, SPAN = 4, 32
_POSITIONS = np.arange(2 * LONGEST_HEAD + SPAN, dtype=np.int16)

# Whether each function keeps the rows that both operands have, those that one has, and inverts.
# Computed from the symbol instead, they become branches, which are mostly guessed wrong.
_MASKS = -np.array([(1, 0, 0), (1, 1, 0), (0, 1, 0), (1, 1, 1), (1, 1, 1)], np.uint64)


class CodingPart(NamedTuple):
    """The symbols that the expression takes. `functions` has a bit for each that is a function."""

    length: int
    functions: np.uint64


@inlined
def arity(symbol: int) -> int:
    return int(symbol < NOT) + int(symbol < FIRST_TERMINAL)


@inlined
def head_length(gene: Genes) -> int:
    return len(gene) // 2


@inlined
def coding_part(gene: Genes) -> CodingPart:
    position, needed, functions = 0, 1, np.uint64(0)
    while position < needed:
        symbol = gene[np.uint64(position)]
        functions |= np.uint64(symbol < FIRST_TERMINAL) << np.uint64(position % WORD)
        needed += arity(symbol)
        position += 1
    return CodingPart(needed, functions)


@inlined
def coding_length(gene: Genes) -> int:
    """The termination point: how many symbols the expression takes. The rest do not code."""
    return coding_part(gene).length


@inlined
def copy_gene(source: Genes, target: Genes) -> None:
    last = len(source) - _QUAD
    for start in range(0, last, _QUAD):
        simd.store(target, start, simd.load(source, start, _QUAD))
    simd.store(target, last, simd.load(source, last, _QUAD))


@inlined
def lanes_before(start: int, end: int) -> simd.Vector:
    """Which symbols of the span from `start` lie before position `end`."""
    return simd.load(_POSITIONS, start, SPAN) < end


@inlined
def same_expression(gene: Genes, other: Genes) -> bool:
    differences = 0
    for position in range(coding_length(gene)):
        differences |= gene[position] ^ other[position]
    return differences == 0


@inlined
def random_terminal(generator: Words, n_terminals: int) -> int:
    return FIRST_TERMINAL + random_below(generator, n_terminals)


@inlined
def randomise(generator: Words, gene: Genes, n_functions: int, n_terminals: int) -> None:
    """Half of the head's symbols are functions."""
    for position in range(len(gene)):
        gene[position] = random_terminal(generator, n_terminals)
    for position in range(head_length(gene)):
        function = random_below(generator, 2 * n_functions)
        gene[position] += (function - gene[position]) * (function < n_functions)


@inlined
def _masks_of(function: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    row = np.uint64(function)
    return _MASKS[row, 0], _MASKS[row, 1], _MASKS[row, 2]


@inlined
def _apply(masks: tuple[np.uint64, np.uint64, np.uint64], left: Any, right: Any) -> Any:
    """Any of the five functions, on words or lines. NOT is NOR of one input twice."""
    keep_both, keep_one, invert = masks
    return (left & ((right & keep_both) ^ keep_one)) ^ ((right & keep_one) ^ invert)


@inlined
def _working_row(position: int, bits: Words) -> int:
    """Functions work in the last rows of `bits`, one a position."""
    return len(bits) - 1 - position


@inlined
def _row_of(gene: Genes, position: int, bits: Words) -> np.uint64:
    """Where a node's outcomes are."""
    terminal = gene[np.uint64(position)] - FIRST_TERMINAL
    return np.uint64(terminal if terminal >= 0 else _working_row(position, bits))


@inlined
def evaluate(gene: Genes, coding: CodingPart, bits: Words, first: int, last: int) -> np.uint64:
    """The row of `bits` that has the gene's outcomes, in words `first` up to `last`, for now.

    `bits` is (terminals + head length, whole lines of words). Read backwards, each function's
    operands are the last nodes that no function has taken yet.
    """
    operands, functions = coding
    while functions:
        position = WORD - 1 - simd.leading_zeros(functions)
        functions ^= np.uint64(1) << np.uint64(position)
        function = gene[np.uint64(position)]
        right = bits[_row_of(gene, operands - 1, bits)]
        operands -= arity(function)
        left = bits[_row_of(gene, operands, bits)]
        out, masks = bits[np.uint64(_working_row(position, bits))], _masks_of(function)
        for word in range(line_start(first), last, LINE):
            line = _apply(masks, simd.load(left, word, LINE), simd.load(right, word, LINE))
            simd.store(out, word, line)
    return _row_of(gene, 0, bits)


@inlined
def evaluate_row(gene: Genes, comparisons: Records, row: Floats) -> bool:
    """The outcome on one row of a gene of at most 64 symbols, whose nodes get a bit each."""
    operands = length = coding_length(gene)
    nodes = np.uint64(0)
    for position in range(length - 1, -1, -1):
        symbol = gene[np.uint64(position)]
        if symbol >= FIRST_TERMINAL:
            outcome = np.uint64(holds(comparisons[np.uint64(symbol - FIRST_TERMINAL)], row))
        else:
            right = nodes >> np.uint64(operands - 1)
            operands -= arity(symbol)
            outcome = _apply(_masks_of(symbol), nodes >> np.uint64(operands), right) & np.uint64(1)
        nodes |= outcome << np.uint64(position)
    return nodes & np.uint64(1) != 0
