"""From a model's terms to points, winners and probabilities."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Ints
from evorules._data.table import Label
from evorules._models.evaluation import Block
from evorules._models.inputs import UsedColumns

if TYPE_CHECKING:
    from evorules._models.model import Model

# Few enough rows for the cache to hold a block's values, and enough to hide the interpreter's time.
_ROWS_PER_BLOCK = 32_768
_ROWS_PER_FETCH = 2048

# A losing class's log odds against the winner are held in this range. The first keeps
# probabilities off 0 and 1; the second keeps rounding from turning a narrow loss into a tie.
_LONGEST_ODDS = -30.0
_SHORTEST_ODDS = -1e-12


def blocks(columns: UsedColumns) -> Iterator[tuple[slice, Block]]:
    for first in range(0, len(columns.values), _ROWS_PER_BLOCK):
        rows = slice(first, first + _ROWS_PER_BLOCK)
        values = columns.values[rows]
        gathered = _gather(values, np.fromiter(columns.positions.values(), np.int64))
        yield rows, Block(dict(zip(columns.positions, gathered, strict=True)), len(values))


def _gather(values: Floats, positions: Ints) -> Floats:
    """Some columns, as (columns, rows). A few rows at a time, so that each is fetched only once."""
    gathered = np.empty((len(positions), len(values)))
    for first in range(0, len(values), _ROWS_PER_FETCH):
        tile = values[first : first + _ROWS_PER_FETCH]
        # `take` is quicker, but would first copy all of a tile that is in any other order.
        picked = tile.take(positions, axis=1) if tile.flags.c_contiguous else tile[:, positions]
        gathered[:, first : first + len(tile)] = picked.T
    return gathered


def points(model: "Model", columns: UsedColumns) -> Floats:
    """(rows, classes), with each class's points side by side in memory."""
    totals = np.empty((len(model.classes), len(columns.values)))
    for rows, block in blocks(columns):
        totals[:, rows] = np.array(model.start)[:, None]
        for term in model.terms:
            value = block.value(term.expression)
            for total, weight in zip(totals[:, rows], term.points, strict=True):
                if weight:
                    total += weight * value
    return totals.T


def winners(points: Floats) -> Ints:
    """The index of each row's class with the most points, the first of them in a tie."""
    if points.shape[1] == 2:
        return (points[:, 1] > points[:, 0]).astype(np.int64)
    return points.argmax(axis=1)


def probabilities(points: Floats, log_odds_per_point: float) -> Floats:
    behind = points - points.max(axis=1, keepdims=True)
    odds = np.exp((behind * log_odds_per_point).clip(_LONGEST_ODDS, _SHORTEST_ODDS) * (behind < 0))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def label_array(classes: Sequence[Label]) -> NDArray[Any]:
    """The labels as an array whose type changes none of them."""
    array = np.array(classes)
    kept = [(type(label), label) for label in array.tolist()] == [(type(c), c) for c in classes]
    return array if kept else np.array(classes, dtype=object)
