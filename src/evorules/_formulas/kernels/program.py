"""Computing trees: a forest becomes one list of vector instructions, run on a block of rows."""

from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Floats32, Ints, Ints32, Records, aligned_empty
from evorules._formulas.kernels import lanes
from evorules._formulas.kernels.forest import (
    ADD,
    CONSTANT_STEPS,
    DIVIDE,
    IF,
    MULTIPLY,
    SUBTRACT,
    TERMINAL,
    Forest,
    Indices,
    leaf_of,
)
from evorules._formulas.kernels.lanes import LANES
from evorules._learning.jit import inlined, kernel, step

# An instruction computes a `node` from its `operands` into the slot `target`. A slot is a vector of
# values, one for each row of the block. An operand is a slot's number, or `COLUMN` plus a shared
# leaf's, whose column is read where it lies. `tree` is the tree whose root the node is, if any.
INSTRUCTION = np.dtype(
    [
        ("symbol", np.uint32),
        ("value", np.int32),
        ("operands", np.uint32, 3),
        ("target", np.uint32),
        ("node", np.uint32),
        ("tree", np.int32),
    ]
)
NO_TREE = -1
COLUMN = 1 << 31

# What nothing reads again goes to the scratch slot.
_NO_SLOT, _SCRATCH = 0, 1
WIDEST_BLOCK = 512
_CACHED_VALUES = 1 << 19


class Program(NamedTuple):
    """`instructions[start[0]:]` use `n_slots[0]` slots. `twins` is the first tree with each root.

    The others are working space, with an entry for each node. A fixed node's place is its operand.
    """

    instructions: Records
    start: Ints
    n_slots: Ints
    twins: Ints32
    trees: Ints32
    places: Indices
    free_slots: Indices


def new_program(forest: Forest) -> Program:
    capacity = len(forest.nodes)
    places = np.empty(capacity, np.uint32)
    places[: forest.n_fixed] = np.arange(COLUMN, COLUMN + forest.n_fixed)
    return Program(
        instructions=np.empty(capacity, INSTRUCTION),
        start=np.full(1, capacity, np.int64),
        n_slots=np.zeros(1, np.int64),
        twins=np.empty(len(forest.roots), np.int32),
        trees=np.empty(capacity, np.int32),
        places=places,
        free_slots=np.empty(capacity, np.uint32),
    )


def new_slots(forest: Forest) -> Floats32:
    """Room for the slots of any program of this forest."""
    return aligned_empty((max(len(forest.nodes) * LANES, _CACHED_VALUES),), np.float32)


@step
def translate(forest: Forest, roots: Indices, program: Program) -> None:
    """Write the instructions that compute `roots`, each shared node once.

    It goes backwards: a node gets a slot at its last use and gives it up where it is computed. The
    slot freed last is taken first, which keeps the busy ones in the fastest cache.
    """
    slots, trees, free = program.places, program.trees, program.free_slots
    n_fixed, n_nodes = np.uint32(forest.n_fixed), np.uint32(forest.n_nodes[0])
    for entry in range(n_fixed, n_nodes):
        slots[entry], trees[entry] = _NO_SLOT, NO_TREE
    for entry in range(np.uint32(n_nodes - n_fixed + 2)):
        free[entry] = _SCRATCH + entry
    for tree, root in enumerate(roots):
        if trees[root] == NO_TREE:
            trees[root] = tree
        program.twins[tree] = trees[root]
    free[0] = _NO_SLOT
    top = highest = np.uint32(1)
    start = np.uint32(len(program.instructions))
    for from_end in range(1, n_nodes - n_fixed + 1):
        index = np.uint32(n_nodes - from_end)
        slot = slots[index]
        if slot == _NO_SLOT and trees[index] == NO_TREE:
            continue
        start = np.uint32(start - 1)
        node, instruction = forest.nodes[index], program.instructions[start]
        instruction["symbol"], instruction["value"] = node["symbol"], node["value"]
        instruction["target"] = max(slot, _SCRATCH)
        instruction["node"], instruction["tree"] = index, trees[index]
        # No processor could predict these choices, so `free[0]` takes the place of doing nothing.
        for operand in range(3):
            child = node["children"][operand]
            is_new = slots[child] == _NO_SLOT
            slots[child] += free[np.uint32(top * is_new)]
            instruction["operands"][operand], top = slots[child], np.uint32(top + is_new)
        highest, has_slot = max(highest, top), slot != _NO_SLOT
        top = np.uint32(top - has_slot)
        free[np.uint32(top * has_slot)] = slot
    program.start[0], program.n_slots[0] = start, _SCRATCH + highest


