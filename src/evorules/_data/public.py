"""`evorules.read_table`."""

import logging
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from evorules._common.files import PathLike
from evorules._data.options import ReadOptions
from evorules._data.reading.whole import read_dataset, read_features
from evorules._data.table import Table

_LOG = logging.getLogger("evorules")


def read_table(
    path: PathLike,
    *,
    target: str | Literal[False] | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    header: bool | None = None,
    transpose: bool = False,
    labels: PathLike | None = None,
    format: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> tuple[Table, NDArray[Any] | None]:
    """Read a file as the commands do, and return `X, y` for `fit` and `predict`.

    `X` has `columns` and `shape`, and `X[rows]` takes rows. `y` is an array of labels; rows
    without one are left out. With `target=False` the file has no labels and `y` is None.
    `docs/formats.md` describes the options.
    """
    options = ReadOptions(
        target=None if target is False else target,
        ignore=ignore,
        categorical=categorical,
        numeric=numeric,
        header=header,
        transpose=transpose,
        labels=labels,
        format=format,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
    )
    if target is False:
        return read_features(path, options, note=_LOG.warning, summary=_LOG.info), None
    dataset = read_dataset(path, options, note=_LOG.warning, summary=_LOG.info)
    return dataset.table, np.array(dataset.labels.classes)[dataset.labels.codes]
