"""From a model's terms to points, winners and probabilities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Floats, Ints
from evorules._data.table import Label
from evorules._model.blocks import blocks, row_blocks
from evorules._model.evaluation import Block
from evorules._model.inputs import UsedColumns
from evorules._model.shortcut import shortcut

if TYPE_CHECKING:
    from evorules._model.model import Model

# A losing class's log odds against the winner are held in this range. The first keeps
# probabilities off 0 and 1; the second keeps rounding from turning a narrow loss into a tie.
_LONGEST_ODDS = -30.0
_SHORTEST_ODDS = -1e-12


def points(model: "Model", columns: UsedColumns) -> Floats:
    """(rows, classes), with each class's points side by side in memory."""
    totals = np.empty((len(model.classes), len(columns.values)))
    for rows, block in blocks(model, columns):
        _add_up(model, block, totals[:, rows])
    return totals.T


def labels(model: "Model", columns: UsedColumns) -> NDArray[Any]:
    """The winners' labels. A block's points are dropped while they are still in the cache."""
    classes = label_array(model.classes)
    predicted = np.empty(len(columns.values), classes.dtype)
    quick_winners = shortcut(model, columns)
    for rows in row_blocks(columns):
        if (best := quick_winners(rows)) is None:
            best = winners(points(model, UsedColumns(columns.values[rows], columns.positions)))
        classes.take(best, out=predicted[rows], mode="clip")  # "raise" would copy
    return predicted


def _add_up(model: "Model", block: Block, totals: Floats) -> None:
    totals[:] = np.array(model.start)[:, None]
    for term in model.terms:
        value = block.value(term.expression)
        for total, weight in zip(totals, term.points, strict=True):
            if weight:
                total += weight * value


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
