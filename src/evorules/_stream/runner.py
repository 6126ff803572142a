"""The loop as users and the other faces drive it: with any rows, and from a checkpoint."""

import copy
import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Ints
from evorules._common.checks import check_integer
from evorules._common.errors import InputError
from evorules._common.files import PathLike
from evorules._common.phrases import listed
from evorules._data.frames import as_batches
from evorules._data.labels import as_labels
from evorules._data.names import not_found, places_of
from evorules._data.table import NO_LABEL, Label, Labels, Table
from evorules._learning.columns import StreamColumns
from evorules._learning.schema import Schema, SchemaState
from evorules._learning.stream import (
    LearnerSetup,
    StreamSettings,
)
from evorules._learning.weights import stream_weights
from evorules._model.inputs import Matcher
from evorules._model.model import Model, as_model, load
from evorules._model.prediction import label_array
from evorules._stream import checkpoint
from evorules._stream.clock import Wait
from evorules._stream.events import EventLog
from evorules._stream.frozen import (
    ROWS_A_COPY_LASTS,
    Champion,
    ChampionFile,
    check_fits,
    expect,
)
from evorules._stream.keys import KeyedLearners
from evorules._stream.logs import FileLog
from evorules._stream.loop import Answers, Loop
from evorules._stream.matching import as_ids
from evorules._stream.positive import ClassTally, Positive
from evorules._stream.reading import Piece, read_data
from evorules._stream.result import StreamResult
from evorules._stream.state import RunState
from evorules._stream.timeline import Snapshots
from evorules._stream.waiting import (
    MAX_WAITING,
    Delay,
    NotedRows,
    content_key,
)

_LOG = logging.getLogger("evorules")

_ROWS_TO_JUDGE_BY = 20

# An aligned table of one row, and its `content_key`.
KeyedRow = tuple[Floats, bytes]


