"""The loop of test-then-train, over blocks of any size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from evorules._common.arrays import Floats, Ints, in_order_of_arrival
from evorules._common.errors import InputError
from evorules._data.table import MAX_CLASSES, NO_LABEL, Label, Labels, Table
from evorules._learning.stopwatch import wall_clock
from evorules._learning.stream import Forecast, StreamLearner, StreamSettings
from evorules._model.model import Model
from evorules._stream.changes import Change, ChangeWatcher
from evorules._stream.recording import Recorder
from evorules._stream.schedules import ById, Delay, Plan, Records
from evorules._stream.scores import Baselines, Scores, Tally
from evorules._stream.timeline import Curves, Period, Timeline
from evorules._stream.waiting import (
    LABEL,
    MAJORITY,
    MODEL,
    N_NOTES,
    NO_CHANGE,
    ROW,
    NotedRows,
    WaitingRows,
    rows_of,
)

_MOST_OFTEN_LOOKED_AT = 250
_LEAST_OFTEN_LOOKED_AT = 8000


@dataclass
class RunState:
    """All that a run knows beside its learner. `classes` are in the order of their first rows."""

    delay: Delay = field(default_factory=Delay)
    by_id: ById | None = None
    rows: int = 0
    labels_learned: int = 0
    learn_seconds: float = 0.0
    classes: list[Label] = field(default_factory=list)
    waiting: WaitingRows = field(default_factory=WaitingRows)
    baselines: Baselines = field(default_factory=Baselines)
    tally: Tally = field(default_factory=Tally)
    watcher: ChangeWatcher = field(default_factory=ChangeWatcher)
    timeline: Timeline = field(default_factory=Timeline)


@dataclass(frozen=True)
class Answers:
    """What was said of each record: `NO_LABEL` and NaN where nothing was."""

    labels: Labels
    confidences: Floats
    versions: Ints


@dataclass(frozen=True)
class StreamResult(Scores):
    """`mean_chunk_accuracy` is the 2018 paper's measure, and NaN for a method without chunks.

    `model_changes` counts every new version of the model, `concept_changes` only the real changes,
    the latest of which are in `changes` and divide the `periods`. `confusion` follows `classes`.
    """

    rows: int
    classes: tuple[Label, ...]
    confusion: Ints
    mean_chunk_accuracy: float
    model_changes: int
    concept_changes: int
    learn_seconds: float
    model: Model | None
    curves: Curves
    changes: Sequence[Change]
    periods: Sequence[Period]


def run_stream(
    settings: StreamSettings,
    table: Table,
    labels: Labels,
    *,
    seed: int = 0,
    jobs: int = 1,
    delay: int = 0,
) -> StreamResult:
    """Test-then-train on a whole table, with each label `delay` rows late."""
    run = StreamRun(settings, settings.start(seed, jobs), RunState(Delay(delay)))
    run.feed(table, labels)
    return run.finish()


class StreamRun:
    """Feeds a learner and keeps the score. How the stream is cut into blocks changes nothing.

    At fixed row numbers it looks for a change of concept and calls `on_look` with what it found.
    If `on_version` is set, it gets each version that predicts, at a cost in speed.
    """

    def __init__(self, settings: StreamSettings, learner: StreamLearner, state: RunState) -> None:
        self.learner = learner
        self.state = state
        self.on_look: Callable[[Change | None], None] = lambda change: None
        self.on_version: Callable[[int, Model], None] | None = None
        self._rhythm = settings.rhythm()
        self._rows_between_looks = _rows_between_looks(self._rhythm.haste)
        self._code_of = {label: code for code, label in enumerate(state.classes)}

    @property
    def rows_until_look(self) -> int:
        return self._rows_between_looks - self.state.rows % self._rows_between_looks

    def feed(self, table: Table, labels: Labels, ids: Sequence[str] = ()) -> Answers:
        codes = self._encode(labels)
        predicted = np.full(len(table), NO_LABEL)
        confidences = np.full(len(table), np.nan)
        versions = np.zeros(len(table), np.int64)
        start = 0
        while start < len(table):
            piece = slice(start, start + self.rows_until_look)
            records = Records(rows_of(table, piece), codes[piece], ids[piece])
            plan = (self.state.by_id or self.state.delay).plan(records, self.state.rows)
            predicted[piece], confidences[piece], versions[piece] = self._carry_out(plan, records)
            if self.state.rows % self._rows_between_looks == 0:
                self._look()
            start = piece.stop
        return Answers(Labels(predicted, tuple(self.state.classes)), confidences, versions)

    def finish(self) -> StreamResult:
        """Let the delayed labels arrive, and sum up. The run cannot go on after this."""
        plan = self.state.delay.plan_end(self.state.rows)
        if len(plan.steps):
            nothing = Table((), np.zeros((0, 0)), np.zeros(0, bool))
            self._carry_out(plan, Records(nothing, np.zeros(0, np.int64)))
        return self.result()

    def result(self) -> StreamResult:
        state, model = self.state, self.learner.model()
        over_chunks = self.learner.mean_chunk_accuracy
        return StreamResult(
            **asdict(state.tally.scores()),
            rows=state.rows,
            classes=tuple(state.classes[: len(state.tally.confusion)]),
            confusion=state.tally.confusion,
            mean_chunk_accuracy=math.nan if over_chunks is None else over_chunks,
            model_changes=max(0, self.learner.version - 1),
            concept_changes=state.timeline.n_changes,
            learn_seconds=state.learn_seconds,
            model=model,
            curves=state.timeline.curves(),
            changes=list(state.timeline.changes),
            periods=state.timeline.periods(state.rows, model) if model else [],
        )

    def _carry_out(self, plan: Plan, records: Records) -> tuple[Ints, Floats, Ints]:
        """Predict, learn and score as planned; give the records' classes, confidences, versions."""
        state, n_new = self.state, len(records.labels)
        notes = np.full((n_new, N_NOTES), NO_LABEL, order="F")
        notes[:, ROW], notes[:, LABEL] = state.rows + 1 + np.arange(n_new), records.labels
        rows = state.waiting.append_to(records.table, notes, plan.fetched)
        rows.notes[plan.labelled, LABEL] = plan.labels
        steps = plan.steps
        if (is_unlabelled := rows.notes[:, LABEL] == NO_LABEL).any():
            steps = steps[(steps >= 0) | ~is_unlabelled[~steps]]

        forecast = self._play(rows, steps)
        at_asking, at_learning = np.flatnonzero(steps >= 0), np.flatnonzero(steps < 0)
        asked, learned = steps[at_asking], ~steps[at_learning]
        n_learned_before = at_asking - np.arange(len(asked))
        self._note_baselines(rows.notes, asked, learned, n_learned_before)
        confidences = self._note_forecast(rows.notes[:n_new], forecast)
        self._score(rows, learned)
        if len(plan.kept):
            kept = NotedRows(rows.table, rows.notes, forecast.evidence).take(plan.kept)
            state.waiting.put(plan.slots, kept)
        state.rows += n_new
        return rows.notes[:n_new, MODEL], confidences, forecast.versions[:n_new]

    def _play(self, rows: NotedRows, steps: Ints) -> Forecast:
        labels = Labels(rows.notes[:, LABEL].copy(), tuple(self.state.classes))
        evidence = rows.evidence if rows.evidence.size else None
        play = self.learner.play
        if self.on_version:
            n_learned = self.state.labels_learned
            play = Recorder(
                self.learner, self._rhythm.update_every, n_learned, self.on_version
            ).play
        with wall_clock() as clock:
            forecast = play(rows.table, labels, steps, evidence)
        self.state.learn_seconds += clock.seconds
        return forecast

    def _note_baselines(self, notes: Ints, asked: Ints, learned: Ints, n_seen: Ints) -> None:
        """When each of the rows was `asked`, `n_seen` of the `learned` labels had come."""
        guesses = self.state.baselines.follow(notes[:, LABEL][learned], len(self._code_of))
        for column, guess in zip((MAJORITY, NO_CHANGE), guesses, strict=True):
            notes[:, column][asked] = guess[n_seen]

    def _note_forecast(self, new_notes: Ints, forecast: Forecast) -> Floats:
        """Note what the learner said of the new rows, and give its confidences."""
        said = forecast.labels[: len(new_notes)]
        our_codes = np.array([*(self._code_of[label] for label in self.learner.classes), NO_LABEL])
        new_notes[:, MODEL] = our_codes[said]
        answered = np.flatnonzero(said != NO_LABEL)
        self.state.tally.count_predictions(forecast.n_comparisons[answered])
        confidences = np.full(len(said), np.nan)
        confidences[answered] = forecast.probabilities[answered, said[answered]]
        return confidences

    def _score(self, rows: NotedRows, learned: Ints) -> None:
        state = self.state
        state.labels_learned += len(learned)
        scored = learned[rows.notes[:, MODEL][learned] != NO_LABEL]
        if not len(scored):
            return
        table, notes = rows.table, rows.notes
        if not np.array_equal(scored, np.arange(len(notes))):
            table, notes = table.take(scored), notes[scored]
        state.tally.count_outcomes(notes, len(state.classes))
        state.timeline.add_outcomes(notes)
        state.watcher.add_outcomes(table, notes, self._code_of)

    def _look(self) -> None:
        change = None
        if self.learner.version:
            change = self.state.watcher.look(self.state.rows, self._model)
        if change:
            self.state.timeline.add_change(change)
        self.on_look(change)

    def _model(self) -> Model:
        model = self.learner.model()
        assert model is not None
        return model

    def _encode(self, labels: Labels) -> Ints:
        """The block's labels as codes of the run's classes, which take in the new ones."""
        if any(label not in self._code_of for label in labels.classes):
            seen = [labels.classes[code] for code in in_order_of_arrival(labels.codes) if code >= 0]
            classes = list(dict.fromkeys(self.state.classes + seen))
            if len(classes) > MAX_CLASSES:
                raise InputError(f"there are more than {MAX_CLASSES} classes; check the target")
            self.state.classes = classes
            self._code_of = {label: code for code, label in enumerate(classes)}
        return labels.codes_in(self.state.classes)


def _rows_between_looks(haste: int) -> int:
    """A look has a fixed cost, so a learner that was told to be fast is looked at less often."""
    power_of_two = 1 << (haste.bit_length() - 1)
    return min(_MOST_OFTEN_LOOKED_AT * power_of_two, _LEAST_OFTEN_LOOKED_AT)
