"""The cards' scores for a stream's rows: one row, or a run of rows while the cards stand still.

Both ways add the same numbers in the same order, so which is taken changes no result.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Floats32, Records, Words, aligned_full
from evorules._learning.jit import inlined, step
from evorules._rules.kernels.bits import WORD, unpack_word, zero_bits
from evorules._rules.kernels.cards import Deck
from evorules._rules.kernels.comparisons import compare_run
from evorules._rules.kernels.genes import (
    FIRST_TERMINAL,
    Genes,
    coding_part,
    evaluate,
    evaluate_row,
)
from evorules._rules.kernels.logistic import add_rule, fill, scored_classes

# (cards, 1 + rules, classes): the published model, as the deck's weights in whole points.
Points = NDArray[np.int32]


class RunScores(NamedTuple):
    """A lane for each row of a run. `scores` is (classes, cards and then the model, lanes)."""

    scores: Floats32
    bits: Words
    left_sides: Floats
    covered: Floats32

    @classmethod
    def allocate(cls, deck: Deck) -> Self:
        n_cards, _, n_classes = deck.weights.shape
        return cls(
            aligned_full((n_classes, n_cards + 1, WORD), np.float32),
            zero_bits(deck.bits.shape[1], WORD),
            aligned_full((WORD,), np.float64),
            aligned_full((WORD,), np.float32),
        )


@step
def score_row(
    deck: Deck, points: Points, row: Floats, card_scores: Floats32, totals: Floats
) -> None:
    """A row's `card_scores`, (classes * cards), and each class's published points."""
    n_cards, n_classes = len(deck.status), len(totals)
    for label in range(n_classes):
        totals[label] = 0.0
    for card in range(n_cards):
        for label in range(n_classes):
            card_scores[label * n_cards + card] = deck.weights[card, 0, label]
            totals[label] += points[card, 0, label]
        for rule in range(deck.status[card].n_rules):
            fires = evaluate_row(deck.rules[card, rule], deck.comparisons[card], row)
            for label in scored_classes(n_classes):
                card_scores[label * n_cards + card] += fires * deck.weights[card, 1 + rule, label]
                totals[label] += fires * points[card, 1 + rule, label]


@step
def score_run(deck: Deck, points: Points, rows: Floats, n_classes: int, run: RunScores) -> None:
    """`score_row` for up to a word of rows at once. `read_lane` then gives each row's results."""
    n_cards, scores = len(deck.status), run.scores
    for label in range(n_classes):
        intercept = 0
        for card in range(n_cards):
            fill(scores[label, card], deck.weights[card, 0, label])
            intercept += points[card, 0, label]
        fill(scores[label, n_cards], intercept)
    for card in range(n_cards):
        for rule in range(deck.status[card].n_rules):
            _cover_run(deck.rules[card, rule], deck.comparisons[card], rows, run)
            for label in scored_classes(n_classes):
                add_rule(scores[label, card], run.covered, deck.weights[card, 1 + rule, label], 0.0)
                add_rule(scores[label, n_cards], run.covered, points[card, 1 + rule, label], 0.0)


@inlined
def read_lane(run: RunScores, lane: int, card_scores: Floats32, totals: Floats) -> None:
    n_cards = run.scores.shape[1] - 1
    for label in range(len(totals)):
        for card in range(n_cards):
            card_scores[np.uint64(label * n_cards + card)] = run.scores[
                label, card, np.uint64(lane)
            ]
        totals[label] = run.scores[label, np.uint64(n_cards), np.uint64(lane)]


@inlined
def _cover_run(gene: Genes, comparisons: Records, rows: Floats, run: RunScores) -> None:
    coding = coding_part(gene)
    for symbol in gene[: coding.length]:
        if symbol >= FIRST_TERMINAL:
            terminal = np.uint64(symbol - FIRST_TERMINAL)
            run.bits[terminal, 0] = compare_run(comparisons[terminal], rows, run.left_sides)
    unpack_word(run.covered, 0, run.bits[evaluate(gene, coding, run.bits, 0, 1), 0])
