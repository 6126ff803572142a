"""The metagene: which cards make up the model, judged on rows that they had not yet seen.

Each card alone and each pair of cards is a candidate vote. A vote learns how much say to give its
cards, and keeps a fading mean of its Brier score. The best vote for its size is the model.
"""

import itertools
import math
from typing import NamedTuple, Self

import numpy as np

from evorules._common.arrays import Floats32, Ints, Records, aligned_full
from evorules._learning import simd
from evorules._learning.jit import inlined, step
from evorules._learning.simd import Vector
from evorules._rules.kernels.logistic import LEAST_EXPONENT, ONE, ZERO, exp_by_squaring

# Enough for seven cards, alone and in pairs.
_LANES = 32

# Rows of `Votes.standing`, two of each. `INFORMATION` is the curvature that each say has met. Of
# the two losses, the first fades faster.
SAYS, INFORMATION, LOSSES = 0, 2, 4

# A class's rows of `Votes.scratch`: the scores of each vote's two cards come first, then its odds.
_ODDS = 2

_LOSS_FADING = (np.float32(1 / 30), np.float32(1 / 1000))
_INFORMATION_KEPT = np.float32(1 - 1 / 500)
_PRIOR_INFORMATION = np.float32(20.0)
_FIRST_SAY, _MOST_SAY = 0.45, np.float32(2.0)
_LOSS_PER_COMPARISON = 0.0005

# Keeps the model from flickering between votes that are as good as each other.
_INCUMBENT_LEAD = 0.001


class Votes(NamedTuple):
    """Each array has a lane for each vote. A card on its own is paired with itself.

    `seats` is (2, cards, lanes), and 1 where a card is a vote's first or second.
    """

    cards: Ints
    seats: Floats32
    standing: Floats32
    scratch: Floats32

    @classmethod
    def allocate(cls, n_cards: int, n_classes: int) -> Self:
        alone = [(card, card) for card in range(n_cards)]
        cards = np.array([*alone, *itertools.combinations(range(n_cards), 2)]).T.copy()
        seats = aligned_full((2, n_cards, _LANES), np.float32)
        seats[..., : cards.shape[1]] = cards[:, None] == np.arange(n_cards)[:, None]
        standing = aligned_full((LOSSES + 2, _LANES), np.float32)
        standing[SAYS : SAYS + 2] = _FIRST_SAY
        return cls(cards, seats, standing, aligned_full((n_classes, 3, _LANES), np.float32))


@inlined
def _load(row: Floats32) -> Vector:
    return simd.load(row, 0, _LANES)


@inlined
def _store(row: Floats32, vector: Vector) -> None:
    simd.store(row, 0, vector)


@inlined
def _seated(seats: Floats32, scores: Floats32) -> Vector:
    """For each vote, the score of the card that has this seat in it."""
    seated = simd.broadcast(ZERO, _LANES)
    for card in range(len(seats)):
        seated = seated + _load(seats[card]) * scores[card]
    return seated


@inlined
def _find_odds(votes: Votes, evidence: Floats32, n_classes: int) -> None:
    """Fill `scratch`. Odds are against the class that a vote finds likeliest."""
    _, seats, standing, scratch = votes
    highest = simd.broadcast(np.float32(-math.inf), _LANES)
    for label in range(n_classes):
        scores = evidence[label * seats.shape[1] :]
        first, second = _seated(seats[0], scores), _seated(seats[1], scores)
        total = _load(standing[SAYS]) * first + _load(standing[SAYS + 1]) * second
        highest = simd.maximum(highest, total)
        _store(scratch[label, 0], first)
        _store(scratch[label, 1], second)
        _store(scratch[label, _ODDS], total)
    for label in range(n_classes):
        behind = simd.maximum(_load(scratch[label, _ODDS]) - highest, LEAST_EXPONENT)
        _store(scratch[label, _ODDS], exp_by_squaring(behind))


@inlined
def _step_say(
    votes: Votes, seat: int, n_classes: int, label: int, share: Vector, weight: np.float32
) -> None:
    """An online Newton step, from the mean and variance of the card's score under the vote."""
    _, _, standing, scratch = votes
    mean = mean_square = simd.broadcast(ZERO, _LANES)
    for other in range(n_classes):
        odds, score = _load(scratch[other, _ODDS]), _load(scratch[other, seat])
        mean, mean_square = mean + odds * score, mean_square + odds * score * score
    mean = share * mean
    curvature = simd.maximum(share * mean_square - mean * mean, ZERO)
    information = _load(standing[INFORMATION + seat]) * _INFORMATION_KEPT + weight * curvature
    change = weight * (_load(scratch[label, seat]) - mean) / (information + _PRIOR_INFORMATION)
    say = simd.minimum(simd.maximum(_load(standing[SAYS + seat]) + change, ZERO), _MOST_SAY)
    _store(standing[INFORMATION + seat], information)
    _store(standing[SAYS + seat], say)


@inlined
def judge(votes: Votes, evidence: Floats32, n_classes: int, label: int, weight: np.float32) -> None:
    """Score each vote on one row, and move its says."""
    _find_odds(votes, evidence, n_classes)
    total = squares = simd.broadcast(ZERO, _LANES)
    for other in range(n_classes):
        odds = _load(votes.scratch[other, _ODDS])
        total, squares = total + odds, squares + odds * odds
    share = ONE / total
    truth = share * _load(votes.scratch[label, _ODDS])
    brier = ONE - truth - truth + share * share * squares
    for pace in range(2):
        losses, fading = votes.standing[LOSSES + pace], min(weight * _LOSS_FADING[pace], ONE)
        _store(losses, _load(losses) + (weight * brier - fading * _load(losses)))
    for seat in range(2):
        _step_say(votes, seat, n_classes, label, share, weight)


@inlined
def say_of(votes: Votes, vote: int, card: int) -> float:
    first = votes.standing[SAYS, vote] * (votes.cards[0, vote] == card)
    return float(first + votes.standing[SAYS + 1, vote] * (votes.cards[1, vote] == card))


@step
def elect(
    votes: Votes, incumbent: int, status: Records, weight_judged: float, max_comparisons: int
) -> int:
    """The vote with the least loss, after a price for its comparisons."""
    cards, losses = votes.cards, votes.standing[LOSSES:]
    quick = max(_LOSS_FADING[0], 1 / (weight_judged + 1))
    slow = max(_LOSS_FADING[1], 1 / (weight_judged + 1))
    best, least = 0, math.inf
    for vote in range(cards.shape[1]):
        first, second = np.uint64(cards[0, vote]), np.uint64(cards[1, vote])
        size = status[first].size + status[second].size * (first != second)
        loss = quick * losses[0, vote] + slow * losses[1, vote] + _LOSS_PER_COMPARISON * size
        loss -= _INCUMBENT_LEAD * (vote == incumbent)
        if loss < least and size <= max_comparisons:
            best, least = vote, loss
    return best