@step
def drop_dead_nodes(forest: Forest, program: Program) -> None:
    """Close up the table over the nodes that `program`, made for all trees, does not compute."""
    nodes, places = forest.nodes, program.places
    instructions = program.instructions[program.start[0] :]
    for step_number in range(len(instructions)):
        old, new = instructions[step_number]["node"], np.uint32(forest.n_fixed + step_number)
        before = nodes[old]["children"]
        first, second, third = places[before[0]], places[before[1]], places[before[2]]
        nodes[new], places[old] = nodes[old], new
        after = nodes[new]["children"]  # less `COLUMN`, a fixed node's place is the node itself
        after[0], after[1], after[2] = first % COLUMN, second % COLUMN, third % COLUMN
    forest.n_nodes[0] = forest.n_fixed + len(instructions)
    for tree, root in enumerate(forest.roots):
        forest.roots[tree] = places[root]


@inlined
def block_width(program: Program, n_rows: int) -> int:
    """How many rows to compute at once: as many as keep the slots in cache."""
    wanted = min(_CACHED_VALUES // program.n_slots[0], WIDEST_BLOCK, n_rows + LANES - 1)
    return max(wanted // LANES, 1) * LANES


@inlined
def execute(instruction: np.void, columns: Floats32, row: int, width: int, slots: Floats32) -> None:
    """Carry out an instruction on the `width` rows from `row` on. Slots are `width` long.

    `columns` is (terminals, rows and `LANES` more), so that a block may run past the last row.
    """
    symbol, operands = instruction["symbol"], instruction["operands"]
    out = instruction["target"] * width
    a = _address(operands[0], columns, row, width, slots)
    b = _address(operands[1], columns, row, width, slots)
    if symbol == ADD:
        lanes.add(slots, out, (a, b), width)
    elif symbol == SUBTRACT:
        lanes.subtract(slots, out, (a, b), width)
    elif symbol == MULTIPLY:
        lanes.multiply(slots, out, (a, b), width)
    elif symbol == DIVIDE:
        lanes.divide(slots, out, (a, b), width)
    elif symbol == IF:
        lanes.choose(slots, out, (a, b, _address(operands[2], columns, row, width, slots)), width)
    elif symbol == TERMINAL:
        column = COLUMN + int(leaf_of(instruction["value"]))
        lanes.copy(slots, out, (_address(column, columns, row, width, slots),), width)
    else:
        constant = np.float32(instruction["value"] / CONSTANT_STEPS)
        for i in range(width):
            slots[np.uint64(out + i)] = constant


@inlined
def _address(operand: int, columns: Floats32, row: int, width: int, slots: Floats32) -> int:
    """Where an operand's values start. A mask picks, since a branch could not be predicted."""
    number = np.int64(operand)
    in_slots = np.int64(slots.ctypes.data) + number * width * slots.itemsize
    terminal = number - COLUMN - leaf_of(0)
    cell = terminal * columns.shape[1] + row
    in_columns = np.int64(columns.ctypes.data) + cell * columns.itemsize
    return in_slots + ((in_columns - in_slots) & -(number // COLUMN))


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
            outputs[row + i] = slots[_SCRATCH * width + i]
        row += width
