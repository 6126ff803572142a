"""The one loop of test-then-train. The command and the estimators of both kinds drive it."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from itertools import compress, product
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Ints
from evorules._common.checks import check_integer
from evorules._common.errors import InputError
from evorules._common.files import PathLike
from evorules._common.phrases import listed
from evorules._data.labels import as_labels
from evorules._data.table import NO_LABEL, Label, Labels, Table
from evorules._learning.columns import StreamColumns
from evorules._learning.schema import Schema, SchemaState
from evorules._learning.stopwatch import wall_clock
from evorules._learning.stream import (
    LEARN_FIRST,
    Examples,
    Forecast,
    LearnerSetup,
    LearnerState,
    StreamSettings,
)
from evorules._learning.weights import stream_weights
from evorules._model.model import Model
from evorules._model.prediction import label_array
from evorules._stream import checkpoint
from evorules._stream.clock import Wait
from evorules._stream.events import EventLog, split_at_updates
from evorules._stream.logs import FileLog
from evorules._stream.matching import ById, Records, as_ids
from evorules._stream.reading import Piece, read_data
from evorules._stream.result import StreamResult
from evorules._stream.state import RunState
from evorules._stream.timeline import Snapshots
from evorules._stream.waiting import (
    LABEL,
    MAX_WAITING,
    MODEL,
    N_NOTES,
    ROW,
    ByContent,
    Correction,
    Delay,
    NotedRows,
    Plan,
    content_key,
)

_ROWS_BETWEEN_METRICS = 1000
_ROWS_TO_JUDGE_BY = 20

# An aligned table of one row, and its `content_key`.
KeyedRow = tuple[Floats, bytes]


class Answers(NamedTuple):
    """For each record, a class code, its probability and the model's version; or -1, NaN and 0."""

    labels: Ints
    confidences: Floats
    versions: Ints


