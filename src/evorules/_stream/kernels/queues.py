"""What is known of each id, in queues by age, and the ends of waits in a heap."""

from typing import Any

import numpy as np

from evorules._common.arrays import Ints, Records
from evorules._learning.jit import inlined, step

Record = Any

# The queue that an entry is in. Each is a ring, which begins and ends at the entry of its number.
FORGOTTEN, WAITING, SETTLED, EARLY = range(N_QUEUES := 4)

# `row` is the number of the event's record. `came_whole` says that this had the label too.
# `place` and `is_touched` only have a meaning while a block is being planned.
ENTRY = np.dtype(
    [
        *[(name, "i8") for name in ("older", "newer", "slot", "row", "place")],
        ("weight", "f8"),
        ("label", "i4"),
        ("queue", "i1"),
        *[(name, "?") for name in ("came_whole", "has_id", "is_touched")],
    ]
)

# It still stands if the entry waits, and is of that row.
DEADLINE = np.dtype([("end", "f8"), ("row", "i8"), ("entry", "i8")])


@inlined
def oldest(entries: Records, queue: int) -> int:
    return int(entries[queue].newer)


@inlined
def move(entries: Records, sizes: Ints, number: int, queue: int) -> None:
    """Take an entry out of its queue, and make it the newest of another."""
    entry = entries[number]
    if entry.queue != FORGOTTEN:
        entries[entry.older].newer, entries[entry.newer].older = entry.newer, entry.older
        sizes[entry.queue] -= 1
    if queue != FORGOTTEN:
        entry.older, entry.newer = entries[queue].older, queue
        entries[entry.older].newer = entries[queue].older = number
        sizes[queue] += 1
    entry.queue = queue


@inlined
def _is_sooner(deadline: Record, end: float, row: int) -> bool:
    return bool(deadline.end < end or (deadline.end == end and deadline.row < row))


@step
def push(heap: Records, end: float, row: int, entry: int) -> None:
    """Add a deadline to a heap whose last place is free."""
    place = len(heap) - 1
    while place > 0 and not _is_sooner(heap[(place - 1) // 2], end, row):
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place].end, heap[place].row, heap[place].entry = end, row, entry


@step
def pop(heap: Records) -> None:
    """Remove the soonest deadline, which frees the last place."""
    last, place, child = len(heap) - 1, 0, 1
    while child < last:
        child += child + 1 < last and _is_sooner(heap[child + 1], heap[child].end, heap[child].row)
        if not _is_sooner(heap[child], heap[last].end, heap[last].row):
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = heap[last]
