"""The adaptive learner's short memory: scorecards evolved row by row at several time scales."""

from typing import Any, NamedTuple

import numpy as np

from evorules._common.arrays import Floats, Ints, copy_into
from evorules._learning.random import new_generator
from evorules._learning.schema import Schema
from evorules._learning.stream import (
    LEARN_FIRST,
    PREDICT_FIRST,
    UNLEARNED,
    Examples,
    Forecast,
    LearnerState,
    Recorder,
    StreamLearner,
    newest_equal,
)
from evorules._learning.weights import ClassWeight, stated_weight
from evorules._model.expressions import Rule
from evorules._model.model import Model, simplified_model, with_true_risks
from evorules._model.simplify import simplify
from evorules._rules import adaptive_design as design
from evorules._rules.decoding import JournalReader, decode_card
from evorules._rules.kernels import adaptive as kernels
from evorules._rules.kernels.bits import WORD
from evorules._rules.kernels.journal import LAST, Journal
from evorules._rules.kernels.mixtures import LOSSES

# Python, and with it Ctrl-C, gets a turn after this many steps.
_STEPS_AT_ONCE = 4096

_LONGER_CARDS = 3

# In labels. Updating more often while idle gave the long memory no better rules.
_IDLE_UPDATE_EVERY = 64


class ShortSettings(NamedTuple):
    method: str
    update_every: int
    max_comparisons: int
    class_weight: ClassWeight


