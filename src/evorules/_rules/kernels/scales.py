"""Time scales: each keeps one card fitted to its own window of a stream's newest rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Floats, Floats32, Ints
from evorules._learning.jit import inlined, step
from evorules._rules.kernels.bits import WORD
from evorules._rules.kernels.cards import Deck
from evorules._rules.kernels.comparisons import Record, Rows
from evorules._rules.kernels.logistic import Targets
from evorules._rules.kernels.scorecard import Window

# A scale looks back at most `span` rows, and never before row `since`. Rows earn it `credit`, and a
# round on its full window costs `interval`. `mean_weight` is its card's usual mixture weight. The
# last five fields watch its errors for a drift; `alarms` is a fading count.
SCALE = np.dtype(
    [
        *[(name, "i8") for name in ("span", "interval", "shortest_interval", "since")],
        *[(name, "f8") for name in ("half_life", "base_penalty", "penalty_growth", "alarm_level")],
        *[(name, "f8") for name in ("effort_when_right", "credit", "mean_weight")],
        *[(name, "f8") for name in ("error_rate", "n_judged", "cusum", "alarms")],
        ("cusum_since", "i8"),
    ]
)

_ERROR_MEMORY = 2000.0
_WEIGHT_MEMORY, _FULL_WEIGHT = 500.0, 0.2
_IDLE_EFFORT = 0.15
_YOUTH = 500.0
_LAG_UNIT = 10.0
_ALARMS_KEPT, _SLOWING_PER_ALARM = 1 - 1 / 3000, 3.0
_SPAN_PER_ROUND = 8

# Left to fade for ever, a count would become a subnormal number, on which processors are slow.
_FORGOTTEN = 1e-6


class Memory(NamedTuple):
    """The newest labelled rows, oldest first. `columns` is (columns, rows).

    `by_name` lists the columns in order of name, and `usable` in the order in which they first had
    a value, so that neither their order in a table nor columns still empty affect the search.
    `recency` is (scales, rows): the weights of a scale's rows, ending with that of the newest.
    `row_weights` are the user's, and `weights` is room for a window's.
    """

    columns: Floats
    is_categorical: Bools
    by_name: Ints
    usable: Ints
    is_usable: Bools
    labels: NDArray[np.int32]
    row_weights: Floats32
    recency: Floats32
    weights: Floats32


@step
def forget_oldest(memory: Memory, deck: Deck, n_words: int) -> None:
    """Slide everything that is kept by row towards the start."""
    n_rows = n_words * WORD
    for column in range(len(memory.columns)):
        _slide(memory.columns[column], n_rows)
    _slide(memory.labels, n_rows)
    _slide(memory.row_weights, n_rows)
    for card in range(len(deck.status)):
        deck.status[card].compared_rows = max(deck.status[card].compared_rows - n_rows, 0)
        for terminal in range(deck.status[card].n_terminals):
            _slide(deck.bits[card, terminal], n_words)


@inlined
def _slide(values: NDArray[np.generic], distance: int) -> None:
    kept = values[distance:]
    for index in range(len(kept)):
        values[index] = kept[index]


@inlined
def window_of(
    memory: Memory, scale: int, n_rows: int, end: int, n_columns: int, class_weights: Floats32
) -> Window:
    """The `n_rows` before `end`, weighted by age, by class and by the user."""
    start = end - n_rows
    first, last = start // WORD, (end + WORD - 1) // WORD
    labels = memory.labels[first * WORD : last * WORD]
    weights = memory.weights[: len(labels)]
    for row in range(WORD):
        weights[row] = weights[len(weights) - 1 - row] = 0.0
    live, live_labels = weights[start - first * WORD :], memory.labels[start:end]
    by_age = memory.recency[scale, memory.recency.shape[1] - n_rows :]
    by_user = memory.row_weights[start:end]
    for row in range(n_rows):
        live[row] = by_age[row] * class_weights[np.uint32(live_labels[row])] * by_user[row]
    rows = Rows(memory.columns, memory.usable[:n_columns], memory.is_categorical, start, end)
    return Window(rows, first, last, Targets(labels, weights, len(class_weights)))


@inlined
def effort_for(scale: Record, is_error: bool, weight: float, n_learned: int) -> float:
    """Search goes where it pays: to cards that are in the model, have just erred or started anew.

    A long window that is cut again and again never gets to be of use, so its card gets less.
    """
    scale.mean_weight += (weight - scale.mean_weight) * (1.0 / _WEIGHT_MEMORY)
    usage = min(scale.mean_weight * (1.0 / _FULL_WEIGHT), 1.0)
    effort = _IDLE_EFFORT + (1.0 - _IDLE_EFFORT) * usage
    effort *= max(scale.effort_when_right, 1.0 * is_error)  # a branch would often be guessed wrong
    effort += _YOUTH / (_YOUTH + n_learned - scale.since)
    if scale.alarms > 1.0:
        effort /= 1.0 + _SLOWING_PER_ALARM * (scale.alarms - 1.0)
    return float(effort)


@inlined
def spend_credit(scale: Record, n_rows: int) -> int:
    """How many rounds the card gets now. They cost less while its window is not full."""
    cost = max(scale.interval * n_rows / scale.span, scale.shortest_interval)
    n_rounds = int(scale.credit / cost)
    scale.credit -= n_rounds * cost
    return int(min(n_rounds, scale.span // _SPAN_PER_ROUND))


@inlined
def watch_for_drift(scale: Record, is_error: bool, n_learned: int, lag: int) -> None:
    """Cut the window where the card's errors began to rise, by Page's cumulative sum test.

    A label that is `lag` labels late tells of a spell that may be over, so it takes more to alarm.
    """
    scale.alarms = scale.alarms * _ALARMS_KEPT if scale.alarms > _FORGOTTEN else 0.0
    scale.n_judged = min(scale.n_judged + 1.0, _ERROR_MEMORY)
    if is_error or scale.cusum > 0.0:
        usual = min(max(scale.error_rate, 0.01), 0.6)
        raised = usual + 0.2 * math.sqrt(usual * (1.0 - usual))
        scale.cusum += math.log(raised / usual if is_error else (1.0 - raised) / (1.0 - usual))
    scale.error_rate += (is_error - scale.error_rate) / scale.n_judged
    if scale.cusum <= 0.0:
        scale.cusum, scale.cusum_since = 0.0, n_learned
    elif scale.cusum > scale.alarm_level * math.sqrt(1.0 + lag / _LAG_UNIT):
        scale.since, scale.mean_weight = scale.cusum_since, 1.0
        scale.cusum, scale.n_judged, scale.alarms = 0.0, 0.0, scale.alarms + 1.0
