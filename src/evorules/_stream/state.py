"""All that a run knows beside its schema and its learner, and how it keeps the score."""

from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from evorules._common.arrays import Ints
from evorules._data.table import NO_LABEL, Label
from evorules._stream.changes import DriftMonitor
from evorules._stream.clock import Wait
from evorules._stream.events import Versions
from evorules._stream.logs import Mark
from evorules._stream.matching import ById, Patience
from evorules._stream.scores import Baselines, Scores, Tally
from evorules._stream.source import Position
from evorules._stream.timeline import Timeline
from evorules._stream.waiting import (
    LABEL,
    MAJORITY,
    MAX_WAITING,
    MODEL,
    NO_CHANGE,
    PLACE,
    ByContent,
    Delay,
    NotedRows,
)


class Progress(msgspec.Struct):
    """How far a `StreamJob` has come. It has `answered` that many rows after `position`.

    `read` is the count and checksum of all that was read of a file; format 1 has only checksums of
    the `first_rows`. `marks` are the ends of the logs.
    """

    id_column: str | None
    ignore: list[str]
    position: Position = msgspec.field(default_factory=Position)
    answered: int = 0
    read: tuple[int, int | None] = (0, None)
    first_rows: tuple[int, ...] = ()
    marks: dict[str, Mark] = {}
    time_column: str | None = None

    @property
    def records(self) -> int:
        return self.position.records + self.answered


@dataclass
class RunState:
    """`declared` are the classes that the user said would come, in ascending order."""

    delay: Delay = field(default_factory=Delay)
    max_waiting: int = MAX_WAITING
    wait: Wait | None = None
    default_label: Label | None = None
    rows: int = 0
    rejected: int = 0
    learn_seconds: float = 0.0
    declared: list[Label] = field(default_factory=list)
    waiting: NotedRows = field(default_factory=NotedRows)
    by_id: ById | None = None
    by_content: ByContent = field(default_factory=ByContent)
    baselines: Baselines = field(default_factory=Baselines)
    tally: Tally = field(default_factory=Tally)
    monitor: DriftMonitor = field(default_factory=DriftMonitor)
    timeline: Timeline = field(default_factory=Timeline)
    versions: Versions = field(default_factory=Versions)
    progress: Progress | None = None

    @property
    def patience(self) -> Patience:
        return Patience(self.max_waiting, self.wait, self.default_label)

    @property
    def has_one_class(self) -> bool:
        """Whether all labels so far were the same, so that any score would be an empty 100%."""
        is_corrected = self.by_id and self.by_id.corrected
        return np.count_nonzero(self.baselines.counts) == 1 and not is_corrected

    def scores(self) -> Scores:
        return (Tally() if self.has_one_class else self.tally).scores()

    def counts(self) -> dict[str, int]:
        """Of the records that were not learned as they came."""
        return {"rejected": self.rejected} | (self.by_id.counts() if self.by_id else {})

    def with_own_scores(self) -> "RunState":
        """A copy in which more labels can be scored. It shares the rest, and watches no drift."""
        old = self.timeline
        timeline = replace(old, last_rows=old.last_rows.copy(), right=old.right.copy())
        baselines, tally = replace(self.baselines), replace(self.tally)
        return replace(
            self, baselines=baselines, tally=tally, timeline=timeline, monitor=DriftMonitor()
        )

    def score(self, rows: NotedRows, steps: Ints, code_of: dict[Label, int]) -> None:
        """Let the baselines follow the steps, and score the rows whose labels these learned."""
        notes, at_asking, learned = rows.notes, np.flatnonzero(steps >= 0), ~steps[steps < 0]
        n_learned_before = at_asking - np.arange(len(at_asking))
        guesses = self.baselines.follow(notes[:, LABEL][learned], len(code_of))
        for column, guess in zip((MAJORITY, NO_CHANGE), guesses, strict=True):
            notes[:, column][steps[at_asking]] = guess[n_learned_before]

        scored, values = learned[notes[:, MODEL][learned] != NO_LABEL], rows.values
        if not len(scored):
            return
        notes[scored, PLACE] = self.timeline.scored + np.arange(len(scored))
        if not np.array_equal(scored, np.arange(len(notes))):
            values, notes = values[scored], notes[scored]
        self.tally.count_outcomes(notes, len(code_of))
        self.timeline.add_outcomes(notes)
        self.monitor.add_outcomes(values, notes, code_of)

    def correct(self, row: NotedRows, label: int, code_of: dict[Label, int]) -> None:
        """Give one row that was learned another label, in its notes and in all scores."""
        note = row.notes[0]
        before, note[LABEL] = note.copy(), label
        self.baselines.counts[before[LABEL]] -= 1
        self.baselines.count(label)
        if note[MODEL] != NO_LABEL:
            self.tally.correct(before, label, len(code_of))
            self.timeline.correct(before, label)
            self.monitor.correct(row.values, row.notes, code_of)
