"""Fetching a model's columns a block of rows at a time, with its clipped features scaled."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from evorules._common.arrays import Floats
from evorules._model.evaluation import Block
from evorules._model.expressions import Clip, Feature, columns_of, walk
from evorules._model.inputs import UsedColumns
from evorules._model.ranges import is_plain_scaling

if TYPE_CHECKING:
    from evorules._model.model import Model

# Few enough rows for the cache to hold a block's values, and enough to hide the interpreter's time.
# At 4,096 or fewer, NumPy would copy a block's features through its buffer to scale them.
_ROWS_PER_BLOCK = 6144


class Layout:
    """The `names` of the columns to fetch for a model's terms, and how they make a block."""

    def __init__(self, model: "Model") -> None:
        self._scaled, self._unscaled = _what_is_read(model)
        self.names = [*self._unscaled, *(feature.column for feature in self._scaled.values())]
        scalings = np.array([(f.centre, f.scale, clip.limit) for clip, f in self._scaled.items()])
        self._scalings = list(scalings.T[..., None])

    def block(self, fetched: Floats) -> Block:
        """`fetched` is (names, rows), and is written over."""
        raw, features = fetched[: len(self._unscaled)], fetched[len(self._unscaled) :]
        if self._scaled:
            _scale_in_place(features, *self._scalings)
        known = zip(self._scaled, features, strict=True)
        return Block(dict(zip(self._unscaled, raw, strict=True)), fetched.shape[1], known)


_layout_of = lru_cache(maxsize=64)(Layout)  # a service asks one model about a row at a time


def blocks(model: "Model", columns: UsedColumns) -> Iterator[tuple[slice, Block]]:
    layout = _layout_of(model)
    fetch = fetcher(columns, layout.names)
    return ((rows, layout.block(fetch(rows))) for rows in row_blocks(columns))


def row_blocks(columns: UsedColumns) -> Iterator[slice]:
    firsts = range(0, len(columns.values), _ROWS_PER_BLOCK)
    return (slice(first, first + _ROWS_PER_BLOCK) for first in firsts)


def fetcher(columns: UsedColumns, names: Iterable[str]) -> Callable[[slice], Floats]:
    """A function that copies some rows of the named columns into an array of (names, rows)."""
    positions = np.array([columns.positions[name] for name in names], np.int64)
    # A column at a time has more fetches from memory under way than `take`'s row at a time.
    return lambda rows: columns.values[rows].T[positions].astype(np.float64, copy=False)


def _what_is_read(model: "Model") -> tuple[dict[Clip, Feature], list[str]]:
    """The clipped features that need no bounds, and the columns that anything else reads.

    Both are in the training table's order, as neighbours are fetched quickest one after another.
    """
    scaled, expressions = {}, [term.expression for term in model.terms]
    other_reads = Counter(chain.from_iterable(map(columns_of, expressions)))
    for node in chain.from_iterable(map(walk, expressions)):
        match node:
            case Clip(Feature() as feature, limit) if is_plain_scaling(feature, limit):
                scaled[node] = feature
                other_reads[feature.column] -= 1
    place = {column.name: column.position for column in model.columns}
    in_order = sorted(scaled.items(), key=lambda pair: place[pair[1].column])
    return dict(in_order), [name for name in place if other_reads[name]]


def _scale_in_place(features: Floats, centres: Floats, scales: Floats, limits: Floats) -> None:
    features -= centres
    with np.errstate(over="ignore"):
        features /= scales
    if math.isnan(features.clip(-limits, limits, out=features).max()):
        features[np.isnan(features)] = 0.0
