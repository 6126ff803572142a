"""Finding a model's columns in the data that it is asked about."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from evorules._common.arrays import Floats
from evorules._common.errors import InputError
from evorules._data.table import Table

if TYPE_CHECKING:
    from evorules._models.model import Model


@dataclass(frozen=True)
class UsedColumns:
    """`values` is (rows, any columns), and `positions` says where the model's columns are in it."""

    values: Floats
    positions: dict[str, int]


def used_columns(model: "Model", X: Any) -> UsedColumns:
    if not isinstance(X, Table):
        from evorules._data.frames import as_table

        X = as_table(X)
    for name in model.features:
        if name not in X.names:
            raise InputError(f"the model uses the column {name!r}, which the data does not have")
    return UsedColumns(X.values, {name: X.names.index(name) for name in model.features})
