"""The adaptive learner's long memory: a scorecard whose rules hold still while its points move.

It keeps a slow and a fast card on one reservoir, and blends them. Time is counted in evidence: a
label is worth one tick, or less while nearly all labels are of one class.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from random import Random

import numpy as np
from msgspec import Struct

from evorules._common.arrays import Floats, Floats32, enlarged
from evorules._learning.schema import Schema
from evorules._learning.stream import Examples
from evorules._model.expressions import CardLine
from evorules._model.logistic import Outcomes
from evorules._rules.long_cards import Card, Trial, blend, brier
from evorules._rules.long_fitting import Fitting
from evorules._rules.reservoir import Reservoir
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.line_values import LineValues
from evorules._rules.tables.shapes import size_of

# In ticks. The fast card gives old rows a little of their weight in the slow one, or it would know
# nothing of a class that has been away for a while.
_SLOW_HALF_LIFE, _FAST_HALF_LIFE, _TAIL, _OLDEST = 4000, 600, 0.01, 40_000
_SLOW_ROOM, _MOST_COMPARISONS = 0.6, 100

# A label is a whole tick if this share of labels is outside the commonest class.
_BALANCED_ENOUGH, _SHORTEST_TICK, _COUNTS_HALF_LIFE = 0.1, 0.02, 20_000
_LEAST_IMPORTANCE = 0.05

# A card is young, and evolves more, until it has had some reviews of more than a handful of rows.
_REVIEWS_PER_SEARCH, _YOUNG_REVIEWS, _YOUNG_GENERATIONS, _MATURE_ROWS = 4, 3, 3, 100

# The fast card's shares of the blend, which are judged by cards of up to so many reviews ago.
_SHARES, _PAST_REVIEWS, _JUDGING_HALF_LIFE = np.linspace(0, 1, 5), 4, 2000
# As parts of a loss, what a comparison adds and the incumbent is let off. The prior is a loss.
_SIZE_COST, _INCUMBENT_LEAD, _PRIOR_FOR_HALVES = 0.0002, 0.002, 4.0

# A change of concept multiplies the usual loss of the last reviews, by so many standard errors.
_JUMP, _JUMP_LEAD, _MOST_USUAL, _FEWEST_USUAL = 1.6, 5.0, 24, 6
# The fast card then keeps this much of older rows' weights, and is young for so many ticks.
_CUT, _AFTERMATH = 1 / 8, 1000

_ARCHIVE_SIZE, _ARCHIVE_EVERY = 10, 2000
# A recalled card has this part of the blend's loss. Both leads are in standard errors.
_RECALL_LOSS, _RECALL_LEAD, _RELEASE_LEAD, _LEAD_KEPT = 0.6, 4.0, 2.0, 0.7
# A held card must also be behind by this loss, or a few labels of one class would unseat it.
_RELEASE_LOSS = 5.0
# A card to start from goes once the blend has made the labels e to this power times as likely.
_OUTGROWN = 5.0


class LongState(Struct):
    """`past` has the slow and fast cards of the last reviews, and `losses` is by share of blend.

    A `held` card answers in place of the blend, which leads it by a sum with this sum of squares.
    Rows older than `cut_age` are from before the last change of concept.
    """

    n_reviews: int = 0
    n_mature: int = 0
    counts: list[float] = []
    weight_sums: tuple[float, float] = (0.0, 0.0)
    past: list[tuple[Card, Card]] = []
    losses: list[float] = []
    share: float = 0.5
    recent_losses: list[float] = []
    cut_age: float = math.inf
    archive: list[Card] = []
    since_archived: float = 0.0
    held: Card | None = None
    lead: tuple[float, float] = (0.0, 0.0)


class LongMemory:
    def __init__(self, schema: Schema, seed: int, state: LongState, rows: Reservoir) -> None:
        self._schema, self._seed, self.state, self.rows = schema, seed, state, rows

    @property
    def card(self) -> Card:
        return self.state.held or self._blend

    @property
    def tick(self) -> float:
        """The ticks that a label is worth."""
        counts = self.state.counts
        if np.count_nonzero(counts) < 2:
            return 1.0
        return min(max((1 - max(counts) / sum(counts)) / _BALANCED_ENOUGH, _SHORTEST_TICK), 1.0)

    @property
    def _blend(self) -> Card:
        return blend(*self.state.past[-1], self.state.share) if self.state.past else Card()

    def review(
        self, new: Examples, n_classes: int, lag: float, limits: Limits, tips: Sequence[CardLine]
    ) -> Floats:
        """Judge the cards on the new rows, and then learn them. `tips` are lines worth a try.

        Returns the scores that `card` gave these rows before, as (classes, rows).
        """
        state, n_rows = self.state, len(new.labels)
        state.n_reviews += 1
        state.n_mature += n_rows >= _MATURE_ROWS
        trial = Trial(self._schema, new._replace(weights=self._count(new, n_classes)), n_classes)
        scores, ticks = trial.scores(self.card), n_rows * self.tick
        importance = np.ones(n_rows)
        if state.past:
            errors = np.sqrt(brier(scores, new.labels) / 2)
            importance = np.maximum(np.sqrt(errors), _LEAST_IMPORTANCE)
            self._watch_concept(trial, ticks)
            self._choose_share(trial, round(lag / n_rows), ticks)
        generator = np.random.default_rng([self._seed, state.n_reviews])
        older = self.rows._replace(ages=self.rows.ages + ticks)
        ages = self.tick * np.arange(n_rows, dtype=np.float64)[::-1]
        newer = Reservoir(new.values, new.labels, new.weights, ages, importance)
        older = older.younger_than(_OLDEST)
        self.rows = older.followed_by(newer).thinned(_SLOW_HALF_LIFE, generator)
        state.cut_age += ticks
        self._fit_cards(n_classes, limits, tips, Random(int(generator.integers(2**32))))
        return scores

    def _count(self, new: Examples, n_classes: int) -> Floats:
        """Returns the rows' weights, scaled so that a few heavy rows are a small sample (Kish)."""
        state, kept = self.state, 0.5 ** (len(new.labels) / _COUNTS_HALF_LIFE)
        counts = kept * enlarged(np.array(state.counts, np.float64), (n_classes,))
        state.counts = (counts + np.bincount(new.labels, minlength=n_classes)).tolist()
        total, squares = state.weight_sums
        total = kept * total + float(new.weights.sum())
        squares = kept * squares + float(new.weights @ new.weights)
        state.weight_sums = total, squares
        return new.weights * (total / squares)

    def _watch_concept(self, trial: Trial, ticks: float) -> None:
        """Bring back an earlier concept's card, let go of one, or note that a new one has begun."""
        state, losses = self.state, trial.losses(self._blend)
        if state.held and state.cut_age == math.inf:  # none is recalled before the first change
            self._judge_first_card(trial)
        elif state.held:
            leads, (total, squares) = trial.losses(state.held) - losses, state.lead
            total = _LEAD_KEPT * total + float(leads.sum())
            state.lead = total, squares = total, _LEAD_KEPT**2 * squares + float(leads @ leads)
            if total > max(_RELEASE_LEAD * math.sqrt(squares), _RELEASE_LOSS):
                state.held = None
        if len(losses) >= _MATURE_ROWS and self._has_jumped(losses):
            state.cut_age, state.losses = 0.0, []
        if state.cut_age >= _AFTERMATH:
            self._archive(trial, ticks)
        elif state.archive:
            current = trial.losses(self.card)
            best = min(state.archive, key=lambda card: trial.losses(card).sum())
            leads = current - trial.losses(best)
            is_clear = leads.sum() > _RECALL_LEAD * math.sqrt(leads @ leads)
            if is_clear and trial.losses(best).sum() < _RECALL_LOSS * current.sum():
                state.held, state.lead = best, (0.0, 0.0)

    def _judge_first_card(self, trial: Trial) -> None:
        """Page's CUSUM of log loss: a squared error hardly feels a rare pattern that it lacks."""
        state, at_labels = self.state, (np.arange(len(trial.labels)), trial.labels)
        held, blended = (
            np.log(np.maximum(trial.risks(card)[at_labels], 1e-6))
            for card in (self.card, self._blend)
        )
        state.lead = max(0.0, state.lead[0] + float(trial.weights @ (blended - held))), 0.0
        if state.lead[0] > _OUTGROWN:
            state.held = None

    def _has_jumped(self, losses: Floats) -> bool:
        """Real streams have good and bad days, so the rise is set against the usual swings too."""
        state, loss = self.state, float(losses.mean())
        usual, state.recent_losses = (
            state.recent_losses,
            [*state.recent_losses[1 - _MOST_USUAL :], loss],
        )
        if len(usual) < _FEWEST_USUAL:
            return False
        centre = statistics.median(usual)
        if loss <= _JUMP * centre or state.cut_age < _AFTERMATH:
            return False
        swing = float(np.quantile(np.abs(np.array(usual) - centre), 0.7))
        return loss > centre + _JUMP_LEAD * max(math.sqrt(losses @ losses) / len(losses), swing)

    def _archive(self, trial: Trial, ticks: float) -> None:
        """When it is full, the older of the two cards that are most alike goes."""
        state = self.state
        state.since_archived += ticks
        if state.since_archived < _ARCHIVE_EVERY:
            return
        state.archive, state.since_archived = [*state.archive, self._blend], 0.0
        if len(state.archive) > _ARCHIVE_SIZE:
            risks = [trial.risks(card) for card in state.archive]
            older, _ = min(
                combinations(range(len(risks)), 2),
                key=lambda pair: np.abs(risks[pair[0]] - risks[pair[1]]).sum(),
            )
            del state.archive[older]

    def _choose_share(self, trial: Trial, reviews_late: int, ticks: float) -> None:
        """Blends are judged as they stood when these rows were predicted."""
        state = self.state
        cards = state.past[-1 - min(reviews_late, len(state.past) - 1)]
        slow, fast = map(trial.scores, cards)
        blends = (slow + share * (fast - slow) for share in _SHARES)
        losses = np.array([brier(scores, trial.labels) @ trial.weights for scores in blends])
        if state.losses:
            losses += np.array(state.losses) * 0.5 ** (ticks / _JUDGING_HALF_LIFE)
        state.losses = losses.tolist()
        both = sum(map(size_of, {*cards[0].lines, *cards[1].lines}))
        sizes = [cards[0].size, *[both] * (len(_SHARES) - 2), cards[1].size]
        losses *= 1 + _SIZE_COST * np.array(sizes) - _INCUMBENT_LEAD * (state.share == _SHARES)
        state.share = float(_SHARES[np.argmin(losses + _PRIOR_FOR_HALVES * (_SHARES - 0.5) ** 2)])

    def _fit_cards(
        self, n_classes: int, limits: Limits, tips: Sequence[CardLine], random: Random
    ) -> None:
        """The two cards share the room that the kept rules leave, and take turns to evolve."""
        state, rows = self.state, self.rows
        slow, fast = state.past[-1] if state.past else (state.held or Card(),) * 2
        tips = [*tips, *slow.lines, *fast.lines, *(state.held.lines if state.held else ())]
        n_kept = sum(map(size_of, limits.kept))
        room = max(min(limits.max_comparisons, _MOST_COMPARISONS) - n_kept, 0)
        lines = LineValues(self._schema.names, rows.values)
        has_two_classes = bool((rows.labels != rows.labels[:1]).any())

        def refitted(card: Card, fading: Floats32, room: int, turn: int, is_young: bool) -> Card:
            weights = rows.weights * fading * (state.weight_sums[0] / state.weight_sums[1])
            outcomes = Outcomes.of(rows.labels, n_classes, weights.astype(np.float32))
            own_limits = replace(limits, max_comparisons=n_kept + room)
            fitting = Fitting(self._schema, lines, outcomes, own_limits, self.tick)
            if is_young or state.n_reviews % _REVIEWS_PER_SEARCH == turn:
                generations = _YOUNG_GENERATIONS if is_young else 1
                return fitting.challenged(card, tips, generations * has_two_classes, random)
            return fitting.with_new_points(card)

        slowly = rows.fading(_SLOW_HALF_LIFE)
        quickly = rows.fading(_FAST_HALF_LIFE) + _TAIL * slowly
        quickly[rows.ages >= state.cut_age] *= _CUT
        slow_room, is_young = math.ceil(_SLOW_ROOM * room), state.n_mature <= _YOUNG_REVIEWS
        slow = refitted(slow, slowly, slow_room, 0, is_young)
        is_young |= state.cut_age < _AFTERMATH
        fast = refitted(fast, quickly, room - slow_room, _REVIEWS_PER_SEARCH // 2, is_young)
        state.past = [*state.past[1 - _PAST_REVIEWS :], (slow, fast)]
