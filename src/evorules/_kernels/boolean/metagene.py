"""The metagene: how much say each time scale's card gets, learned from rows it had not seen."""

import math

from evorules._common.arrays import Floats, Floats32
from evorules._kernels.boolean.comparisons import Record, Records
from evorules._kernels.jit import inlined, step


@inlined
def softmax(scores: Floats, unit: float) -> None:
    highest, total = scores[0], 0.0
    for score in scores:
        highest = max(highest, score)
    for label in range(len(scores)):
        scores[label] = math.exp((scores[label] - highest) * unit)
        total += scores[label]
    for label in range(len(scores)):
        scores[label] /= total


@step
def judge(says: Floats, evidence: Floats32, label: int, weight: float, chances: Floats) -> None:
    n_cards = says.shape[1]
    for c in range(len(chances)):
        chances[c] = 0.0
        for card in range(n_cards):
            chances[c] += says[0, card] * evidence[c * n_cards + card]
    softmax(chances, 1.0)
    for card in range(n_cards):
        slope = evidence[label * n_cards + card] * 1.0
        for c in range(len(chances)):
            slope -= chances[c] * evidence[c * n_cards + card]
        says[0, card] = max(says[0, card] + 0.01 * weight * slope, 0.0)


@step
def choose_cards(says: Floats, status: Records, state: Record) -> None:
    size = 0
    for card in range(says.shape[1]):
        says[1, card] = 0.0
        if says[0, card] > 0.05 and size + status[card].size <= state.max_comparisons:
            says[1, card] = says[0, card]
            size += status[card].size
