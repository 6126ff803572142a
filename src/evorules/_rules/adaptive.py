"""Our default for streams: scorecards evolved at several time scales, under a metagene."""

from dataclasses import dataclass

import numpy as np

from evorules._common.arrays import Floats, Floats32, Ints, copy_into
from evorules._common.checks import check_integer
from evorules._data.table import NO_LABEL, Label, Labels, Table
from evorules._learning.random import new_generator
from evorules._learning.schema import Schema
from evorules._learning.stream import Forecast, LearnerState, Rhythm
from evorules._learning.weights import ClassWeight, check_class_weight, stated_weight
from evorules._model.model import Model, simplified_model
from evorules._rules import adaptive_design as design
from evorules._rules.adaptive_row import OneRow
from evorules._rules.decoding import decode_card
from evorules._rules.kernels import adaptive as kernels
from evorules._rules.kernels.bits import WORD

# Change this whenever the search's arrays or their meaning change. Older checkpoints then regrow.
SEARCH_NAME = "adaptive-2"

# Python, and with it Ctrl-C, gets a turn after this many steps.
_STEPS_AT_ONCE = 4096


@dataclass(frozen=True, kw_only=True)
class Adaptive:
    update_every: int = 1
    max_comparisons: int = 60
    class_weight: ClassWeight = None

    def __post_init__(self) -> None:
        check_integer("update_every", self.update_every, 1, 10**9)
        check_integer("max_comparisons", self.max_comparisons, 1, 10**9)
        check_class_weight(self.class_weight)

    def rhythm(self) -> Rhythm:
        return Rhythm(1, self.update_every, haste=self.update_every)

    def start(self, seed: int = 0, jobs: int = 1) -> "AdaptiveLearner":
        """A row's work takes microseconds, too little to share, so `jobs` changes nothing."""
        return AdaptiveLearner(self, seed)


class AdaptiveLearner:
    mean_chunk_accuracy = None

    def __init__(self, settings: Adaptive, seed: int) -> None:
        self._settings, self._schema = settings, Schema()
        self._arrays = design.allocate(0, 2, 1, settings.max_comparisons)
        self._arrays.generator[:] = new_generator(seed)
        state = self._arrays.state
        state["update_every"] = settings.update_every
        state["max_comparisons"] = settings.max_comparisons
        state["is_balanced"] = settings.class_weight == "balanced"
        self._shape = (0, 0, 1)
        self._one_row: OneRow | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self._schema.names

    @property
    def classes(self) -> list[Label]:
        return self._schema.classes

    @property
    def version(self) -> int:
        return self._count("version")

    def _count(self, name: str) -> int:
        return int(self._arrays.state[name][0])

    def play(
        self, table: Table, labels: Labels, steps: Ints, evidence: Floats32 | None = None
    ) -> Forecast:
        rows, codes = self._schema.rows(table), self._schema.codes(labels, steps)
        forecast = self._play(rows, codes, steps, evidence)
        if self._schema.has_many_categories():
            self._forget_categories()
        return forecast

    def predict_row(self, table: Table) -> tuple[int, list[float]]:
        """What `play` says of a table of one row: its class, and each class's probability."""
        row, player = self._admit_row(table)
        return player.predict(row)

    def learn_row(self, table: Table, code: int) -> None:
        """Learn a table of one row whose class is `classes[code]`."""
        row, player = self._admit_row(table)
        player.learn(row, code)

    def _admit_row(self, table: Table) -> tuple[Floats, OneRow]:
        if self._schema.has_many_categories():
            self._forget_categories()
        row = self._schema.rows(table)
        self._make_room(1)
        if self._one_row is None or self._one_row.arrays is not self._arrays:
            self._one_row = OneRow(self._arrays, len(self.classes))
        return row, self._one_row

    def _play(self, rows: Floats, codes: Ints, steps: Ints, earlier: Floats32 | None) -> Forecast:
        self._make_room(len(rows))
        n_classes = len(self.classes)
        evidence = design.no_evidence(len(rows), n_classes)
        if earlier is not None:
            copy_into(evidence, earlier[:, : evidence.shape[1]])
        facts, probabilities = np.zeros((3, len(rows)), np.int64), np.zeros((len(rows), n_classes))
        facts[kernels.LABEL] = NO_LABEL
        weights = np.ones(len(rows))
        for first in range(0, len(steps), _STEPS_AT_ONCE):
            some_steps = steps[first : first + _STEPS_AT_ONCE]
            kernels.process(
                self._arrays, rows, codes, weights, some_steps, evidence, facts, probabilities
            )
        label, version, size = facts
        return Forecast(label, probabilities, version, size, evidence)

    def _make_room(self, n_new_rows: int) -> None:
        """Grow the arrays to hold the stream's columns and classes, and its rows up to a limit."""
        schema, old, n_words = self._schema, self._arrays, self._shape[2]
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
            copy_into(new.memory.columns, old.memory.columns)
            copy_into(new.memory.labels, old.memory.labels)
            copy_into(new.memory.row_weights, old.memory.row_weights)
            new.memory.by_name[:] = schema.columns_by_name()
            new.classes["rank"][schema.ascending(n_classes)] = range(n_classes)
            weight = self._settings.class_weight
            new.classes["cost"][:n_classes] = [stated_weight(weight, c) for c in schema.classes]
            self._arrays = new
        self._arrays.memory.is_categorical[:] = schema.is_categorical

    def _forget_categories(self) -> None:
        in_window = self._arrays.memory.columns[self._schema.is_categorical]
        self._schema.keep_categories(in_window, self._arrays.deck.comparisons["value"])

    def model(self) -> Model | None:
        if not self.version:
            return None
        schema, deck = self._schema, self._arrays.deck
        order = schema.ascending(self._count("n_published"))
        points, table = self._arrays.points[:, :, order], schema.table(np.zeros((0, 0)))
        return simplified_model(
            method="adaptive",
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

    early_model = model

    def state(self) -> LearnerState:
        self._forget_categories()
        memory, n_stored = self._arrays.memory, self._count("n_stored")
        counts = {name: self._count(name) for name in ("n_learned", "version")}
        return LearnerState(
            kept=self._schema.state() | counts,
            window={
                "values": memory.columns[:, :n_stored].T.copy(),
                "labels": memory.labels[:n_stored].astype(np.int64),
            },
            search_name=SEARCH_NAME,
            search={
                name: (array.view(np.uint8) if array.dtype.names else array).copy()
                for name, array in design.search_arrays(self._arrays).items()
            },
        )

    def restore(self, state: LearnerState) -> None:
        self._schema.restore(state.kept)
        values, labels = state.window["values"], state.window["labels"]
        if state.search_name != SEARCH_NAME:
            self._regrow(values, labels, state.kept["version"])
            return
        self._make_room((state.search["bits"].shape[2] - 1) * WORD)
        copy_into(self._arrays.memory.columns, values.T)
        copy_into(self._arrays.memory.labels, labels)
        search = {"weight_sums": np.zeros(2), **state.search}
        for name, array in design.search_arrays(self._arrays).items():
            copy_into(array, search[name].view(array.dtype))

    def _regrow(self, values: Floats, labels: Ints, version: int) -> None:
        """Learn the window again, and carry on numbering the models from `version`."""
        self._arrays.state["n_classes"] = len(self.classes)
        self._play(
            np.require(values, np.float64, ["C", "W"]), labels, ~np.arange(len(labels)), None
        )
        self._arrays.state["version"] = version + 1 if len(labels) else 0
