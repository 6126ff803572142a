"""The labelled rows that a method is fitted to or measured on, and what may be wrong with them."""

import hashlib
import math
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._common.errors import InputError
from evorules._data.dataset import Dataset
from evorules._data.sparse import stored_arrays
from evorules._data.table import Labels, Table
from evorules._learning.batch import Training

Note = Callable[[str], None]

_FEW_ROWS = 10
_LOPSIDED = 4
_GROUPS_PER_CLASS = 5
_BY_CHANCE = 0.001


@dataclass(frozen=True, eq=False)
class Data:
    """Rows with the same number in `groups` stay on one side of a split.

    `weights` are all above zero. `rows` has each row's place in its source, if some were left out.
    """

    table: Table
    labels: Labels
    groups: Ints | None = None
    weights: Floats | None = None
    target: str | None = None
    rows: Ints | None = None
    group_column: str | None = None

    @classmethod
    def of(cls, dataset: Dataset, group_column: str | None = None) -> Self:
        data = cls(
            dataset.table, dataset.labels, dataset.groups, None, dataset.target, dataset.rows
        )
        return replace(data, group_column=group_column).weighted(dataset.table.weights)

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            table=self.table.take(rows),
            labels=self.labels.take(rows),
            groups=None if self.groups is None else self.groups[rows],
            weights=None if self.weights is None else self.weights[rows],
            rows=self.places(rows),
        )

    def places(self, rows: Ints) -> Ints:
        return rows if self.rows is None else self.rows[rows]

    def weighted(self, weights: Floats | None) -> Self:
        """With these row weights, and without the rows of weight 0."""
        if weights is not None and not weights.any():
            raise InputError("every row's weight is zero, which leaves no row to learn from")
        data = replace(self, weights=weights)
        return data if weights is None or weights.all() else data.take(np.flatnonzero(weights))

    def training(self, seed: int, jobs: int = 1, max_time: float = math.inf) -> Training:
        deadline = time.monotonic() + max_time
        return Training(self.table, self.labels, self.weights, seed, jobs, deadline)

    @cached_property
    def digest(self) -> str:
        table, labels = self.table, self.labels
        kinds = table.names, labels.classes, self.groups is None, self.weights is None
        digest = hashlib.sha256(repr(kinds).encode())
        others = table.is_categorical, labels.codes, self.groups, self.weights
        for array in (*stored_arrays(table.values), *others):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:32]

    def summary(self) -> dict[str, Any]:
        """The first keys of a result."""
        labels = self.labels
        return {
            "rows": len(self.table),
            "columns": len(self.table.names),
            "target": self.target,
            "classes": dict(zip(map(str, labels.classes), labels.counts().tolist(), strict=True)),
        }


def require_two_classes(data: Data) -> None:
    if np.count_nonzero(data.labels.counts()) < 2:
        where = f" in column {data.target!r}" if data.target else ""
        raise InputError(
            f"every row is of class {data.labels.classes[data.labels.codes[0]]!r}{where}, so there "
            "is nothing to tell apart; check which column holds the labels (--target)"
        )


def refuse_hidden_groups(data: Data, declared_features: Collection[str] = ()) -> None:
    """A patient's ID has many values, each of one class, and lets a split leak the labels."""
    table, labels = data.table, data.labels
    if data.groups is not None:
        return
    n_classes, chance_of_a_match = len(labels.classes), labels.counts().max() / len(labels)
    for column in np.flatnonzero(table.is_categorical):
        is_there = ~np.isnan(table.values[:, column])
        values, places = np.unique(table.values[is_there, column], return_inverse=True)
        n_pairs = len(np.unique(places * n_classes + labels.codes[is_there]))
        if (
            n_pairs == len(values) >= _GROUPS_PER_CLASS * n_classes
            and chance_of_a_match ** (len(places) - len(values)) < _BY_CHANCE
            and table.names[column] not in declared_features
        ):
            raise InputError(
                f"rows with the same {table.names[column]!r} always have the same class. If it "
                "names a patient or the like, a split would leak the labels: name it with --group "
                "(groups= in Python). If it is a feature, name it with --categorical "
                "(groups=range(len(y)))"
            )


def note_rare_class(data: Data, all_settings: Iterable[object], note: Note) -> None:
    counts = data.labels.counts()
    rarest = f"Class {data.labels.classes[counts.argmin()]!r} has only"
    if counts.min() < _FEW_ROWS:
        note(
            f"{rarest} {counts.min()} of the rows. With fewer than about {_FEW_ROWS}, "
            "a model and its scores are largely luck."
        )
    elif counts.max() >= _LOPSIDED * counts.min() and any(
        getattr(settings, "class_weight", "fixed") is None
        and getattr(settings, "threshold", None) is None
        for settings in all_settings
    ):
        note(
            f"{rarest} {counts.min() / counts.sum():.1%} of the rows; --balanced "
            "(class_weight='balanced') finds more."
        )
