"""Record by record: which events are predicted, which go on waiting, and which are learned."""

import math
from typing import NamedTuple

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints, Records
from evorules._learning.jit import inlined, kernel, step
from evorules._stream.kernels.queues import (
    EARLY,
    FORGOTTEN,
    SETTLED,
    WAITING,
    Record,
    move,
    oldest,
    pop,
    push,
)

# An event without a label has this code, as in a table.
_NO_LABEL = -1
# A row's place is its number in the block, or ~n if it is the n-th to be fetched from its slot.
NOWHERE = 2**62

COUNTS = "dropped", "unmatched", "repeated", "corrected"

# `wait` is NaN if there is none. From `n_records` on, the numbers are of the plan being made.
STATE = np.dtype(
    [
        *[(name, "f8") for name in ("time", "wait")],
        *[(name, "i8") for name in ("limit", "most_settled", "default_label", "holds_labels")],
        *[(name, "i8") for name in (*COUNTS, "n_deadlines", "n_free_slots")],
        *[(name, "i8") for name in ("n_records", "n_steps", "n_lessons", "n_fetched")],
        *[(name, "i8") for name in ("n_touched", "n_kept", "correction")],
    ]
)

# The row at this place is learned at this step.
LESSON = np.dtype([("step", "i8"), ("place", "i8"), ("label", "i8"), ("weight", "f8")])


class Ledger(NamedTuple):
    """`event_columns` are those in which an event without a label has had a value."""

    entries: Records
    sizes: Ints
    deadlines: Records
    free_slots: Ints
    event_columns: Bools


class Draft(NamedTuple):
    """Room for a plan. The `touched` entries' rows are `kept` in `slots`, unless forgotten."""

    steps: Ints
    lessons: Records
    fetched: Ints
    touched: Ints
    kept: Ints
    slots: Ints


class Block(NamedTuple):
    """Records from `first_row` on. One without an id has an entry of its own."""

    first_row: int
    values: Floats
    entries: Ints
    has_id: Bools
    labels: Ints
    weights: Floats
    times: Floats


@inlined
def _move(ledger: Ledger, state: Record, draft: Draft, number: int, queue: int) -> None:
    entry = ledger.entries[number]
    if not entry.is_touched:
        entry.is_touched, entry.place = True, NOWHERE
        draft.touched[state.n_touched] = number
        state.n_touched += 1
    move(ledger.entries, ledger.sizes, number, queue)


@step
def _forget(ledger: Ledger, state: Record, draft: Draft, number: int) -> None:
    entry = ledger.entries[number]
    if entry.queue != EARLY:
        ledger.free_slots[state.n_free_slots] = entry.slot
        state.n_free_slots += 1
    _move(ledger, state, draft, number, FORGOTTEN)
    entry.place = NOWHERE


@inlined
def _add_step(state: Record, draft: Draft, place: int) -> None:
    draft.steps[state.n_steps] = place
    state.n_steps += 1


@inlined
def _learn(state: Record, draft: Draft, place: int, label: int, weight: float) -> None:
    lesson = draft.lessons[state.n_lessons]
    lesson.step, lesson.place, lesson.label, lesson.weight = state.n_steps, place, label, weight
    state.n_lessons += 1
    _add_step(state, draft, place)


@inlined
def _give_label(entry: Record, label: int, weight: float, came_whole: bool) -> None:
    entry.label, entry.weight, entry.came_whole = label, weight, came_whole


@step
def _end_wait(ledger: Ledger, state: Record, draft: Draft, number: int, default_label: int) -> None:
    entry = ledger.entries[number]
    if entry.label == _NO_LABEL:
        _give_label(entry, default_label, 1.0, False)
    if entry.label == _NO_LABEL:
        state.dropped += 1
        _forget(ledger, state, draft, number)
        return
    _move(ledger, state, draft, number, SETTLED)
    if entry.place == NOWHERE:
        entry.place, draft.fetched[state.n_fetched] = ~state.n_fetched, entry.slot
        state.n_fetched += 1
    _learn(state, draft, entry.place, entry.label, entry.weight)
    if not entry.has_id:
        _forget(ledger, state, draft, number)
        return
    while ledger.sizes[SETTLED] > state.most_settled:
        _forget(ledger, state, draft, oldest(ledger.entries, SETTLED))


@inlined
def _move_clock(ledger: Ledger, state: Record, draft: Draft, time: float) -> None:
    """To each record's own time, so that one wrong time does not end every wait after it."""
    deadlines, state.time = ledger.deadlines, time
    while state.n_deadlines and deadlines[0].end <= time:
        row, number = deadlines[0].row, deadlines[0].entry
        pop(deadlines[: state.n_deadlines])
        state.n_deadlines -= 1
        if ledger.entries[number].queue == WAITING and ledger.entries[number].row == row:
            _end_wait(ledger, state, draft, number, state.default_label)


