"""Rows that have been predicted and wait for their labels, and the ways in which those find them.

A label comes a fixed number of rows later, or with the row itself again; `matching` finds it by id.
"""

import hashlib
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Floats, Floats32, Ints, enlarged
from evorules._data.table import NO_LABEL, Label, Labels

MAX_WAITING = 100_000

# The columns of a row's notes: its number, its class, what the model and the baselines said, its
# place among the scored rows, and what the learner's frozen copy said, and the live learner if the
# model was a champion. The same three have a risk of the positive class.
ROW, LABEL, MODEL, MAJORITY, NO_CHANGE, PLACE, COPY, LIVE = range(N_NOTES := 8)
MODEL_RISK, COPY_RISK, LIVE_RISK = range(N_RISKS := 3)

_NO_ROWS = np.zeros(0, np.int64)
_LONGEST_KEY = 256
_MISSING = np.float64(np.nan).tobytes()


@dataclass
class NotedRows:
    """Rows with all that is needed to score and learn them.

    Those that wait are in numbered slots. A call costs time only for the rows that it moves.
    """

    values: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    weights: Floats = field(default_factory=lambda: np.zeros(0))
    notes: Ints = field(default_factory=lambda: np.zeros((0, N_NOTES), np.int64))
    cached_scores: Floats32 = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    risks: Floats = field(default_factory=lambda: np.zeros((0, N_RISKS)))

    def followed_by(self, waiting: "NotedRows", slots: Ints) -> "NotedRows":
        if not len(slots):
            return self
        waiting._make_room(0, self)
        pairs = zip(self._arrays(), waiting._arrays(), strict=True)
        return NotedRows(*(np.concatenate([own, other.take(slots, 0)]) for own, other in pairs))

    def put(self, slots: Ints, source: "NotedRows", rows: Ints) -> None:
        if len(slots):
            self._make_room(int(slots.max()) + 1, source)
            for own, other in zip(self._arrays(), source._arrays(), strict=True):
                own[slots] = other.take(rows, 0)

    def forget_scores(self) -> None:
        self.cached_scores = self.cached_scores[:, :0]

    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.values, self.weights, self.notes, self.cached_scores, self.risks

    def _make_room(self, n_slots: int, like: "NotedRows") -> None:
        """Rows only ever get wider, as columns and classes turn up."""
        n_now = len(self.values)
        n_slots = max(n_slots, n_now * 3 // 2) if n_slots > n_now else n_now
        for name, own in vars(self).items():
            if own.shape != (shape := (n_slots, *getattr(like, name).shape[1:])):
                nothing = np.nan if own.dtype.kind == "f" else NO_LABEL
                setattr(self, name, enlarged(own, shape, nothing))


class Correction(NamedTuple):
    """The row in this slot was learned with another label."""

    slot: int
    label: Label


class Plan(NamedTuple):
    """What to do with a block of records.

    The waiting rows in the slots `fetched` are put after the block's own rows, and `steps` (see
    `StreamLearner.process`) refer to both. The rows `labelled` are given `labels`, and `factors` of
    their weights. Then the rows `kept` are put in `slots`, and last comes the `correction`.
    """

    steps: Ints
    fetched: Ints = _NO_ROWS
    kept: Ints = _NO_ROWS
    slots: Ints = _NO_ROWS
    labelled: Ints = _NO_ROWS
    labels: Labels = Labels(_NO_ROWS, ())
    factors: Floats = np.zeros(0)
    correction: Correction | None = None


@dataclass
class Delay:
    """Each label is learned right after the row `rows` further on has been predicted."""

    rows: int = 0
    n_seen: int = 0

    def plan(self, n_new: int) -> Plan:
        new = np.arange(n_new)
        if not self.rows:
            return Plan(np.column_stack([new, ~new]).ravel())
        n_before, self.n_seen = self.n_seen, self.n_seen + n_new
        # Counted from the block's first row, so the waiting rows are the negative ones.
        due = new - self.rows
        exists = due >= -n_before
        is_waiting = exists & (due < 0)
        learned = np.where(is_waiting, n_new + np.cumsum(is_waiting) - 1, due)
        steps = np.column_stack([new, ~learned])[np.column_stack([new >= 0, exists])]
        kept = new[max(0, n_new - self.rows) :]
        fetched, slots = ((n_before + rows) % self.rows for rows in (due[is_waiting], kept))
        return Plan(steps, fetched, kept, slots)

    def plan_end(self) -> Plan:
        """Learn the labels that are still on their way when the stream ends."""
        waiting = np.arange(max(0, self.n_seen - self.rows), self.n_seen)
        return Plan(~np.arange(len(waiting)), waiting % self.rows)


@dataclass
class ByContent:
    """The cached scores of predicted rows, for a label that comes with its row and no id.

    `predictions` has, under the `content_key` of a row, the number and scores of each time it came.
    Labels mostly come in order, so of equal rows a label takes the first since the last matched.
    """

    predictions: dict[bytes, list[tuple[int, bytes]]] = field(default_factory=dict)
    n_waiting: int = 0
    last_matched: int = 0

    def __post_init__(self) -> None:
        self.predictions = OrderedDict(self.predictions)

    def add(self, key: bytes, row: int, cached_scores: bytes, limit: int) -> None:
        self.predictions.setdefault(key, []).append((row, cached_scores))
        self.n_waiting += 1
        if self.n_waiting > limit:
            self._remove(*next(iter(self.predictions.items())), 1)

    def take(self, key: bytes) -> bytes:
        """Nothing, if the row has not been predicted."""
        if (equals := self.predictions.get(key)) is None:
            return b""
        place = 0
        while place + 1 < len(equals) and equals[place][0] < self.last_matched:
            place += 1
        self.last_matched, cached_scores = equals[place]
        self._remove(key, equals, place + 1)
        return cached_scores

    def _remove(self, key: bytes, equals: list[tuple[int, bytes]], count: int) -> None:
        self.n_waiting -= count
        if count == len(equals):
            del self.predictions[key]
        else:
            del equals[:count]


def content_key(row: Floats) -> bytes:
    """The same for an aligned row when columns have been added that it lacks."""
    cells, end = row.tobytes(), row.nbytes
    while cells.endswith(_MISSING, 0, end):
        end -= len(_MISSING)
    return cells[:end] if end <= _LONGEST_KEY else hashlib.blake2b(cells[:end]).digest()
