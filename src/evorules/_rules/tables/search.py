"""The evolution of one card: breed lines, select among them, and keep the card if it is better."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Floats
from evorules._model.directions import required_signs
from evorules._model.expressions import (
    CardLine,
    walk,
)
from evorules._model.logistic import Regression, regress_with_signs
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.offspring import LONGEST_RULE, Breeder
from evorules._rules.tables.sample import Sample
from evorules._rules.tables.selection import Pool
from evorules._rules.tables.shapes import names_in, size_of

# In a generation, this many lines of earlier cards and of other searches get another chance.
_IMMIGRANTS = 24

# After so many generations without a gain, the best card loses the lines of up to so many columns.
_PATIENCE, _COLUMNS_SHAKEN = 2, 3


class Card(NamedTuple):
    """Lines, the kept rules first, with their weights. `loss` includes every penalty."""

    lines: list[CardLine]
    fitted: Regression
    loss: float


class Search:
    """A card of `sample` within `limits`.

    It begins with the lines of `start`, which may come from a card of other rows. `immigrants`
    are lines that are worth a try. The first regression is quicker from some earlier `weights` of
    those lines, with the intercept's under None.
    """

    def __init__(
        self,
        sample: Sample,
        limits: Limits,
        random: Random,
        start: Iterable[CardLine] = (),
        immigrants: Sequence[CardLine] = (),
        weights: Mapping[CardLine | None, Floats] | None = None,
    ) -> None:
        self._sample, self._limits, self._random = sample, limits, random
        self._archive = dict.fromkeys(immigrants)
        self._breeder = Breeder(sample, limits, random)
        lines = [*dict.fromkeys([*limits.kept, *filter(self._allows, start)])]
        known, zeros = weights or {}, np.zeros(len(sample.outcomes.targets))
        self.card = self._fitted(lines, np.array([known.get(at, zeros) for at in (None, *lines)]).T)

    def evolve(self, generations: int, should_stop: Callable[[], bool] = bool) -> Card:
        """The best card so far. One generation always runs, so that a deadline leaves a model.

        The lines that a shaken card has lost stay in exile while it goes on improving without them.
        """
        card, n_stalled, exiles = self.card, 0, list[CardLine]()
        for _ in range(generations):
            child = self._child(card, exiles)
            n_stalled = 0 if child.loss < card.loss - self._limits.penalty / 2 else n_stalled + 1
            card, exiles = child, exiles if n_stalled == 0 else []
            if card.loss < self.card.loss:
                self.card = card
            self._archive |= dict.fromkeys(card.lines)
            if should_stop():
                break
            if n_stalled >= _PATIENCE:
                (card, exiles), n_stalled = self._shaken(self.card), 0
        return self.card

    def _shaken(self, card: Card) -> tuple[Card, list[CardLine]]:
        """The card without the lines of a few of its columns, and those lines."""
        free = card.lines[len(self._limits.kept) :]
        chosen = self._random.sample(free, min(len(free), self._random.randint(1, _COLUMNS_SHAKEN)))
        names = {self._random.choice(names_in(line)) for line in chosen}
        exiles = [line for line in free if not names.isdisjoint(names_in(line))]
        staying = [0] + [place for place, line in enumerate(card.lines, 1) if line not in exiles]
        lines = [card.lines[place - 1] for place in staying[1:]]
        return self._fitted(lines, card.fitted.weights[:, staying] * 0.5), exiles

    def _child(self, card: Card, exiles: list[CardLine]) -> Card:
        """The next generation's card, which is the same one if none is better."""
        limits, archive = self._limits, list(self._archive)
        immigrants = self._random.sample(archive, min(_IMMIGRANTS, len(archive)))
        offspring = dict.fromkeys([*self._breeder.offspring(card.lines, card.fitted), *immigrants])
        not_new = {*card.lines, *exiles}
        lines = card.lines + [new for new in offspring if new not in not_new and self._allows(new)]
        pool = Pool(self._sample, lines, card.fitted, limits)
        series = list(pool.better_cards(max(limits.max_comparisons // 4, 4)))
        # The estimates fail far from the card, so a shorter series may do where the whole does not.
        for length in sorted({len(series), len(series) // 2, min(len(series), 1)} - {0})[::-1]:
            if (child := self._fitted(*series[length - 1])).loss < card.loss:
                return child
        return card

    def _allows(self, line: CardLine) -> bool:
        limits = self._limits
        return (
            0 < size_of(line) <= min(LONGEST_RULE, limits.max_comparisons)
            and len(required_signs(line, limits.directions, limits.special)) < 2
            and not self._sample.stands_in_for_gaps(line)
            and not (limits.special and any(map(limits.is_code, islice(walk(line), 1, None))))
            and (not limits.banned or limits.banned.isdisjoint(names_in(line)))
        )

    def _fitted(self, lines: list[CardLine], weights: Floats) -> Card:
        sample, limits = self._sample, self._limits
        values, signs = sample.values(lines), limits.signs(lines)
        fitted = regress_with_signs(
            values, sample.outcomes, signs, weights, ridge=limits.ridge, tolerance=limits.penalty
        )
        costs = limits.costs(lines).sum() + limits.cost_of_turns(lines, fitted.weights)
        are_contrary = fitted.weights[0] * limits.trends(lines, values, sample.outcomes) < 0
        costs += limits.contrary_cost * np.count_nonzero(are_contrary)
        fits = sum(map(size_of, lines)) <= limits.max_comparisons
        return Card(lines, fitted, fitted.loss + costs if fits else np.inf)