@inlined
def _begin_wait(ledger: Ledger, state: Record, draft: Draft, number: int, row: int) -> None:
    entry, slot = ledger.entries[number], ledger.sizes[WAITING] + ledger.sizes[SETTLED]
    if state.n_free_slots:
        state.n_free_slots -= 1
        slot = ledger.free_slots[state.n_free_slots]
    _move(ledger, state, draft, number, WAITING)
    entry.slot, entry.row, entry.place = slot, row, state.n_records
    if not math.isnan(state.wait):
        state.n_deadlines += 1
        push(ledger.deadlines[: state.n_deadlines], state.time + state.wait, row, number)


@inlined
def _add_event(ledger: Ledger, state: Record, draft: Draft, block: Block, at: int) -> None:
    number, label, weight = block.entries[at], block.labels[at], 1.0
    entry, came_whole = ledger.entries[number], label != _NO_LABEL
    _add_step(state, draft, state.n_records)
    if not (block.has_id[at] or state.holds_labels):
        if came_whole:
            _learn(state, draft, state.n_records, label, weight)
        return
    if entry.queue == WAITING:
        _end_wait(ledger, state, draft, number, _NO_LABEL)
    if entry.queue == EARLY:
        state.unmatched -= 1
        if not came_whole:
            label, weight = entry.label, entry.weight
    if entry.queue != FORGOTTEN:
        _forget(ledger, state, draft, number)
    if state.n_deadlines >= state.limit:
        # To end the oldest wait early would miss the slow labels. This leaves a fair sample.
        state.dropped += 1
        return
    will_wait = state.holds_labels or label == _NO_LABEL
    if will_wait and math.isnan(state.wait) and ledger.sizes[WAITING] >= state.limit:
        _end_wait(ledger, state, draft, oldest(ledger.entries, WAITING), state.default_label)
    _begin_wait(ledger, state, draft, number, block.first_row + at)
    _give_label(entry, label, weight, came_whole)
    entry.has_id = block.has_id[at]
    if not will_wait:
        _end_wait(ledger, state, draft, number, _NO_LABEL)


@inlined
def _count_second_label(state: Record, entry: Record, label: int) -> None:
    state.repeated += label == entry.label
    state.corrected += label != entry.label


@inlined
def _add_label(ledger: Ledger, state: Record, draft: Draft, block: Block, at: int) -> None:
    number, label, weight = block.entries[at], block.labels[at], block.weights[at]
    entry = ledger.entries[number]
    if entry.queue == SETTLED:
        if weight:
            _count_second_label(state, entry, label)
            state.correction = number if label != entry.label else FORGOTTEN
            entry.label = label
        return
    if entry.queue == FORGOTTEN:
        state.unmatched += 1
        if block.has_id[at]:
            _move(ledger, state, draft, number, EARLY)
    elif entry.label != _NO_LABEL:
        _count_second_label(state, entry, label)
    _give_label(entry, label, weight, False)
    if entry.queue == WAITING and not state.holds_labels:
        _end_wait(ledger, state, draft, number, _NO_LABEL)
    if ledger.sizes[EARLY] > state.limit:
        _forget(ledger, state, draft, oldest(ledger.entries, EARLY))


@inlined
def _is_event(ledger: Ledger, block: Block, at: int) -> bool:
    """Whether a record is more than a label, which may have values too, such as a reason."""
    values, known = block.values[at], ledger.event_columns
    if block.labels[at] == _NO_LABEL:
        for column in range(len(values)):
            known[column] |= not math.isnan(values[column])
        return True
    entry = ledger.entries[block.entries[at]]
    if entry.queue in (WAITING, SETTLED) and not entry.came_whole:
        return False
    n_values = n_known = n_shared = 0
    for column in range(len(values)):
        has_value = not math.isnan(values[column])
        n_values += has_value
        n_known += known[column]
        n_shared += has_value and known[column]
    # A label may share one column with the events, such as an amount.
    return n_values > 0 and (n_shared >= min(2, n_known) or not block.has_id[at])


@inlined
def _final_place(state: Record, place: int) -> int:
    """The fetched rows come after the block's own."""
    return int(state.n_records + ~place if place < 0 else place)


@inlined
def _finish(ledger: Ledger, state: Record, draft: Draft) -> None:
    for lesson in draft.lessons[: state.n_lessons]:
        lesson.place = _final_place(state, lesson.place)
        draft.steps[lesson.step] = ~lesson.place
    for number in draft.touched[: state.n_touched]:
        entry = ledger.entries[number]
        entry.is_touched = False
        if entry.place != NOWHERE:
            draft.kept[state.n_kept] = _final_place(state, entry.place)
            draft.slots[state.n_kept] = entry.slot
            state.n_kept += 1


@kernel
def plan(ledger: Ledger, states: Records, draft: Draft, block: Block, first: int) -> None:
    """Plan the records from the `first` on, until one corrects a settled event's label."""
    state = states[0]
    state.n_records = state.n_steps = state.n_lessons = state.n_fetched = 0
    state.n_touched = state.n_kept = state.correction = 0
    for at in range(first, len(block.entries)):
        if not math.isnan(block.times[at]):
            _move_clock(ledger, state, draft, block.times[at])
        if _is_event(ledger, block, at):
            _add_event(ledger, state, draft, block, at)
        else:
            _add_label(ledger, state, draft, block, at)
        state.n_records += 1
        if state.correction:
            break
    _finish(ledger, state, draft)
