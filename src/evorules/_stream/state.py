"""All that a run knows beside its schema and its learner, and how it keeps the score."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._data.table import NO_LABEL, Label
from evorules._learning import metrics
from evorules._learning.schema import Schema
from evorules._model.model import Model
from evorules._stream.changes import Change, DriftMonitor, Outcomes
from evorules._stream.clock import Wait
from evorules._stream.frozen import Champion, Copy
from evorules._stream.logs import Mark
from evorules._stream.matching import ById, Patience
from evorules._stream.positive import ClassTally, Positive
from evorules._stream.scores import Baselines, Scores, Tally
from evorules._stream.source import Position
from evorules._stream.timeline import Timeline
from evorules._stream.versions import Versions
from evorules._stream.waiting import (
    COPY,
    COPY_RISK,
    LABEL,
    LIVE,
    LIVE_RISK,
    MAJORITY,
    MAX_WAITING,
    MODEL,
    MODEL_RISK,
    NO_CHANGE,
    PLACE,
    ROW,
    ByContent,
    Delay,
    NotedRows,
)

# The start of each model's scores' names, its columns of notes and of risks, and the model whose
# rows it is scored on. A champion also answers before the learner can, which is no fair contest.
_MODELS = {
    "": (MODEL, MODEL_RISK, MODEL),
    "lasting_": (COPY, COPY_RISK, COPY),
    "challenger_": (LIVE, LIVE_RISK, LIVE),
    "champion_": (MODEL, MODEL_RISK, LIVE),
}
_SCORES_BESIDE = ("precision", "recall", "auc", "average_precision")

# A class has a monitor of its own if it has at most this share of the rows, and enough of them.
_RARE, _FEWEST_OF_A_RARE_CLASS = 0.1, 20
# A risk stands out if it is so many times the class's rate.
_LIFT = 3.0


class Offset(msgspec.Struct, frozen=True):
    """In a partition: the `next` to read, and the `last` message read, with its `checksum`."""

    next: int
    last: int = -1
    checksum: int = 0


class Progress(msgspec.Struct):
    """How far a `StreamJob` has come. It has `answered` that many rows after `position`.

    `read` is the count and checksum of all that was read of a file; format 1 has only checksums of
    the `first_rows`. `marks` are the ends of the logs. `offsets` are by topic and partition, and
    `topic` is the last input, if that was one.
    """

    id_column: str | None
    ignore: list[str]
    position: Position = msgspec.field(default_factory=Position)
    answered: int = 0
    read: tuple[int, int | None] = (0, None)
    first_rows: tuple[int, ...] = ()
    marks: dict[str, Mark] = {}
    time_column: str | None = None
    offsets: dict[str, dict[int, Offset]] = {}
    topic: str | None = None

    @property
    def records(self) -> int:
        return self.position.records + self.answered


@dataclass
class RunState:
    """`declared` are the classes that the user said would come, in ascending order.

    The stream `is_lopsided` if, at the last check, nearly all labels had been of one class.
    """

    delay: Delay = field(default_factory=Delay)
    max_waiting: int = MAX_WAITING
    wait: Wait | None = None
    default_label: Label | None = None
    positive: Positive | None = None
    by: str | None = None
    rows: int = 0
    rejected: int = 0
    is_lopsided: bool = False
    learn_seconds: float = 0.0
    declared: list[Label] = field(default_factory=list)
    waiting: NotedRows = field(default_factory=NotedRows)
    by_id: ById | None = None
    by_content: ByContent = field(default_factory=ByContent)
    baselines: Baselines = field(default_factory=Baselines)
    tally: Tally = field(default_factory=Tally)
    monitor: DriftMonitor = field(default_factory=DriftMonitor)
    class_tallies: dict[str, ClassTally] = field(default_factory=dict)
    class_monitor: DriftMonitor = field(default_factory=DriftMonitor)
    copy: Copy | None = None
    champion: Champion | None = None
    timeline: Timeline = field(default_factory=Timeline)
    versions: Versions = field(default_factory=Versions)
    progress: Progress | None = None

    @property
    def patience(self) -> Patience:
        return Patience(self.max_waiting, self.wait, self.default_label)

    @property
    def positive_label(self) -> Label | None:
        return self.positive.label if self.positive else None

    @property
    def has_one_class(self) -> bool:
        """Whether all labels so far were the same, so that any score would be an empty 100%."""
        is_corrected = self.by_id and self.by_id.counts()["corrected"]
        return np.count_nonzero(self.baselines.counts) == 1 and not is_corrected

    def scores(self) -> Scores:
        return (Tally() if self.has_one_class else self.tally).scores()

    def class_scores(self, schema: Schema) -> dict[str, float]:
        """Those of the positive class, and those of the models beside the one that answers."""
        scores: dict[str, float] = {}
        for start in ["", "lasting_", *["challenger_", "champion_"] * bool(self.champion)]:
            tally = (not self.has_one_class and self.class_tallies.get(start)) or ClassTally()
            own = tally.scores(self.positive.code(schema.classes)) if self.positive else {}
            if start:
                own = {name: own[name] for name in _SCORES_BESIDE if own}
                own = {"accuracy": metrics.accuracy(tally.confusion)} | own
            scores |= {start + name: score for name, score in own.items()}
        return scores

    def counts(self) -> dict[str, int]:
        """Of the records that were not learned as they came."""
        return {"rejected": self.rejected} | (self.by_id.counts() if self.by_id else {})

    def with_own_scores(self) -> "RunState":
        """A copy in which more labels can be scored. It shares the rest, and watches no drift."""
        old = self.timeline
        timeline = replace(old, last_rows=old.last_rows.copy(), right=old.right.copy())
        baselines, tally = replace(self.baselines), replace(self.tally)
        return replace(
            self,
            baselines=baselines,
            tally=tally,
            timeline=timeline,
            class_tallies=deepcopy(self.class_tallies),
            champion=self.champion and replace(self.champion),
            monitor=DriftMonitor(),
            class_monitor=DriftMonitor(),
        )

    def forget_frozen_models(self) -> None:
        self.monitor.forget_references()
        self.class_monitor.forget_references()
        self.copy = None

    def check_for_drift(self, current_model: Callable[[], Model], schema: Schema) -> Change | None:
        """A change that one monitor finds is not found again by the other."""
        counts, code = self.baselines.counts, self._positive_code(schema)
        n_positive = counts[code] if code is not None and 0 <= code < len(counts) else 0
        if code is not None and _FEWEST_OF_A_RARE_CLASS <= n_positive <= _RARE * counts.sum():
            self.class_monitor.positive = schema.classes[code]
            cut = _LIFT * float(n_positive / counts.sum())
            if change := self.class_monitor.check(self.rows, current_model, cut):
                self.monitor.forget_references()
                return change
        else:
            self.class_monitor.forget_references()
        if change := self.monitor.check(self.rows, current_model):
            self.class_monitor.forget_references()
        return change

    def score(self, rows: NotedRows, steps: Ints, schema: Schema) -> None:
        """Let the baselines follow the steps, and score the rows whose labels these learned."""
        notes, at_asking, learned = rows.notes, np.flatnonzero(steps >= 0), ~steps[steps < 0]
        n_learned_before = at_asking - np.arange(len(at_asking))
        guesses = self.baselines.follow(notes[:, LABEL][learned], len(schema.classes))
        asked = steps[at_asking]
        for column, all_guesses in zip((MAJORITY, NO_CHANGE), guesses, strict=True):
            # Before the first label a baseline has no guess. A given model is not ahead for that.
            guess = all_guesses[n_learned_before]
            notes[:, column][asked] = np.where(guess == NO_LABEL, notes[:, MODEL][asked], guess)

        scored = learned[notes[:, MODEL][learned] != NO_LABEL]
        if not len(scored):
            return
        notes[scored, PLACE] = self.timeline.scored + np.arange(len(scored))
        values, risks = rows.values, rows.risks
        if not np.array_equal(scored, np.arange(len(notes))):
            values, notes, risks = (array.take(scored, 0) for array in (values, notes, risks))
        self.tally.count_outcomes(notes, len(schema.classes))
        self.timeline.add_outcomes(notes)
        self._count_by_class(notes, risks, schema)
        self.monitor.add_outcomes(outcomes := _outcomes(values, notes, risks), schema)
        self._watch_class(outcomes, schema)

    def correct(self, row: NotedRows, label: int, schema: Schema) -> None:
        """Give one row that was learned another label, in its notes and in all scores."""
        before, row.notes[0, LABEL] = row.notes.copy(), label
        self.baselines.counts[before[0, LABEL]] -= 1
        self.baselines.count(label)
        if before[0, MODEL] == NO_LABEL:
            return
        self.tally.correct(before[0], label, len(schema.classes))
        self.timeline.correct(before[0], label)
        self._count_by_class(before, row.risks, schema, -1)
        self._count_by_class(row.notes, row.risks, schema)
        self.monitor.correct(outcome := _outcomes(row.values, row.notes, row.risks), schema)
        self._watch_class(outcome, schema)

    def _positive_code(self, schema: Schema) -> int | None:
        return self.positive.code(schema.classes) if self.positive else None

    def _count_by_class(self, notes: Ints, risks: Floats, schema: Schema, sign: int = 1) -> None:
        code = self._positive_code(schema)
        for start, (guess, risk, rows_of) in _MODELS.items():
            counts = notes[:, rows_of] != NO_LABEL if start else ~np.isnan(risks[:, risk])
            if counts.any():
                said = notes[:, LABEL][counts], notes[:, guess][counts], risks[:, risk][counts]
                tally = self.class_tallies.setdefault(start, ClassTally())
                tally.count(*said, code, len(schema.classes), sign)
        if self.champion:
            counts = (notes[:, ROW] > self.champion.first_row) & (notes[:, COPY] != NO_LABEL)
            self.champion.count(notes[counts], risks[counts], code, sign)

    def _watch_class(self, outcomes: Outcomes, schema: Schema) -> None:
        if self.class_monitor.references:
            is_positive = outcomes.actual == self._positive_code(schema)
            its = Outcomes._make(array[is_positive] for array in outcomes)
            self.class_monitor.add_outcomes(its, schema)


def _outcomes(values: Floats, notes: Ints, risks: Floats) -> Outcomes:
    is_beside = notes[:, LIVE] != NO_LABEL
    said = np.where(is_beside, notes[:, LIVE], notes[:, MODEL])
    risk = np.where(is_beside, risks[:, LIVE_RISK], risks[:, MODEL_RISK])
    return Outcomes(notes[:, ROW], values, notes[:, LABEL], said, risk)
