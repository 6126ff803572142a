"""What a model records of its training data. Learners see only numbers."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from evorules._common.arrays import Bools, Floats, Ints
from evorules._data.cells import MISSING, category_key
from evorules._data.table import Table, Time
from evorules._model.evaluation import bound, bound_each
from evorules._model.inputs import own_rows, used_columns
from evorules._model.prediction import at_unit_depth, blocks, count_places
from evorules._model.reference import known_scales, ordinary, sizes_of, squashed
from evorules._model.spec import ClassSummary, Column, ModelSpec, Summary, Term

_MOST_CATEGORIES = 200
_DIGITS = 3
# Short columns share the cost of NumPy's calls, and long ones go alone to spare memory.
_CELLS_AT_ONCE = 2**18
_STEPS_TO_SEE, _FEWEST_RISES, _NEARLY_ALL = 200, 10, 0.9
_NORMAL_QUARTILE_RANGE = 1.349


class Stream(Protocol):
    """What a stream has shown: its dates and durations, and each column's categories as values."""

    @property
    def times(self) -> Mapping[str, Time]: ...

    @property
    def spellings(self) -> Mapping[str, Mapping[str, str]]: ...


def described(column: Column, training: Table | Stream, named: Collection[str]) -> Column:
    """The column with what `training` shows of it. `named` are the categories in the rules."""
    if not column.is_categorical:
        column = replace(column, time=training.times.get(column.name))
    if not isinstance(training, Table):
        counts = dict.fromkeys(training.spellings.get(column.name, {}).values(), 1)
        return _with_categories(column, counts, [], named) if column.is_categorical else column
    values = training.values[:, training.names.index(column.name)]
    is_missing = np.isnan(values)
    column = replace(column, missing_share=_short(np.count_nonzero(is_missing) / len(values)))
    if not column.is_categorical:
        return replace(column, summary=summary_of(values, column.special))
    codes, found = np.unique(values[~is_missing], return_counts=True)
    counts = dict(zip(map(training.categories.__getitem__, codes), found.tolist(), strict=True))
    # The share of categories that came only once estimates that of new ones (Good and Turing).
    return _with_categories(column, counts, [text for text in counts if counts[text] == 1], named)


def summary_of(values: Floats, special: Collection[float] = ()) -> Summary | None:
    """None if there is no ordinary number among the values."""
    for code in special:
        values = values[values != code]
    values = bound_each(values[np.isfinite(values)])
    if not len(values):
        return None
    low, lower, centre, upper, high = _quantiles(values, 0, 0.25, 0.5, 0.75, 1)
    if low == high:
        return Summary(low, high, centre, 0.0)
    spread = bound(_short((upper - lower) / _NORMAL_QUARTILE_RANGE or float(values.std())))
    decimals = _DIGITS - 1 - math.floor(math.log10(spread or high - low))

    def rounded(number: float, towards: Callable[[float], int]) -> float:
        nearest, step = round(number, decimals), 10.0**-decimals
        return bound(round(nearest + step * towards((number - nearest) / step), decimals))

    low, high = rounded(low, math.floor), rounded(high, math.ceil)
    return Summary(low, high, bound(round(centre, decimals)), spread)


def with_classes(model: ModelSpec, table: Table, codes: Ints) -> tuple[Column, ...]:
    """The model's columns, with each class's numbers. Counts are described as shares of depth."""
    rows, columns = at_unit_depth(model, own_rows(model, table).values), list(model.columns)
    for place in count_places(model):
        columns[place] = replace(columns[place], summary=summary_of(rows[:, place]))
    scales, numbers = known_scales(replace(model, columns=tuple(columns))), ordinary(model, rows)
    columns = [replace(column, by_class=(), is_rising=False) for column in columns]
    n_numbers = (~np.isnan(numbers)).sum(axis=0)
    places = [at for at, column in enumerate(columns) if column.name in scales and n_numbers[at]]
    width, labels = max(1, _CELLS_AT_ONCE // len(rows)), range(len(model.classes))
    for group in (places[first : first + width] for first in range(0, len(places), width)):
        its, its_scales = numbers[:, group], [scales[columns[at].name] for at in group]
        cells = squashed(its, *np.transpose(its_scales))
        classes = [_class_summaries(its, cells, codes == code) for code in labels]
        for at, is_rising, *by_class in zip(group, map(_is_rising, its.T), *classes, strict=True):
            columns[at] = replace(columns[at], by_class=tuple(by_class), is_rising=is_rising)
    return tuple(columns)


def _class_summaries(numbers: Floats, cells: Floats, rows: Bools) -> Iterator[ClassSummary]:
    """One for each column. A class without any number is taken to be like the whole."""
    numbers, means, deviations = numbers[rows], *np.empty((2, cells.shape[1]))
    counts = (~np.isnan(numbers)).sum(axis=0)
    for columns, its in (counts > 0, cells[rows]), (counts == 0, cells):
        if columns.any():
            means[columns] = np.nanmean(its[:, columns], axis=0)
            deviations[columns] = np.nanstd(its[:, columns], axis=0)
    found = counts.tolist(), means.tolist(), deviations.tolist(), map(sizes_of, numbers.T)
    for count, mean, deviation, sizes in zip(*found, strict=True):
        size = bound(_short(*_quantiles(sizes, 0.5))) if len(sizes) else 0.0
        yield ClassSummary(count, round(mean, 2) + 0.0, round(deviation, 2), size)


def _is_rising(numbers: Floats) -> bool:
    seen = numbers[~np.isnan(numbers)][:: 1 + len(numbers) // _STEPS_TO_SEE]
    rises, falls = np.count_nonzero(seen[1:] > seen[:-1]), np.count_nonzero(seen[1:] < seen[:-1])
    return bool(rises - falls > max(_NEARLY_ALL * (rises + falls), _FEWEST_RISES))


def with_typical_values(model: ModelSpec, table: Table, weights: Floats | None) -> tuple[Term, ...]:
    """The model's terms, each with its mean on the table that the model was trained on."""
    shares = np.full(len(table), 1 / len(table)) if weights is None else weights / weights.sum()
    columns = used_columns(model, own_rows(model, table))
    means = np.zeros(len(model.terms))
    for rows, evaluator in blocks(model, columns):
        means += [(evaluator.value(term.expression) * shares[rows]).sum() for term in model.terms]
    terms = zip(model.terms, means.tolist(), strict=True)
    return tuple(replace(term, typical=bound(_short(mean))) for term, mean in terms)


def _with_categories(
    column: Column, counts: dict[str, int], rare: list[str], named: Collection[str]
) -> Column:
    ranked, keys = sorted(counts, key=lambda t: (-counts[t], t)), set(map(category_key, named))
    others = {text for text in rare + ranked[_MOST_CATEGORIES:] if category_key(text) not in keys}
    others -= MISSING
    share = sum(map(counts.__getitem__, others)) / max(1, sum(counts.values()))
    categories = tuple(text for text in ranked if text not in others)
    return replace(column, categories=categories, other_share=round(share, 3))


def _quantiles(values: Floats, *shares: float) -> list[float]:
    """As `np.quantile`, whose overhead on a few dozen rows would be a fifth of a tree's fit."""
    ranks = [share * (len(values) - 1) for share in shares]
    return np.interp(ranks, np.arange(len(values)), np.sort(values)).tolist()


def _short(number: float) -> float:
    return float(f"{number:.{_DIGITS}g}")
