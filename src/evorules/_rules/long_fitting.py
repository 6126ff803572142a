"""Fitting one of the long memory's cards to weighted rows, with the search for tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from evorules._common.arrays import Floats
from evorules._learning.schema import Schema
from evorules._learning.stream import Examples
from evorules._model.expressions import (
    CardLine,
    InSet,
    Not,
    Ramp,
    Rule,
    columns_of,
    count_comparisons,
)
from evorules._model.logistic import (
    Outcomes,
    Regression,
    for_each_class,
    regress,
    regress_with_signs,
)
from evorules._model.spec import Term, named_categories
from evorules._rules.long_cards import Card, LineValues
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.offspring import replaced, tests_of
from evorules._rules.tables.sample import Grid, Sample, among
from evorules._rules.tables.search import Search
from evorules._rules.tables.selection import Pool

# In log-likelihood, what a comparison must add: a base, and so much more per root of the evidence.
_BASE_PENALTY, _PENALTY_GROWTH = 1.5, 0.01
# In such penalties: how much better new rules must be than the old ones with new points.
_CLEAR_GAIN = 3.0
# Naming a category costs this much for each e-fold by which its column has more than a few.
_CATEGORY_COST, _FEW_CATEGORIES = 0.7, 16
_NEW_COLUMNS = 80
_TOLERANCE, _QUICK_RIDGE = 0.5, 2.0


@dataclass(frozen=True, kw_only=True)
class _WaryLimits(Limits):
    """Among hundreds of categories some always look special, so naming one of them costs more."""

    grid: Grid

    def costs(self, lines: Sequence[CardLine]) -> Floats:
        return super().costs(lines) + np.array([0, *map(self._cost_of_categories, lines)])

    def cost_of_naming(self, column: str) -> float:
        n_categories = len(self.grid.marks[self.grid.position[column]])
        return _CATEGORY_COST * math.log(max(n_categories / _FEW_CATEGORIES, 1))

    def _cost_of_categories(self, line: CardLine) -> float:
        named = named_categories([Term(line, ())])
        return sum(len(named[column]) * self.cost_of_naming(column) for column in named)


class Fitting:
    """`tick` is the evidence in a row of weight 1. The penalty of `limits` is set from it."""

    def __init__(
        self, schema: Schema, rows: Examples, n_classes: int, limits: Limits, tick: float = 1.0
    ) -> None:
        self._schema, self._values, self._n_classes = schema, rows.values, n_classes
        self._outcomes = Outcomes.of(rows.labels, n_classes, rows.weights.astype(np.float32))
        penalty = _BASE_PENALTY + _PENALTY_GROWTH * math.sqrt(rows.weights.sum() * tick)
        self._limits = replace(limits, penalty=penalty)

    def with_new_points(self, card: Card) -> Card:
        start = card.matrix(self._n_classes).T
        fitted = regress_with_signs(
            LineValues(self._schema, self._values).of(card.lines),
            self._outcomes,
            self._limits.signs(card.lines),
            start if self._n_classes > 2 else start[1:] - start[:1],
            tolerance=_TOLERANCE,
        )
        return Card.of(card.lines, for_each_class(fitted.weights))

    def challenged(
        self, card: Card, tips: Sequence[CardLine], generations: int, random: Random
    ) -> Card:
        """The card's own lines with new points, unless evolution finds clearly better ones."""
        lines = list(dict.fromkeys([*self._limits.kept, *card.lines]))
        sizes = np.cumsum([count_comparisons(line) for line in lines])
        lines = lines[: np.count_nonzero(sizes <= self._limits.max_comparisons)]
        columns = self._columns([*lines, *tips], random)
        sample = Sample.of(self._schema.table(self._values).select(columns), self._outcomes)
        limits = _WaryLimits(**vars(self._limits), grid=sample.grid)
        search = Search(sample, limits, random, lines, tips)
        incumbent, challenger = search.card, search.evolve(generations)
        pruned = [
            line
            if isinstance(line, Ramp) or line in limits.kept
            else _with_smaller_sets(line, weights, challenger.fitted, sample, limits)
            for line, weights in zip(challenger.lines, challenger.fitted.weights.T[1:], strict=True)
        ]
        if pruned != challenger.lines:
            smaller = Search(sample, limits, random, pruned).card
            challenger = min(challenger, smaller, key=lambda card: card.loss)
        is_better = challenger.loss < incumbent.loss - _CLEAR_GAIN * limits.penalty
        lines, fitted, _ = challenger if is_better else incumbent
        return Card.of(lines, for_each_class(fitted.weights))

    def chosen_from(self, lines: Sequence[CardLine]) -> Card:
        """Those of the lines that pay for themselves. Nothing is bred, so this is quick."""
        lines = list(dict.fromkeys(lines))
        table = self._schema.table(self._values).select(self._columns(lines))
        no_bins = Grid(table.take(slice(0)), frozenset())
        sample = Sample(no_bins, table.values.T.copy(), no_bins.bins, self._outcomes)
        fitted = regress(sample.values(lines), self._outcomes, ridge=_QUICK_RIDGE, tolerance=1)
        pool = Pool(sample, lines, fitted, replace(self._limits, ridge=_QUICK_RIDGE))
        lines, weights = next(pool.better_cards(0), (lines, fitted.weights))
        return self.with_new_points(Card.of(lines, for_each_class(weights)))

    def _columns(self, lines: Sequence[CardLine], random: Random | None = None) -> list[int]:
        """Those of the lines, and some others at `random`, in an order that no table's affects."""
        names, in_use = self._schema.names, {name for line in lines for name in columns_of(line)}
        by_name, drawn = self._schema.columns_by_name().tolist(), set()
        if random:
            has_values = np.count_nonzero(~np.isnan(self._values), axis=0)
            others = [at for at in by_name if has_values[at] and names[at] not in in_use]
            drawn = set(random.sample(others, min(len(others), _NEW_COLUMNS)))
        return [at for at in by_name if at in drawn or names[at] in in_use]


def _with_smaller_sets(
    rule: Rule, weights: Floats, fitted: Regression, sample: Sample, limits: _WaryLimits
) -> Rule:
    """The rule without the categories that do not pay for being named."""
    outcomes, risks = sample.outcomes, fitted.risks

    def worth(smaller: Rule) -> float:
        lost = sample.value(rule) - sample.value(smaller)
        rows = np.flatnonzero(lost)
        shifts, (targets, row_weights) = np.outer(weights, -lost[rows]), outcomes.take(rows)
        odds = 1 + (risks[:, rows] * np.expm1(shifts)).sum(axis=0)
        return float(
            (np.log(np.maximum(odds, 1e-30)) - (targets * shifts).sum(axis=0)) @ row_weights
        )

    pruned = rule
    for test in tests_of(rule):
        inner = test.operand if isinstance(test, Not) else test
        if isinstance(inner, InSet) and (cost := limits.cost_of_naming(inner.column)):
            members = set(inner.values)
            staying = {
                member
                for member in members
                if worth(replaced(rule, test, _like(test, inner.column, members - {member}))) > cost
            }
            pruned = replaced(pruned, test, _like(test, inner.column, staying or members))
    return pruned


def _like(test: Rule, column: str, members: set[str]) -> Rule:
    return Not(among(column, members)) if isinstance(test, Not) else among(column, members)
