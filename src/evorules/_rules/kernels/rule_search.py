"""The search for one rule: seed a card's population with informed guesses, then evolve it."""

import numpy as np

from evorules._common.arrays import Words
from evorules._learning.jit import inlined, spliced
from evorules._learning.random import random_below
from evorules._rules.kernels.cards import Card, Workspace
from evorules._rules.kernels.comparisons import (
    IS_MISSING,
    NO_COLUMN,
    OPPOSITES,
    Record,
    Rows,
    compare_rows,
)
from evorules._rules.kernels.evolution import Breeding, evolve
from evorules._rules.kernels.fitness import Objective, draw_hard_row
from evorules._rules.kernels.genes import (
    AND,
    FIRST_TERMINAL,
    OR,
    Genes,
    coding_length,
    copy_gene,
)
from evorules._rules.kernels.proposals import any_row, separate, vary_comparison
from evorules._rules.kernels.variation import graft, prune

# Rules are made of AND and OR alone: they read best, and a negative weight does the work of NOT.
_N_FUNCTIONS = 2
_TOURNAMENT = 3
_OPERATOR_RATES = (0.8, 0.2, 0.2, 0.3, 0.3)

# How a proposal is made, drawn evenly from `_MOVES`. Pruning that fails goes on to vary, and any
# other move that fails proposes a new comparison alone.
_PRUNE, _VARY, _ALONE, _GRAFT_AND, _GRAFT_OR = range(5)
_MOVES = np.array((_PRUNE, _VARY, _VARY, _ALONE, _ALONE, _GRAFT_AND, _GRAFT_OR, _GRAFT_AND))


@inlined
def _copy_comparison(source: Record, target: Record) -> None:
    target.column, target.other, target.operator = source.column, source.other, source.operator
    target.factor, target.value = source.factor, source.value


@inlined
def _mark_terminals_in_use(card: Card, work: Workspace) -> None:
    for terminal in range(card.status.n_terminals):
        work.in_use[terminal] = False
    for rule in range(card.status.n_rules):
        for symbol in card.rules[rule, : coding_length(card.rules[rule])]:
            if symbol >= FIRST_TERMINAL:
                work.in_use[symbol - FIRST_TERMINAL] = True


@inlined
def _adopt_draft(card: Card, rows: Rows, objective: Objective, work: Workspace) -> int:
    """Put the drafted comparison in place of the oldest one that no rule uses; give its symbol."""
    status, draft = card.status, work.draft[0]
    while True:
        terminal = status.next_terminal
        status.next_terminal = terminal + 1 if terminal + 1 < status.n_terminals else 0
        if not work.in_use[terminal]:
            break
    _copy_comparison(draft, card.comparisons[terminal])
    card.costs[terminal] = 1.0 if draft.other == NO_COLUMN else status.pair_cost
    compare_rows(
        draft, rows.columns, objective.first, objective.last, work.sums, card.bits[terminal]
    )
    return FIRST_TERMINAL + terminal


@inlined
def _draft_separator(generator: Words, rows: Rows, objective: Objective, draft: Record) -> bool:
    """Draft a comparison that tells a badly scored row from one that is wrong the other way."""
    negative = random_below(generator, 2) == 0
    row = draw_hard_row(generator, objective.planes, objective.first, objective.last, negative)
    rival = draw_hard_row(
        generator, objective.planes, objective.first, objective.last, not negative
    )
    row = any_row(generator, rows) if row < 0 else row
    rival = any_row(generator, rows) if rival < 0 else rival
    if not separate(generator, rows, row, rival, draft):
        return False
    if draft.operator != IS_MISSING and random_below(generator, 2):
        draft.operator = OPPOSITES[draft.operator]
    return True


@inlined
def _any_terminal_position(generator: Words, gene: Genes) -> int:
    position = random_below(generator, coding_length(gene))
    while gene[position] < FIRST_TERMINAL:
        position += 1
    return position


@inlined
def _propose(
    generator: Words,
    card: Card,
    rows: Rows,
    objective: Objective,
    work: Workspace,
    parent: Genes,
    child: Genes,
) -> None:
    """Overwrite `child` with a variant of `parent`, or with a new comparison on its own."""
    draft, move = work.draft[0], _MOVES[random_below(generator, len(_MOVES))]
    if move == _PRUNE and prune(generator, parent, child):
        return
    position = _any_terminal_position(generator, parent)
    _copy_comparison(card.comparisons[parent[position] - FIRST_TERMINAL], draft)
    varies, grafts = move in (_PRUNE, _VARY), move in (_GRAFT_AND, _GRAFT_OR)
    varied = varies and vary_comparison(generator, rows, card.status.oblique_rate, draft)
    if not varied and not _draft_separator(generator, rows, objective, draft):
        return
    terminal = _adopt_draft(card, rows, objective, work)
    if varied:
        copy_gene(parent, child)
        child[position] = terminal
    elif not (grafts and graft(parent, AND if move == _GRAFT_AND else OR, terminal, child)):
        child[0] = terminal


@spliced
def search_rule(
    generator: Words, card: Card, slot: int, rows: Rows, objective: Objective, work: Workspace
) -> None:
    """Search for a slot on the card, whether or not a rule holds it, and put the best gene first.

    The population lives on between searches.
    """
    status, population = card.status, card.population
    breeding = Breeding(_N_FUNCTIONS, status.n_terminals, _TOURNAMENT, *_OPERATOR_RATES)
    _mark_terminals_in_use(card, work)
    if slot < status.n_rules:
        copy_gene(card.rules[slot], population[0])
    elif status.n_rules > 0 and random_below(generator, 2):
        copy_gene(card.rules[random_below(generator, status.n_rules)], population[0])
    for _ in range(status.generations):
        for child in range(len(population) - status.proposals, len(population)):
            _propose(generator, card, rows, objective, work, population[0], population[child])
        no_history = work.buffers.fitness[:0]
        best = evolve(generator, population, objective, breeding, 1, work.buffers, no_history)
        copy_gene(population[best], population[0])
