"""Fetching a model's columns a block of rows at a time, with its clipped features scaled."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from evorules._common.arrays import Floats
from evorules._models.evaluation import Block
from evorules._models.expressions import Clip, Feature, columns_of, walk
from evorules._models.inputs import UsedColumns
from evorules._models.ranges import is_plain_scaling

if TYPE_CHECKING:
    from evorules._models.model import Model

# Few enough rows for the cache to hold a block's values, and enough to hide the interpreter's time.
_ROWS_PER_BLOCK = 8192


def blocks(model: "Model", columns: UsedColumns) -> Iterator[tuple[slice, Block]]:
    scaled, unscaled = _what_is_read(model)
    names = [*unscaled, *(feature.column for feature in scaled.values())]
    positions = np.array([columns.positions[name] for name in names], np.int64)
    scalings = np.array([(f.centre, f.scale, clip.limit) for clip, f in scaled.items()])
    for first in range(0, len(columns.values), _ROWS_PER_BLOCK):
        rows = slice(first, first + _ROWS_PER_BLOCK)
        # A column at a time has more fetches from memory under way than `take`'s row at a time.
        fetched = columns.values[rows].T[positions].astype(np.float64, copy=False)
        raw, features = fetched[: len(unscaled)], fetched[len(unscaled) :]
        if scaled:
            _scale_in_place(features, *scalings.T[:, :, None])
        known = zip(scaled, features, strict=True)
        yield rows, Block(dict(zip(unscaled, raw, strict=True)), fetched.shape[1], known)


@lru_cache(maxsize=64)  # a service asks one model about a row at a time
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