class ShortMemory(StreamLearner):
    # Change this whenever the search's arrays or their meaning change. Checkpoints then regrow.
    search_name = "adaptive-2"

    def __init__(self, settings: ShortSettings, schema: Schema, seed: int) -> None:
        self._settings, self.schema = settings, schema
        self._arrays = design.allocate(0, 2, 1, settings.max_comparisons)
        self._arrays.generator[:] = new_generator(seed)
        state = self._arrays.state
        state["update_every"] = settings.update_every
        state["max_comparisons"] = settings.max_comparisons
        state["is_balanced"] = settings.class_weight == "balanced"
        # The arrays have room for so many columns, classes and words of rows, and know these kinds.
        self._shape, self._columns = (0, 0, 1), schema.columns
        self._no_journal = Journal.allocate(self._arrays.deck, 0)
        self._journal_reader = JournalReader(schema)
        self._one_row: _OneRow | None = None

    @property
    def version(self) -> int:
        return self._count("version")

    @property
    def n_learned(self) -> int:
        return self._count("n_learned")

    @property
    def n_classes(self) -> int:
        return self._count("n_classes")

    def _count(self, name: str) -> int:
        return int(self._arrays.state[name][0])

    @property
    def class_counts(self) -> Floats:
        """They fade over about 10,000 labels."""
        return self._arrays.classes["count"][: self.n_classes]

    @property
    def class_weights(self) -> Floats:
        """By class code, scaled as in `loss`."""
        return self._arrays.class_weights.astype(np.float64)

    @property
    def loss(self) -> float:
        """The model's weighted sum of Brier scores, which fades over a weight of 1,000."""
        return float(self._arrays.mixtures.statistics[LOSSES + 1, self._count("selected")])

    @property
    def n_since_change(self) -> int:
        """The labels since the longest card's window was last cut back."""
        return self.n_learned - int(self._arrays.scales["since"][-1])

    def newest(self, n_rows: int) -> Examples:
        """Up to so many of the newest rows, oldest first."""
        memory, n_stored = self._arrays.memory, self._count("n_stored")
        rows = slice(max(n_stored - n_rows, 0), n_stored)
        return Examples(
            memory.columns[:, rows].T.copy(),
            memory.labels[rows].astype(np.int64),
            memory.row_weights[rows].astype(np.float64),
        )

    def rules(self) -> list[Rule]:
        """Those of the longer cards, whether or not they are in the model."""
        deck, table = self._arrays.deck, self.schema.table(np.zeros((0, 0)))
        cards = range(len(design.SCALES))[-_LONGER_CARDS:]
        terms = (
            term
            for card in cards
            for term in decode_card(deck, card, deck.weights[card, 1:], table)
        )
        return [rule for term in terms if isinstance(rule := simplify(term.expression), Rule)]

    def set_idle(self, is_idle: bool) -> None:
        """While it is not asked for answers, it only has to come up with rules now and then."""
        every = self._settings.update_every
        self._arrays.state["update_every"] = max(every, _IDLE_UPDATE_EVERY) if is_idle else every

    def n_cached_scores(self) -> int:
        """When the row was scored, and each card's score for each class."""
        return 1 + max(len(self.schema.classes), 1) * len(design.SCALES)

    def process(
        self,
        examples: Examples,
        steps: Ints,
        forecast: Forecast,
        recorder: Recorder | None = None,
        version_offset: int = 0,
    ) -> None:
        """The `recorder` knows each version by its number plus the `version_offset`."""
        self._make_room(len(steps))
        arrays, (answers, probabilities, cached) = self._arrays, forecast
        for first in range(0, len(steps), _STEPS_AT_ONCE):
            part, journal = steps[first : first + _STEPS_AT_ONCE], self._no_journal
            if recorder:
                journal = Journal.allocate(arrays.deck, int(np.count_nonzero(part >= 0)))
                journal.counts[LAST] = recorder.last - version_offset
            kernels.process(arrays, *examples, part, cached, answers, probabilities, journal)
            if recorder:
                for cards in self._journal_reader.scorecards(journal, version_offset):
                    recorder.add_scorecards(cards)

    def unlearn(self, row: Floats, label: int) -> None:
        memory, stored = self._arrays.memory, slice(self._count("n_stored"))
        weights, counts = memory.row_weights[stored], self._arrays.classes["count"]
        is_candidate = (memory.labels[stored] == label) & (weights > 2 * UNLEARNED)
        weights[place := newest_equal(memory.columns.T, is_candidate, row)] = UNLEARNED
        counts[label] = max(0.0, counts[label] - len(place))

    def predict_row(self, row: Floats) -> tuple[int, list[float], bytes]:
        return self._for_one_row().predict(row)

    def learn_row(self, row: Floats, label: int, weight: float, cached_scores: bytes) -> None:
        self._for_one_row().learn(row, label, weight, cached_scores)

    def _for_one_row(self) -> "_OneRow":
        schema, (_, n_classes, n_words) = self.schema, self._shape
        is_grown = n_words == design.MOST_WORDS and n_classes == len(schema.classes)
        if not (is_grown and schema.columns is self._columns):
            self._make_room(1)
        if self._one_row is None:
            self._one_row = _OneRow(self._arrays, self.empty_forecast(1), self._no_journal)
        return self._one_row

    def _make_room(self, n_new_rows: int) -> None:
        """Grow the arrays to hold the stream's columns and classes, and its rows up to a limit."""
        schema, old, n_words = self.schema, self._arrays, self._shape[2]
        while (
            n_words < design.MOST_WORDS and n_words * WORD <= self._count("n_stored") + n_new_rows
        ):
            n_words = min(4 * n_words, design.MOST_WORDS)
        shape = (len(schema.names), len(schema.classes), n_words)
        if shape != self._shape:
            n_columns, n_classes, _ = self._shape = shape
            new = design.allocate(
                n_columns, max(n_classes, 2), n_words, self._settings.max_comparisons
            )
            old_arrays = design.search_arrays(old)
            for name, array in design.search_arrays(new).items():
                copy_into(array, old_arrays[name])
            design.forget_bits(new)
            copy_into(new.memory.columns, old.memory.columns)
            copy_into(new.memory.labels, old.memory.labels)
            copy_into(new.memory.row_weights, old.memory.row_weights)
            new.memory.by_name[:] = schema.columns_by_name()
            new.classes["rank"][schema.ascending(n_classes)] = range(n_classes)
            weight = self._settings.class_weight
            new.classes["cost"][:n_classes] = [stated_weight(weight, c) for c in schema.classes]
            self._arrays, self._one_row = new, None
        self._arrays.memory.is_categorical[:], self._columns = schema.is_categorical, schema.columns

    def category_codes(self) -> list[Floats]:
        in_window = self.schema.category_codes(self._arrays.memory.columns.T)
        return [in_window, self._arrays.deck.comparisons["value"]]

    def model(self) -> Model | None:
        if not self.version:
            return None
        schema, deck = self.schema, self._arrays.deck
        order = schema.ascending(self._count("n_published"))
        points, table = self._arrays.points[:, :, order], schema.table(np.zeros((0, 0)))
        weighted = simplified_model(
            method=self._settings.method,
            names=schema.names,
            is_categorical=schema.is_categorical,
            classes=[schema.classes[code] for code in order],
            start=points[:, 0].sum(axis=0).tolist(),
            terms=[
                term
                for card in np.flatnonzero(points[:, 1:].any(axis=(1, 2))).tolist()
                for term in decode_card(deck, card, points[card, 1:], table)
            ],
            log_odds_per_point=kernels.LOG_ODDS_PER_POINT,
        )
        log_weights = self._arrays.decision_points[order] * kernels.LOG_ODDS_PER_POINT
        return with_true_risks(weighted, np.exp(log_weights)) if log_weights.any() else weighted

    def state(self) -> LearnerState:
        self._make_room(0)
        design.forget_bits(self._arrays)  # so that equal learners have equal states
        return LearnerState(
            kept={name: self._count(name) for name in ("n_learned", "n_classes", "version")},
            window=self.newest(self._count("n_stored"))._asdict(),
            search_name=self.search_name,
            search={
                name: (array.view(np.uint8) if array.dtype.names else array).copy()
                for name, array in design.search_arrays(self._arrays).items()
            },
        )

    def restore(self, state: LearnerState) -> None:
        self._make_room(len(state.window["labels"]))
        memory, window = self._arrays.memory, state.window
        copy_into(memory.columns, window["values"].T)
        copy_into(memory.labels, window["labels"])
        copy_into(memory.row_weights, window["weights"])
        for name, array in design.search_arrays(self._arrays).items():
            copy_into(array, state.search[name].view(array.dtype))
        design.forget_bits(self._arrays)

    def regrow(self, state: LearnerState) -> None:
        values, labels, weights = (state.window[name] for name in Examples._fields)
        self._arrays.state["n_classes"] = state.kept["n_classes"]
        examples = Examples(np.require(values, np.float64, ["C", "W"]), labels, weights)
        self.process(examples, ~np.arange(len(labels)), self.empty_forecast(len(labels)))
        self._arrays.state["version"] = state.kept["version"] + 1 if len(labels) else 0