class StreamRunner:
    """Predicts each row of a stream, and scores and learns it when its label comes.

    It gives the numbers that `evorules stream` gives, however the stream is cut into calls.

    Parameters
    ----------
    estimator : AdaptiveRuleClassifier or IncrementalGEPClassifier
        Only its parameters are used, and it stays as it is.
    delay : int, default=0
        `run` holds each label back until so many more rows have been predicted.
    max_waiting : int, default=100000
        How many rows may wait for a label by id, and how many stay open to a correction.
    wait : str, timedelta or number, default=None
        Score and learn each row this long after its time, such as "3d", and no sooner.
    default_label : label, default=None
        The class of a row that has no label when its wait ends.
    events : path, default=None
        Append metrics, changes of concept and each version that predicts, as JSON Lines.

    Examples
    --------
    >>> import numpy as np
    >>> from evorules import AdaptiveRuleClassifier, StreamRunner
    >>> X = np.random.default_rng(0).random((2000, 3))
    >>> runner = StreamRunner(AdaptiveRuleClassifier(random_state=0))
    >>> runner.run(X, X[:, 0] > 0.5).accuracy > 0.9
    True
    >>> runner.predict([[0.9, 0.1, 0.1]], ids=["a17"]).tolist()
    [True]
    >>> runner.learn(["a17"], [True])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        delay: int = 0,
        max_waiting: int = MAX_WAITING,
        wait: str | float | timedelta | None = None,
        default_label: Label | None = None,
        events: PathLike | None = None,
    ) -> None:
        check_integer("delay", delay, 0, 10**9)
        check_integer("max_waiting", max_waiting, 1)
        self.setup = LearnerSetup.of(estimator)
        self.rhythm = self.setup.settings.rhythm()
        self.state = RunState(Delay(int(delay)), int(max_waiting))
        self.schema = Schema(SchemaState())
        if delay and (wait is not None or default_label is not None):
            raise InputError("delay imitates late labels, so it takes no wait or default label")
        self.state.wait = None if wait is None else Wait.of(wait)
        if default_label is not None:
            self.schema.codes_of(as_labels([default_label]).classes)
            self.state.default_label = next(iter(self.schema.classes), None)
        self.learner = self.setup.start(self.schema)
        # Only a report needs these, and a face that has none saves their time.
        self.snapshots: Snapshots | None = Snapshots()
        self._model: tuple[object, Model | None] = (None, None)
        self.rows_after_job = 0
        self._open_events(events)

    def run(
        self, X: Any, y: Any, *, ids: Any = None, times: Any = None, sample_weight: Any = None
    ) -> StreamResult:
        """Test-then-train on these rows. The result sums up all rows so far."""
        answers = self._call(X, y, ids, times, sample_weight)
        return replace(
            self.result(),
            predictions=self._labels(answers.labels),
            confidences=answers.confidences,
            versions=answers.versions,
        )

    def predict(self, X: Any, *, ids: Any = None, times: Any = None) -> NDArray[Any]:
        """Each row's label, or None while there is no model. Rows with ids wait for `learn`."""
        return self._labels(self._call(X, None, ids, times, None).labels)

    def learn(self, ids: Any, y: Any, *, times: Any = None, sample_weight: Any = None) -> None:
        """Label the rows with these ids, or correct them. Any other id counts as `unmatched`."""
        labels, ids = as_labels(y), as_ids(ids)
        if (labels.codes == NO_LABEL).any():
            raise InputError("y lacks a label; leave that id out until its label has come")
        no_values = Table((), np.zeros((len(ids), 0)), np.zeros(0, bool))
        if times is None and self.state.wait:
            times = [None] * len(ids)
        self._call(no_values, labels, ids, times, sample_weight)

    @property
    def model(self) -> Model | None:
        """The model that predicts the next row, if there is one yet."""
        return self.early_model() if self.learner.version else None

    @property
    def version(self) -> int:
        """The `model_version` of `model`, and 0 before there is one."""
        return self.learner.version + self.state.versions.offset

    def result(self, *, final: bool = True) -> StreamResult:
        """The run so far. If `final`, as if it ended here, so that the delayed labels came."""
        if final and (plan := self._plan_end()):
            ended = copy.copy(self)  # with a learner of its own
            ended.state = self.state.with_own_scores()
            ended._carry_out(plan, self._no_rows())
            ended.state.by_id = ended.state.by_id and replace(ended.state.by_id, slot_of={})
            return ended.result(final=False)
        state, model, over_chunks = self.state, self.model, self.learner.mean_chunk_accuracy
        classes = self.schema.classes[: len(state.tally.confusion)]
        return StreamResult(
            **asdict(state.scores()),
            rows=state.rows,
            labels_learned=self.learner.n_learned,
            classes=tuple(map(self.schema.shown, classes)),
            confusion=state.tally.confusion,
            has_one_class=state.has_one_class,
            mean_chunk_accuracy=math.nan if over_chunks is None else over_chunks,
            model_changes=max(0, self.learner.version - 1),
            concept_changes=state.timeline.n_changes,
            learn_seconds=state.learn_seconds,
            counts=state.counts(),
            model=model,
            model_version=self.version,
            curves=state.timeline.curves(),
            changes=list(state.timeline.changes),
            periods=state.timeline.periods(state.rows, model) if model else [],
            snapshots=(self.snapshots or Snapshots()).ending_with(state.rows, model),
        )

    def save(self, path: PathLike) -> None:
        """Write the learner, the scores and the waiting rows, atomically and without pickle."""
        settings = self.setup.settings
        saved = checkpoint.Checkpoint(
            checkpoint.describe_settings(settings),
            self.setup.seed,
            self.schema.state(self._category_codes()),
            self.learner.state(),
            self.state,
            checkpoint.describe_detector(settings),
        )
        checkpoint.write_checkpoint(path, saved)

    @classmethod
    def load(cls, path: PathLike, estimator: Any = None, *, events: PathLike | None = None) -> Self:
        """Go on from any face's checkpoint, which has its own seed.

        An `estimator` must have the saved parameters. It gives `n_jobs`, or a detector of your own.
        """
        saved = checkpoint.read_checkpoint(path)
        if estimator is None:
            with checkpoint.blaming(path):
                runner = cls(LearnerSetup(saved.stream_settings(), saved.seed))
        else:
            runner = cls(estimator)
            given = checkpoint.describe_settings(runner.setup.settings)
            checkpoint.check_settings(path, saved.settings, given)
        with checkpoint.blaming(path):
            runner.resume(saved)
        runner._open_events(events)
        return runner

    # From here on, for the other faces.

    def resume(self, saved: checkpoint.Checkpoint) -> None:
        self.setup, self.state = self.setup._replace(seed=saved.seed), saved.run
        self.schema, self._model = Schema(saved.schema), (None, None)
        self.snapshots = self.snapshots and Snapshots(first_row=saved.run.rows)
        if saved.learner.search_name == self.learner.search_name:
            self._restore(saved.learner)
        else:
            self._regrow(saved.learner)

    def early_model(self) -> Model | None:
        """`model` or, while there is none, the best so far. Kept until the learner has moved on."""
        learner, schema = self.learner, self.schema
        moment = learner.version or -learner.n_learned, schema.names, schema.description
        if self._model[0] != moment:
            model = learner.early_model()
            self._model = moment, model and schema.described(model)
        return self._model[1]

    @property
    def rows_until_check(self) -> int:
        return self.rhythm.drift_check_every - self.state.rows % self.rhythm.drift_check_every

    def feed(
        self,
        X: Any,
        labels: Labels | None,
        ids: Sequence[str] | None = None,
        sample_weight: Any = None,
        *,
        times: Floats | None = None,
        at_once: bool = False,
    ) -> Answers:
        """Take in records, or refuse them all. Labels that come `at_once` are not delayed."""
        state = self.state
        self._check_timing(ids is not None, times is not None or at_once)
        labels = labels and self.schema.recognise(labels)
        pieces = [X] if isinstance(X, Piece) else self._read(X, is_question=labels is None)
        n_rows = sum(len(piece.table) for piece in pieces)
        labels = Labels(np.full(n_rows, NO_LABEL), ()) if labels is None else labels
        for name, entries in ("y", labels), ("ids", ids), ("times", times):
            if entries is not None and len(entries) != n_rows:
                raise InputError(f"there are {n_rows:,} rows, but {name} has {len(entries):,}")
        weights = stream_weights(sample_weight, n_rows)
        answers = Answers(*(np.zeros(n_rows, kind) for kind in (np.int64, float, np.int64)))
        if ids is None and not at_once and (state.wait or state.default_label is not None):
            ids = [""] * n_rows
        times, start = np.full(n_rows, np.nan) if times is None else times, 0
        for piece in pieces:
            self.adopt(piece.columns)
            left = self.schema.rows(piece.table)
            if sample_weight is None and piece.table.weights is not None:
                weights[start : start + len(left)] = stream_weights(piece.table.weights, len(left))
            while len(values := left[: self.rows_until_check]):
                span, left = slice(start, start + len(values)), left[len(values) :]
                block = values, labels.take(span), weights[span]
                if ids is None:
                    plan = (Delay() if at_once else state.delay).plan(len(values))
                    parts = [self._carry_out(plan, self._noted(*block))]
                else:
                    parts = list(self._match(*block, ids[span], times[span]))
                for whole, said in zip(answers, zip(*parts, strict=True), strict=True):
                    whole[span] = np.concatenate(said)
                if state.rows % self.rhythm.drift_check_every == 0:
                    self._check_for_drift()
                start = span.stop
        self._forget_categories()
        return answers

    def align_row(self, x: Mapping[Any, Any], *, is_question: bool) -> KeyedRow:
        """A dict for `predict_row` and `learn_row`, which keep no scores: those take too long."""
        self._forget_categories()
        if (table := self.schema.columns.read_row(x)) is None:
            ((_, table, columns, _),) = self._read([x], is_question=is_question)
            self.adopt(columns)
        row = self.schema.rows(table)
        return row, content_key(row)

    def adopt(self, columns: StreamColumns) -> None:
        """Go on under these columns. If one was revised, so are the kept rows and the model."""
        revisions = columns.revisions_since(self.schema.columns)
        learned = self.learner.state() if revisions else None
        self.schema.columns = columns
        if learned is None:
            return
        for (name, convert), values in product(
            revisions, [learned.window["values"], self.state.waiting.values]
        ):
            if (position := columns.names.index(name)) < values.shape[1]:
                values[:, position] = convert(values[:, position])
        self.state.monitor.forget_references()
        self._regrow(learned)

    def predict_row(self, row: KeyedRow) -> tuple[int, list[float]]:
        """The class code and probabilities of a row, whose label may come with an equal row."""
        state = self.state
        label, probabilities, cached_scores = self.learner.predict_row(row[0])
        state.rows += 1
        state.by_content.add(row[1], state.rows, cached_scores, state.max_waiting)
        return label, probabilities

    def learn_row(self, row: KeyedRow, label: int, weight: float) -> None:
        self.learner.learn_row(row[0], label, weight, self.state.by_content.take(row[1]))
        self.state.baselines.count(label)

    def add_metrics(self, scores: Mapping[str, Any], version: int) -> None:
        if self.events:
            self.events.add("metrics", self.state.rows, version, {**scores, **self.state.counts()})

    def _check_timing(self, has_ids: bool, has_times: bool) -> None:
        if has_ids and self.state.delay.rows:
            raise InputError("delay imitates late labels and ids match real ones; use one")
        if self.state.wait and not has_times:
            raise InputError(f"rows wait for {self.state.wait}, so each needs its time; give times")

    def _call(self, X: Any, y: Any, ids: Any, times: Any, sample_weight: Any) -> Answers:
        labels, ids = None if y is None else as_labels(y), None if ids is None else as_ids(ids)
        times = wait.as_times(times) if times is not None and (wait := self.state.wait) else None
        answers = self.feed(X, labels, ids, sample_weight, times=times)
        if self.events:
            self.events.log.flush()
        return answers

    def _labels(self, codes: Ints) -> NDArray[Any]:
        classes: list[Any] = list(map(self.schema.shown, self.schema.classes))
        return label_array(classes + [None] * bool((codes == NO_LABEL).any()))[codes]

    def _open_events(self, path: PathLike | None) -> None:
        self.events: EventLog | None = None
        if path is not None:
            log = FileLog(Path(path), None)
            self.events = EventLog(log, has_versions=True, has_times=True)
            self.state.versions.skip_used(self.learner.version, log.lines_after(None))
            self.events.add_start(self.state.rows, self.version, self.setup, self.schema.target)

    def _noted(self, values: Floats, labels: Labels | None, weights: Floats) -> NotedRows:
        notes = np.full((len(values), N_NOTES), NO_LABEL, order="F")
        notes[:, ROW] = self.state.rows + 1 + np.arange(len(values))
        if labels is not None:
            notes[:, LABEL] = self.schema.encode(labels, weights > 0)
        return NotedRows(values, weights, notes)

    def _no_rows(self) -> NotedRows:
        return NotedRows(np.zeros((0, len(self.schema.names))))

    def _match(
        self, values: Floats, labels: Labels, weights: Floats, ids: Sequence[str], times: Floats
    ) -> Iterator[Answers]:
        """A correction cuts the block, since it must find the learner as it is just then."""
        state, classes, start = self.state, [*labels.classes, None], 0
        state.by_id = state.by_id or ById()
        given = [classes[code] for code in labels.codes.tolist()]
        records = Records(state.rows, values, ids, given, weights, times)
        for n_records, plan in state.by_id.plans(records, state.patience):
            span = slice(start, start := start + n_records)
            yield self._carry_out(plan, self._noted(values[span], None, weights[span]))
            if plan.correction:
                self._correct(plan.correction)

    def _plan_end(self) -> Plan | None:
        """The end of the input brings the delayed labels, and ends waits that have no length."""
        state = self.state
        if state.delay.rows and state.delay.n_seen:
            return state.delay.plan_end()
        if state.by_id and state.default_label is not None and not state.wait:
            return state.by_id.plan_end(state.default_label)
        return None

    def _correct(self, correction: Correction) -> None:
        """The row is learned anew, as the learner may no longer have it."""
        state, slots = self.state, np.array([correction.slot])
        if (before := state.waiting.notes.item(correction.slot, LABEL)) == NO_LABEL:
            return  # its weight is 0
        labels = self.schema.codes_of([correction.label])
        nothing = self._no_rows()
        nothing.cached_scores = self.learner.empty_forecast(0).cached_scores
        row = nothing.followed_by(state.waiting, slots)
        self.learner.unlearn(row.values[0], before)
        forecast = self.learner.empty_forecast(1)._replace(cached_scores=row.cached_scores)
        self._process(Examples(row.values, labels, row.weights), LEARN_FIRST, forecast)
        state.correct(row, labels.item(), self.schema.code_of)
        state.waiting.put(slots, row, np.zeros(1, np.int64))

    def _carry_out(self, plan: Plan, new: NotedRows) -> Answers:
        """Predict, learn and score as planned."""
        state, n_new = self.state, len(new.values)
        factors = np.array([factor for _, factor in plan.given])
        own_weights = np.concatenate([new.weights, state.waiting.weights[plan.fetched]])
        is_used = own_weights[plan.labelled] * factors > 0
        codes = self.schema.codes_of([label for label, _ in compress(plan.given, is_used)])
        new.cached_scores = self.learner.empty_forecast(n_new).cached_scores
        rows = new.followed_by(state.waiting, plan.fetched)
        forecast = self.learner.empty_forecast(len(rows.values))
        forecast = forecast._replace(cached_scores=rows.cached_scores)
        labels, weights, steps = rows.notes[:, LABEL], rows.weights, plan.steps
        labels[plan.labelled[is_used]] = codes
        weights[plan.labelled] *= factors
        if (teaches_nothing := (labels == NO_LABEL) | (weights == 0)).any():
            steps = steps[(steps >= 0) | ~teaches_nothing[np.maximum(steps, ~steps)]]

        self._process(Examples(rows.values, labels.copy(), weights), steps, forecast)
        said, versions, sizes = forecast.answers[:, :n_new]
        rows.notes[:n_new, MODEL], answered = said, np.flatnonzero(said != NO_LABEL)
        state.tally.count_predictions(sizes[answered])
        state.score(rows, steps, self.schema.code_of)
        state.waiting.put(plan.slots, rows, plan.kept)
        state.rows += n_new
        confidences = np.full(n_new, np.nan)
        confidences[answered] = forecast.probabilities[answered, said[answered]]
        versions[answered] += state.versions.offset
        return Answers(said, confidences, versions)

    def _process(self, examples: Examples, steps: Ints, forecast: Forecast) -> None:
        learner, versions = self.learner, self.state.versions
        with wall_clock() as clock:
            if self.events and self.events.has_versions:
                for part in split_at_updates(steps, learner.n_learned, self.rhythm.update_every):
                    is_new = learner.version != versions.recorded and (part >= 0).any()
                    if is_new and (model := self.model):
                        self.events.add_version(learner.version, model, versions)
                    learner.process(examples, part, forecast)
            else:
                learner.process(examples, steps, forecast)
        self.state.learn_seconds += clock.seconds

    def _check_for_drift(self) -> None:
        state = self.state
        if self.learner.version and (change := state.monitor.check(state.rows, self._frozen_model)):
            state.timeline.add_change(change)
            if self.events:
                self.events.add_change(self.version, change)
        if self.snapshots:
            self.snapshots.offer(state.rows, self.learner.model)
        if self.events and state.rows % _ROWS_BETWEEN_METRICS == 0:
            self.add_metrics(asdict(state.scores()), self.version)

    def _frozen_model(self) -> Model:
        model = self.learner.model()
        assert model is not None
        return model

    def _category_codes(self) -> list[Floats]:
        waiting = self.schema.category_codes(self.state.waiting.values)
        return [waiting, *self.learner.category_codes()]

    def _forget_categories(self) -> None:
        if self.schema.has_many_categories():
            self.schema.keep_categories(self._category_codes())

    def _read(self, X: Any, *, is_question: bool) -> list[Piece]:
        """A question in none of the columns is refused, unless the stream's rows are sparse."""
        names, pieces = self.schema.names, read_data(self.schema.columns, X)
        if is_question and pieces and (new := pieces[-1].columns.names[len(names) :]) and names:
            is_strange = all(np.isnan(p.table.values[:, : len(names)]).all() for p in pieces)
            if is_strange and self.learner.n_learned >= _ROWS_TO_JUDGE_BY and self._is_dense():
                raise InputError(
                    f"X has none of the stream's columns, which are {listed(names)}; "
                    f"it has {listed(new)}"
                )
        return pieces

    def _is_dense(self) -> bool:
        return bool(np.isnan(self.learner.state().window["values"]).mean() < 0.5)

    def _restore(self, learned: LearnerState) -> None:
        self.learner = self.setup.start(self.schema)
        self.learner.restore(learned)

    def _regrow(self, learned: LearnerState) -> None:
        self.learner = self.setup.start(self.schema)
        self.learner.regrow(learned)
        # What the old learner noted of the waiting rows would mislead this one.
        self.state.waiting.forget_scores()
        self.state.by_content = ByContent()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"learner": self.learner.state(), "events": None}

    def __setstate__(self, attributes: Mapping[str, Any]) -> None:
        vars(self).update(attributes)
        self._restore(attributes["learner"])


def run_stream(
    settings: StreamSettings,
    table: Table,
    labels: Labels,
    *,
    seed: int = 0,
    jobs: int = 1,
    delay: int = 0,
) -> StreamResult:
    """Test-then-train on a whole table, for its scores."""
    runner = StreamRunner(LearnerSetup(settings, seed, jobs), delay=delay)
    runner.snapshots = None
    runner.feed(table, labels)
    return runner.result()
