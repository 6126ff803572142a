"""What a model records of its training data. Learners see only numbers."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from evorules._common.arrays import Floats, Ints
from evorules._data.cells import MISSING, category_key
from evorules._data.table import Table, Time
from evorules._model.evaluation import bound, bound_each
from evorules._model.inputs import own_rows, used_columns
from evorules._model.prediction import at_unit_depth, blocks, count_places
from evorules._model.reference import known_scales, ordinary, sizes_of, squashed
from evorules._model.spec import ClassSummary, Column, ModelSpec, Summary, Term

_MOST_CATEGORIES = 200
_DIGITS = 3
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
    column = replace(column, missing_share=_short(float(is_missing.mean())))
    if not column.is_categorical:
        return replace(column, summary=summary_of(values, column.special))
    codes, found = np.unique(values[~is_missing], return_counts=True)
    counts = dict(zip(map(training.categories.__getitem__, codes), found.tolist(), strict=True))
    # The share of categories that came only once estimates that of new ones (Good and Turing).
    return _with_categories(column, counts, [text for text in counts if counts[text] == 1], named)


def summary_of(values: Floats, special: Collection[float] = ()) -> Summary | None:
    """None if there is no ordinary number among the values."""
    values = bound_each(values[np.isfinite(values) & ~np.isin(values, list(special))])
    if not len(values):
        return None
    low, lower, centre, upper, high = np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()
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
    return tuple(
        _with_classes(column, its, scales.get(column.name), codes, len(model.classes))
        for column, its in zip(columns, numbers.T, strict=True)
    )


def _with_classes(
    column: Column, numbers: Floats, scale: tuple[float, float] | None, codes: Ints, n_classes: int
) -> Column:
    """A class without any number is taken to be like the whole."""
    is_number, by_class = ~np.isnan(numbers), []
    if scale is None or not is_number.any():
        return replace(column, by_class=(), is_rising=False)
    for code in range(n_classes):
        its = numbers[is_number & (codes == code)]
        cells = squashed(its if len(its) else numbers[is_number], *scale)
        size = bound(_short(np.median(sizes))) if len(sizes := sizes_of(its)) else 0.0
        mean, deviation = (round(float(moment), 2) + 0.0 for moment in (cells.mean(), cells.std()))
        by_class.append(ClassSummary(len(its), mean, deviation, size))
    steps = np.sign(np.diff(numbers[is_number][:: 1 + len(numbers) // _STEPS_TO_SEE]))
    is_rising = steps.sum() > max(_NEARLY_ALL * np.abs(steps).sum(), _FEWEST_RISES)
    return replace(column, by_class=tuple(by_class), is_rising=bool(is_rising))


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


def _short(number: float) -> float:
    return float(f"{number:.{_DIGITS}g}")
