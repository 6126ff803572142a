"""What each column does to a model's points, found by asking the model itself.

A column is set to one value in some rows, and the terms that read it are added up. This is partial
dependence, and it is exact for terms that read no other column.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from evorules._common.arrays import Floats, Ints
from evorules._data.table import NO_LABEL, Table, category_code
from evorules._model.expressions import Comparison, Ramp, columns_of, counted_features, walk
from evorules._model.inputs import UsedColumns, own_rows, used_columns
from evorules._model.model import Model
from evorules._model.prediction import at_unit_depth, points
from evorules._model.spec import Column, named_categories

_SAMPLE_SIZE, _BACKGROUND_ROWS, _GRID_POINTS = 2000, 100, 60
_MOST_CATEGORIES, _FEW_VALUES = 20, 4
_RANGE, _BAND = (0.01, 0.99), (0.05, 0.95)
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def _sample_order(rows: Ints) -> Ints:
    """The places of a sample of these row numbers, of which any first few are evenly spread."""
    return np.argsort(rows * _GOLDEN_RATIO % 1, kind="stable")[:_SAMPLE_SIZE]


def references(model: Model) -> tuple[str, ...]:
    """The columns whose sum is a row's depth, in a model of raw counts."""
    counted = counted_features(term.expression for term in model.terms)
    return counted[0].references if counted else ()


def chosen_features(model: Model) -> list[str]:
    """Those that the model reads for their own sake, and not only to measure depth."""
    counted = counted_features(term.expression for term in model.terms)
    for_depth = set(references(model)) - {feature.column for feature in counted}
    return [name for name in model.features if name not in for_depth]


@dataclass(frozen=True, eq=False)
class Probe:
    """A model and a sample of rows. `values` has the model's columns, and `actual` class codes."""

    model: Model
    values: Floats
    actual: Ints

    @classmethod
    def of(cls, model: Model, table: Table, actual: Ints) -> Self:
        """On the table that the model was trained on, or on a part of."""
        rows = _sample_order(np.arange(len(table)))
        values = used_columns(model, own_rows(model, table).take(rows)).values
        return cls(model, at_unit_depth(model, values), actual[rows])

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Those of `chosen_features`."""
        chosen = set(chosen_features(self.model))
        return {column.name: column for column in self.model.columns if column.name in chosen}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.model.features)}

    def seen(self, name: str) -> Floats:
        return self.values[:, self._places[name]]

    def usual(self, name: str) -> Floats:
        """The column's values without gaps and special codes."""
        values = self.seen(name)
        return values[np.isfinite(values) & ~np.isin(values, self.columns[name].special)]

    def part(self, name: str) -> Self:
        """With only the terms that read this column."""
        terms = tuple(term for term in self.model.terms if name in columns_of(term.expression))
        model = replace(self.model, start=(0.0,) * len(self.model.classes), terms=terms)
        return type(self)(model, self.values, self.actual)

    def partners(self, name: str) -> list[str]:
        """The other columns that the terms read."""
        read = {each for term in self.model.terms for each in columns_of(term.expression)}
        return [each for each in self.columns if each in read and each != name]

    def points(self, values: Floats | None = None) -> Floats:
        rows = self.values if values is None else values
        return points(self.model, UsedColumns(rows, self._places))

    def points_at(self, name: str, settings: Floats) -> Floats:
        """(settings, rows, classes), with the column at each setting in the same few rows."""
        background = self.values[: _BACKGROUND_ROWS if self.partners(name) else 1]
        rows = np.tile(background.astype(np.float64), (len(settings), 1))
        rows[:, self._places[name]] = np.repeat(settings, len(background))
        return self.points(rows).reshape(len(settings), len(background), -1)

    def sway(self, name: str) -> float:
        """How far the log odds move, on average, when the column takes another row's value."""
        part, swapped = self.part(name), self.values.copy()
        swapped[:, self._places[name]] = np.roll(self.seen(name), 1)
        moves = np.ptp(part.points(swapped) - part.points(), axis=1)
        return float(moves.mean()) * self.model.log_odds_per_point


class Sampler:
    """Keeps the same sample of the labelled rows, however they are cut into blocks."""

    def __init__(self, model: Model) -> None:
        self._n_rows, self._rows = 0, np.zeros(0, np.int64)
        self.probe = Probe(model, np.zeros((0, len(model.columns))), self._rows)

    def offer(self, values: Floats, actual: Ints) -> None:
        new = np.flatnonzero(actual != NO_LABEL)
        new = new[_sample_order(self._n_rows + new)]
        kept = _sample_order(rows := np.append(self._rows, self._n_rows + new))
        self._n_rows, self._rows, old = self._n_rows + len(actual), rows[kept], self.probe
        values, actual = (
            np.vstack([old.values, at_unit_depth(old.model, values[new])]),
            np.append(old.actual, actual[new]),
        )
        self.probe = Probe(old.model, values[kept], actual[kept])


def most_swaying(probes: Sequence[Probe]) -> list[str]:
    """Every column that a model chose, those first that move the answers most."""
    totals: dict[str, float] = {}
    for probe in probes:
        for name in probe.columns:
            totals[name] = totals.get(name, 0.0) + probe.sway(name)
    return sorted(totals, key=totals.__getitem__, reverse=True)


class Effect(NamedTuple):
    """A column's points along `grid`, and then at each of `apart`: categories, codes and gaps.

    `mean`, `low` and `high` have a row for each of those, and a column for each class, or only
    for the positive one. `usual` are the column's own numbers, and `partners` share terms with it.
    """

    column: Column
    usual: Floats
    grid: Floats
    apart: list[str]
    mean: Floats
    low: Floats
    high: Floats
    partners: list[str]


