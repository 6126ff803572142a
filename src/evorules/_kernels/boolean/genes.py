"""Genes: fixed-length strings of symbols, read breadth-first as Boolean expressions.

A gene has a head of `h` functions or terminals and a tail of `h + 1` terminals, so that it always
decodes. A terminal names a row of `bits`: the outcomes of a comparison or, in a metagene, a gene.
"""

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Records, Words
from evorules._kernels.boolean.bits import QUAD, read_quad, write_quad
from evorules._kernels.boolean.comparisons import holds
from evorules._kernels.jit import inlined
from evorules._kernels.random import random_below

Genes = NDArray[np.int16]

AND, OR, XOR, NOR, NOT, FIRST_TERMINAL = range(6)

LONGEST_HEAD = 64
LONGEST_GENE = 2 * LONGEST_HEAD + 1

# Read from `LONGEST_GENE - length` on, this has all bits set for `length` symbols and then none.
_CODING_MASKS = np.repeat(np.array([-1, 0], np.int16), LONGEST_GENE)


@inlined
def arity(symbol: int) -> int:
    return int(symbol < NOT) + int(symbol < FIRST_TERMINAL)


@inlined
def head_length(gene: Genes) -> int:
    return len(gene) // 2


@inlined
def coding_length(gene: Genes) -> int:
    """The termination point: how many symbols the expression takes. The rest do not code."""
    position, needed = 0, 1
    while position < needed:
        needed += arity(gene[np.uint64(position)])
        position += 1
    return needed


@inlined
def copy_gene(source: Genes, target: Genes) -> None:
    last = len(source) - QUAD
    for start in range(0, last, QUAD):
        write_quad(target, start, read_quad(source, start))
    write_quad(target, last, read_quad(source, last))


@inlined
def _quad_differences(gene: Genes, other: Genes, length: int, start: int) -> np.uint64:
    coding = read_quad(_CODING_MASKS, LONGEST_GENE - length + start)
    return (read_quad(gene, start) ^ read_quad(other, start)) & coding


@inlined
def same_expression(gene: Genes, other: Genes, length: int) -> bool:
    """Whether `other` starts with the `length` coding symbols of `gene`.

    It takes the same steps for any `length`, since a branch that is guessed wrong costs more.
    """
    last = len(gene) - QUAD
    differences = _quad_differences(gene, other, length, last)
    for start in range(0, last, QUAD):
        differences |= _quad_differences(gene, other, length, start)
    return bool(differences == 0)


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
def _apply(function: int, left: np.uint64, right: np.uint64) -> np.uint64:
    """Any of the five functions as the same few bit operations. NOT is NOR of one input twice."""
    keep_both = np.uint64(-np.int64(function != XOR))
    keep_one = np.uint64(-np.int64(function != AND))
    invert = np.uint64(-np.int64(function >= NOR))
    return (left & right & keep_both) ^ ((left ^ right) & keep_one) ^ invert


@inlined
def _row_of(gene: Genes, position: int, bits: Words) -> np.uint64:
    """Where a node's outcomes are. Functions work in the last rows of `bits`, one a position."""
    symbol = gene[np.uint64(position)]
    is_terminal = symbol >= FIRST_TERMINAL
    return np.uint64(symbol - FIRST_TERMINAL if is_terminal else len(bits) - 1 - position)


@inlined
def evaluate(gene: Genes, length: int, bits: Words, first: int, last: int) -> np.uint64:
    """The row of `bits` that has the gene's outcomes, in words `first` up to `last`, for now.

    `bits` is (terminals + head length, words). Read backwards, each function's operands are the
    last nodes that no function has taken yet.
    """
    operands = length
    for position in range(length - 2, -1, -1):
        function = gene[np.uint64(position)]
        if function >= FIRST_TERMINAL:
            continue
        right = _row_of(gene, operands - 1, bits)
        operands -= arity(function)
        left, out = _row_of(gene, operands, bits), _row_of(gene, position, bits)
        for word in range(np.uint64(first), np.uint64(last)):
            bits[out, word] = _apply(function, bits[left, word], bits[right, word])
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
            outcome = _apply(symbol, nodes >> np.uint64(operands), right) & np.uint64(1)
        nodes |= outcome << np.uint64(position)
    return nodes & np.uint64(1) != 0
