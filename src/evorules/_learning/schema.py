"""The columns, categories and classes that a stream has shown so far."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from evorules._common.arrays import Floats, Ints, enlarged, in_order_of_arrival
from evorules._common.errors import InputError
from evorules._data.frames import as_table
from evorules._data.limits import check_classes
from evorules._data.table import Label, Labels, Table, category_code

# A learner keeps about 10,000 rows, which at this width take 1.6 GB.
_MOST_COLUMNS = 20_000

_CATEGORIES_BEFORE_FORGETTING = 10_000
_MOST_LAYOUTS = 64


class Schema:
    """Lines up tables and labels, whose columns and classes may differ, with those seen before."""

    def __init__(self) -> None:
        self.names: tuple[str, ...] = ()
        self.is_categorical = np.zeros(0, bool)
        self.categories: dict[float, str] = {}
        self.classes: list[Label] = []
        self._has_kind = np.zeros(0, bool)
        # Where the columns go, for the names and kinds of tables that need no more than that.
        self._settled: dict[tuple[tuple[str, ...], bytes], Ints] = {}
        self._n_categories_kept = 0

    def rows(self, table: Table) -> Floats:
        """The table's values, row by row, with a column for each of `names`."""
        positions = self._settled.get((table.names, table.is_categorical.tobytes()))
        if positions is None:
            table, positions = self._reconcile(table)
        self.categories.update(table.categories)
        if table.names == self.names:
            return np.require(table.values, np.float64, ["C", "W"])
        rows = np.full((len(table), len(self.names)), np.nan)
        rows[:, positions] = table.values
        return rows

    def _reconcile(self, table: Table) -> tuple[Table, Ints]:
        """The table with each column of the kind it had before, and where its columns go."""
        positions = np.array(self._admit(table.names), np.int64)
        names = np.array(self.names, dtype=object)
        table = as_table(
            table,
            categorical=names[self._has_kind & self.is_categorical].tolist(),
            numeric=names[self._has_kind & ~self.is_categorical].tolist(),
        )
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

    def codes(self, labels: Labels, steps: Ints) -> Ints:
        """Each row's index into `classes`. New classes join in the order `steps` learn them."""
        if new := [label for label in labels.classes if label not in self.classes]:
            learned = in_order_of_arrival(labels.codes[~steps[steps < 0]])
            classes = self.classes + [
                labels.classes[c] for c in learned if labels.classes[c] in new
            ]
            check_classes(len(classes), "the stream")
            if len({isinstance(label, str) for label in classes}) > 1:
                raise InputError("the labels mix text and numbers; give them all one type")
            self.classes = classes
        return labels.codes_in(self.classes)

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

    def has_many_categories(self) -> bool:
        return len(self.categories) > 2 * self._n_categories_kept + _CATEGORIES_BEFORE_FORGETTING

    def keep_categories(self, *codes: Floats) -> None:
        """Forget every category that is not among `codes`."""
        kept = set(np.concatenate([part.ravel() for part in codes]).tolist())
        self.categories = {code: text for code, text in self.categories.items() if code in kept}
        self._n_categories_kept = len(self.categories)

    def state(self) -> dict[str, Any]:
        return {
            "names": list(self.names),
            "is_categorical": self.is_categorical.tolist(),
            "has_kind": self._has_kind.tolist(),
            "categories": sorted(self.categories.values()),
            "classes": list(self.classes),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.names, self.classes = tuple(state["names"]), list(state["classes"])
        self.is_categorical = np.array(state["is_categorical"], bool)
        self._has_kind = np.array(state["has_kind"], bool)
        self.categories = {category_code(text): text for text in state["categories"]}
