"""The Boolean kernels, and the plainest loops that move the same bytes."""

import numba
import numpy as np

from evorules._common.arrays import Bools, Floats, Records, Words
from evorules._rules.kernels.comparisons import compare_rows
from evorules._rules.kernels.genes import (
    FIRST_TERMINAL,
    Genes,
    arity,
    coding_length,
    coding_part,
    evaluate,
)

# Not cached, since a cache would not notice a change in the engine.
_compiled = numba.njit(error_model="numpy", _nrt=False)


@_compiled
def evaluate_genes(genes: Genes, bits: Words, repeats: int) -> None:
    for _ in range(repeats):
        for index in range(len(genes)):
            evaluate(genes[index], coding_part(genes[index]), bits, 0, bits.shape[1])


@_compiled
def and_rows(passes: Words, bits: Words, repeats: int) -> None:
    for _ in range(repeats):
        for index in range(len(passes)):
            out, left, right = passes[index, 0], passes[index, 1], passes[index, 2]
            for word in range(np.uint64(bits.shape[1])):
                bits[out, word] = bits[left, word] & bits[right, word]


@_compiled
def compare_to_bits(
    comparisons: Records, columns: Floats, sums: Floats, out: Words, repeats: int
) -> None:
    for _ in range(repeats):
        compare_rows(comparisons[0], columns, 0, len(out), sums, out)


@_compiled
def compare_to_bytes(column: Floats, value: float, out: Bools, repeats: int) -> None:
    for _ in range(repeats):
        for row in range(len(out)):
            out[row] = column[row] > value


def list_passes(genes: Genes, n_bit_rows: int) -> Words:
    """The rows that `evaluate` writes and reads for each coding function. Terminals are free."""
    passes = []
    for gene in genes.tolist():
        length = coding_length(gene)
        rows = [
            symbol - FIRST_TERMINAL if symbol >= FIRST_TERMINAL else n_bit_rows - 1 - position
            for position, symbol in enumerate(gene[:length])
        ]
        operands = length
        for position in reversed(range(length)):
            if n_operands := arity(gene[position]):
                passes.append((rows[position], rows[operands - n_operands], rows[operands - 1]))
                operands -= n_operands
    return np.array(passes, np.uint64)
