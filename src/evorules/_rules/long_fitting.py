"""Fitting one of the long memory's cards to weighted rows, with the search for tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from evorules._common.arrays import Floats
from evorules._data.table import Table
from evorules._learning.schema import Schema
from evorules._model.expressions import CardLine, InSet, Not, Ramp, Rule
from evorules._model.logistic import (
    Outcomes,
    Regression,
    for_each_class,
    regress,
    regress_with_signs,
)
from evorules._rules.long_cards import Card
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.line_values import LineValues
from evorules._rules.tables.offspring import replaced, tests_of
from evorules._rules.tables.sample import Grid, Sample, among
from evorules._rules.tables.search import Search
from evorules._rules.tables.selection import Pool
from evorules._rules.tables.shapes import count_named, names_in, size_of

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

    costs_of_naming: Mapping[str, float]

    def cost(self, line: CardLine) -> float:
        cost = super().cost(line)
        for column, n_named in count_named(line):
            cost += n_named * self.costs_of_naming[column]
        return cost


def _costs_of_naming(grid: Grid) -> dict[str, float]:
    return {
        name: _CATEGORY_COST * math.log(max(len(marks) / _FEW_CATEGORIES, 1))
        for name, marks in zip(grid.names, grid.marks, strict=True)
    }


class Fitting:
    """`tick` is the evidence in a row of weight 1. The penalty of `limits` is set from it."""

    def __init__(
        self,
        schema: Schema,
        lines: LineValues,
        outcomes: Outcomes,
        limits: Limits,
        tick: float = 1.0,
    ) -> None:
        self._schema, self._lines, self._outcomes = schema, lines, outcomes
        penalty = _BASE_PENALTY + _PENALTY_GROWTH * math.sqrt(outcomes.row_weights.sum() * tick)
        self._limits = replace(limits, penalty=penalty)

    def with_new_points(self, card: Card) -> Card:
        fitted = regress_with_signs(
            self._lines.of(card.lines),
            self._outcomes,
            self._limits.signs(card.lines),
            self._weights_of(card),
            tolerance=_TOLERANCE,
        )
        return Card.of(card.lines, for_each_class(fitted.weights))

    def challenged(
        self, card: Card, tips: Sequence[CardLine], generations: int, random: Random
    ) -> Card:
        """The card's own lines with new points, unless evolution finds clearly better ones."""
        lines = list(dict.fromkeys([*self._limits.kept, *card.lines]))
        sizes = np.cumsum([size_of(line) for line in lines])
        lines = lines[: np.count_nonzero(sizes <= self._limits.max_comparisons)]
        grid = Grid(self._table().select(self._columns([*lines, *tips], random)), frozenset())
        sample = Sample(grid, self._lines, grid.bins, self._outcomes)
        limits = _WaryLimits(**vars(self._limits), costs_of_naming=_costs_of_naming(grid))
        known = dict(zip([None, *card.lines], self._weights_of(card).T, strict=True))
        search = Search(sample, limits, random, lines, tips, known)
        incumbent, challenger = search.card, search.evolve(generations)
        pruned = [
            line
            if isinstance(line, Ramp) or line in limits.kept
            else _with_smaller_sets(line, weights, challenger.fitted, sample, limits)
            for line, weights in zip(challenger.lines, challenger.fitted.weights.T[1:], strict=True)
        ]
        if pruned != challenger.lines:
            known = dict(zip([None, *pruned], challenger.fitted.weights.T, strict=True))
            smaller = Search(sample, limits, random, pruned, weights=known).card
            challenger = min(challenger, smaller, key=lambda card: card.loss)
        is_better = challenger.loss < incumbent.loss - _CLEAR_GAIN * limits.penalty
        lines, fitted, _ = challenger if is_better else incumbent
        return Card.of(lines, for_each_class(fitted.weights))

    def chosen_from(self, lines: Sequence[CardLine]) -> Card:
        """Those of the lines that pay for themselves. Nothing is bred, so this is quick."""
        lines = list(dict.fromkeys(lines))
        no_bins = Grid(self._table().select([]), frozenset())
        sample = Sample(no_bins, self._lines, no_bins.bins, self._outcomes)
        fitted = regress(sample.values(lines), self._outcomes, ridge=_QUICK_RIDGE, tolerance=1)
        pool = Pool(sample, lines, fitted, replace(self._limits, ridge=_QUICK_RIDGE))
        lines, weights = next(pool.better_cards(0), (lines, fitted.weights))
        return self.with_new_points(Card.of(lines, for_each_class(weights)))

    def _table(self) -> Table:
        return self._schema.table(self._lines.columns.T)

    def _weights_of(self, card: Card) -> Floats:
        """As a regression has them."""
        n_scored = len(self._outcomes.targets)
        weights = card.matrix(max(n_scored, 2)).T
        return weights if n_scored > 1 else weights[1:] - weights[:1]

    def _columns(self, lines: Sequence[CardLine], random: Random) -> list[int]:
        """Those of the lines, and some others at `random`, in an order that no table's affects."""
        names, in_use = self._schema.names, {name for line in lines for name in names_in(line)}
        by_name = self._schema.columns_by_name().tolist()
        has_values = np.any(~np.isnan(self._lines.columns), axis=1)
        others = [at for at in by_name if has_values[at] and names[at] not in in_use]
        drawn = set(random.sample(others, min(len(others), _NEW_COLUMNS)))
        return [at for at in by_name if at in drawn or names[at] in in_use]


def _with_smaller_sets(
    rule: Rule, weights: Floats, fitted: Regression, sample: Sample, limits: _WaryLimits
) -> Rule:
    """The rule without the categories that do not pay for being named."""
    outcomes, risks = sample.outcomes, fitted.risks

    def worth(smaller: Rule) -> float:
        holds = sample.truth(smaller)
        rows = np.flatnonzero(holds != sample.truth(rule))
        shifts = np.outer(weights, np.where(holds[rows], 1, -1))
        targets, row_weights = outcomes.take(rows)
        odds = 1 + (risks[:, rows] * np.expm1(shifts)).sum(axis=0)
        return float(
            (np.log(np.maximum(odds, 1e-30)) - (targets * shifts).sum(axis=0)) @ row_weights
        )

    pruned = rule
    for test in tests_of(rule):
        inner = test.operand if isinstance(test, Not) else test
        if isinstance(inner, InSet) and (cost := limits.costs_of_naming[inner.column]):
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
