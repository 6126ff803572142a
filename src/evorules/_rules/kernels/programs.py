"""A scorecard as a flat program, so that a single row takes about a microsecond to predict.

It does a model's own arithmetic in the model's order, so both give the same points.
"""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from evorules._common.arrays import Floats, Ints, Records
from evorules._data.table import category_code
from evorules._learning.jit import inlined, kernel
from evorules._model import expressions as nodes
from evorules._model.spec import ModelSpec
from evorules._rules.kernels import comparisons
from evorules._rules.kernels.comparisons import (
    COMPARISON,
    NO_COLUMN,
    Record,
    bounded,
    holds,
    relates,
)

# An instruction is a comparison, or has one of these as its operator. A ramp rises from `factor`
# to `value`. `END` gives the next term's points for the value that is left.
RAMP, PAIR, NOT, AND, OR, XOR, END = range(comparisons.IS_MISSING + 1, comparisons.IS_MISSING + 8)

_OPERATORS = {
    "<=": comparisons.AT_MOST,
    ">": comparisons.ABOVE,
    "=": comparisons.EQUAL,
    "!=": comparisons.UNEQUAL,
    "<": comparisons.BELOW,
    ">=": comparisons.AT_LEAST,
}
_FUNCTIONS = {nodes.Not: NOT, nodes.And: AND, nodes.Or: OR, nodes.Xor: XOR}
_LONGEST_ODDS, _SHORTEST_ODDS = -30.0, -1e-12
# An instruction is carried out for a run of up to so many rows at a time.
_LANES = 128


class Program(NamedTuple):
    """`instructions` are in postfix order. `points` is (1 + terms, classes), the start first.

    `codes` are the stream's for the model's classes. `run`, `stack` and `totals` are scratch.
    """

    instructions: Records
    points: Floats
    decision_points: Floats
    log_odds_per_point: float
    codes: Ints
    run: Ints
    stack: Floats
    totals: Floats

    @classmethod
    def of(cls, model: ModelSpec, codes: Ints) -> Self:
        """For rows with the model's columns at their positions. Special codes are not allowed."""
        positions = tuple((column.name, column.position) for column in model.columns)
        code = bytearray().join(_compiled(term.expression, positions) for term in model.terms)
        instructions = np.frombuffer(code, COMPARISON)
        return cls(
            instructions,
            np.array([model.start, *(term.points for term in model.terms)], np.float64),
            np.array(model.decision_points or [0] * len(codes), np.float64),
            model.log_odds_per_point,
            codes,
            np.zeros(_LANES, np.int64),
            np.empty((len(instructions), _LANES)),
            np.empty((len(codes), _LANES)),
        )


Instruction = tuple[int, int, int, float, float]


def _plain(operator: int, column: int = 0, value: float = 0.0) -> Instruction:
    return column, NO_COLUMN, operator, 0.0, value


# A stream's points change far more often than its lines.
@lru_cache(maxsize=512)
def _compiled(line: nodes.Expression, positions: tuple[tuple[str, int], ...]) -> bytes:
    return np.array([*_postfix(line, dict(positions)), _plain(END)], COMPARISON).tobytes()


def _postfix(node: nodes.Expression, positions: Mapping[str, int]) -> Iterator[Instruction]:
    match node:
        case nodes.Ramp(column, low, high):
            yield positions[column], NO_COLUMN, RAMP, low, high
        case nodes.Comparison(column, relation, value):
            number = category_code(value) if isinstance(value, str) else value
            yield _plain(_OPERATORS[relation], positions[column], number)
        case nodes.PairComparison(column, _, other, relation) if node.is_direct:
            yield positions[column], positions[other], PAIR, 0.0, relation == ">"
        case nodes.PairComparison(column, factor, other, relation, value):
            yield positions[column], positions[other], _OPERATORS[relation], factor, value
        case nodes.Missing(column):
            yield _plain(comparisons.IS_MISSING, positions[column])
        case nodes.InSet():
            yield from _postfix(node.spelled_out(), positions)
        case nodes.Always(value):
            yield from (_plain(comparisons.BELOW, 0, -math.inf), *[_plain(NOT)] * value)
        case _:
            for index, operand in enumerate(nodes.children(node)):
                yield from _postfix(operand, positions)
                if index > 0 or isinstance(node, nodes.Not):
                    yield _plain(_FUNCTIONS[type(node)])


