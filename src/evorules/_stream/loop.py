"""The one loop of test-then-train: a block of aligned rows is predicted, scored and learned."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints
from evorules._common.phrases import listed
from evorules._data.table import NO_LABEL, Labels
from evorules._learning.schema import Schema
from evorules._learning.stopwatch import wall_clock
from evorules._learning.stream import (
    LEARN_FIRST,
    Examples,
    Forecast,
    LearnerSetup,
    LearnerState,
    StreamLearner,
)
from evorules._model.model import Model
from evorules._stream.events import EventLog
from evorules._stream.frozen import Champion, Copy, answers_of
from evorules._stream.keys import KeyedLearners
from evorules._stream.matching import ById, Records
from evorules._stream.state import RunState
from evorules._stream.timeline import Snapshots
from evorules._stream.versions import VersionLog
from evorules._stream.waiting import (
    COPY,
    COPY_RISK,
    LABEL,
    LIVE,
    LIVE_RISK,
    MODEL,
    MODEL_RISK,
    N_NOTES,
    N_RISKS,
    ROW,
    ByContent,
    Correction,
    Delay,
    NotedRows,
    Plan,
)

_LOG = logging.getLogger("evorules")

_ROWS_BETWEEN_METRICS, _ROWS_WHEN_LOPSIDED, _ROWS_UNWATCHED = 1000, 2000, 4000
_ROWS_TO_MISS_A_COLUMN = 200


class Answers(NamedTuple):
    """For each record, a class code, its probability, the model's version and the positive class's
    risk; or -1, NaN, 0 and NaN. A record that holds only a label is no event."""

    labels: Ints
    confidences: Floats
    versions: Ints
    risks: Floats
    is_event: Bools


class Loop:
    """What is left of a `StreamRunner` once its input has been read, and checked."""

    def __init__(self, setup: LearnerSetup, schema: Schema, state: RunState) -> None:
        self.setup, self.schema, self.state = setup, schema, state
        self.rhythm, self.learner = setup.settings.rhythm(), self._new_learner()
        self.events: EventLog | None = None
        # A face that has no report, no summary or no news of changes saves the time of these.
        self.snapshots: Snapshots | None = Snapshots()
        self.scores_copies = self.reports_changes = True

    @property
    def version(self) -> int:
        """The `model_version` of the learner's model, and 0 before there is one."""
        return self.learner.version + self.state.versions.offset

    @property
    def lasting_model(self) -> Model | None:
        """The model to save and deploy, which should do best on rows well ahead."""
        model = self.learner.lasting_model()
        return model and self.described(model)

    @property
    def rows_until_check(self) -> int:
        """Or until the next metrics, if those come sooner."""
        every = self._rows_between_checks
        if self.events:
            every = min(every, self._rows_between_metrics)
        return every - self.state.rows % every

    @property
    def _rows_between_metrics(self) -> int:
        return max(_ROWS_BETWEEN_METRICS, self.rhythm.drift_check_every)

    @property
    def _rows_between_checks(self) -> int:
        """A few hundred rows have too few of a very rare class to be worth a check."""
        if not self.reports_changes:
            return _ROWS_UNWATCHED
        usual = self.rhythm.drift_check_every
        return max(usual, _ROWS_WHEN_LOPSIDED) if self.state.is_lopsided else usual

    def described(self, model: Model) -> Model:
        """A learner's model as users get it."""
        return self._deciding(self.schema.described(model))

    def counts(self) -> dict[str, int]:
        keys = self.learner.counts() if isinstance(self.learner, KeyedLearners) else {}
        return self.state.counts() | keys

    def add_metrics(self, scores: Mapping[str, Any], version: int) -> None:
        self.release_versions()
        if self.events:
            self.events.add("metrics", self.state.rows, version, {**scores, **self.counts()})

    def release_versions(self) -> None:
        """Add the versions that are held to the events."""
        lines = self.state.versions.release()
        if self.events:
            self.events.log.add(lines)

    def _take(
        self,
        values: Floats,
        labels: Labels,
        weights: Floats,
        ids: Sequence[str] | None,
        times: Floats,
        delay: Delay,
    ) -> list[Answers]:
        """Records that go no further than the next check."""
        if ids is None:
            parts = [self._carry_out(delay.plan(len(values)), self._noted(values, labels, weights))]
        else:
            parts = list(self._match(values, labels, weights, ids, times))
        state = self.state
        if state.rows % self._rows_between_checks == 0:
            self._check()
        elif self.events and self.events.is_live:
            self.release_versions()
        if self.events and state.rows % self._rows_between_metrics == 0:
            self.add_metrics(asdict(state.scores()) | state.class_scores(self.schema), self.version)
        return parts

    def _noted(self, values: Floats, labels: Labels | None, weights: Floats) -> NotedRows:
        notes = np.full((len(values), N_NOTES), NO_LABEL, order="F")
        notes[:, ROW] = self.state.rows + 1 + np.arange(len(values))
        if labels is not None:
            notes[:, LABEL] = self.schema.encode(labels, weights > 0)
        return NotedRows(values, weights, notes, risks=np.full((len(values), N_RISKS), np.nan))

    def _no_rows(self) -> NotedRows:
        return NotedRows(np.zeros((0, len(self.schema.names))))

    def _match(
        self, values: Floats, labels: Labels, weights: Floats, ids: Sequence[str], times: Floats
    ) -> Iterator[Answers]:
        """A correction cuts the block, since it must find the learner as it is just then."""
        state, start = self.state, 0
        state.by_id = state.by_id or ById()
        records = Records(state.rows, values, ids, labels, weights, times)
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
        state.correct(row, labels.item(), self.schema)
        state.waiting.put(slots, row, np.zeros(1, np.int64))

    def _carry_out(self, plan: Plan, new: NotedRows) -> Answers:
        """Predict, learn and score as planned."""
        state, n_new = self.state, len(new.values)
        own_weights = np.concatenate([new.weights, state.waiting.weights[plan.fetched]])
        is_used = own_weights[plan.labelled] * plan.factors > 0
        codes = self.schema.codes_of_rows(plan.labels.take(is_used))
        new.cached_scores = self.learner.empty_forecast(n_new).cached_scores
        rows = new.followed_by(state.waiting, plan.fetched)
        forecast = self.learner.empty_forecast(len(rows.values))
        forecast = forecast._replace(cached_scores=rows.cached_scores)
        labels, weights, steps = rows.notes[:, LABEL], rows.weights, plan.steps
        labels[plan.labelled[is_used]] = codes
        weights[plan.labelled] *= plan.factors
        if (teaches_nothing := (labels == NO_LABEL) | (weights == 0)).any():
            steps = steps[(steps >= 0) | ~teaches_nothing[np.maximum(steps, ~steps)]]

        self._process(Examples(rows.values, labels.copy(), weights), steps, forecast)
        answers = self._answer(rows, forecast, n_new, steps[steps >= 0])
        state.score(rows, steps, self.schema)
        state.waiting.put(plan.slots, rows, plan.kept)
        state.rows += n_new
        return answers

    def _answer(self, rows: NotedRows, forecast: Forecast, n_new: int, asked: Ints) -> Answers:
        """Note what the learner, its copy and any champion say of the new rows that are `asked`."""
        state, schema, positive = self.state, self.schema, self.state.positive

        def note(at: Ints, said: Ints, probabilities: Floats, guess: int, risk: int) -> None:
            rows.notes[at, guess] = (
                positive.decide(said, probabilities, schema) if positive else said
            )
            if positive:
                rows.risks[at, risk] = positive.risks(probabilities, schema)

        said, versions, sizes = forecast.answers[:, :n_new]
        answered = np.flatnonzero(said != NO_LABEL)
        probabilities = forecast.probabilities.take(answered, 0)
        versions[answered] += state.versions.offset
        columns = (LIVE, LIVE_RISK) if state.champion else (MODEL, MODEL_RISK)
        note(answered, said[answered], probabilities, *columns)
        if state.copy and len(asked):
            note(asked, *state.copy.answers(rows.values, asked, schema), COPY, COPY_RISK)
        if (champion := state.champion) and len(answered := asked):
            if self.events and not champion.is_on_record:
                self.events.add_champion(state.rows, champion, self._deciding(champion.model))
            points = champion.points(rows.values[asked], schema)
            said, probabilities = answers_of(champion.model, points, schema)
            note(asked, said, probabilities, MODEL, MODEL_RISK)
            versions[asked], sizes[asked] = champion.version, champion.model.n_comparisons
        state.tally.count_predictions(sizes[answered])
        said, confidences = rows.notes[:n_new, MODEL], np.full(n_new, np.nan)
        confidences[answered] = probabilities[np.arange(len(answered)), said[answered]]
        is_event = np.bincount(asked, minlength=n_new) > 0
        return Answers(said, confidences, versions, rows.risks[:n_new, MODEL_RISK], is_event)

    def _process(self, examples: Examples, steps: Ints, forecast: Forecast) -> None:
        state, recorder = self.state, None
        if self.events and self.events.has_versions and not state.champion:
            recorder = VersionLog(
                self.events.log, state.versions, self.schema, state.positive, self.described
            )
        with wall_clock() as clock:
            self.learner.process(examples, steps, forecast, recorder)
        state.learn_seconds += clock.seconds

    def _check(self) -> None:
        """The work that is done every so many rows, wherever the blocks end."""
        state = self.state
        self.release_versions()
        state.is_lopsided = state.baselines.has_very_rare_classes()
        if not self.reports_changes:
            state.forget_frozen_models()
        elif self.learner.version and (change := state.check_for_drift(self._frozen, self.schema)):
            state.timeline.add_change(change)
            if self.events:
                self.events.add_change(self.version, change)
        if not self.scores_copies:
            state.copy = None
        elif self.learner.version and (state.copy is None or state.copy.is_old(state.rows)):
            model = self.learner.lasting_model()
            state.copy = Copy(model, state.rows) if model else None
        if state.champion:
            self._judge(state.champion)
        if self.snapshots:
            self.snapshots.offer(state.rows, self.learner.model)

    def _judge(self, champion: Champion) -> None:
        rows = self.state.rows
        if champion.unseen and rows - champion.first_row >= _ROWS_TO_MISS_A_COLUMN:
            _LOG.warning(
                f"No record so far has {listed(champion.unseen)}, which the champion uses."
            )
            champion.unseen = []
        if (verdict := champion.verdict()) and (challenger := self.lasting_model):
            _LOG.info(
                f"Row {rows:,}: the challenger is clearly ahead of the champion, "
                f"by {verdict[1]:.1f} standard errors over {verdict[0]:,} rows."
            )
            if self.events:
                models = self._deciding(champion.model), challenger
                self.events.add_challenger(rows, champion.version, *models, *verdict)

    def _frozen(self) -> Model:
        model = self.learner.model()
        assert model is not None
        return self._deciding(model)

    def _deciding(self, model: Model) -> Model:
        return self.state.positive.applied_to(model) if self.state.positive else model

    def _new_learner(self) -> StreamLearner:
        if self.state.by is None:
            return self.setup.start(self.schema)
        return KeyedLearners(self.setup, self.schema, self.state.by)

    def _restore(self, learned: LearnerState) -> None:
        self.learner = self._new_learner()
        self.learner.restore(learned)

    def _regrow(self, learned: LearnerState) -> None:
        self.learner = self._new_learner()
        self.learner.regrow(learned)
        # What the old learner noted of the waiting rows would mislead this one.
        self.state.waiting.forget_scores()
        self.state.by_content = ByContent()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"learner": self.learner.state(), "events": None}

    def __setstate__(self, attributes: Mapping[str, Any]) -> None:
        vars(self).update(attributes)
        self._restore(attributes["learner"])
