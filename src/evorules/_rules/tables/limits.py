"""What a card must keep to, and what its lines cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from evorules._common.arrays import Floats, Floats32, Ints
from evorules._model.directions import required_signs
from evorules._model.expressions import (
    CardLine,
    Comparison,
    Expression,
    SpecialCodes,
)
from evorules._model.logistic import RIDGE, Outcomes
from evorules._rules.tables.shapes import count_turns, size_of

# These are in penalties for one comparison. A special code was not searched for, so it is cheap.
_CODE_COST = 0.25
# Each comparison of a rule after its first.
_JOINED_COST = 2.0
# A column whose points go both up and down.
_TURN_COST = 1.0
# A line that gives points to a class although its rows have less of that class than the others.
_CONTRARY_COST = 2.0


@dataclass(frozen=True)
class Limits:
    """`penalty` is the log-likelihood that a comparison must add, and `ridge` the weights' prior.

    `directions` has 1 for a column with which the second class's risk may only rise, and -1 for
    one with which it may only fall. Arrays for lines start with an entry for the intercept.
    """

    max_comparisons: int
    penalty: float
    directions: Mapping[str, int] = field(default_factory=dict)
    special: SpecialCodes = frozenset()
    kept: tuple[CardLine, ...] = ()
    banned: frozenset[str] = frozenset()
    ridge: float = RIDGE

    @property
    def contrary_cost(self) -> float:
        """Of a weight whose sign is against its line's trend."""
        return self.penalty * _CONTRARY_COST

    def is_code(self, node: Expression) -> bool:
        if not (self.special and isinstance(node, Comparison)):
            return False
        return node.operator == "=" and (node.column, node.value) in self.special

    def signs(self, lines: Sequence[CardLine]) -> Ints:
        """The sign that each weight must have, or 0."""
        signs = (required_signs(line, self.directions, self.special) for line in lines)
        return np.array([0, *map(sum, signs)])

    def costs(self, lines: Sequence[CardLine]) -> Floats:
        return np.array([0.0, *map(self.cost, lines)])

    def cost(self, line: CardLine) -> float:
        n_joined = size_of(line) - 1
        return self.penalty * (_CODE_COST if self.is_code(line) else 1 + _JOINED_COST * n_joined)

    def trends(self, lines: Sequence[CardLine], values: Floats32, outcomes: Outcomes) -> Floats:
        """The sign that each weight would have on its own, where a reader expects the same."""
        (target, *others), weights = outcomes
        covariances = values @ (weights * (target - weights @ target / weights.sum()))
        counts = [False, *(not (others or self.is_code(line)) for line in lines)]
        return np.where(counts, covariances, 0.0)

    def cost_of_turns(self, lines: Sequence[CardLine], weights: Floats) -> float:
        """With two classes a column's points may turn once, as a U does, but never zigzag."""
        if len(weights) > 1:
            return 0.0
        first = len(self.kept)
        turns = count_turns(lines[first:], weights[0, 1 + first :].tolist())
        return np.inf if max(turns, default=0) > 1 else self.penalty * _TURN_COST * sum(turns)
