"""What a user can say about a file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evorules._common.checks import check_choice
from evorules._common.errors import InputError
from evorules._common.files import PathLike

FORMATS = (
    "csv",
    "jsonl",
    "arff",
    "libsvm",
    "gct",
    "geo",
    "parquet",
    "excel",
    "matlab",
    "h5ad",
    "10x",
)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`docs/formats.md` describes each option. None leaves the matter to the reader."""

    target: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    na_values: Sequence[str] | None = None
    header: bool | None = None
    transpose: bool = False
    labels: PathLike | None = None
    format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for name in ("ignore", "categorical", "numeric"):
            columns = getattr(self, name)
            object.__setattr__(self, name, (columns,) if isinstance(columns, str) else (*columns,))
        if self.na_values is not None:
            given = [self.na_values] if np.isscalar(self.na_values) else self.na_values
            texts = [text.strip() for entry in given for text in str(entry).split(",")]
            object.__setattr__(self, "na_values", tuple(texts))
        named = *self.ignore, *self.categorical, *self.numeric
        for column in named if self.target is None else (self.target, *named):
            if not isinstance(column, str):
                raise InputError(f"a column is given by its name, as text, not as {column!r}")
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(f"separator must be one character or 'tab', not {self.separator!r}")
        if self.format is not None:
            check_choice("format", self.format, FORMATS)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, ".,")
        try:
            "text".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise InputError(f"there is no text encoding called {self.encoding!r}") from None
