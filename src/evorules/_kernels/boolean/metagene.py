"""The metagene: which cards make up the model, judged on rows that they had not yet seen.

Each card alone and each pair of cards is a candidate vote. A vote learns how much say to give its
cards, and keeps a fading mean of its Brier score. The best vote for its size is the model.
"""

import itertools
import math
from typing import NamedTuple, Self

import numpy as np

from evorules._common.arrays import Floats32, Ints, aligned_full
from evorules._kernels.boolean.comparisons import Records
from evorules._kernels.boolean.logistic import ONE, ZERO, quick_exp
from evorules._kernels.jit import inlined, step

# Loops over the votes have a fixed length, so that they become a few vector instructions.
_N_VOTES = 32

# Rows of `Votes.standing`, two of each. `INFORMATION` is the curvature that each say has met. Of
# the two losses, the first fades faster.
SAYS, INFORMATION, LOSSES = 0, 2, 4

# Rows of `Votes.scratch`. Each class has three more: its two cards' scores and the vote's odds.
_HIGHEST, _TOTAL, _SQUARES, _MEANS, _MEAN_SQUARES, _BY_CLASS = 0, 1, 2, 3, 5, 7

_LOSS_FADING = (np.float32(1 / 30), np.float32(1 / 1000))
_INFORMATION_KEPT = np.float32(1 - 1 / 500)
_PRIOR_INFORMATION = np.float32(20.0)
_FIRST_SAY, _MOST_SAY = 0.45, np.float32(2.0)
_LOSS_PER_COMPARISON = 0.0005

# Keeps the model from flickering between votes that are as good as each other.
_INCUMBENT_LEAD = 0.001


class Votes(NamedTuple):
    """Each array has a column for each vote. A card on its own is paired with itself."""

    cards: Ints
    standing: Floats32
    scratch: Floats32

    @classmethod
    def allocate(cls, n_cards: int, n_classes: int) -> Self:
        alone = [(card, card) for card in range(n_cards)]
        pairs = [*alone, *itertools.combinations(range(n_cards), 2)]
        standing = aligned_full((LOSSES + 2, _N_VOTES), np.float32)
        standing[SAYS : SAYS + 2] = _FIRST_SAY
        return cls(
            np.array(pairs).T.copy(),
            standing,
            aligned_full((_BY_CLASS + 3 * n_classes, _N_VOTES), np.float32),
        )


@inlined
def _add_up_says(votes: Votes, evidence: Floats32, n_cards: int, n_classes: int) -> None:
    """Give each class its cards' scores and their weighted sum, and find the highest sum."""
    cards, standing, scratch = votes
    for lane in range(_N_VOTES):
        scratch[_HIGHEST, lane] = -math.inf
    for label in range(n_classes):
        row, scores = np.uint64(_BY_CLASS + 3 * label), evidence[label * n_cards :]
        first, second, total = scratch[row], scratch[row + 1], scratch[row + 2]
        for vote in range(cards.shape[1]):
            first[vote] = scores[np.uint64(cards[0, vote])]
            second[vote] = scores[np.uint64(cards[1, vote])]
        for lane in range(_N_VOTES):
            says = standing[SAYS, lane], standing[SAYS + 1, lane]
            total[lane] = says[0] * first[lane] + says[1] * second[lane]
            scratch[_HIGHEST, lane] = max(scratch[_HIGHEST, lane], total[lane])


@inlined
def _sum_over_classes(scratch: Floats32, n_classes: int) -> None:
    """Turn the sums into odds. Total these, their squares, and each card's scores under them."""
    for total in range(_TOTAL, _BY_CLASS):
        for lane in range(_N_VOTES):
            scratch[total, lane] = ZERO
    for label in range(n_classes):
        row = np.uint64(_BY_CLASS + 3 * label)
        odds = scratch[row + 2]
        for lane in range(_N_VOTES):
            odds[lane] = quick_exp(odds[lane] - scratch[_HIGHEST, lane])
            scratch[_TOTAL, lane] += odds[lane]
            scratch[_SQUARES, lane] += odds[lane] * odds[lane]
        for side in range(2):
            scores = scratch[row + side]
            for lane in range(_N_VOTES):
                scratch[_MEANS + side, lane] += odds[lane] * scores[lane]
                scratch[_MEAN_SQUARES + side, lane] += odds[lane] * scores[lane] * scores[lane]


@step
def judge(
    votes: Votes, evidence: Floats32, n_cards: int, n_classes: int, label: int, weight: np.float32
) -> None:
    """Score each vote on one row, and move its says by an online Newton step."""
    _, standing, scratch = votes
    _add_up_says(votes, evidence, n_cards, n_classes)
    _sum_over_classes(scratch, n_classes)
    true_odds = scratch[_BY_CLASS + 3 * label + 2]
    for side in range(2):
        true_scores, losses = scratch[_BY_CLASS + 3 * label + side], standing[LOSSES + side]
        says, information = standing[SAYS + side], standing[INFORMATION + side]
        for lane in range(_N_VOTES):
            share = ONE / scratch[_TOTAL, lane]
            truth = share * true_odds[lane]
            loss = ONE - truth - truth + share * share * scratch[_SQUARES, lane]
            losses[lane] += weight * loss - min(weight * _LOSS_FADING[side], ONE) * losses[lane]
        for lane in range(_N_VOTES):
            share = ONE / scratch[_TOTAL, lane]
            mean = share * scratch[_MEANS + side, lane]
            curvature = max(share * scratch[_MEAN_SQUARES + side, lane] - mean * mean, ZERO)
            information[lane] = information[lane] * _INFORMATION_KEPT + weight * curvature
            change = weight * (true_scores[lane] - mean) / (information[lane] + _PRIOR_INFORMATION)
            says[lane] = min(max(says[lane] + change, ZERO), _MOST_SAY)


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
