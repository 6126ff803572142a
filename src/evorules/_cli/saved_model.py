"""Reading a data file for a saved model."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from evorules._cli.console import say
from evorules._cli.reading import Reading

if TYPE_CHECKING:
    from evorules._data.table import Labels, Table
    from evorules._model.model import Model


def blocks_for(
    model: "Model", data: Path, reading: Reading, *, labelled: bool
) -> Iterator[tuple["Table", "Labels"]]:
    from evorules._data.reading import read_for_model

    return read_for_model(
        data,
        reading.options(),
        columns={column.name: column.is_categorical for column in model.columns},
        target=model.target,
        classes=model.classes if labelled else None,
        note=say,
    )
