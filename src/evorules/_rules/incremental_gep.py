"""Inc-GEP1, Inc-GEP2 and Inc-GEP3: Algorithm 3 of Jędrzejowicz and Jędrzejowicz (2018)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evorules._common.arrays import Floats, Floats32, Ints, copy_into, enlarged
from evorules._common.checks import check_choice, check_integer, check_number
from evorules._common.errors import InputError
from evorules._data.table import NO_LABEL, Label, Labels, Table
from evorules._learning.schema import Schema
from evorules._learning.stream import Forecast, LearnerState, Rhythm
from evorules._learning.weights import ClassWeight, check_class_weight, class_weights
from evorules._model.expressions import Rule
from evorules._model.files import to_dict
from evorules._model.model import Model, from_dict, simplified_model
from evorules._rules.chunk_training import ChunkTraining, combine
from evorules._rules.gep import Evolved, Sample
from evorules._rules.retraining import Detector, Retraining

VARIANTS = ("inc-gep1", "inc-gep2", "inc-gep3")

# However long its chunks, this learner is too slow for rarer looks at its model to save much.
_MOST_HASTE = 16


@dataclass(frozen=True, kw_only=True)
class IncrementalGEP(ChunkTraining):
    detector: Detector | None = None
    class_weight: ClassWeight = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("variant", self.variant, VARIANTS)
        check_integer("chunk_size", self.chunk_size, 1, 10_000_000)
        check_integer("base_rules", self.base_rules, 1, 10_000)
        if self.attributes is not None:
            check_integer("attributes", self.attributes, 1)
        check_number("base_rows, a percentage,", self.base_rows, 1, 100)
        check_number("meta_rows, a percentage,", self.meta_rows, 1, 100)
        check_class_weight(self.class_weight)
        if self.detector is not None and not hasattr(self.detector, "drift_detected"):
            raise InputError(f"detector must be a river drift detector, not {self.detector!r}")
        if self.detector is not None and self.variant == "inc-gep1":
            raise InputError("inc-gep1 retrains after every chunk; a detector needs inc-gep2 or 3")

    def rhythm(self) -> Rhythm:
        haste = min(math.isqrt(self.chunk_size), _MOST_HASTE)
        return Rhythm(2 * self.chunk_size, self.chunk_size, haste)

    def start(self, seed: int = 0, jobs: int = 1) -> "IncrementalLearner":
        return IncrementalLearner(self, seed, jobs)


class IncrementalLearner:
    """Keeps the newest two chunks. It has no model until it has learned the first two."""

    def __init__(self, settings: IncrementalGEP, seed: int, jobs: int) -> None:
        self._settings, self._seed, self._jobs = settings, seed, jobs
        self._schema = Schema()
        self._retraining = Retraining(settings.variant, settings.detector)
        self._values, self._codes = np.zeros((0, 0)), np.zeros(0, np.int64)
        self._errors = np.zeros(0, bool)
        self._n_learned = self._n_stored = self._n_classes = self.version = 0
        self._model: Model | None = None
        self._runs: dict[Label, list[Evolved]] = {}

    @property
    def names(self) -> tuple[str, ...]:
        return self._schema.names

    @property
    def classes(self) -> list[Label]:
        return self._schema.classes

    @property
    def mean_chunk_accuracy(self) -> float | None:
        """The paper's score: the mean accuracy of the whole chunks after the first two."""
        return self._retraining.mean_accuracy

    @property
    def history(self) -> list[dict[str, Any]]:
        """Each generation of the latest training. The metagene comes after its base genes."""
        return [
            {"label": label, "run": run, "generation": generation}
            | dict(zip(("best_fitness", "mean_fitness", "mean_size"), figures, strict=True))
            for label, runs in self._runs.items()
            for run, evolved in enumerate(runs)
            for generation, figures in enumerate(evolved.history.tolist(), start=1)
        ]

    @property
    def population(self) -> list[Rule]:
        """The last generation of the latest metagenes."""
        metagenes = [runs[-1] for runs in self._runs.values()]
        return [run.rule(index) for run in metagenes for index in range(len(run.genes))]

    def model(self) -> Model | None:
        return self._model

    def early_model(self) -> Model | None:
        """The model or, before there are two chunks, one made from the rows that there are."""
        if self._model is not None or not self._n_stored:
            return self._model
        return self._train(slice(self._n_stored), slice(self._n_stored))

    def play(
        self, table: Table, labels: Labels, steps: Ints, evidence: Floats32 | None = None
    ) -> Forecast:
        """A row's evidence is the code of the class that was predicted for it."""
        rows, codes = self._schema.rows(table), self._schema.codes(labels, steps)
        forecast = Forecast(
            labels=np.full(len(rows), NO_LABEL),
            probabilities=np.zeros((len(rows), len(self.classes))),
            versions=np.zeros(len(rows), np.int64),
            n_comparisons=np.zeros(len(rows), np.int64),
            evidence=np.full((len(rows), 1), np.nan, np.float32),
        )
        if evidence is not None:
            copy_into(forecast.evidence, evidence[:, :1])
        chunk_size = self._settings.chunk_size
        chunk_ends = np.flatnonzero(steps < 0)[-(self._n_learned + 1) % chunk_size :: chunk_size]
        for part in np.split(steps, chunk_ends + 1):
            self._predict(rows, part[part >= 0], forecast)
            if len(learned := ~part[part < 0]):
                self._learn(rows[learned], codes[learned], forecast.evidence[learned, 0])
                self._end_chunk()
        if self._schema.has_many_categories():
            self._forget_categories()
        return forecast

    def _predict(self, rows: Floats, asked: Ints, forecast: Forecast) -> None:
        if self._model is None or not len(asked):
            return
        codes, probabilities = self._ask(self._model, rows[asked])
        forecast.labels[asked] = forecast.evidence[asked, 0] = codes[probabilities.argmax(axis=1)]
        forecast.probabilities[np.ix_(asked, codes)] = probabilities
        forecast.versions[asked] = self.version
        forecast.n_comparisons[asked] = self._model.n_comparisons

    def _ask(self, model: Model, rows: Floats) -> tuple[Ints, Floats]:
        """The codes of the model's classes, and its probabilities for them."""
        codes = np.array([self.classes.index(label) for label in model.classes])
        return codes, model.predict_proba(self._schema.table(rows))

    def _learn(self, rows: Floats, codes: Ints, predicted: Floats32) -> None:
        """Take in rows that go no further than the end of a chunk."""
        if self._model is not None and (unasked := np.isnan(predicted)).any():
            known, probabilities = self._ask(self._model, rows[unasked])
            predicted[unasked] = known[probabilities.argmax(axis=1)]
        self._store(rows, codes, predicted != codes)

    def _end_chunk(self) -> None:
        """Train if a chunk is complete and it is due."""
        size = self._settings.chunk_size
        if self._n_stored < 2 * size:
            return
        older, newer = slice(size), slice(size, 2 * size)
        weights = self._class_weights(newer)[self._codes[newer]]
        try:
            if self._model is None or self._retraining.is_due_after(self._errors[newer], weights):
                self._model = self._train(older, newer)
                self.version += 1
        finally:  # after Ctrl-C the stream can go on, with the model as it was
            for array in (self._values, self._codes, self._errors):
                array[older] = array[newer]
            self._n_stored = size

    def _store(self, rows: Floats, codes: Ints, is_error: np.ndarray) -> None:
        new = slice(self._n_stored, self._n_stored + len(rows))
        if new.stop > len(self._values) or rows.shape[1] > self._values.shape[1]:
            room = min(2 * max(new.stop, len(self._values)), 2 * self._settings.chunk_size)
            self._values = enlarged(self._values, (room, rows.shape[1]), np.nan)
            self._codes, self._errors = (enlarged(a, (room,)) for a in (self._codes, self._errors))
        self._values[new], self._codes[new], self._errors[new] = rows, codes, is_error
        self._n_stored, self._n_learned = new.stop, self._n_learned + len(rows)
        self._n_classes = max(self._n_classes, int(codes.max(initial=-1)) + 1)

    def _class_weights(self, rows: slice) -> Floats:
        labels = Labels(self._codes[rows], tuple(self.classes[: self._n_classes]))
        return class_weights(labels, self._settings.class_weight)

    def _usable_table(self) -> Table:
        """The stored rows, with the columns that have a value, in order of name."""
        values, columns = self._values[: self._n_stored], self._schema.columns_by_name()
        table = self._schema.table(values).select(columns[columns < values.shape[1]])
        is_empty = np.isnan(table.values).all(axis=0)
        return table.select(np.flatnonzero(~is_empty)) if is_empty.any() else table

    def _sample(self, table: Table, rows: slice, code: int) -> Sample:
        """One class against the rest."""
        is_positive = self._codes[rows] == code
        weights = self._class_weights(rows)
        rest = weights[self._codes[rows][~is_positive]]
        pair = (float(weights[code]), float(rest.mean()) if len(rest) else 1.0)
        return Sample(table.take(rows), is_positive, pair)

    def _train(self, older: slice, newer: slice) -> Model:
        order, table = self._schema.ascending(self._n_classes), self._usable_table()
        codes = order if len(order) > 2 else order[1:]
        rules = [
            self._settings.train(
                self._sample(table, older, code),
                self._sample(table, newer, code),
                (self._seed, self._n_learned, code),
                self._jobs,
            )
            for code in codes
        ]
        self._runs = {self.classes[c]: v.runs for c, v in zip(codes, rules, strict=True) if v.runs}
        commonest = np.bincount(self._codes[newer], minlength=len(order))[order].argmax()
        start, terms, log_odds_per_point = combine(rules, int(commonest))
        return simplified_model(
            method=self._settings.variant,
            names=self._schema.names,
            is_categorical=self._schema.is_categorical,
            classes=[self.classes[code] for code in order],
            start=start,
            terms=terms,
            log_odds_per_point=log_odds_per_point,
        )

    def _forget_categories(self) -> None:
        is_categorical = self._schema.is_categorical[: self._values.shape[1]]
        self._schema.keep_categories(self._values[: self._n_stored, is_categorical])

    def state(self) -> LearnerState:
        self._forget_categories()
        chunks, told = self._retraining.state()
        stored = {"values": self._values, "labels": self._codes, "errors": self._errors}
        return LearnerState(
            kept=self._schema.state()
            | {"n_learned": self._n_learned, "version": self.version, "chunks": chunks}
            | {"model": self._model and to_dict(self._model)},
            window={name: array[: self._n_stored].copy() for name, array in stored.items()}
            | {"told_to_detector": told},
            search_name="none",
            search={},
        )

    def restore(self, state: LearnerState) -> None:
        kept, window = state.kept, state.window
        self._schema.restore(kept)
        self._store(window["values"], window["labels"], window["errors"])
        self._retraining.restore(kept["chunks"], window["told_to_detector"])
        self._n_learned, self.version = kept["n_learned"], kept["version"]
        self._n_classes = len(self.classes)
        self._model = kept["model"] and from_dict(kept["model"])
