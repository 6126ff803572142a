"""The Boolean engine's genes and cards as rules and terms."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from evorules._common.arrays import Records
from evorules._data.table import Table
from evorules._model.expressions import (
    And,
    Comparison,
    Missing,
    Not,
    Operator,
    Or,
    PairComparison,
    Rule,
    Xor,
)
from evorules._model.spec import Term
from evorules._rules.kernels import comparisons, genes
from evorules._rules.kernels.cards import Deck
from evorules._rules.kernels.thresholds import short_between

_EQUAL_WITHIN = 1e-4

_OPERATORS: dict[int, Operator] = {
    comparisons.AT_MOST: "<=",
    comparisons.ABOVE: ">",
    comparisons.EQUAL: "=",
    comparisons.UNEQUAL: "!=",
    comparisons.BELOW: "<",
    comparisons.AT_LEAST: ">=",
}
_FUNCTIONS: dict[int, Callable[..., Rule]] = {
    genes.AND: lambda left, right: And((left, right)),
    genes.OR: lambda left, right: Or((left, right)),
    genes.XOR: Xor,
    genes.NOR: lambda left, right: Not(Or((left, right))),
    genes.NOT: Not,
}


def decode_comparison(pool: Records, table: Table, index: int) -> Rule:
    column, other, operator, factor, value = pool[index].item()
    name = table.names[column]
    if operator == comparisons.IS_MISSING:
        return Missing(name)
    if other != comparisons.NO_COLUMN:
        is_above = operator == comparisons.ABOVE
        return PairComparison(name, factor, table.names[other], ">" if is_above else "<=", value)
    if table.is_categorical[column]:
        return Comparison(name, _OPERATORS[operator], table.categories[value])
    if operator in (comparisons.EQUAL, comparisons.UNEQUAL) and value % 0.25:
        return _near(name, value, operator == comparisons.EQUAL)
    return Comparison(name, _OPERATORS[operator], value)


def _near(name: str, value: float, is_inside: bool) -> Rule:
    """A fraction such as 0.1 differs between float32 and float64, so equality takes a band."""
    step = abs(value) * _EQUAL_WITHIN
    low = float(short_between(value - 2 * step, value - step))
    high = float(short_between(value + step, value + 2 * step))
    if is_inside:
        return And((Comparison(name, ">", low), Comparison(name, "<=", high)))
    return Or((Comparison(name, "<=", low), Comparison(name, ">", high)))


def decode_gene(gene: Sequence[int], terminal: Callable[[int], Rule]) -> Rule:
    """Read a gene breadth-first. `terminal` gives the rule that a terminal's number stands for."""
    first_operands = [1]
    while len(first_operands) <= first_operands[-1]:
        first_operands.append(first_operands[-1] + genes.arity(gene[len(first_operands) - 1]))

    def node(position: int) -> Rule:
        if gene[position] >= genes.FIRST_TERMINAL:
            return terminal(gene[position] - genes.FIRST_TERMINAL)
        operands = range(first_operands[position], first_operands[position + 1])
        return _FUNCTIONS[gene[position]](*map(node, operands))

    return node(0)


def decode_card(deck: Deck, card: int, points: np.ndarray, table: Table) -> list[Term]:
    """The card's rules that have any of `points`, which is (rules, classes)."""
    terminal = partial(decode_comparison, deck.comparisons[card], table)
    n_rules = deck.status["n_rules"][card]
    return [
        Term(decode_gene(gene, terminal), tuple(rule_points))
        for gene, rule_points in zip(
            deck.rules[card, :n_rules].tolist(),
            points[:n_rules].astype(float).tolist(),
            strict=True,
        )
        if any(rule_points)
    ]
