"""Our default for ordinary tables: a scorecard of evolved rules, within a limit of comparisons."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import methodcaller

import numpy as np

from evorules._common.arrays import Floats, Ints, Words, enlarged
from evorules._common.checks import check_integer
from evorules._learning.batch import Fitted, Training
from evorules._learning.candidates import on_candidates
from evorules._learning.random import new_generator
from evorules._learning.threads import map_on_threads
from evorules._learning.weights import ClassWeight, check_class_weight, effective_rows, row_weights
from evorules._model.model import Model, simplified_model
from evorules._model.scorecard import as_scorecard
from evorules._rules.decoding import decode_card
from evorules._rules.kernels.bits import WORD
from evorules._rules.kernels.cards import LOG_ODDS_PER_POINT, STATUS, Deck, Workspace
from evorules._rules.kernels.comparisons import Rows, padded_columns
from evorules._rules.kernels.logistic import Targets
from evorules._rules.kernels.scorecard import Window, refine_for

MOST_COMPARISONS = 1000

# A scorecard has so few numbers to fit that more rows than these would not change it.
_MOST_ROWS = 100_000

_N_CARDS = 4
_STAGES, _COOLING_STAGES = 12, 8
_ROUNDS_PER_COMPARISON = 4
_CELLS_AT_ONCE = 4_000_000

# The log-likelihood that a comparison must add: a base, and so much more per root of the rows.
_BASE_PENALTY, _PENALTY_GROWTH = 1.6, 0.03
_FIRST_PENALTY_PER_ROW = 0.01

# `STATUS` in the kernels explains these.
_SEARCH = {
    "population": 16,
    "proposals": 12,
    "generations": 4,
    "ridge": 3.0,
    "pair_cost": 1.8,
    "oblique_rate": 0.3,
    "new_rate": 0.3,
}


@dataclass(frozen=True, kw_only=True)
class Rules:
    max_comparisons: int = 15
    class_weight: ClassWeight = None

    def __post_init__(self) -> None:
        check_integer("max_comparisons", self.max_comparisons, 1, MOST_COMPARISONS)
        check_class_weight(self.class_weight)

    @on_candidates
    def fit(self, training: Training) -> Fitted:
        """Evolve several cards apart, and keep the one with the least penalised loss."""
        window = _window(training, row_weights(training, self.class_weight))
        searches = [
            _Search(self.max_comparisons, window, new_generator(training.seed, index))
            for index in range(_N_CARDS)
        ]
        for penalty, n_rounds in _schedule(self.max_comparisons, window):
            refine = methodcaller("refine", penalty, n_rounds)
            losses = map_on_threads(refine, searches, training.jobs)
            if training.out_of_time():
                break
        return Fitted(_model(searches[np.argmin(losses)].deck, training))


class _Search:
    """One card's evolution."""

    def __init__(self, limit: int, window: Window, generator: Words) -> None:
        status = np.zeros(1, STATUS)
        status["max_rules"] = status["max_comparisons"] = limit
        for name, value in _SEARCH.items():
            status[name] = value
        status["n_terminals"] = limit + status["proposals"] * status["generations"]
        self.deck = Deck.allocate(status, max(window.targets.n_classes, 2), window.last)
        self._window, self._generator, self._work = window, generator, Workspace.allocate(self.deck)

    def refine(self, penalty: float, n_rounds: int) -> float:
        """The penalised loss after so many more rounds."""
        self.deck.status["penalty"] = penalty
        return refine_for(self._generator, self.deck, self._window, self._work, n_rounds)


def _schedule(limit: int, window: Window) -> Iterator[tuple[float, int]]:
    """The penalty and the rounds of each piece, which is short enough for Ctrl-C and `max_time`.

    The penalty starts high and falls, so that the strongest rules get the room.
    """
    n_rows = window.targets.weights.sum()
    final = _BASE_PENALTY + _PENALTY_GROWTH * np.sqrt(n_rows)
    first = max(_FIRST_PENALTY_PER_ROW * n_rows, final)
    n_rounds = _ROUNDS_PER_COMPARISON * max(limit, 5)
    at_once = max(_CELLS_AT_ONCE // (window.rows.end * window.targets.n_classes), 1)
    for stage in range(_STAGES):
        penalty = final * (first / final) ** max(1 - stage / _COOLING_STAGES, 0)
        for done in range(0, n_rounds, at_once):
            yield penalty, min(at_once, n_rounds - done)


def _window(training: Training, weights: Floats) -> Window:
    table, codes = training.table, training.labels.codes
    if len(table) > _MOST_ROWS:
        rows, weights = _thin_out(codes, weights, np.random.default_rng(training.seed))
        table, codes = table.take(rows), codes[rows]
    # A few heavy rows are a small sample, so the weights add up to the effective number of rows.
    weights = weights * (effective_rows(weights) / weights.sum())
    columns = padded_columns(table.values)
    padded = columns.shape[1:]
    targets = Targets(
        enlarged(codes.astype(np.int32), padded),
        enlarged(weights.astype(np.float32), padded),
        len(training.labels.classes),
    )
    rows_to_fit = Rows(columns, np.arange(len(columns)), table.is_categorical, 0, len(table))
    return Window(rows_to_fit, 0, padded[0] // WORD, targets)


def _thin_out(codes: Ints, weights: Floats, random: np.random.Generator) -> tuple[Ints, Floats]:
    """A weighted sample of the rows in which rare classes stay whole."""
    counts = np.bincount(codes)
    chances = np.minimum(_MOST_ROWS / np.count_nonzero(counts) / np.maximum(counts, 1), 1)[codes]
    rows = np.flatnonzero(random.random(len(codes)) < chances)
    return rows, weights[rows] / chances[rows]


def _model(deck: Deck, training: Training) -> Model:
    table, labels = training.table, training.labels
    points = np.rint(deck.weights[0, :, : len(labels.classes)] / LOG_ODDS_PER_POINT)
    model = simplified_model(
        method="rule",
        names=table.names,
        is_categorical=table.is_categorical,
        classes=labels.classes,
        start=points[0].tolist(),
        terms=decode_card(deck, 0, points[1:], table),
        log_odds_per_point=LOG_ODDS_PER_POINT,
    )
    return as_scorecard(model, table, labels)
