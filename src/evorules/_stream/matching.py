"""Labels that find their events by id: late, early, twice, corrected, or never.

Each id that is known has a numbered entry here, and the kernel works on those numbers.
"""

import copy
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import Struct

from evorules._common.arrays import Bools, Floats, Ints, copy_into, enlarged
from evorules._common.errors import InputError
from evorules._data.limits import check_classes
from evorules._data.table import NO_LABEL, Label, Labels
from evorules._stream.clock import Wait
from evorules._stream.kernels import matching as kernels
from evorules._stream.kernels.queues import (
    DEADLINE,
    EARLY,
    ENTRY,
    FORGOTTEN,
    N_QUEUES,
    SETTLED,
    WAITING,
)
from evorules._stream.waiting import Correction, Plan

# Settled events keep their values, to be learned again. A wide stream keeps fewer events.
_MOST_SETTLED_VALUES = 10_000_000
_BEFORE_ALL_TIMES = -1e300

_QUEUES = WAITING, SETTLED, EARLY
_SAVED_FIELDS = "queue", "slot", "row", "label", "weight", "came_whole"


class Patience(NamedTuple):
    """How many events may wait, for how long, and what those without a label then are."""

    limit: int
    wait: Wait | None = None
    default_label: Label | None = None


class Records(NamedTuple):
    """A block after `first_row` records. Where there is none: an empty id, and a time of NaN."""

    first_row: int
    values: Floats
    ids: Sequence[str]
    labels: Labels
    weights: Floats
    times: Floats


class SavedEvents(Struct):
    """`entries` has each of `_SAVED_FIELDS` for the `ids`: queue by queue, and oldest first.

    `deadlines` are the ends of waits in order, and the row of each.
    """

    ids: list[str]
    entries: dict[str, np.ndarray]
    free_slots: Ints
    counts: dict[str, int]
    labels: list[Label] = []
    deadlines: tuple[Floats, Ints] | None = None
    event_columns: list[bool] = []
    time: float = _BEFORE_ALL_TIMES


