"""The Boolean engine's genes and cards as rules and terms."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np

from evorules._common.arrays import Records
from evorules._data.table import Table
from evorules._learning.schema import Schema
from evorules._learning.stream import Scorecards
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
from evorules._model.simplify_rules import simplify_rule
from evorules._model.spec import Term
from evorules._rules.kernels import comparisons, genes
from evorules._rules.kernels.cards import LOG_ODDS_PER_POINT, Deck
from evorules._rules.kernels.journal import (
    DECISION,
    END,
    MOST_TERMINALS,
    N_CLASSES,
    N_TERMS,
    N_VERSIONS,
    NUMBER,
    START,
    Journal,
)
from evorules._rules.kernels.thresholds import short_between

_EQUAL_WITHIN = 1e-4
_RULES_REMEMBERED = 1024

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
    # A function that called itself would keep `terminal`'s table until the collector came by.
    nodes: dict[int, Rule] = {}
    for position in reversed(range(len(first_operands) - 1)):
        if gene[position] >= genes.FIRST_TERMINAL:
            nodes[position] = terminal(gene[position] - genes.FIRST_TERMINAL)
        else:
            operands = range(first_operands[position], first_operands[position + 1])
            nodes[position] = _FUNCTIONS[gene[position]](*map(nodes.pop, operands))
    return nodes[0]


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


class JournalReader:
    """Most rules outlast many versions, so each is decoded once."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._rule = lru_cache(_RULES_REMEMBERED)(self._decode)

    def scorecards(self, journal: Journal, version_offset: int) -> Iterator[Scorecards]:
        """The journal's versions, cut wherever their classes or class weights change."""
        n_versions, n_terms = journal.counts[[N_VERSIONS, N_TERMS]]
        if not n_versions:
            return
        versions, intercepts = journal.versions[:n_versions], journal.intercepts[:n_versions]
        parts = (part[:n_terms].view(np.uint8) for part in (journal.comparisons, journal.genes))
        encoded = np.hstack(list(parts))
        keys = encoded.view(f"V{encoded.shape[1]}").ravel().tolist()
        bounds = [0, *versions[:, END].tolist()]
        shared = np.column_stack([versions[:, N_CLASSES], intercepts[:, DECISION]])
        cuts = np.flatnonzero((shared[1:] != shared[:-1]).any(axis=1)) + 1
        for first, end in pairwise([0, *cuts.tolist(), n_versions]):
            order = self._schema.ascending(versions[first, N_CLASSES])
            terms = slice(bounds[first], bounds[end])
            place_of = {key: place for place, key in enumerate(dict.fromkeys(keys[terms]))}
            yield Scorecards(
                versions=(versions[first:end, NUMBER] + version_offset).tolist(),
                classes=[self._schema.classes[code] for code in order],
                decision_points=intercepts[first, DECISION, order].tolist(),
                log_odds_per_point=LOG_ODDS_PER_POINT,
                starts=intercepts[first:end, START][:, order].astype(np.int64),
                bounds=[bound - terms.start for bound in bounds[first : end + 1]],
                rules=list(map(self._rule, place_of)),
                which=list(map(place_of.__getitem__, keys[terms])),
                points=journal.points[terms][:, order].astype(np.int64),
            )

    def _decode(self, key: bytes) -> Rule:
        pool = np.frombuffer(key, comparisons.COMPARISON, MOST_TERMINALS)
        gene = np.frombuffer(key, np.int16, offset=pool.nbytes).tolist()
        table = self._schema.table(np.zeros((0, 0)))
        return simplify_rule(decode_gene(gene, partial(decode_comparison, pool, table)))
