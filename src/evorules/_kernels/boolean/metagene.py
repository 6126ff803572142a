"""The metagene: which cards make up the model, judged on rows that they had not yet seen.

Each card alone and each pair of cards is a candidate vote. A vote learns how much say to give its
cards, and keeps a fading mean of its Brier score. The best vote for its size is the model.
"""

import itertools
import math

import numpy as np

from evorules._common.arrays import Floats, Floats32
from evorules._kernels.boolean.comparisons import Records
from evorules._kernels.jit import inlined, step

# `information` is the curvature that each say has met. Of the two `losses`, the first fades faster.
VOTE = np.dtype(
    [
        ("cards", "i8", 2),
        ("says", "f8", 2),
        ("information", "f8", 2),
        ("losses", "f8", 2),
    ]
)

_KEPT = (1 - 1 / 40, 1 - 1 / 1000)
_INFORMATION_KEPT = 1 - 1 / 500
_PRIOR_INFORMATION = 20.0
_MOST_SAY = 2.0
_LOSS_PER_COMPARISON = 0.0004


def new_votes(n_cards: int) -> Records:
    """A card on its own is paired with itself. Vote number `card` is that card's."""
    alone = [(card, card) for card in range(n_cards)]
    pairs = alone + list(itertools.combinations(range(n_cards), 2))
    votes = np.zeros(len(pairs), VOTE)
    votes["cards"], votes["says"] = pairs, 0.45
    return votes


@inlined
def softmax(scores: Floats, unit: float) -> None:
    if len(scores) == 2:
        scores[0] = 1.0 / (1.0 + math.exp((scores[1] - scores[0]) * unit))
        scores[1] = 1.0 - scores[0]
        return
    highest, total = scores[0], 0.0
    for score in scores:
        highest = max(highest, score)
    for label in range(len(scores)):
        scores[label] = math.exp((scores[label] - highest) * unit)
        total += scores[label]
    for label in range(len(scores)):
        scores[label] /= total


@inlined
def _slope_and_curvature(
    evidence: Floats32, n_cards: int, card: int, label: int, chances: Floats
) -> tuple[float, float]:
    """Of the row's log-likelihood, as the card's say changes."""
    mean = mean_square = 0.0
    for other in range(len(chances)):
        score = evidence[np.uint64(other * n_cards + card)]
        mean += chances[other] * score
        mean_square += chances[other] * score * score
    return evidence[np.uint64(label * n_cards + card)] - mean, mean_square - mean * mean


@step
def judge(
    votes: Records, evidence: Floats32, n_cards: int, label: int, weight: float, chances: Floats
) -> None:
    """Score each vote on one row, and move its says by an online Newton step."""
    for vote in votes:
        cards, says, information = vote.cards, vote.says, vote.information
        for other in range(len(chances)):
            chances[other] = says[0] * evidence[np.uint64(other * n_cards + cards[0])]
            chances[other] += says[1] * evidence[np.uint64(other * n_cards + cards[1])]
        softmax(chances, 1.0)
        loss = 1.0 - 2.0 * chances[np.uint64(label)]
        for chance in chances:
            loss += chance * chance
        for side in range(2):
            vote.losses[side] = vote.losses[side] * _KEPT[side] + weight * loss
            slope, curvature = _slope_and_curvature(evidence, n_cards, cards[side], label, chances)
            information[side] = information[side] * _INFORMATION_KEPT + weight * curvature
            says[side] += weight * slope / (information[side] + _PRIOR_INFORMATION)
            says[side] = min(max(says[side], 0.0), _MOST_SAY)


@step
def elect(votes: Records, status: Records, n_judged: int, max_comparisons: int) -> int:
    """The vote with the least loss, after a price for its comparisons."""
    quick = max((1 - _KEPT[0]), 1 / (n_judged + 1))
    slow = max((1 - _KEPT[1]), 1 / (n_judged + 1))
    best, least = 0, math.inf
    for index in range(len(votes)):
        cards, losses = votes[index].cards, votes[index].losses
        size = status[cards[0]].size + status[cards[1]].size * (cards[0] != cards[1])
        loss = quick * losses[0] + slow * losses[1] + _LOSS_PER_COMPARISON * size
        if loss < least and size <= max_comparisons:
            best, least = index, loss
    return best
