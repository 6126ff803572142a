"""A freshly fitted card, worded as an analyst would write it."""

from collections.abc import Collection
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.table import Labels, Table
from evorules._model.evaluation import Evaluator
from evorules._model.expressions import (
    And,
    Comparison,
    Expression,
    InSet,
    Missing,
    Not,
    Or,
    PairComparison,
    Rule,
    Xor,
    children,
    columns_of,
    count_comparisons,
    walk,
)
from evorules._model.layout import by_column
from evorules._model.simplify import simplify_terms
from evorules._model.simplify_rules import negate, opposite, simplify_rule
from evorules._model.spec import ModelSpec, Points, Support, Term, added, favourite, lead, only_for

M = TypeVar("M", bound=ModelSpec)


def as_scorecard(model: M, table: Table, labels: Labels, keep: Collection[Expression] = ()) -> M:
    """The card with each rule worded so that its exception earns the points, and with its counts.

    Every row of the training `table` keeps its risks. A gap in a column that had none there, and a
    category that was not there, then earn no points. The rules in `keep` stay as they are.
    """
    wording, start, terms = _Wording(model, table), model.start, []
    for term in model.terms:
        expression, points = term.expression, term.points
        if isinstance(expression, Rule) and expression not in keep:
            expression, is_turned = wording.best(expression)
            if is_turned:
                start, points = added(start, points), tuple(0 - each for each in points)
        terms.append(
            Term(expression, points, Support(0, 0))
        )  # with a support, it is not turned back
    start, merged = simplify_terms(start, terms, model.special_codes, keep)
    if len(model.classes) == 2:
        start = _for_positive(model, start)
        merged = tuple(replace(term, points=_for_positive(model, term.points)) for term in merged)
    codes = labels.codes_in(model.classes)
    counted = [
        with_support(term, wording.evaluator.value(term.expression), codes)
        for term in by_column(merged)
    ]
    used = {name for term in counted for name in columns_of(term.expression)}
    columns = tuple(column for column in model.columns if column.name in used)
    return replace(model, start=start, terms=tuple(counted), columns=columns)


def with_support(term: Term, values: Floats, codes: Ints) -> Term:
    """From each row's value and class. A ramp covers its upper half, as most rows are on it."""
    covered = codes[values >= 0.5]
    right = np.count_nonzero(covered == favourite(term.points))
    return replace(term, support=Support(len(covered), int(right)))


def _for_positive(model: ModelSpec, points: Points) -> Points:
    return only_for(model.positive_index, lead(model, points))


class _Wording:
    def __init__(self, model: ModelSpec, table: Table) -> None:
        self._columns = {name: table.values[:, table.names.index(name)] for name in model.features}
        self.evaluator = Evaluator(self._columns, len(table), model.special_codes)
        self._categories, self._special = table.categories, model.special_codes

    def best(self, rule: Rule) -> tuple[Rule, bool]:
        """The rule or its negation in plain words, and whether it is the negation."""

        def faults(choice: tuple[Rule, bool]) -> tuple[bool, ...]:
            worded = choice[0]
            return (
                self._rewards_codes(worded),
                _rewards_the_unknown(worded),
                self._denies_a_code(worded),
                self.evaluator.truth(worded).mean() > 0.5,
            )

        rule = simplify_rule(rule, self._special)
        return min((self._plain(rule), False), (self._plain(negate(rule)), True), key=faults)

    def _rewards_codes(self, rule: Rule) -> bool:
        """Whether some part is true of special codes that it does not name."""
        coded = {name for name, _ in self._special}
        negated = (node for node in walk(rule) if isinstance(node, Not))
        return any(name in coded for node in negated for name in columns_of(node))

    def _denies_a_code(self, rule: Rule) -> bool:
        match rule:
            case Comparison(column, "!=", value):
                return (column, value) in self._special
        return False

    def _plain(self, rule: Rule) -> Rule:
        """The same on the training rows, and as far as possible false of all that they lack."""
        match rule:
            case And(operands) | Or(operands):
                return type(rule)(tuple(map(self._plain, operands)))
            case Xor(left, right):
                return Xor(self._plain(left), self._plain(right))
        truth, choices = self.evaluator.truth(rule), []
        if _rewards_the_unknown(rule):
            choices.append(self._listed(next(columns_of(rule)), truth))
        if isinstance(rule, Not) and isinstance(rule.operand, Comparison | PairComparison):
            choices.append(opposite(rule.operand))
        if isinstance(rule, Not):
            choices.append(Missing(next(columns_of(rule))))
        for choice in choices:
            is_as_short = count_comparisons(choice) <= count_comparisons(rule)
            if is_as_short and np.array_equal(self.evaluator.truth(choice), truth):
                return choice
        return rule

    def _listed(self, column: str, rows: Bools) -> Rule:
        codes = np.unique(self._columns[column][rows])
        return InSet(column, tuple(self._categories[code] for code in codes[~np.isnan(codes)]))


def _rewards_the_unknown(rule: Expression) -> bool:
    """Whether some part is true of a category that the rule does not name."""
    match rule:
        case Not(Comparison(_, operator, str())):
            return operator == "="
        case Comparison(_, operator, str()):
            return operator == "!="
        case Not(InSet()):
            return True
    return any(map(_rewards_the_unknown, children(rule)))
