"""The columns, categories and classes that a stream has shown so far."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import msgspec
import numpy as np

from evorules._common.arrays import Bools, Floats, Ints, in_order_of_arrival
from evorules._common.errors import InputError
from evorules._data.limits import check_classes
from evorules._data.table import NO_LABEL, Label, Labels, Table, category_code
from evorules._learning.columns import StreamColumns
from evorules._model.model import Model, with_training

_CATEGORIES_BEFORE_FORGETTING = 10_000


class SchemaState(msgspec.Struct):
    columns: StreamColumns = msgspec.field(default_factory=StreamColumns)
    categories: list[str] = []
    classes: list[Label] = []
    target: str | None = None
    shows_numbers: bool = False


class Schema:
    """What a learner's positions and codes stand for. Only the runner changes it.

    Columns and classes are only ever appended, so a position or a code keeps its meaning.
    """

    def __init__(self, state: SchemaState) -> None:
        self.columns, self.target = state.columns, state.target
        self.categories = {category_code(text): text for text in state.categories}
        self.classes = list(state.classes)
        self.code_of = {label: code for code, label in enumerate(self.classes)}
        # A file's labels are text. Python code may go on from its checkpoint with numbers.
        self.shows_numbers = state.shows_numbers
        self._n_categories_kept = 0
        self._noted: Mapping[float, str] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns.names

    @property
    def is_categorical(self) -> Bools:
        return self.columns.is_categorical

    def state(self, codes_in_use: Iterable[Floats]) -> SchemaState:
        categories = sorted(self._categories_among(codes_in_use).values())
        return SchemaState(self.columns, categories, self.classes, self.target, self.shows_numbers)

    def rows(self, table: Table) -> Floats:
        """A table of our columns as writable rows in C order. Its categories are noted."""
        categories = table.categories
        if len(categories) > table.values.size:  # a few rows cut from a long table
            codes = np.unique(table.values[:, table.is_categorical]).tolist()
            categories = {code: categories[code] for code in codes if code == code}
        if categories is not self._noted:  # the blocks of one batch share theirs
            self.categories.update(categories)
            self._noted = categories
        return table.values if table.values.flags.carray else table.values.copy(order="C")

    @property
    def description(self) -> object:
        """It changes whenever `described` would add anything else."""
        n_spellings = sum(map(len, self.columns.spellings.values()))
        return len(self.columns.times), n_spellings, self.shows_numbers, self.target

    def described(self, model: Model) -> Model:
        """A learner's model with what only the schema knows."""
        model = with_training(model, self.columns)
        classes = tuple(map(self.shown, model.classes))
        return msgspec.structs.replace(model, classes=classes, target=self.target)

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

    def codes_of(self, labels: Sequence[Label]) -> Ints:
        """Any labels as codes. The classes that are new join in order of arrival."""
        return np.fromiter(map(self._code, labels), np.int64)

    def codes_of_rows(self, labels: Labels) -> Ints:
        """Like `codes_of`, for rows that all have a label."""
        codes, present = np.zeros(len(labels.classes), np.int64), in_order_of_arrival(labels.codes)
        codes[present] = self.codes_of([labels.classes[code] for code in present])
        return codes[labels.codes]

    def _code(self, label: Label) -> int:
        if label in self.code_of:
            return self.code_of[label]
        alone = self.recognise(Labels(np.zeros(1, np.int64), (label,)))
        return int(self.encode(alone, np.ones(1, bool)).item())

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
        self._n_categories_kept, self._noted = len(self.categories), None

    def _categories_among(self, codes: Iterable[Floats]) -> dict[float, str]:
        kept = set(np.unique(np.concatenate([part.ravel() for part in codes])).tolist())
        return {code: text for code, text in self.categories.items() if code in kept}


def _as_number(label: Label) -> Label:
    """The number or truth value that a text spells, and otherwise the label as it is."""
    if isinstance(label, str):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(label.lower(), type=int | float | bool)
    return label
