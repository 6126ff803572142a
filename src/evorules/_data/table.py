"""The one shape that data takes between a reader and a learner or model."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Floats, Ints

Label = str | int | float | bool
# What a column of numbers was made of: a date is its days since 1970, and a duration its days.
Time = Literal["date", "duration"]
Rows = slice | Ints | Bools

NO_LABEL = -1
MAX_CLASSES = 256


@lru_cache(maxsize=2**14)
def category_code(category: str) -> float:
    """The number that stands for a category: a 53-bit hash, exact in a float64.

    A hash needs no vocabulary, so tables from different files and blocks agree, and a stream can
    forget a category without changing what it means when it returns.
    """
    digest = hashlib.blake2b(category.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return float(int.from_bytes(digest, "little") >> 11)


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of numbers and categories.

    `values` is (rows, columns), in either memory order, with NaN where a value is missing. A
    categorical column holds `category_code`s, which `categories` turns back into text. `times`
    names the numeric columns that came as dates or durations. `weights` are the rows', where a
    file gives them. A large sparse table has `SparseValues`, which are indexed as an array is.
    """

    names: tuple[str, ...]
    values: Floats
    is_categorical: Bools
    categories: Mapping[float, str] = field(default_factory=dict)
    times: Mapping[str, Time] = field(default_factory=dict)
    weights: Floats | None = None
    # The columns whose gaps were all written NA, which a model may know as a category.
    na_gaps: frozenset[str] = frozenset()
    # The column of the file that held the labels.
    target: str | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        """Rows by slice, mask or positions, which is how scikit-learn splits a table."""
        if isinstance(rows, tuple) and len(rows) == 2 and rows[1] is Ellipsis:
            rows = rows[0]
        if isinstance(rows, tuple | str):
            raise TypeError(
                "a table is indexed by rows; for columns, use pandas.DataFrame(X.to_dict())"
            )
        return self.take(np.array([rows]) if isinstance(rows, int | np.integer) else rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """Numbers if every column is numeric, and otherwise objects, with categories as text."""
        if not self.is_categorical.any():
            return np.array(self.values, dtype, copy=copy)
        return np.array(list(self.to_dict().values()), dtype=object).T.astype(dtype or object)

    def __repr__(self) -> str:
        return f"<table of {len(self):,} rows and {len(self.names):,} columns>"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.names)

    def to_dict(self) -> dict[str, list[Any]]:
        """Each column's numbers or categories, which any data frame library takes."""
        columns = zip(self.names, self.dense().values.T.tolist(), self.is_categorical, strict=True)
        return {
            name: list(map(self.categories.get, values)) if is_categorical else values
            for name, values, is_categorical in columns
        }

    def dense(self) -> Self:
        return replace(self, values=np.asarray(self.values))

    def take(self, rows: Rows) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, values=self.values[rows], weights=weights)

    def select(self, columns: Sequence[int] | Ints) -> Self:
        positions = np.asarray(columns, dtype=np.int64)
        return replace(
            self,
            names=tuple(self.names[position] for position in positions),
            values=self.values[:, positions],
            is_categorical=self.is_categorical[positions],
        )


@dataclass(frozen=True, eq=False)
class Labels:
    """Each row's class as an index into `classes`, or `NO_LABEL`."""

    codes: Ints
    classes: tuple[Label, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Rows) -> Self:
        return replace(self, codes=self.codes[rows])

    def codes_in(self, classes: Sequence[Label]) -> Ints:
        """Each row's class as an index into other `classes`, or `NO_LABEL` if they lack it."""
        code_of = {label: code for code, label in enumerate(classes)}
        places = [code_of.get(label, NO_LABEL) for label in self.classes]
        return np.array([*places, NO_LABEL])[self.codes]

    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes != NO_LABEL], minlength=len(self.classes))
