"""Which cards make up the model, judged on rows that they had not yet seen.

Each card alone and each pair of cards is a candidate mixture. A candidate learns a weight for each
of its two members, and keeps fading means of its Brier score. The best for its size is the model.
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

# Rows of `Mixtures.statistics`, two of each: a member's weight, the fading sum of its hessians, and
# the candidate's losses, of which the first fades faster.
WEIGHTS, HESSIANS, LOSSES = 0, 2, 4

# A class's rows of `Mixtures.scratch`: the two members' scores come first, then the mixture's odds.
_ODDS = 2

_LOSS_FADING = (np.float32(1 / 30), np.float32(1 / 1000))
_HESSIAN_KEPT = np.float32(1 - 1 / 500)
_PRIOR_HESSIAN = np.float32(20.0)
_FIRST_WEIGHT, _LARGEST_WEIGHT = 0.45, np.float32(2.0)
_LOSS_PER_COMPARISON = 0.0005

# Keeps the model from flickering between candidates that are as good as each other.
_INCUMBENT_LEAD = 0.001


class Mixtures(NamedTuple):
    """Each array has a lane for each candidate. A card on its own is paired with itself.

    `members` is (2, candidates), and `membership` is its one-hot form, (2, cards, lanes).
    """

    members: Ints
    membership: Floats32
    statistics: Floats32
    scratch: Floats32

    @classmethod
    def allocate(cls, n_cards: int, n_classes: int) -> Self:
        alone = [(card, card) for card in range(n_cards)]
        members = np.array([*alone, *itertools.combinations(range(n_cards), 2)]).T.copy()
        membership = aligned_full((2, n_cards, _LANES), np.float32)
        membership[..., : members.shape[1]] = members[:, None] == np.arange(n_cards)[:, None]
        statistics = aligned_full((LOSSES + 2, _LANES), np.float32)
        statistics[WEIGHTS : WEIGHTS + 2] = _FIRST_WEIGHT
        scratch = aligned_full((n_classes, 3, _LANES), np.float32)
        return cls(members, membership, statistics, scratch)


@inlined
def _load(row: Floats32) -> Vector:
    return simd.load(row, 0, _LANES)


@inlined
def _store(row: Floats32, vector: Vector) -> None:
    simd.store(row, 0, vector)


@inlined
def _member_scores(membership: Floats32, card_scores: Floats32) -> Vector:
    scores = simd.broadcast(ZERO, _LANES)
    for card in range(len(membership)):
        scores = scores + _load(membership[card]) * card_scores[card]
    return scores


@inlined
def _find_odds(mixtures: Mixtures, card_scores: Floats32, n_classes: int) -> None:
    """Fill `scratch`. Odds are against the class that a candidate finds likeliest."""
    _, membership, statistics, scratch = mixtures
    highest = simd.broadcast(np.float32(-math.inf), _LANES)
    for label in range(n_classes):
        scores = card_scores[label * membership.shape[1] :]
        first, second = _member_scores(membership[0], scores), _member_scores(membership[1], scores)
        total = _load(statistics[WEIGHTS]) * first + _load(statistics[WEIGHTS + 1]) * second
        highest = simd.maximum(highest, total)
        _store(scratch[label, 0], first)
        _store(scratch[label, 1], second)
        _store(scratch[label, _ODDS], total)
    for label in range(n_classes):
        behind = simd.maximum(_load(scratch[label, _ODDS]) - highest, LEAST_EXPONENT)
        _store(scratch[label, _ODDS], exp_by_squaring(behind))


@inlined
def _step_weight(
    mixtures: Mixtures, member: int, n_classes: int, label: int, norm: Vector, weight: np.float32
) -> None:
    """An online Newton step, from the mean and variance of the member's score under the mixture."""
    _, _, statistics, scratch = mixtures
    weights, hessians = statistics[WEIGHTS + member], statistics[HESSIANS + member]
    mean = mean_square = simd.broadcast(ZERO, _LANES)
    for other in range(n_classes):
        odds, score = _load(scratch[other, _ODDS]), _load(scratch[other, member])
        mean, mean_square = mean + odds * score, mean_square + odds * score * score
    mean = norm * mean
    variance = simd.maximum(norm * mean_square - mean * mean, ZERO)
    hessian = _load(hessians) * _HESSIAN_KEPT + weight * variance
    gradient = weight * (_load(scratch[label, member]) - mean)
    stepped = _load(weights) + gradient / (hessian + _PRIOR_HESSIAN)
    _store(hessians, hessian)
    _store(weights, simd.minimum(simd.maximum(stepped, ZERO), _LARGEST_WEIGHT))


@inlined
def update_mixtures(
    mixtures: Mixtures, card_scores: Floats32, n_classes: int, label: int, weight: np.float32
) -> None:
    """Score each candidate on one row of the given `weight`, and step its members' weights."""
    _find_odds(mixtures, card_scores, n_classes)
    total = squares = simd.broadcast(ZERO, _LANES)
    for other in range(n_classes):
        odds = _load(mixtures.scratch[other, _ODDS])
        total, squares = total + odds, squares + odds * odds
    norm = ONE / total
    likelihood = norm * _load(mixtures.scratch[label, _ODDS])
    brier = ONE - likelihood - likelihood + norm * norm * squares
    for pace in range(2):
        losses, fading = mixtures.statistics[LOSSES + pace], min(weight * _LOSS_FADING[pace], ONE)
        _store(losses, _load(losses) + (weight * brier - fading * _load(losses)))
    for member in range(2):
        _step_weight(mixtures, member, n_classes, label, norm, weight)


@inlined
def mixture_weight(mixtures: Mixtures, candidate: int, card: int) -> float:
    members, statistics = mixtures.members, mixtures.statistics
    first = statistics[WEIGHTS, candidate] * (members[0, candidate] == card)
    return float(first + statistics[WEIGHTS + 1, candidate] * (members[1, candidate] == card))


@step
def select_mixture(
    mixtures: Mixtures, incumbent: int, status: Records, weight_judged: float, max_comparisons: int
) -> int:
    """The candidate with the least loss, after a penalty for its comparisons."""
    members, losses = mixtures.members, mixtures.statistics[LOSSES:]
    quick = max(_LOSS_FADING[0], 1 / (weight_judged + 1))
    slow = max(_LOSS_FADING[1], 1 / (weight_judged + 1))
    best, least = 0, math.inf
    for candidate in range(members.shape[1]):
        first, second = np.uint64(members[0, candidate]), np.uint64(members[1, candidate])
        size = status[first].size + status[second].size * (first != second)
        loss = quick * losses[0, candidate] + slow * losses[1, candidate]
        loss = loss + _LOSS_PER_COMPARISON * size - _INCUMBENT_LEAD * (candidate == incumbent)
        if loss < least and size <= max_comparisons:
            best, least = candidate, loss
    return best
