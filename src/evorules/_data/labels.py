"""Arrays, series and lists as labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.errors import InputError
from evorules._data.grids import as_texts
from evorules._data.limits import check_classes
from evorules._data.scalars import to_label
from evorules._data.table import NO_LABEL, Label, Labels

# Values of these types can be told apart first, so that each is checked only once.
_PLAIN = {str, int, float, bool, type(None)}


def as_labels(y: Any) -> Labels:
    """`y` as `Labels`, with the classes ascending and in their own Python type."""
    if isinstance(y, Labels):
        return y
    if hasattr(y, "factorize") and y.dtype != object:  # pandas finds them without making objects
        which, distinct = y.factorize()
        few = as_labels(distinct.tolist())
        return Labels(np.append(few.codes, NO_LABEL)[which], few.classes)
    column = _label_column(y)
    if column.dtype.kind in "biuU":
        distinct, codes = np.unique(column, return_inverse=True)
        check_classes(len(distinct), "y")
        return Labels(codes.astype(np.int64), tuple(distinct.tolist()))
    values = column.tolist()
    if not _PLAIN.issuperset(map(type, values)):
        values = list(map(to_label, values))
    cells = as_texts(values, column.shape)
    labels = list(map(to_label, cells.distinct))
    found = {label for label in labels if label is not None}
    check_classes(len(found), "y")
    if len({isinstance(label, str) for label in found}) > 1:
        raise InputError("y mixes text and numbers; give all labels one type")
    classes = tuple(sorted(found))
    index: dict[Label | None, int] = {label: code for code, label in enumerate(classes)}
    codes = np.array([index.get(label, NO_LABEL) for label in labels], np.int64)
    return Labels(codes[cells.which], classes)


def _label_column(y: Any) -> NDArray[Any]:
    if hasattr(y, "to_pylist"):
        y = y.to_pylist()
    elif hasattr(y, "to_list"):
        y = y.to_list()
    column = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise InputError(f"y should be a 1d array of labels, but its shape is {column.shape}")
    return column
