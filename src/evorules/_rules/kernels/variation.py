"""The genetic operators. Each changes genes in place and leaves only terminals in the tail."""

import numpy as np

from evorules._common.arrays import Words
from evorules._learning import simd
from evorules._learning.jit import inlined, step
from evorules._learning.random import random_below
from evorules._rules.kernels.genes import (
    FIRST_TERMINAL,
    SPAN,
    Genes,
    arity,
    coding_length,
    copy_gene,
    head_length,
    lanes_before,
    random_terminal,
)

LONGEST_TRANSPOSON = 3


@inlined
def mutate(generator: Words, gene: Genes, n_functions: int, n_terminals: int) -> None:
    """Replace one symbol: a function by another function, a terminal by a random terminal."""
    position = np.uint64(random_below(generator, len(gene)))
    function = gene[position] + 1 + random_below(generator, n_functions - 1)
    function -= n_functions * (function >= n_functions)
    terminal = random_terminal(generator, n_terminals)
    gene[position] = function if gene[position] < FIRST_TERMINAL else terminal


@inlined
def _insert_copy(generator: Words, gene: Genes, start: int, site: int) -> None:
    """Insert a short run from `start` at `site`. What no longer fits in the head is lost."""
    head, end = head_length(gene), len(gene) - 1
    length = min(1 + random_below(generator, LONGEST_TRANSPOSON), len(gene) - start, head - site)
    transposon = (gene[start], gene[min(start + 1, end)], gene[min(start + 2, end)])
    for position in range(head - 1, 0, -1):
        gene[np.uint64(position)] = gene[np.uint64(position - length * (position >= site + length))]
    # Backwards, so that what a shorter run leaves out is written over.
    for offset in range(LONGEST_TRANSPOSON - 1, -1, -1):
        gene[np.uint64(site + min(offset, length - 1))] = transposon[offset]


@inlined
def transpose_sequence(generator: Words, gene: Genes) -> None:
    """IS transposition: copy a run from anywhere into the head, after the root."""
    site = 1 + random_below(generator, head_length(gene) - 1)
    _insert_copy(generator, gene, random_below(generator, len(gene)), site)


@inlined
def transpose_root(generator: Words, gene: Genes) -> None:
    """RIS transposition: copy a run that starts with a function to the root."""
    for start in range(random_below(generator, head_length(gene)), head_length(gene)):
        if gene[start] < FIRST_TERMINAL:
            _insert_copy(generator, gene, start, 0)
            return


@inlined
def _exchange(gene: Genes, other: Genes, cut: int, other_cut: int) -> None:
    """Swap what lies between two cuts, in any order. Both genes must be padded to whole spans."""
    for start in range(0, len(gene), SPAN):
        between = lanes_before(start, cut) ^ lanes_before(start, other_cut)
        ours, theirs = simd.load(gene, start, SPAN), simd.load(other, start, SPAN)
        simd.store(gene, start, simd.where(between, theirs, ours))
        simd.store(other, start, simd.where(between, ours, theirs))


@inlined
def recombine_one_point(generator: Words, gene: Genes, other: Genes, width: int) -> None:
    _exchange(gene, other, 1 + random_below(generator, width - 1), width)


@inlined
def recombine_two_points(generator: Words, gene: Genes, other: Genes, width: int) -> None:
    one, two = random_below(generator, width + 1), random_below(generator, width + 1)
    _exchange(gene, other, one, two)


@step
def graft(parent: Genes, function: int, terminal: int, child: Genes) -> bool:
    """Write `function(terminal, parent)` to `child`, if the head has room for it.

    Breadth-first, that is the two new symbols followed by the parent as it stands.
    """
    length, head = coding_length(parent), head_length(parent)
    for position in range(max(head - 2, 0), length):
        if parent[position] < FIRST_TERMINAL:
            return False
    for position in range(2, len(child)):
        child[position] = parent[position - 2] if position < length + 2 else terminal
    child[0], child[1] = function, terminal
    return True


@inlined
def _first_operand(gene: Genes, position: int) -> int:
    operand = 1
    for earlier in range(position):
        operand += arity(gene[earlier])
    return operand


@step
def prune(generator: Words, parent: Genes, child: Genes) -> bool:
    """Write to `child` the parent with one function replaced by one of its operands."""
    removed = random_below(generator, head_length(parent))
    if removed >= coding_length(parent) or parent[removed] >= FIRST_TERMINAL:
        return False
    kept = _first_operand(parent, removed) + random_below(generator, arity(parent[removed]))
    # The child doubles as the breadth-first queue: ahead of `position` it holds parent positions.
    copy_gene(parent, child)
    child[0], position, queued = 0, 0, 1
    while position < queued:
        source = kept if child[position] == removed else child[position]
        child[position] = parent[source]
        for operand in range(arity(parent[source])):
            child[queued] = _first_operand(parent, source) + operand
            queued += 1
        position += 1
    for position in range(head_length(child), queued):
        if child[position] < FIRST_TERMINAL:
            copy_gene(parent, child)
            return False
    return True
