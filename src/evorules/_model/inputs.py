"""Finding a model's columns in the data that it is asked about, and converting only those."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evorules._common.arrays import Floats
from evorules._common.errors import InputError
from evorules._data.cells import is_number, loosely, parse_number
from evorules._data.frames import (
    as_table,
    default_names,
    eager_frame,
    holds_columns,
    is_dict_rows,
    is_mapping,
)
from evorules._data.table import Table
from evorules._model.spec import (
    ModelSpec,
    named_categories,
)

_ROWS_TO_SCREEN, _FEWEST_ROWS_OF_NUMBERS = 1000, 20


@dataclass(frozen=True)
class UsedColumns:
    """`values` is (rows, any columns), and `positions` says where the model's columns are in it."""

    values: Floats
    positions: dict[str, int]


def used_columns(model: ModelSpec, X: Any) -> UsedColumns:
    if isinstance(X, Table):
        return _of_table(model, X, _find(model, X.names))
    if is_mapping(X):
        return _of_named_columns(model, X) if holds_columns(X) else _of_dict_rows(model, [X])
    if is_dict_rows(X):
        return _of_dict_rows(model, X)
    frame = eager_frame(X)
    return _of_matrix(model, X) if frame is None else _of_frame(model, frame)


def _find(model: ModelSpec, names: Sequence[Any]) -> list[int]:
    """Where each used column is: by name, unless the data or the training table had no names."""
    try:
        return [names.index(column.name) for column in model.columns]
    except ValueError:
        pass
    texts = list(map(str, names))
    if not (absent := [name for name in model.features if name not in texts]):
        return [texts.index(name) for name in model.features]
    was_unnamed = all(column.name == f"x{column.position}" for column in model.columns)
    shares_no_name = not set(model.features) & set(names)
    if not any(isinstance(name, str) for name in names) or (
        was_unnamed and shares_no_name and len(names) == model.n_inputs
    ):
        return _positions(model, len(names))
    others = f" and {len(absent) - 1} more" if len(absent) > 1 else ""
    raise InputError(f"the data lacks the column {absent[0]!r}{others}, which the model uses")


def _positions(model: ModelSpec, width: int) -> list[int]:
    if width != model.n_inputs:
        raise InputError(
            f"X has {width} columns without names, but the model was trained on {model.n_inputs}"
        )
    return [column.position for column in model.columns]


def _of_table(model: ModelSpec, table: Table, positions: Sequence[int]) -> UsedColumns:
    kinds = [column.is_categorical for column in model.columns]
    if table.is_categorical[positions].tolist() != kinds:
        used = table.select(positions)
        return _convert(model, used, used.names)
    return _checked(model, table, dict(zip(model.features, positions, strict=True)))


def _of_named_columns(model: ModelSpec, X: Mapping[Any, Any]) -> UsedColumns:
    columns = list(X.values())
    used = [columns[position] for position in _find(model, list(X))] or columns[:1]
    names = model.features or ["unused"]
    return _convert(model, dict(zip(names, used, strict=True)), model.features)


def _of_dict_rows(model: ModelSpec, rows: Sequence[Mapping[Any, Any]]) -> UsedColumns:
    """A key that a row lacks is a missing value."""
    names = model.features
    by_text = ({str(key): value for key, value in row.items()} for row in rows)
    cells = [{name: row.get(name) for name in names} for row in by_text]
    return _convert(model, cells, names)


def _of_matrix(model: ModelSpec, X: Any) -> UsedColumns:
    if hasattr(X, "tocsr"):
        X = X.tocsr()
    else:
        X = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asanyarray(X)
    if X.ndim != 2:
        raise InputError(
            f"X must have rows of equal length, but its shape is {X.shape}; give one row as [row]"
        )
    positions = _positions(model, X.shape[1])
    if (
        type(X) is np.ndarray
        and X.dtype.kind == "f"
        and not any(c.is_categorical for c in model.columns)
    ):
        return UsedColumns(X, dict(zip(model.features, positions, strict=True)))
    return _convert(model, X[:, positions], default_names(len(positions)))


def _of_frame(model: ModelSpec, frame: Any) -> UsedColumns:
    if not model.columns:
        return UsedColumns(np.empty((len(frame), 0)), {})
    used = frame[:, _find(model, frame.columns)]
    named = used.rename(dict(zip(used.columns, model.features, strict=True)))
    return _convert(model, named.to_native(), model.features)


def _convert(model: ModelSpec, used: Any, names: Sequence[str]) -> UsedColumns:
    """`used` has the model's columns under `names`. Each is read as the kind it had in training."""
    columns = dict(zip(names, model.columns, strict=True))
    categorical = {name for name, column in columns.items() if column.is_categorical}
    table = as_table(used, categorical=categorical, numeric=set(names) - categorical)
    positions = {column.name: table.names.index(name) for name, column in columns.items()}
    return _checked(model, table, positions)


def _checked(model: ModelSpec, table: Table, positions: dict[str, int]) -> UsedColumns:
    """Warn of categories that are the model's in another form, and so never equal them."""
    named = named_categories(model.terms) if table.categories else {}
    for name, wanted in named.items():
        codes = table.values[:_ROWS_TO_SCREEN, positions[name]].tolist()
        found = list(filter(None, map(table.categories.get, dict.fromkeys(codes))))
        if pair := _mismatch(wanted, found, len(codes)):
            warnings.warn(
                f"Column {name!r} has {pair[0]} where the model has {pair[1]!r}, "
                "and they count as different categories.",
                stacklevel=2,
            )
    return UsedColumns(table.values, positions)


def _mismatch(wanted: list[str], found: list[str], n_rows: int) -> tuple[str, str] | None:
    if not found or not (lacking := [text for text in wanted if text not in found]):
        return None
    alike = {_likeness(text): text for text in found if text not in wanted}
    for text in lacking:
        if twin := alike.get(_likeness(text)):
            return repr(twin), text
    are_codes = all(map(is_number, found)) and not any(map(is_number, wanted))
    return ("only numbers", wanted[0]) if are_codes and n_rows >= _FEWEST_ROWS_OF_NUMBERS else None


def _likeness(text: str) -> str | float:
    return loosely(text) if (number := parse_number(text)) is None else number
