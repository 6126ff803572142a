"""The columns, categories and classes that a stream has shown so far."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from evorules._common.arrays import Bools, Floats, Ints, enlarged, in_order_of_arrival
from evorules._common.errors import InputError
from evorules._data.frames import as_table, row_table
from evorules._data.limits import check_classes
from evorules._data.table import NO_LABEL, Label, Labels, Table, Time, category_code
from evorules._model.model import Model, with_times

# A learner keeps about 10,000 rows, which at this width take 1.6 GB.
_MOST_COLUMNS = 20_000

_CATEGORIES_BEFORE_FORGETTING = 10_000
_MOST_LAYOUTS = 64


class SchemaState(msgspec.Struct):
    names: tuple[str, ...] = ()
    is_categorical: list[bool] = []
    has_kind: list[bool] = []
    categories: list[str] = []
    times: dict[str, Time] = {}
    classes: list[Label] = []
    target: str | None = None
    shows_numbers: bool = False


class Schema:
    """Turns whatever comes into aligned rows and class codes. Only the runner changes it.

    Columns and classes are only ever appended, so a position or a code keeps its meaning.
    """

    def __init__(self, state: SchemaState) -> None:
        self.names, self.target, self.times = state.names, state.target, dict(state.times)
        self.is_categorical = np.array(state.is_categorical, bool)
        self.categories = {category_code(text): text for text in state.categories}
        self.classes = list(state.classes)
        self.code_of = {label: code for code, label in enumerate(self.classes)}
        # A file's labels are text. Python code may go on from its checkpoint with numbers.
        self.shows_numbers = state.shows_numbers
        self._has_kind = np.array(state.has_kind, bool)
        # Where the columns go, for the names and kinds of tables that need no more than that.
        self._settled: dict[tuple[tuple[str, ...], bytes], Ints] = {}
        self._n_categories_kept = 0

    def state(self, codes_in_use: Iterable[Floats]) -> SchemaState:
        return SchemaState(
            self.names,
            self.is_categorical.tolist(),
            self._has_kind.tolist(),
            sorted(self._categories_among(codes_in_use).values()),
            self.times,
            self.classes,
            self.target,
            self.shows_numbers,
        )

    def rows(self, X: Any) -> Floats:
        """Any table as writable rows in C order, with a column for each of `names`."""
        table = as_table(X)
        if self.names and table.names and table.names != self.names:
            is_array = isinstance(X, np.ndarray) or hasattr(X, "tocsr")
            one_is_named = has_names(table.names) != has_names(self.names)
            if is_array or (one_is_named and set(table.names).isdisjoint(self.names)):
                table = self._by_position(table)
        if len(table.categories) > table.values.size:  # a few rows cut from a long table
            codes = np.unique(table.values[:, table.is_categorical]).tolist()
            table = replace(table, categories={c: table.categories[c] for c in codes if c == c})
        return self._align(table)

    def row(self, x: Any) -> Floats:
        """The same for one dict, and quicker."""
        return self._align(row_table(x))

    @property
    def description(self) -> object:
        """It changes whenever `described` would add anything else."""
        return len(self.times), self.shows_numbers, self.target

    def described(self, model: Model) -> Model:
        """A learner's model with what only the schema knows."""
        model = with_times(model, self.times)
        classes = tuple(map(self.shown, model.classes))
        return msgspec.structs.replace(model, classes=classes, target=self.target)

    def _by_position(self, table: Table) -> Table:
        if len(table.names) != len(self.names):
            raise InputError(
                f"X has {len(table.names)} features, but StreamRunner is expecting "
                f"{len(self.names)} features as input, since columns without names go by position"
            )
        return replace(table, names=self.names)

    def _align(self, table: Table) -> Floats:
        positions = self._settled.get((table.names, table.is_categorical.tobytes()))
        if positions is None:
            table, positions = self._reconcile(table)
        self.categories.update(table.categories)
        self.times.update(table.times)
        if table.names == self.names:
            return table.values if table.values.flags.carray else table.values.copy(order="C")
        rows = np.full((len(table), len(self.names)), np.nan)
        rows[:, positions] = table.values
        return rows

    def _reconcile(self, table: Table) -> tuple[Table, Ints]:
        """The table with each column of the kind it had before, and where its columns go."""
        names = np.array(self.names, dtype=object)
        table = as_table(
            table,
            categorical=names[self._has_kind & self.is_categorical].tolist(),
            numeric=names[self._has_kind & ~self.is_categorical].tolist(),
        )
        positions = np.array(self._admit(table.names), np.int64)
        self.is_categorical[positions] = table.is_categorical
        self._has_kind[positions] |= ~np.isnan(table.values).all(axis=0)
        if len(self._settled) >= _MOST_LAYOUTS:
            self._settled.clear()
        if self._has_kind[positions].all():
            self._settled[table.names, table.is_categorical.tobytes()] = positions
        return table, positions

    def _admit(self, names: tuple[str, ...]) -> list[int]:
        merged = {name: position for position, name in enumerate(dict.fromkeys(self.names + names))}
        if len(merged) > _MOST_COLUMNS:
            raise InputError(
                f"a stream may have at most {_MOST_COLUMNS:,} columns, "
                f"and this has {len(merged):,}; wide tables are for the formula method"
            )
        if len(merged) > len(self.names):
            self.names = tuple(merged)
            self.is_categorical = enlarged(self.is_categorical, (len(merged),))
            self._has_kind = enlarged(self._has_kind, (len(merged),))
        return [merged[name] for name in names]

    def set_kind(self, position: int, is_categorical: bool) -> None:
        self.is_categorical[position], self._has_kind[position] = is_categorical, True
        self._settled.clear()

    def recognise(self, labels: Labels) -> Labels:
        """The labels in the type of the classes so far, if they fit in with those."""
        if all(label in self.code_of for label in labels.classes):
            return labels
        classes = labels.classes
        if self.classes and isinstance(self.classes[0], str) != isinstance(classes[0], str):
            numbers = {_as_number(label): label for label in self.classes}
            given = list(map(_as_number, classes))
            if any(isinstance(label, str) for label in (*numbers, *given)):
                raise InputError("the labels mix text and numbers; give them all one type")
            self.shows_numbers = is_text = isinstance(self.classes[0], str)
            classes = tuple(numbers.get(label, str(label) if is_text else label) for label in given)
        check_classes(len({*self.classes, *classes}), "the stream")
        return Labels(labels.codes, classes)

    def encode(self, labels: Labels, is_used: Bools) -> Ints:
        """Recognised labels as codes. The classes that are new join in order of arrival."""
        codes = np.where(is_used, labels.codes, NO_LABEL)
        if any(label not in self.code_of for label in labels.classes):
            for code in in_order_of_arrival(codes):
                if code != NO_LABEL and (label := labels.classes[code]) not in self.code_of:
                    self.code_of[label] = len(self.classes)
                    self.classes.append(label)
        return Labels(codes, labels.classes).codes_in(self.classes)

    def shown(self, label: Label) -> Label:
        """A class as a number, if it came as a file's text and Python code has given numbers."""
        return _as_number(label) if self.shows_numbers else label

    def columns_by_name(self) -> Ints:
        """Column positions in order of name, with x2 before x10."""

        def key(position: int) -> tuple[list[str], str]:
            name = self.names[position]
            return [part.zfill(20) for part in re.split(r"([0-9]+)", name)], name

        return np.array(sorted(range(len(self.names)), key=key), np.int64)

    def ascending(self, n_classes: int) -> list[int]:
        """The codes of the first `n_classes` classes, in ascending order of label."""
        return sorted(range(n_classes), key=self.classes.__getitem__)

    def table(self, rows: Floats) -> Table:
        return Table(self.names, rows, self.is_categorical, self.categories)

    def category_codes(self, rows: Floats) -> Floats:
        """The categorical cells of rows, which may be from before the newest columns came."""
        return rows[:, self.is_categorical[: rows.shape[1]]]

    def has_many_categories(self) -> bool:
        return len(self.categories) > 2 * self._n_categories_kept + _CATEGORIES_BEFORE_FORGETTING

    def keep_categories(self, codes_in_use: Iterable[Floats]) -> None:
        self.categories = self._categories_among(codes_in_use)
        self._n_categories_kept = len(self.categories)

    def _categories_among(self, codes: Iterable[Floats]) -> dict[float, str]:
        kept = set(np.unique(np.concatenate([part.ravel() for part in codes])).tolist())
        return {code: text for code, text in self.categories.items() if code in kept}


def has_names(names: tuple[str, ...]) -> bool:
    return not all(re.fullmatch("x[0-9]+", name) for name in names)


def _as_number(label: Label) -> Label:
    """The number or truth value that a text spells, and otherwise the label as it is."""
    if isinstance(label, str):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(label.lower(), type=int | float | bool)
    return label
