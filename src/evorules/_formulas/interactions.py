"""Products and conditions, evolved as trees to explain what a weighted sum of columns leaves."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints, Words
from evorules._formulas.calibration import fit_logistic, log_probabilities
from evorules._formulas.kernels.fitness import GAIN
from evorules._formulas.kernels.forest import ADD, IF, MULTIPLY, SUBTRACT
from evorules._formulas.kernels.variation import RANDOM_CONSTANT, Breeding
from evorules._formulas.one_vs_rest import short
from evorules._formulas.screening import Contrast, interacting_pairs
from evorules._formulas.search import Grafts, RunResult, Search, new_problem
from evorules._formulas.teacher import Classes
from evorules._formulas.terminals import Terminals, with_short_numbers
from evorules._learning.batch import Training
from evorules._learning.random import new_generator
from evorules._model.expressions import (
    Arithmetic,
    Constant,
    Expression,
    IfNegative,
    children,
    walk,
)

# The quotient of two centred numbers has no bound and no meaning, so there is no division.
_FUNCTIONS = (ADD, SUBTRACT, MULTIPLY, MULTIPLY, IF)
_CONSTANT_SHARE = 0.1
_POPULATION_SIZE, _GENERATIONS = 200, 25
_MAX_SIZE = 15
_COPIES_OF_A_PAIR = 8
_SHORTLIST = 50

# The most terms in all, and the least share of what is left that a node must explain.
_MOST_TERMS = 8
_LEAST_PENALTY = 0.002

# With few columns, constants and functions are most of what a node can be.
_FEWEST_CHOICES = 20

# In rows: keeps points finite where the classes do not overlap.
_RIDGE = 0.2

_ONE = Constant(1.0)

Sum = dict[Expression, float]


class Interaction(NamedTuple):
    """A term, the terminals that it reads, and its value on each row."""

    expression: Expression
    terminals: Ints
    values: Floats


@dataclass(frozen=True, eq=False)
class InteractionSearch:
    """`values` are those of `terminals`. A term may read `most_columns` beside the kept ones."""

    terminals: Terminals
    values: Floats32
    is_kept: Bools
    most_columns: int
    training: Training

    def run(self, classes: Classes, points: Floats) -> list[Interaction]:
        """The terms that add more than chance would to a linear model's held-out `points`."""
        logs, found = log_probabilities(points, classes), []
        for code, members in zip(classes.positives, classes.members, strict=True):
            log_odds = logs[code] - np.logaddexp.reduce(np.delete(logs, code, axis=0), axis=0)
            sides = replace(classes, codes=members.astype(np.int64), positives=np.ones(1, np.int64))
            most = math.ceil(_MOST_TERMS / len(classes.positives))
            found += self._for_class(sides, log_odds, most, new_generator(self.training.seed, code))
        return list({term.expression: term for term in found}.values())

    def _for_class(
        self, sides: Classes, log_odds: Floats, most: int, generator: Words
    ) -> list[Interaction]:
        """Evolve a tree at a time, until one has no part that is worth its size."""
        if self.training.out_of_time():
            return []
        leaves, pairs = self._shortlist(sides)
        terminals = with_short_numbers(self.terminals.take(leaves))
        values, known = terminals.values(), np.vstack([np.ones(len(log_odds)), log_odds])
        found: list[Interaction] = []
        while len(found) < most and time.monotonic() < self.training.deadline:
            points = _regression(known, sides)[0].T @ known
            risks = np.exp(log_probabilities(points, sides)[1])
            result = self._evolve(values, leaves, pairs, sides, risks, generator)
            n_before = len(found)
            for term in _nonlinear_parts(result, terminals):
                linear = np.vstack([known, values[term.terminals]])
                if self._is_beyond_chance(term, linear, sides):
                    found.append(term._replace(terminals=leaves[term.terminals]))
                    known = np.vstack([linear, term.values])
            if len(found) == n_before:
                break
        return found

    def _shortlist(self, sides: Classes) -> tuple[Ints, Ints]:
        """The terminals that trees may use, and (pairs, 2) of places among them to multiply."""
        contrast = Contrast.of(self.values, sides.members[0], sides.weights)
        pairs = interacting_pairs(self.values, sides.members[0], sides.weights, contrast)
        singles = np.append(contrast.strongest(_SHORTLIST), np.flatnonzero(self.is_kept))
        leaves = np.union1d(singles, pairs)
        return leaves, leaves.searchsorted(pairs)

    def _evolve(
        self,
        values: Floats32,
        leaves: Ints,
        pairs: Ints,
        sides: Classes,
        risks: Floats,
        generator: Words,
    ) -> RunResult:
        costs = (~self.is_kept[leaves]).astype(np.int32)
        constants = np.full(int(_CONSTANT_SHARE * len(leaves)) + 1, RANDOM_CONSTANT)
        breeding = Breeding(
            functions=np.array(_FUNCTIONS, np.int32),
            leaves=np.append(np.arange(len(leaves)), constants).astype(np.int32),
            costs=costs,
            max_depth=_MAX_SIZE // 2,
            max_size=_MAX_SIZE,
            max_cost=min(self.most_columns, _MAX_SIZE),
            crossover_rate=0.5,
            mutation_rate=0.5,
            tournament_size=4,
            elitism=1,
        )
        penalty = max(self._node_penalty(sides), _LEAST_PENALTY)
        problem = new_problem(values, sides.members[0], sides.shares, GAIN, penalty, risks)
        products = Grafts.of_products(pairs, costs, _COPIES_OF_A_PAIR)
        search = Search(breeding, _POPULATION_SIZE, _GENERATIONS, (1, 3), self.training.jobs)
        return search.run(problem, generator, self.training.deadline, products)

    def _node_penalty(self, sides: Classes) -> float:
        """The risk inflation criterion: what the best of so many columns gains by chance.

        That is twice the logarithm of their number, in rows, and a column comes with an operator.
        """
        return math.log(max(len(self.terminals), _FEWEST_CHOICES)) / sides.n_rows

    def _is_beyond_chance(self, term: Interaction, others: Floats, sides: Classes) -> bool:
        """A likelihood ratio test of the term beside `others`, which are (terms, rows)."""
        without, beside = others, np.vstack([others, term.values])
        deviance = 2 * (_regression(without, sides)[1] - _regression(beside, sides)[1])
        return deviance > (_size(term.expression) + 1) * self._node_penalty(sides)


