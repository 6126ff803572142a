"""The one shape that data takes between a reader and a learner or model."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Ints

Label = str | int | float | bool
Rows = slice | Ints | Bools

NO_LABEL = -1
MAX_CLASSES = 256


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
    categorical column holds `category_code`s, which `categories` turns back into text.
    """

    names: tuple[str, ...]
    values: Floats
    is_categorical: Bools
    categories: Mapping[float, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Self:
        return replace(self, values=self.values[rows])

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

    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes != NO_LABEL], minlength=len(self.classes))
