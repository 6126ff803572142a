"""A scorecard under evolution, and the room that its search works in."""

from typing import NamedTuple, Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Records, Words, aligned_full
from evorules._learning.jit import spliced
from evorules._rules.kernels.bits import WORD, zero_bits
from evorules._rules.kernels.comparisons import COMPARISON, IS_MISSING, NO_COLUMN, Record
from evorules._rules.kernels.evolution import Buffers
from evorules._rules.kernels.fitness import N_PLANES, Levels
from evorules._rules.kernels.genes import FIRST_TERMINAL, Genes
from evorules._rules.kernels.logistic import Fit

# Heads of seven hold any rule of four comparisons, and a chain of five.
HEAD = 7
LONGEST_RULE = 5

# Weights are printed as whole points.
LOG_ODDS_PER_POINT = 0.1

# Rows of `Workspace.weights`.
TRIAL_WEIGHTS, TRIAL_INTERCEPT, BARE_INTERCEPT = range(3)

# How a card searches, then where it stands. `penalty` is the log-likelihood that a comparison must
# add, and `ridge` the precision of the prior on a rule's weight.
STATUS = np.dtype(
    [
        *[(name, "i8") for name in ("max_rules", "max_comparisons", "n_terminals")],
        *[(name, "i8") for name in ("population", "proposals", "generations")],
        *[(name, "f8") for name in ("penalty", "ridge", "oblique_rate", "pair_cost", "new_rate")],
        *[(name, "i8") for name in ("n_rules", "size", "revision")],
        *[(name, "i8") for name in ("next_terminal", "compared_rows")],
    ]
)


class Card(NamedTuple):
    """Rules with weights, and the population and the terminals from which they come.

    `weights` is (1 + rules, classes), the intercepts first. `bits` has the outcomes of
    `comparisons` on the rows before `compared_rows`. `revision` counts changes to the rules.
    """

    status: Record
    comparisons: Records
    costs: Floats
    bits: Words
    population: Genes
    rules: Genes
    weights: Floats32


class Deck(NamedTuple):
    """Several cards: each field of `Card`, stacked. Few arrays make a kernel quick to call."""

    status: Records
    comparisons: Records
    costs: Floats
    bits: Words
    population: Genes
    rules: Genes
    weights: Floats32

    @classmethod
    def allocate(cls, status: Records, n_classes: int, n_words: int) -> Self:
        n_cards, n_terminals = len(status), status["n_terminals"].max()
        n_rules = status["max_rules"].max()
        comparisons = np.zeros((n_cards, n_terminals), COMPARISON)
        comparisons["other"], comparisons["operator"] = NO_COLUMN, IS_MISSING
        length = 2 * HEAD + 1
        return cls(
            status,
            comparisons,
            # A terminal that has not been drawn yet costs too much to be chosen.
            np.full((n_cards, n_terminals), 1e30),
            zero_bits(n_cards, n_terminals + HEAD, n_words * WORD),
            np.full((n_cards, status["population"].max(), length), FIRST_TERMINAL, np.int16),
            np.full((n_cards, n_rules, length), FIRST_TERMINAL, np.int16),
            np.zeros((n_cards, 1 + n_rules, n_classes), np.float32),
        )


@spliced
def card_at(deck: Deck, index: int) -> Card:
    status = deck.status[index]
    return Card(
        status,
        deck.comparisons[index],
        deck.costs[index],
        deck.bits[index],
        deck.population[index, : status.population],
        deck.rules[index],
        deck.weights[index],
    )


class Workspace(NamedTuple):
    """Scratch arrays. Nothing in them outlasts a round."""

    fit: Fit
    buffers: Buffers
    covered: Floats32
    weights: Floats32
    levels: Levels
    planes: Words
    in_use: Bools
    draft: Records
    sums: Floats

    @classmethod
    def allocate(cls, deck: Deck) -> Self:
        n_words, n_classes = deck.bits.shape[2], deck.weights.shape[2]
        return cls(
            Fit.allocate(n_classes, n_words * WORD),
            Buffers.allocate(deck.population.shape[1], HEAD),
            aligned_full((2, n_words * WORD), np.float32),
            np.zeros((3, n_classes), np.float32),
            aligned_full((n_words * WORD,), np.uint8),
            zero_bits(N_PLANES, n_words * WORD),
            np.zeros(deck.costs.shape[1], np.bool_),
            np.zeros(1, COMPARISON),
            aligned_full((WORD,), np.float64),
        )
