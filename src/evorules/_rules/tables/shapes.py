"""The shapes of a card's lines: their sizes, their overlaps, and how often their points turn."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from evorules._common.arrays import Bools
from evorules._model.expressions import (
    CardLine,
    Comparison,
    InSet,
    Ramp,
    columns_of,
    count_comparisons,
)
from evorules._model.spec import Term, named_categories

# A number, with 0 for just before it and 1 for just after.
_Place = tuple[float, int]


# The same lines come up in one generation after another.
@lru_cache(maxsize=4096)
def size_of(line: CardLine) -> int:
    return count_comparisons(line)


@lru_cache(maxsize=4096)
def names_in(line: CardLine) -> tuple[str, ...]:
    """The columns that the line reads, each once."""
    return tuple(dict.fromkeys(columns_of(line)))


@lru_cache(maxsize=4096)
def count_named(line: CardLine) -> tuple[tuple[str, int], ...]:
    """Each column of which the line names categories, and how many."""
    return tuple((name, len(its)) for name, its in named_categories([Term(line, ())]).items())


def share_a_column(lines: Sequence[CardLine]) -> Bools:
    """For each pair of lines."""
    return _intersect([names_in(line) for line in lines])


def overlap(lines: Sequence[CardLine]) -> Bools:
    """Which pairs, if of one column, name the same category or slope over the same values."""
    ends = [(line.low, line.high) if isinstance(line, Ramp) else (np.nan, np.nan) for line in lines]
    lows, highs = np.reshape(ends, (-1, 2)).T
    starts_before_end = lows[:, None] < highs
    return starts_before_end & starts_before_end.T | _intersect(list(map(categories_of, lines)))


def _intersect(groups: Sequence[Iterable[Hashable]]) -> Bools:
    numbers: dict[Hashable, int] = {}
    places = [
        numbers.setdefault(member, len(numbers)) * len(groups) + place
        for place, group in enumerate(groups)
        for member in group
    ]
    has = np.zeros((len(numbers), len(groups)), np.float32)
    has.put(places, 1)
    return has.T @ has > 0


def categories_of(line: CardLine) -> set[str]:
    match line:
        case InSet(_, values):
            return set(values)
        case Comparison(_, "=", str(value)):
            return {value}
    return set()


def count_turns(lines: Sequence[CardLine], weights: Sequence[float]) -> list[int]:
    """For each column whose own lines go both up and down, how often their sum turns."""
    pieces = defaultdict(list)
    for line, weight in zip(lines, weights, strict=True):
        if slope := _slope(line):
            column, start, end, sign = slope
            pieces[column].append((start, end, sign * weight))
    return [_turns(its) for its in pieces.values() if len({piece[2] > 0 for piece in its}) > 1]


@lru_cache(maxsize=4096)
def _slope(line: CardLine) -> tuple[str, _Place, _Place, int] | None:
    """The column of a ramp or threshold, and from where to where its value rises (1) or falls."""
    match line:
        case Ramp(column, low, high):
            return column, (low, 1), (high, 0), 1
        case Comparison(column, "<=" | ">" as relation, float(value)):
            return column, (value, 0), (value, 1), 1 if relation == ">" else -1
    return None


def _turns(pieces: list[tuple[_Place, _Place, float]]) -> int:
    """Each piece has a start, an end and a rise."""
    rises = []
    for left, right in pairwise(sorted({end for piece in pieces for end in piece[:2]})):
        is_step = left[0] == right[0]
        rise = sum(
            rise if is_step else rise / (end[0] - start[0])
            for start, end, rise in pieces
            if start <= left and right <= end and is_step == (start[0] == end[0])
        )
        rises += [rise > 0] if rise else []
    return sum(one != other for one, other in pairwise(rises))