@inlined
def _ramp(value: float, low: float, high: float) -> float:
    held = min(bounded(value), high)
    return float(bounded((held - low) / (high - low))) if value == value and held > low else 0.0


@inlined
def _leaves(instruction: Record, rows: Floats, run: Ints, values: Floats) -> None:
    operator, factor, value = instruction.operator, instruction.factor, instruction.value
    # Once they are side by side, the cells are compared a vector at a time.
    for lane in range(len(run)):
        values[lane] = rows[np.uint64(run[lane]), np.uint64(instruction.column)]
    if operator == RAMP:
        for lane in range(len(run)):
            values[lane] = _ramp(values[lane], factor, value)
    elif instruction.other == NO_COLUMN:
        for lane in range(len(run)):
            values[lane] = relates(values[lane], operator, value)
    elif operator == PAIR:
        for lane, row in enumerate(run):
            right = rows[row, instruction.other]
            values[lane] = values[lane] > right if value else values[lane] <= right
    else:
        for lane, row in enumerate(run):
            values[lane] = holds(instruction, rows[row])


@inlined
def _join(operator: int, left: Floats, right: Floats, n_lanes: int) -> None:
    fewest, most = 2 if operator == AND else 1, 1 if operator == XOR else 2
    for lane in range(n_lanes):
        n_true = left[lane] + right[lane]
        left[lane] = (fewest <= n_true) & (n_true <= most)


@inlined
def _add_up(program: Program, rows: Floats, run: Ints) -> None:
    stack, totals, top, term = program.stack, program.totals, -1, 0
    for label in range(len(totals)):
        for lane in range(len(run)):
            totals[label, lane] = program.points[0, label]
    for instruction in program.instructions:
        operator = instruction.operator
        if operator < NOT:
            top += 1
            _leaves(instruction, rows, run, stack[top])
        elif operator == NOT:
            for lane in range(len(run)):
                stack[top, lane] = 1.0 - stack[top, lane]
        elif operator == END:
            top, term = -1, term + 1
            for label in range(len(totals)):
                points = program.points[term, label]
                for lane in range(len(run)):
                    totals[label, lane] += points * stack[0, lane]
        else:
            top -= 1
            _join(operator, stack[top], stack[top + 1], len(run))


@inlined
def _decide(program: Program, totals: Floats, risks: Floats) -> int:
    """One row's class code. Its `risks` are filled in, and its `totals` used up."""
    bonuses, best, highest, total = program.decision_points, 0, totals[0], 0.0
    for label in range(1, len(totals)):
        highest = max(highest, totals[label])
        if totals[label] + bonuses[label] > totals[best] + bonuses[best]:
            best = label
    for label in range(len(totals)):
        behind = (totals[label] - highest) * program.log_odds_per_point
        totals[label] = math.exp(min(max(behind, _LONGEST_ODDS), _SHORTEST_ODDS) * (behind < 0))
        total += totals[label]
    for code in range(len(risks)):
        risks[code] = 0.0
    for label in range(len(totals)):
        risks[program.codes[label]] = totals[label] / total
    return int(program.codes[best])


@kernel
def predict(program: Program, rows: Floats, steps: Ints, labels: Ints, risks: Floats) -> None:
    """Fill in the class code and the probabilities of each row that `steps` predict."""
    for first in range(0, len(steps), _LANES):
        n_rows = 0
        for row in steps[first : first + _LANES]:
            program.run[n_rows] = row
            n_rows += row >= 0
        _add_up(program, rows, program.run[:n_rows])
        for lane, row in enumerate(program.run[:n_rows]):
            labels[row] = _decide(program, program.totals[:, lane], risks[row])