class StreamRunner(Loop):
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
    positive : label, default=None
        The class that matters. Its risk is given and scored, and changes are judged on it too.
    threshold : float, default=None
        Say the positive class beyond this risk of it.
    champion : Model or path, default=None
        This model answers, and the learner is scored beside it. A file may be replaced at any time.
    start_from : Model or path, default=None
        The learner begins with this scorecard.
    by : str, default=None
        Keep a learner for each value of this column, beside a shared one.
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
        positive: Label | None = None,
        threshold: float | None = None,
        champion: Model | PathLike | None = None,
        start_from: Model | PathLike | None = None,
        by: str | None = None,
        events: PathLike | None = None,
    ) -> None:
        check_integer("delay", delay, 0, 10**9)
        check_integer("max_waiting", max_waiting, 1)
        if delay and (wait is not None or default_label is not None):
            raise InputError("delay imitates late labels, so it takes no wait or default label")
        schema, state = Schema(SchemaState()), RunState(Delay(int(delay)), int(max_waiting), by=by)
        state.wait = None if wait is None else Wait.of(wait)
        state.positive = Positive.of(positive, threshold)
        # The models that say how the stream's columns are to be read, until its first row.
        self.expected: list[Model] = []
        if start_from is not None:
            self.expected = [
                load(start_from)
                if isinstance(start_from, str | os.PathLike)
                else as_model(start_from, "start_from")
            ]
            expect(self.expected[0], schema)
        if default_label is not None:
            codes = schema.codes_of(as_labels([default_label]).classes)
            state.default_label = schema.classes[codes[0]] if len(codes) else None
        super().__init__(LearnerSetup.of(estimator), schema, state)
        for model in self.expected:
            self.learner.start_from(model)
        self._follow(champion)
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
            risks=answers.risks,
        )

    def predict(self, X: Any, *, ids: Any = None, times: Any = None) -> NDArray[Any]:
        """Each row's label, or None while there is no model. Rows with ids wait for `learn`."""
        return self._labels(self._call(X, None, ids, times, None).labels)

    def predict_risk(self, X: Any, *, ids: Any = None, times: Any = None) -> Floats:
        """In place of `predict`: the positive class's probability, or NaN without a model."""
        if self.state.positive is None:
            raise InputError("a risk is of one class; give the runner its positive class")
        return self._call(X, None, ids, times, None).risks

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
        """The learner's model, which predicts the next row unless there is a champion."""
        return self.early_model() if self.learner.version else None

    @property
    def models_by_key(self) -> dict[str, Model]:
        """Under `by`, the lasting model for each key that has a learner of its own."""
        models = self.learner.lasting_models() if isinstance(self.learner, KeyedLearners) else {}
        return {key: self.described(model) for key, model in models.items()}

    def promote(self, model: Model) -> None:
        """Make this model the champion, which answers from the next row on."""
        model, state = as_model(model, "promote"), self.state
        if state.champion and state.champion.model == model:
            return
        if state.rows:
            check_fits(model, self.schema)
            self.schema.codes_of(model.classes)
        else:
            expect(model, self.schema)
            self.expected.append(model)
        version = 1 + max(self.version, state.champion.version if state.champion else 0)
        state.champion = Champion(model, version, state.rows, model.features)
        if state.rows:
            _LOG.info(f"Row {state.rows:,}: a new champion answers, as version {version}.")

    def result(self, *, final: bool = True) -> StreamResult:
        """The run so far. If `final`, as if it ended here, so that the delayed labels came."""
        if final and (plan := self._plan_end()):
            ended = copy.copy(self)  # with a learner of its own
            ended.state = self.state.with_own_scores()
            ended._carry_out(plan, self._no_rows())
            ended.state.by_id = ended.state.by_id and ended.state.by_id.counting_none_as_waiting()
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
            counts=self.counts(),
            class_scores=state.class_scores(self.schema),
            positive=state.positive_label,
            by_risk=state.class_tallies.get("", ClassTally()).curve(),
            model=self.lasting_model if self.scores_copies else model,
            live_model=model,
            model_version=self.version,
            rows_a_copy_lasts=max(ROWS_A_COPY_LASTS, self.rhythm.drift_check_every),
            curves=state.timeline.curves(),
            changes=list(state.timeline.changes),
            periods=state.timeline.periods(state.rows, model) if model else [],
            snapshots=(self.snapshots or Snapshots()).ending_with(state.rows, model),
        )

    def save(self, path: PathLike) -> None:
        """Write the learner, the scores and the waiting rows, atomically and without pickle."""
        checkpoint.write_checkpoint(path, self.as_checkpoint())

    @classmethod
    def load(
        cls,
        path: PathLike,
        estimator: Any = None,
        *,
        champion: Model | PathLike | None = None,
        events: PathLike | None = None,
    ) -> Self:
        """Go on from any face's checkpoint, which has its own seed.

        An `estimator` must have the saved parameters. It gives `n_jobs`, or a detector of your own.
        The saved champion goes on answering, unless another is given.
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
        runner._follow(champion)
        runner._open_events(events)
        return runner

    # From here on, for the other faces.

    def as_checkpoint(self) -> checkpoint.Checkpoint:
        settings = self.setup.settings
        return checkpoint.Checkpoint(
            checkpoint.describe_settings(settings),
            self.setup.seed,
            self.schema.state(self._category_codes()),
            self.learner.state(),
            self.state,
            checkpoint.describe_detector(settings),
        )

    def resume(self, saved: checkpoint.Checkpoint) -> None:
        self.setup, self.state = self.setup._replace(seed=saved.seed), saved.run
        self.schema, self._model = Schema(saved.schema), (None, None)
        self.expected, self.learner = [], self._new_learner()
        if self.champion_file:
            self.champion_file.forget()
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
            self._model = moment, model and self.described(model)
        return self._model[1]

    def look_for_champion(self) -> None:
        if self.champion_file:
            self.champion_file.offer(self.promote, has_champion=self.state.champion is not None)

    def stop_delaying(self) -> None:
        """Learn the labels that the delay holds back, and hold back no more."""
        if self.state.delay.rows:
            self._carry_out(self.state.delay.plan_end(), self._no_rows())
            self.state.delay, self.state.waiting = Delay(), NotedRows()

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
        self.look_for_champion()
        labels = labels and self.schema.recognise(labels)
        pieces = [X] if isinstance(X, Piece) else self._read(X, is_question=labels is None)
        n_rows = sum(len(piece.table) for piece in pieces)
        labels = Labels(np.full(n_rows, NO_LABEL), ()) if labels is None else labels
        for name, entries in ("y", labels), ("ids", ids), ("times", times):
            if entries is not None and len(entries) != n_rows:
                raise InputError(f"there are {n_rows:,} rows, but {name} has {len(entries):,}")
        weights = stream_weights(sample_weight, n_rows)
        answers = Answers(*(np.zeros(n_rows, kind) for kind in (int, float, int, float, bool)))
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
                its_ids, delay = ids and ids[span], Delay() if at_once else state.delay
                parts = self._take(
                    values, labels.take(span), weights[span], its_ids, times[span], delay
                )
                for whole, said in zip(answers, zip(*parts, strict=True), strict=True):
                    whole[span] = np.concatenate(said)
                start = span.stop
        self._forget_categories()
        return answers

    def skip_used_versions(self, events: Iterable[bytes]) -> None:
        # The learners of keys may be at any version, however far the shared one has come.
        self.state.versions.skip_used(0 if self.state.by else self.learner.version, events)

    def align_row(self, x: Mapping[Any, Any], *, is_question: bool) -> KeyedRow:
        """A dict for `predict_row` and `learn_row`, which keep no scores: those take too long."""
        self._forget_categories()
        if (row := self.schema.columns.read_row(x, self.schema.categories)) is None:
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
        windows = [array for name, array in learned.window.items() if name.endswith("values")]
        for (name, convert), values in product(revisions, [*windows, self.state.waiting.values]):
            if (position := columns.names.index(name)) < values.shape[1]:
                values[:, position] = convert(values[:, position])
        self.state.forget_frozen_models()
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

    def _follow(self, champion: Model | PathLike | None) -> None:
        """A file is first read with the first row, as by then a checkpoint may have a champion."""
        self.champion_file: ChampionFile | None = None
        if isinstance(champion, str | os.PathLike):
            self.champion_file = ChampionFile(Path(champion))
        elif champion is not None:
            self.promote(champion)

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
        self.events = None
        if path is not None:
            log = FileLog(Path(path), None)
            self.events = EventLog(log, has_versions=True, is_live=True)
            self.skip_used_versions(log.lines_after(None))
            self.events.add_start(self.state.rows, self.version, self.setup, self.schema.target)

    def _category_codes(self) -> list[Floats]:
        waiting = self.schema.category_codes(self.state.waiting.values)
        return [waiting, *self.learner.category_codes()]

    def _forget_categories(self) -> None:
        if self.schema.has_many_categories():
            self.schema.keep_categories(self._category_codes())

    def _read(self, X: Any, *, is_question: bool) -> list[Piece]:
        """A question in none of the columns is refused, unless the stream's rows are sparse."""
        names, pieces = self.schema.names, read_data(self.schema.columns, X)
        if pieces and not self.state.rows and pieces[-1].columns.names:
            self._check_first_columns(X, pieces[-1].columns.names)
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

    def _check_first_columns(self, X: Any, names: tuple[str, ...]) -> None:
        for model in self.expected:
            Matcher(model).places(as_batches(X)[0].header)
        if (by := self.state.by) and places_of([by], dict.fromkeys(names, 0))[0] < 0:
            raise InputError(f"X: {not_found(by, 'for by', names)}")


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
    runner.snapshots, runner.scores_copies = None, False
    runner.feed(table, labels)
    return runner.result()
