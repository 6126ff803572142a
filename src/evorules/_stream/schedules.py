"""When each row's label comes: a fixed number of rows later, or in a record with the same id."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from evorules._common.arrays import Ints
from evorules._data.table import NO_LABEL, Table

MAX_WAITING = 100_000


@dataclass(frozen=True)
class Records:
    """A block of input. `labels` are class codes; an id is empty where there is none."""

    table: Table
    labels: Ints
    ids: Sequence[str] = ()


@dataclass(frozen=True)
class Plan:
    """What to do with a block of records.

    The waiting rows in the slots `fetched` are put after the block's own rows, and `steps` (see
    `StreamLearner.play`) refer to both. `labelled` are rows that get the `labels` of other records.
    Afterwards the block's rows `kept` wait in `slots`.
    """

    fetched: Ints
    steps: Ints
    kept: Ints
    slots: Ints
    labelled: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    labels: Ints = field(default_factory=lambda: np.zeros(0, np.int64))


@dataclass
class Delay:
    """Each label is learned right after the row `rows` further on has been predicted."""

    rows: int = 0

    def plan(self, records: Records, n_before: int) -> Plan:
        n_new = len(records.labels)
        new = np.arange(n_new)
        if not self.rows:
            return Plan(new[:0], np.column_stack([new, ~new]).ravel(), new[:0], new[:0])
        # Counted from the block's first row, so the waiting rows are the negative ones.
        due = new - self.rows
        exists = due >= -n_before
        is_waiting = exists & (due < 0)
        learned = np.where(is_waiting, n_new + np.cumsum(is_waiting) - 1, due)
        steps = np.column_stack([new, ~learned])[np.column_stack([new >= 0, exists])]
        kept = new[max(0, n_new - self.rows) :]
        return Plan(
            self._slots(n_before + due[is_waiting]), steps, kept, self._slots(n_before + kept)
        )

    def plan_end(self, n_before: int) -> Plan:
        """Learn the labels that are still on their way when the stream ends."""
        waiting = np.arange(max(0, n_before - self.rows), n_before)
        return Plan(self._slots(waiting), ~np.arange(len(waiting)), waiting[:0], waiting[:0])

    def _slots(self, rows: Ints) -> Ints:
        return rows % max(1, self.rows)


@dataclass
class ById:
    """An event without a label waits until a record with its id brings one.

    An event is dropped when its id is used again, or when it is the oldest of more than `limit`.
    A label that finds no event is `unmatched`, unless its record has values and so is an event.
    """

    limit: int = MAX_WAITING
    slot_of: dict[str, int] = field(default_factory=dict)
    free_slots: list[int] = field(default_factory=list)
    dropped: int = 0
    unmatched: int = 0

    def __post_init__(self) -> None:
        # A plain dict gets slower and slower at finding its oldest key as keys are removed.
        self.slot_of = OrderedDict(self.slot_of)

    def plan(self, records: Records, n_before: int) -> Plan:
        n_new = len(records.labels)
        has_values = (np.count_nonzero(~np.isnan(records.table.values), axis=1) > 0).tolist()
        newly_kept: dict[int, int] = {}  # slot to row of this block
        fetched: list[int] = []
        steps: list[int] = []
        label_of: dict[int, int] = {}
        for row, (id_, label) in enumerate(zip(records.ids, records.labels.tolist(), strict=True)):
            if label == NO_LABEL:
                steps.append(row)
                if id_:
                    newly_kept[self._admit(id_)] = row
            elif id_ in self.slot_of:
                slot = self._release(id_)
                event = newly_kept.pop(slot, n_new + len(fetched))
                if event >= n_new:
                    fetched.append(slot)
                steps.append(~event)
                label_of[event] = label
            elif has_values[row]:
                steps += [row, ~row]
            else:
                self.unmatched += 1
        parts = fetched, steps, newly_kept.values(), newly_kept, label_of, label_of.values()
        return Plan(*(np.fromiter(part, np.int64) for part in parts))

    def _admit(self, id_: str) -> int:
        if id_ in self.slot_of or len(self.slot_of) >= self.limit:
            self._release(id_ if id_ in self.slot_of else next(iter(self.slot_of)))
            self.dropped += 1
        self.slot_of[id_] = self.free_slots.pop() if self.free_slots else len(self.slot_of)
        return self.slot_of[id_]

    def _release(self, id_: str) -> int:
        self.free_slots.append(self.slot_of.pop(id_))
        return self.free_slots[-1]