class _OneRow:
    """The kernel on one row at a time, where setting up a call costs more than the row."""

    def __init__(self, arrays: kernels.Learner, forecast: Forecast, journal: Journal) -> None:
        self._arrays, self._label, self._weight = arrays, np.zeros(1, np.int64), np.ones(1)
        self._answers, self._probabilities, cached = forecast
        self._cached, self._no_scores = cached.data.cast("B"), cached.tobytes()
        outputs = cached, self._answers, self._probabilities, journal
        self._predicting = self._label, self._weight, PREDICT_FIRST, *outputs
        self._learning = self._label, self._weight, LEARN_FIRST, *outputs
        self._process = _compiled_for(arrays, np.zeros((1, 1)), *self._learning)

    def predict(self, row: Floats) -> tuple[int, list[float], bytes]:
        self._cached[:] = self._no_scores
        self._process(self._arrays, row, *self._predicting)
        return self._answers.item(0), self._probabilities.tolist()[0], self._cached.tobytes()

    def learn(self, row: Floats, label: int, weight: float, cached: bytes) -> None:
        self._label[0], self._weight[0] = label, weight
        self._cached[:] = cached + self._no_scores[len(cached) :]
        self._process(self._arrays, row, *self._learning)


def _compiled_for(*arguments: object) -> Any:
    """The kernel without Numba's check of the type of each of its arrays on every call."""
    process: Any = kernels.process
    if not hasattr(process, "compile"):  # NUMBA_DISABLE_JIT
        return process
    compiled = process.compile(tuple(map(process.typeof_pyval, arguments)))
    # river measures a model by following its references, but not into a Python function. Those of
    # the compiled one lead into the whole compiler.
    return lambda *values: compiled(*values)
