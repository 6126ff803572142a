"""Judging log odds by the labels."""

import math

from evorules._common.arrays import Floats, Ints
from evorules._learning.jit import kernel

_LONGEST_ODDS = -30.0


@kernel
def brier_of_scores(scores: Floats, labels: Ints, losses: Floats) -> None:
    """Each row's squared errors, summed over the classes of `scores`, which is (classes, rows)."""
    for row, actual in enumerate(labels):
        highest = scores[0, row]
        for label in range(1, len(scores)):
            highest = max(highest, scores[label, row])
        own = others = squares = 0.0
        for label in range(len(scores)):
            behind = max(scores[label, row] - highest, _LONGEST_ODDS)
            odds = math.exp(behind) if behind < 0 else 1.0
            if label == actual:
                own = odds
            else:
                others, squares = others + odds, squares + odds * odds
        losses[row] = (others * others + squares) / (own + others) ** 2