def effect(probes: Sequence[Probe], name: str, positive: int | None) -> Effect:
    """Of one model, its very points, with a band over the rows' other columns.

    Several models differ in their points' scale and origin, so theirs are log odds against the
    average row, with a band over the models. Those that do not read the column count as 0.
    """
    parts = [probe.part(name) for probe in probes if name in probe.columns]
    column, usual = parts[0].columns[name], parts[0].usual(name)
    grid, apart = _categories(parts, name) if column.is_categorical else _numbers(parts, name)
    settings = np.array([*grid, *(value for _, value in apart), np.nan])
    if len(probes) == 1:
        spread = parts[0].points_at(name, settings)
    else:
        spread = np.zeros((len(settings), len(probes), len(parts[0].model.classes)))
        for place, part in enumerate(parts):
            lead = part.points_at(name, settings).mean(axis=1) - part.points().mean(axis=0)
            spread[:, place] = (
                lead - lead.mean(axis=1, keepdims=True)
            ) * part.model.log_odds_per_point
    if positive is not None and spread.shape[2] == 2:
        spread = spread[..., [positive]] - spread[..., [1 - positive]]
    low, high = np.quantile(spread, _BAND, axis=1)
    labels = [*(label for label, _ in apart), "(missing)"]
    partners = parts[0].partners(name) if len(probes) == 1 else []
    return Effect(column, usual, grid, labels, spread.mean(axis=1), low, high, partners)


def _categories(parts: Sequence[Probe], name: str) -> tuple[Floats, list[tuple[str, float]]]:
    named = [text for part in parts for text in named_categories(part.model.terms).get(name, ())]
    known = list(dict.fromkeys([*parts[0].columns[name].categories, *named]))
    shown = set(sorted(known, key=lambda text: text not in named)[:_MOST_CATEGORIES])
    apart = [(text, category_code(text)) for text in known if text in shown]
    n_left_out = len(set(named) - shown)
    other = f"(any other but {n_left_out} not shown)" if n_left_out else "(any other)"
    return np.zeros(0), [*apart, (other, category_code("".join(known) + "?"))]


def _numbers(parts: Sequence[Probe], name: str) -> tuple[Floats, list[tuple[str, float]]]:
    """The grid has every value at which a term changes, and the numbers on either side of it."""
    usual, special = parts[0].usual(name), parts[0].columns[name].special
    nodes = [node for part in parts for t in part.model.terms for node in walk(t.expression)]
    edges = np.setdiff1d([edge for node in nodes for edge in _edges(node, name)], special)
    distinct, apart = np.unique(usual), [(f"{code:g}", code) for code in special]
    are_few = 0 < len(distinct) <= _FEW_VALUES and not parts[0].columns[name].time
    if are_few and ((distinct[0] <= edges) & (edges <= distinct[-1])).all():
        return np.zeros(0), [*((f"{value:g}", value) for value in distinct.tolist()), *apart]
    ends = np.append(np.quantile(usual, _RANGE) if len(usual) else [], edges)
    if not len(ends):
        return ends, apart
    margin = 0.04 * np.ptp(ends) or 1.0
    even = np.linspace(ends.min() - margin, ends.max() + margin, _GRID_POINTS)
    sides = [np.nextafter(edges, toward) for toward in (-np.inf, np.inf)]
    return np.setdiff1d(np.concatenate([even, edges, *sides]), special), apart


def _edges(node: object, name: str) -> list[float]:
    match node:
        case Comparison(column, _, value) if column == name and not isinstance(value, str):
            return [value]
        case Ramp(column, low, high) if column == name:
            return [low, high]
    return []


class Weight(NamedTuple):
    """The log odds of class `code` that a column adds from its lower to its upper quartile.

    For a category, that is from the commonest to `category`, the next. `agreement` is the share of
    the models, or else of one model's rows, in which it acts that way and not the opposite.
    """

    name: str
    code: int
    log_odds: float
    agreement: float
    category: str | None


def weight(probes: Sequence[Probe], name: str, positive: int | None) -> Weight:
    """Over the models that read the column. Without `positive`, for the class it moves most."""
    users = [probe for probe in probes if name in probe.columns]
    column, category = users[0].columns[name], None
    if column.is_categorical:
        pair = [*column.categories, "(any other)", "(any other)"][:2]
        ends, category = [np.array(list(map(category_code, pair)))] * len(users), pair[1]
    else:
        ends = [_quartiles(user.usual(name)) for user in users]
    by_row = [
        np.diff(_against_rest(user, name, its), axis=0)[0]
        for user, its in zip(users, ends, strict=True)
    ]
    changes = by_row[0] if len(probes) == 1 else np.array([each.mean(axis=0) for each in by_row])
    means = changes.mean(axis=0)
    code = int(np.abs(means).argmax()) if positive is None else positive
    signs = np.sign(changes[:, code].round(9)) * np.sign(means[code])
    agreement = float(np.mean(signs[signs != 0] > 0)) if signs.any() else 0.0
    return Weight(name, code, float(means[code]), agreement, category)


def _quartiles(values: Floats) -> Floats:
    """The lower and the upper or, if those are equal, the two extremes."""
    ends = np.quantile(values if len(values) else [0.0], [0.25, 0.75, 0, 1])
    return ends[:2] if ends[0] < ends[1] else ends[2:]


def _against_rest(probe: Probe, name: str, settings: Floats) -> Floats:
    """(settings, rows, classes): each class's log odds against all the others."""
    logits = probe.points_at(name, settings) * probe.model.log_odds_per_point
    rests = (np.delete(logits, code, axis=2) for code in range(logits.shape[2]))
    return logits - np.stack([np.logaddexp.reduce(rest, axis=2) for rest in rests], axis=2)
