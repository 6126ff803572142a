"""Rows that have been predicted and wait for their labels, and the ways in which those find them.

A label comes a fixed number of rows later, or with its row's id, or with the row itself again.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints, enlarged
from evorules._common.errors import InputError

MAX_WAITING = 100_000

# The columns of a row's notes: its number, its class, and what the model and the baselines said.
ROW, LABEL, MODEL, MAJORITY, NO_CHANGE = range(5)
N_NOTES = 5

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

    def followed_by(self, waiting: "NotedRows", slots: Ints) -> "NotedRows":
        if not len(slots):
            return self
        waiting._make_room(0, self)
        pairs = zip(self._arrays(), waiting._arrays(), strict=True)
        return NotedRows(*(np.concatenate([own, other[slots]]) for own, other in pairs))

    def put(self, slots: Ints, source: "NotedRows", rows: Ints) -> None:
        if len(slots):
            self._make_room(int(slots.max()) + 1, source)
            for own, other in zip(self._arrays(), source._arrays(), strict=True):
                own[slots] = other[rows]

    def forget_scores(self) -> None:
        self.cached_scores = self.cached_scores[:, :0]

    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.values, self.weights, self.notes, self.cached_scores

    def _make_room(self, n_slots: int, like: "NotedRows") -> None:
        """Rows only ever get wider, as columns and classes turn up."""
        n_now = len(self.values)
        n_slots = max(n_slots, n_now * 5 // 4) if n_slots > n_now else n_now
        for name, own in vars(self).items():
            if own.shape != (shape := (n_slots, *getattr(like, name).shape[1:])):
                setattr(self, name, enlarged(own, shape, np.nan if own.dtype.kind == "f" else 0))


class Plan(NamedTuple):
    """What to do with a block of records.

    The waiting rows in the slots `fetched` are put after the block's own rows, and `steps` (see
    `StreamLearner.process`) refer to both. The rows `labelled` get the labels of the records
    `labelling`, and those of the `unmatched` are of no use. Then the rows `kept` wait in `slots`.
    """

    steps: Ints
    fetched: Ints = _NO_ROWS
    kept: Ints = _NO_ROWS
    slots: Ints = _NO_ROWS
    labelled: Ints = _NO_ROWS
    labelling: Ints = _NO_ROWS
    unmatched: Ints = _NO_ROWS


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
class ById:
    """An event without a label waits until a record with its id brings one.

    An event is dropped when its id is used again, or when it is the oldest of more than `limit`.
    A label that finds no event is `unmatched`, unless its record has values and so is an event.
    """

    slot_of: dict[str, int] = field(default_factory=dict)
    free_slots: list[int] = field(default_factory=list)
    dropped: int = 0
    unmatched: int = 0

    def __post_init__(self) -> None:
        # A plain dict gets slower and slower at finding its oldest key as keys are removed.
        self.slot_of = OrderedDict(self.slot_of)

    def plan(self, ids: Sequence[str], values: Floats, has_label: Bools, limit: int) -> Plan:
        """An id is empty where there is none."""
        has_values = np.count_nonzero(~np.isnan(values), axis=1).tolist()
        newly_kept: dict[int, int] = {}  # slot to row of this block
        record_of: dict[int, int] = {}  # event to the record of its label
        steps: list[int] = []
        fetched: list[int] = []
        unmatched: list[int] = []
        for row, (id_, is_labelled) in enumerate(zip(ids, has_label.tolist(), strict=True)):
            if not is_labelled:
                steps.append(row)
                if id_:
                    newly_kept[self._admit(id_, limit)] = row
            elif id_ in self.slot_of:
                slot = self._release(id_)
                event = newly_kept.pop(slot, len(ids) + len(fetched))
                if event >= len(ids):
                    fetched.append(slot)
                steps.append(~event)
                record_of[event] = row
            elif has_values[row]:
                steps += [row, ~row]
            else:
                unmatched.append(row)
        self.unmatched += len(unmatched)
        parts = steps, fetched, newly_kept.values(), newly_kept, record_of, record_of.values()
        return Plan(*(np.fromiter(part, np.int64) for part in (*parts, unmatched)))

    def _admit(self, id_: str, limit: int) -> int:
        if id_ in self.slot_of or len(self.slot_of) >= limit:
            self._release(id_ if id_ in self.slot_of else next(iter(self.slot_of)))
            self.dropped += 1
        self.slot_of[id_] = self.free_slots.pop() if self.free_slots else len(self.slot_of)
        return self.slot_of[id_]

    def _release(self, id_: str) -> int:
        self.free_slots.append(self.slot_of.pop(id_))
        return self.free_slots[-1]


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


def as_ids(ids: Iterable[Any]) -> list[str]:
    """As text, like a file's: 7, 7.0 and "7" are one id, and a missing one is empty."""
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise InputError(f"ids must be a list with an id for each row, not {ids!r}")
    plain = ids.to_pylist() if hasattr(ids, "to_pylist") else ids
    whole = (int(i) if isinstance(i, float) and i.is_integer() else i for i in plain)
    return ["" if text in ("None", "nan", "<NA>") else text for text in map(str, whole)]


def content_key(row: Floats) -> bytes:
    """The same for an aligned row when columns have been added that it lacks."""
    cells, end = row.tobytes(), row.nbytes
    while cells.endswith(_MISSING, 0, end):
        end -= len(_MISSING)
    return cells[:end] if end <= _LONGEST_KEY else hashlib.blake2b(cells[:end]).digest()
