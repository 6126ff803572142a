"""The arithmetic kernel beside the plainest vector loop over the same bytes."""

import math
import re

import numba
import numpy as np

from benchmarks.harness import median_seconds, print_note, print_table, print_target
from benchmarks.wide_sets import tall_task
from evorules._common.arrays import aligned_full
from evorules._formulas.kernels import fitness
from evorules._formulas.kernels.forest import Forest, leaf_of, new_forest
from evorules._formulas.kernels.program import (
    COLUMN,
    Program,
    block_width,
    execute,
    new_program,
    new_slots,
    translate,
)
from evorules._formulas.paper_methods import GP
from evorules._formulas.search import new_problem
from evorules._learning.random import new_generator

# Not cached, since a cache would not notice a change in the engine, and hides the generated code.
_compiled = numba.njit(error_model="numpy", _nrt=False)

# An operation of each hot loop, as LLVM writes it on a vector.
_HOT_LOOPS = {
    "+": r"fadd <(\d+) x float>",
    "−": r"fsub <(\d+) x float>",
    "×": r"fmul <(\d+) x float>",
    "÷": r"fdiv <(\d+) x float>",
    "IF": r"fcmp olt <(\d+) x float>",
    "sums": r"fadd reassoc nsz <(\d+) x double>",
    "peak": r"llvm\.smax\.v(\d+)i32",
}


@_compiled
def compute(program: Program, columns: np.ndarray, n_rows: int, slots: np.ndarray) -> None:
    instructions, width = program.instructions[program.start[0] :], block_width(program, n_rows)
    for row in range(0, n_rows, width):
        for index in range(len(instructions)):
            execute(instructions[index], columns, row, block_width(program, n_rows - row), slots)


@_compiled
def add_all(memory: np.ndarray, places: np.ndarray, n_rows: int, width: int) -> None:
    """Every instruction as a sum of its first two operands. See `flattened`."""
    for row in range(0, n_rows, width):
        for index in range(len(places)):
            start, pace = places[index, 0], places[index, 1]
            out, a, b = start[0], start[1] + pace[1] * row, start[2] + pace[2] * row
            for i in range(min(width, n_rows - row)):
                memory[np.uint64(out + i)] = memory[np.uint64(a + i)] + memory[np.uint64(b + i)]


def flattened(program: Program, columns: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The slots and columns as one array, and for each instruction's target and two operands,
    where they start in it and whether that moves with the row."""
    instructions, slots_end = program.instructions[program.start[0] :], program.n_slots[0] * width
    numbers = np.column_stack([instructions["target"], instructions["operands"][:, :2]]).astype(int)
    is_column, terminals = numbers >= COLUMN, (numbers - COLUMN - leaf_of(0)).clip(0)
    starts = np.where(is_column, slots_end + terminals * columns.shape[1], numbers * width)
    return aligned_full((slots_end + columns.size,), np.float32), np.stack([starts, is_column], 1)


def evolved(problem: fitness.Problem) -> tuple[Forest, Program]:
    n_terminals = len(problem.columns)
    search = GP(generations=25).search(np.arange(n_terminals), n_terminals, jobs=1)
    result = search.run(problem, new_generator(0), math.inf)
    forest = new_forest(len(result.roots), search.breeding.costs, result.nodes)
    program = new_program(forest)
    translate(forest, result.roots, program)
    return forest, program


def kernel() -> None:
    task, tally_rows = tall_task(4096), _compiled(fitness.tally_rows)
    values = task.X[task.train].T.astype(np.float32)
    problem = new_problem(values, task.y[task.train] == 1, np.ones(4096), fitness.CORR_MIN)
    forest, program = evolved(problem)
    slots, tallies = new_slots(forest), np.zeros((len(forest.roots), 2, fitness.PEAK + 1))

    def rates(n_rows: int) -> list[float]:
        width, n_nodes = block_width(program, n_rows), forest.n_nodes[0] - forest.n_fixed
        memory, places = flattened(program, problem.columns, width)
        loops = (
            lambda: add_all(memory, places, n_rows, width),
            lambda: compute(program, problem.columns, n_rows, slots),
            lambda: tally_rows(program, problem, 0, n_rows, slots, tallies),
        )
        plain, *others = (n_nodes * n_rows / median_seconds(f, 51) / 1e9 for f in loops)
        return [n_rows, plain, *others, *(100 * rate / plain for rate in others)]

    header = ["Rows", "plain loop", "trees", "trees and fitness", "trees, %", "with fitness, %"]
    print_table("The kernel, in billions of nodes × rows a second", header, map(rates, (64, 4096)))
    code = tally_rows.inspect_llvm(tally_rows.signatures[0])
    lanes = {
        name: max(map(int, re.findall(pattern, code)), default=1)
        for name, pattern in _HOT_LOOPS.items()
    }
    listed = ", ".join(f"{name} {count}" for name, count in lanes.items())
    print_note(f"Lanes in the generated code: {listed}.")
    print_target("the fewest lanes of a hot loop", min(lanes.values()), low=2)