def _regression(values: Floats, sides: Classes) -> tuple[Floats, float]:
    return fit_logistic(values, sides, np.zeros((len(values), 1)), _RIDGE / sides.n_rows)


def _size(expression: Expression) -> int:
    """The nodes of a tree, in which a terminal is one however it is written."""
    match expression:
        case Arithmetic() | IfNegative():
            return 1 + sum(map(_size, children(expression)))
    return 1


def _nonlinear_parts(result: RunResult, terminals: Terminals) -> Iterator[Interaction]:
    """Of the best tree, if that is worth its size. The signature has the linear ones already."""
    if result.fitness.max() <= 0:
        return
    best = result.best_roots(1)
    leaves = {terminals.expression(leaf): leaf for leaf in result.terminals(best)}
    for part in addends(result.expression(best[0], terminals.expression)):
        used = np.unique([leaves[node] for node in walk(part) if node in leaves])
        if len(used) and part not in leaves:
            yield Interaction(part, used, terminals.evaluate(part, used))


def addends(formula: Expression) -> Sum:
    """The formula as a flat sum: each part with its weight, in short numbers."""
    parts: Sum = defaultdict(float)
    for part, weight in _weighted_parts(formula, 1.0):
        parts[part] += weight
    return {part: short(weight) for part, weight in parts.items() if abs(weight) > 1e-9}


def _weighted_parts(node: Expression, factor: float) -> Iterator[tuple[Expression, float]]:
    match node:
        case Constant(value):
            yield _ONE, factor * value
        case Arithmetic("+" | "-" as operator, left, right):
            yield from _weighted_parts(left, factor)
            yield from _weighted_parts(right, factor if operator == "+" else -factor)
        case Arithmetic("*", Constant(value), other) | Arithmetic("*", other, Constant(value)):
            yield from _weighted_parts(other, factor * value)
        case Arithmetic(operator, left, right):
            yield Arithmetic(operator, _write(addends(left)), _write(addends(right))), factor
        case IfNegative(test, then, otherwise):
            yield IfNegative(*(_write(addends(part)) for part in (test, then, otherwise))), factor
        case _:
            yield node, factor


def _write(parts: Sum) -> Expression:
    """What is added comes before what is subtracted."""
    if not parts:
        return Constant(0.0)
    first, *others = sorted(parts.items(), key=lambda item: (item[1] < 0, item[0] == _ONE))
    total = _times(*first)
    for part, weight in others:
        total = Arithmetic("+" if weight > 0 else "-", total, _times(part, abs(weight)))
    return total


def _times(part: Expression, weight: float) -> Expression:
    if part == _ONE:
        return Constant(weight)
    return part if weight == 1 else Arithmetic("*", Constant(weight), part)
