"""A scorecard as a flat program, so that a single row takes about a microsecond to predict.

It does a model's own arithmetic in the model's order, so both give the same points.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np

from evorules._common.arrays import Floats, Ints, Records
from evorules._data.table import category_code
from evorules._learning.jit import inlined, kernel
from evorules._model import expressions as nodes
from evorules._model.spec import ModelSpec
from evorules._rules.kernels import comparisons
from evorules._rules.kernels.comparisons import COMPARISON, NO_COLUMN, Record, bounded, holds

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


class Program(NamedTuple):
    """`instructions` are in postfix order. `points` is (1 + terms, classes), the start first.

    `codes` are the stream's for the model's classes. `stack` and `totals` are scratch.
    """

    instructions: Records
    points: Floats
    decision_points: Floats
    log_odds_per_point: float
    codes: Ints
    stack: Floats
    totals: Floats

    @classmethod
    def of(cls, model: ModelSpec, codes: Ints) -> Self:
        """For rows with the model's columns at their positions. Special codes are not allowed."""
        positions = {column.name: column.position for column in model.columns}
        instructions = [
            instruction
            for term in model.terms
            for instruction in (*_postfix(term.expression, positions), _plain(END))
        ]
        return cls(
            np.array(instructions, COMPARISON),
            np.array([model.start, *(term.points for term in model.terms)], np.float64),
            np.array(model.decision_points or [0] * len(codes), np.float64),
            model.log_odds_per_point,
            codes,
            np.zeros(len(instructions)),
            np.zeros(len(codes)),
        )


Instruction = tuple[int, int, int, float, float]


def _plain(operator: int, column: int = 0, value: float = 0.0) -> Instruction:
    return column, NO_COLUMN, operator, 0.0, value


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
def _leaf(instruction: Record, row: Floats) -> float:
    value = row[instruction.column]
    if instruction.operator == RAMP:
        low, high = instruction.factor, instruction.value
        held = min(bounded(value), high)
        return float(bounded((held - low) / (high - low))) if value == value and held > low else 0.0
    if instruction.operator == PAIR:
        other = row[instruction.other]
        return 1.0 * bool(value > other if instruction.value else value <= other)
    return 1.0 * holds(instruction, row)


@inlined
def _add_up(program: Program, row: Floats) -> None:
    stack, totals, top, term = program.stack, program.totals, -1, 0
    for label in range(len(totals)):
        totals[label] = program.points[0, label]
    for instruction in program.instructions:
        operator = instruction.operator
        if operator < NOT:
            top += 1
            stack[top] = _leaf(instruction, row)
        elif operator == NOT:
            stack[top] = 1.0 - stack[top]
        elif operator == END:
            top, term = -1, term + 1
            for label in range(len(totals)):
                totals[label] += program.points[term, label] * stack[0]
        else:
            top -= 1
            n_true = stack[top] + stack[top + 1]
            if operator == AND:
                stack[top] = n_true == 2
            else:
                stack[top] = n_true >= 1 if operator == OR else n_true == 1


@kernel
def predict(program: Program, rows: Floats, steps: Ints, labels: Ints, risks: Floats) -> None:
    """Fill in the class code and the probabilities of each row that `steps` predict."""
    totals, bonuses, codes = program.totals, program.decision_points, program.codes
    for row in steps:
        if row < 0:
            continue
        _add_up(program, rows[row])
        best, highest, total = 0, totals[0], 0.0
        for label in range(1, len(totals)):
            highest = max(highest, totals[label])
            if totals[label] + bonuses[label] > totals[best] + bonuses[best]:
                best = label
        for label in range(len(totals)):
            behind = (totals[label] - highest) * program.log_odds_per_point
            totals[label] = math.exp(min(max(behind, _LONGEST_ODDS), _SHORTEST_ODDS) * (behind < 0))
            total += totals[label]
        labels[row] = codes[best]
        for code in range(risks.shape[1]):
            risks[row, code] = 0.0
        for label in range(len(totals)):
            risks[row, codes[label]] = totals[label] / total
