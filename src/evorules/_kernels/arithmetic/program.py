"""Computing trees: a forest becomes one list of vector instructions, run on a block of rows."""

from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Floats32, Ints, Ints32
from evorules._kernels.arithmetic.forest import (
    ABSENT,
    ADD,
    CONSTANT_STEPS,
    DIVIDE,
    FIRST,
    IF,
    MULTIPLY,
    SUBTRACT,
    SYMBOL,
    TERMINAL,
    THIRD,
    VALUE,
    Forest,
)
from evorules._kernels.jit import inlined, kernel, step

# An instruction has a node's first five fields, with slots for children, and these two. TREE is the
# tree whose root it computes, if any. A slot is a vector of values, one for each row of the block.
TARGET, TREE = THIRD + 1, THIRD + 2
NO_TREE = -1

# Rows are computed in multiples of this, so that no vector loop has a scalar tail.
LANES = 32

_NO_SLOT = -1
_WIDEST_BLOCK = 512
_CACHED_VALUES = 1 << 19
_CACHE_LINE = 64


class Program(NamedTuple):
    """`instructions[start[0]:]` use `n_slots[0]` slots. `twins` is the first tree with each root."""

    instructions: Ints32
    start: Ints
    n_slots: Ints
    twins: Ints32
    trees: Ints32
    free_slots: Ints32


def new_program(forest: Forest) -> Program:
    capacity = len(forest.nodes)
    return Program(
        instructions=np.empty((capacity, TREE + 1), np.int32),
        start=np.full(1, capacity, np.int64),
        n_slots=np.zeros(1, np.int64),
        twins=np.empty(len(forest.roots), np.int32),
        trees=np.empty(capacity, np.int32),
        free_slots=np.empty(capacity, np.int32),
    )


def new_slots(forest: Forest) -> Floats32:
    """Room for the slots of any program of this forest, starting on a cache line."""
    room = np.empty(max(len(forest.nodes) * LANES, _CACHED_VALUES) + _CACHE_LINE, np.float32)
    return room[-room.ctypes.data % _CACHE_LINE // room.itemsize :]


@step
def translate(forest: Forest, roots: Ints32, program: Program) -> None:
    """Write the instructions that compute `roots`, each shared node once.

    It goes backwards: a node gets a slot at its last use and gives it up where it is computed. The
    slot freed last is taken first, which keeps the busy ones in the fastest cache.
    """
    slots, trees, free = forest.places, program.trees, program.free_slots
    for index in range(forest.n_nodes[0]):
        slots[index], trees[index] = _NO_SLOT, NO_TREE
    for tree, root in enumerate(roots):
        if trees[root] == NO_TREE:
            trees[root] = tree
        program.twins[tree] = trees[root]
    # Slot 0 takes the roots that no other node uses, and stands for absent children.
    slots[ABSENT], n_slots, n_free = 0, 1, 0
    start = len(program.instructions)
    for index in range(forest.n_nodes[0] - 1, ABSENT, -1):
        if slots[index] == _NO_SLOT and trees[index] == NO_TREE:
            continue
        start -= 1
        node, instruction = forest.nodes[index], program.instructions[start]
        instruction[SYMBOL], instruction[VALUE] = node[SYMBOL], node[VALUE]
        instruction[TARGET], instruction[TREE] = max(slots[index], 0), trees[index]
        for field in range(FIRST, THIRD + 1):
            if slots[node[field]] == _NO_SLOT:
                if n_free == 0:
                    free[0], n_free, n_slots = n_slots, 1, n_slots + 1
                n_free -= 1
                slots[node[field]] = free[n_free]
            instruction[field] = slots[node[field]]
        free[n_free] = slots[index]
        n_free += slots[index] != _NO_SLOT
    program.start[0], program.n_slots[0] = start, n_slots


@inlined
def block_width(program: Program, n_rows: int) -> int:
    """How many rows to compute at once: as many as keep the slots in cache."""
    wanted = min(_CACHED_VALUES // program.n_slots[0], _WIDEST_BLOCK, n_rows + LANES - 1)
    return max(wanted // LANES, 1) * LANES


@inlined
def execute(instruction: Ints32, columns: Floats32, row: int, width: int, slots: Floats32) -> None:
    """Carry out an instruction on the `width` rows from `row` on. Slots are `width` long.

    `columns` is (terminals, rows and `LANES` more), so that a block may run past the last row.
    """
    symbol = instruction[SYMBOL]
    # Unsigned offsets spare the check for negative indices, which would stop vectorisation.
    lanes = np.uint64(width) // np.uint64(LANES) * np.uint64(LANES)
    out = np.uint64(instruction[TARGET]) * lanes
    a = np.uint64(instruction[FIRST]) * lanes
    b = np.uint64(instruction[FIRST + 1]) * lanes
    if symbol == ADD:
        for i in range(lanes):
            slots[out + i] = slots[a + i] + slots[b + i]
    elif symbol == SUBTRACT:
        for i in range(lanes):
            slots[out + i] = slots[a + i] - slots[b + i]
    elif symbol == MULTIPLY:
        for i in range(lanes):
            slots[out + i] = slots[a + i] * slots[b + i]
    elif symbol == DIVIDE:
        for i in range(lanes):
            quotient = slots[a + i] / slots[b + i]
            slots[out + i] = np.float32(1) if slots[b + i] == 0 else quotient
    elif symbol == IF:
        c = np.uint64(instruction[THIRD]) * lanes
        for i in range(lanes):
            then, otherwise = slots[b + i], slots[c + i]
            slots[out + i] = then if slots[a + i] < 0 else otherwise
    elif symbol == TERMINAL:
        column = columns[instruction[VALUE]]
        for i in range(lanes):
            slots[out + i] = column[np.uint64(row) + i]
    else:
        constant = np.float32(instruction[VALUE] / CONSTANT_STEPS)
        for i in range(lanes):
            slots[out + i] = constant


@kernel
def compute_tree(
    forest: Forest,
    tree: int,
    program: Program,
    columns: Floats32,
    slots: Floats32,
    outputs: Floats32,
) -> None:
    """Put one tree's value on each row into `outputs`."""
    translate(forest, forest.roots[tree : tree + 1], program)
    row = 0
    while row < len(outputs):
        width = block_width(program, len(outputs) - row)
        for index in range(program.start[0], len(program.instructions)):
            execute(program.instructions[index], columns, row, width, slots)
        for i in range(min(width, len(outputs) - row)):
            outputs[row + i] = slots[i]  # a lone root goes to slot 0
        row += width
