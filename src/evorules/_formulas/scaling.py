"""Putting columns on one scale that outliers cannot stretch."""

import math
from dataclasses import replace

import numpy as np

from evorules._common.arrays import Floats
from evorules._common.bounds import LARGEST, SMALLEST
from evorules._formulas.one_vs_rest import short, shortest_near
from evorules._formulas.terminals import Terminals
from evorules._learning.threads import map_on_threads

# A normal variable's standard deviation over its mean distance from the median.
_NORMAL_SPREAD = 1.25

# No value counts as farther from the median than this many times the outer tenths are.
_FARTHEST = 10.0

# An even sample of this many rows places a median well enough, and keeps the time linear.
_MOST_SORTED = 512
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def scaled_robustly(terminals: Terminals, limit: float, jobs: int) -> Terminals:
    """Numbers centred on their median, in units of their mean distance from it, within ±`limit`."""

    def measure(piece: slice) -> tuple[Floats, Floats]:
        return _median_and_spread(terminals.take(piece).inputs())

    medians, spreads = np.hstack(map_on_threads(measure, terminals.pieces(), jobs))
    return replace(
        terminals,
        centres=np.where(terminals.is_test, 0.0, medians),
        scales=np.where(terminals.is_test | (spreads < SMALLEST), 1.0, spreads),
        limit=limit,
    )


def with_short_numbers(terminals: Terminals) -> Terminals:
    pairs = zip(terminals.centres.tolist(), terminals.scales.tolist(), strict=True)
    return replace(
        terminals,
        centres=np.array([shortest_near(centre, scale / 50) for centre, scale in pairs]),
        scales=np.array([short(scale) for scale in terminals.scales.tolist()]),
    )


def _median_and_spread(inputs: Floats) -> tuple[Floats, Floats]:
    """Of each row of `inputs`, which is spoilt. Missing values are left out."""
    median, outer = _median_and_outer(_some_rows(inputs))
    counts = np.count_nonzero(~np.isnan(inputs), axis=1)
    inputs -= median[:, None]
    distances = np.abs(inputs, out=inputs)
    farthest = np.where(outer > 0, _FARTHEST * outer, LARGEST)[:, None]
    total = np.minimum(distances, farthest).sum(axis=1, where=distances < LARGEST / 2)
    return median, _NORMAL_SPREAD * total / np.maximum(counts, 1)


def _some_rows(inputs: Floats) -> Floats:
    """Steps by the golden ratio spread evenly, and fall in with no period that a file may have."""
    if (n_rows := inputs.shape[1]) <= _MOST_SORTED:
        return inputs
    shares = np.sort(np.arange(_MOST_SORTED) * _GOLDEN_RATIO % 1)
    return inputs.take((shares * n_rows).astype(np.int64), axis=1)


def _median_and_outer(inputs: Floats) -> tuple[Floats, Floats]:
    """Each row's median, and its distance from the farther of the outer tenths."""
    ordered, counts = np.sort(inputs, axis=1), np.count_nonzero(~np.isnan(inputs), axis=1)
    last, rows = np.maximum(counts - 1, 0), np.arange(len(inputs))
    median = np.nan_to_num(ordered[rows, last // 2] + ordered[rows, counts // 2]) / 2
    tenths = ordered[rows, [counts // 10, last - counts // 10]]
    return median, np.abs(tenths - median).max(axis=0)