class ById:
    """The events that wait and those that were settled lately, each with its slot; and the labels
    that have come early, without an event so far.

    An event is settled, which is to be scored and learned, when its label comes. With a wait or a
    default label it is held to the end, or the class that is labelled sooner would seem commoner.
    """

    def __init__(self) -> None:
        self._state = np.zeros(1, kernels.STATE)
        self._state["time"] = _BEFORE_ALL_TIMES
        rings = np.zeros(N_QUEUES, ENTRY)
        rings["older"] = rings["newer"] = range(N_QUEUES)
        sizes, no_slots = np.zeros(N_QUEUES, np.int64), np.zeros(0, np.int64)
        self._ledger = kernels.Ledger(
            rings, sizes, np.zeros(0, DEADLINE), no_slots, np.zeros(0, bool)
        )
        self._draft = _draft_for(0)
        self._number_of: dict[str, int] = {}
        self._id_of = np.full(N_QUEUES, "", object)
        self._unused: list[int] = []
        self._code_of: dict[Label, int] = {}

    @property
    def n_deadlines(self) -> int:
        return self._count("n_deadlines")

    def counts(self) -> dict[str, int]:
        waiting = self._ledger.sizes.item(WAITING)
        return {"waiting": waiting} | {name: self._count(name) for name in kernels.COUNTS}

    def plans(self, records: Records, patience: Patience) -> Iterator[tuple[int, Plan]]:
        """Each is for so many more of the records, and must be carried out before the next."""
        first_row, values, ids, labels, weights, times = records
        codes = self._encode([*labels.classes, None])[labels.codes]
        self._take_on(patience, values.shape[1])
        self._make_room(len(ids), values.shape[1])
        offered = self._unused[-len(ids) :]
        del self._unused[-len(ids) :]
        numbers, has_id = self._numbers(ids, offered)
        block = kernels.Block(first_row, values, numbers, has_id, codes, weights, times)
        touched, n_planned = [np.array(offered)], 0
        while n_planned < len(ids):
            kernels.plan(self._ledger, self._state, self._draft, block, n_planned)
            n_planned += (n_records := self._count("n_records"))
            touched.append(self._draft.touched[: self._count("n_touched")].copy())
            yield n_records, self._drafted()
        self._release(np.concatenate(touched))

    def plan_end(self, default_label: Label) -> Plan:
        """Settle every event that still waits, as if that were the end."""
        waiting = self._ledger.entries[self._in_queue(WAITING)]
        rows, has_label = np.arange(len(waiting)), waiting["label"] != NO_LABEL
        codes = np.where(has_label, waiting["label"], self._encode([default_label]))
        labels = Labels(codes, tuple(self._code_of))
        factors = np.where(has_label, waiting["weight"], 1.0)
        return Plan(~rows, waiting["slot"], labelled=rows, labels=labels, factors=factors)

    def counting_none_as_waiting(self) -> Self:
        """A copy that is only good for its `counts`."""
        ended = copy.copy(self)
        ended._ledger = self._ledger._replace(sizes=np.zeros(N_QUEUES, np.int64))
        return ended

    def saved(self) -> SavedEvents:
        ledger, numbers = self._ledger, np.concatenate(list(map(self._in_queue, _QUEUES)))
        entries, deadlines = ledger.entries[numbers], ledger.deadlines[: self.n_deadlines]
        # An early label's entry may have been an event's.
        entries["slot"][entries["queue"] == EARLY] = entries["row"][entries["queue"] == EARLY] = 0
        in_order = deadlines[np.lexsort([deadlines["row"], deadlines["end"]])]
        return SavedEvents(
            self._id_of[numbers].tolist(),
            {name: entries[name] for name in _SAVED_FIELDS},
            ledger.free_slots[: self._count("n_free_slots")],
            {name: self._count(name) for name in kernels.COUNTS},
            list(self._code_of),
            (in_order["end"], in_order["row"]),
            ledger.event_columns.tolist(),
            self._state["time"].item(),
        )

    @classmethod
    def restored(cls, saved: SavedEvents) -> Self:
        self, n_ids = cls(), len(saved.ids)
        ends, rows = saved.deadlines or (np.zeros(0), np.zeros(0, np.int64))
        self._make_room(n_ids + len(saved.free_slots) + len(ends) + 1, len(saved.event_columns))
        entries, sizes, deadlines, free_slots, event_columns = self._ledger
        numbers = np.arange(N_QUEUES, N_QUEUES + n_ids)
        for name in _SAVED_FIELDS:
            entries[name][numbers] = saved.entries[name]
        for queue in _QUEUES:
            ring = np.append(queue, numbers[saved.entries["queue"] == queue])
            entries["older"][ring], entries["newer"][ring] = np.roll(ring, 1), np.roll(ring, -1)
            sizes[queue] = len(ring) - 1
        self._unused = self._unused[n_ids:]
        entries["has_id"][numbers] = self._numbers(saved.ids, numbers.tolist())[1]
        # A list in order is a heap. A deadline that no longer stands finds an entry of another row.
        owners = N_QUEUES + np.searchsorted(saved.entries["row"][: sizes[WAITING]], rows)
        for name, column in ("end", ends), ("row", rows), ("entry", owners):
            copy_into(deadlines[name], column)
        copy_into(free_slots, saved.free_slots)
        event_columns[:] = saved.event_columns
        self._encode(saved.labels)
        lengths = {"n_deadlines": len(ends), "n_free_slots": len(saved.free_slots)}
        for name, value in (saved.counts | lengths | {"time": saved.time}).items():
            self._state[name] = value
        return self

    def _count(self, name: str) -> int:
        return int(self._state[name].item())

    def _encode(self, labels: Sequence[Label | None]) -> Ints:
        if new := [each for each in labels if each is not None and each not in self._code_of]:
            check_classes(len(self._code_of) + len(new), "the stream")
            self._code_of |= {label: code for code, label in enumerate(new, len(self._code_of))}
        return np.array([NO_LABEL if each is None else self._code_of[each] for each in labels])

    def _take_on(self, patience: Patience, n_columns: int) -> None:
        state, (limit, wait, default_label) = self._state[0], patience
        state["limit"], state["wait"] = min(limit, sys.maxsize), wait.length if wait else math.nan
        state["most_settled"] = min(limit, math.ceil(_MOST_SETTLED_VALUES / max(1, n_columns)))
        state["default_label"] = self._encode([default_label]).item()
        state["holds_labels"] = wait is not None or default_label is not None

    def _make_room(self, n_records: int, n_columns: int) -> None:
        """For each record to take an entry, a slot and a deadline, and for every wait to end."""
        ledger, n_now = self._ledger, len(self._id_of)
        if len(ledger.event_columns) < n_columns:
            ledger = ledger._replace(event_columns=enlarged(ledger.event_columns, (n_columns,)))
        if (n_needed := max(n_now - len(self._unused), self.n_deadlines) + n_records) > n_now:
            shape = (max(n_needed, n_now * 3 // 2),)
            growing = "entries", "deadlines", "free_slots"
            ledger = ledger._replace(
                **{name: enlarged(getattr(ledger, name), shape) for name in growing}
            )
            self._id_of = np.append(self._id_of, np.full(shape[0] - n_now, "", object))
            self._unused[:0] = range(n_now, *shape)
            self._draft = _draft_for(*shape)
        self._ledger = ledger

    def _numbers(self, ids: Sequence[str], offered: list[int]) -> tuple[Ints, Bools]:
        """Each record's entry, and whether it has an id. Unless that is known, it is `offered`."""
        numbers = np.fromiter(map(self._number_of.setdefault, ids, offered), np.int64, len(ids))
        has_id = numbers != self._number_of.pop("", FORGOTTEN)
        if not has_id.all():
            numbers = np.where(has_id, numbers, offered)
        self._id_of[numbers] = np.fromiter(ids, object, len(ids))
        return numbers, has_id

    def _release(self, numbers: Ints) -> None:
        """Those of the entries that are in no queue can serve other ids."""
        numbers = np.sort(numbers[self._ledger.entries["queue"][numbers] == FORGOTTEN])
        numbers = numbers[np.diff(numbers, prepend=-1) > 0]  # `np.unique` hashes, which is slower
        for id_ in filter(None, self._id_of[numbers].tolist()):
            del self._number_of[id_]
        self._id_of[numbers] = ""
        self._unused += numbers.tolist()

    def _drafted(self) -> Plan:
        state, draft, labels = self._state[0], self._draft, tuple(self._code_of)
        lessons, correction = draft.lessons[: state["n_lessons"]], None
        if state["correction"]:
            entry = self._ledger.entries[state["correction"]]
            correction = Correction(int(entry["slot"]), labels[entry["label"]])
        return Plan(
            steps=draft.steps[: state["n_steps"]],
            fetched=draft.fetched[: state["n_fetched"]],
            kept=draft.kept[: state["n_kept"]],
            slots=draft.slots[: state["n_kept"]],
            labelled=lessons["place"],
            labels=Labels(lessons["label"], labels),
            factors=lessons["weight"],
            correction=correction,
        )

    def _in_queue(self, queue: int) -> Ints:
        newer, numbers = self._ledger.entries["newer"].tolist(), [queue]
        for _ in range(self._ledger.sizes[queue]):
            numbers.append(newer[numbers[-1]])
        return np.array(numbers[1:], np.int64)


def _draft_for(n_entries: int) -> kernels.Draft:
    """An entry's row is predicted at most once and learned at most once."""
    steps, lessons = np.zeros(2 * n_entries, np.int64), np.zeros(n_entries, kernels.LESSON)
    return kernels.Draft(steps, lessons, *np.zeros((4, n_entries), np.int64))


def as_ids(ids: Iterable[Any]) -> list[str]:
    """As text, like a file's: 7, 7.0 and "7" are one id, and a missing one is empty."""
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise InputError(f"ids must be a list with an id for each row, not {ids!r}")
    plain = ids.to_pylist() if hasattr(ids, "to_pylist") else ids
    whole = (int(i) if isinstance(i, float) and i.is_integer() else i for i in plain)
    return ["" if text in ("None", "nan", "<NA>") else text for text in map(str, whole)]
