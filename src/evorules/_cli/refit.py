"""`evorules refit`."""

from pathlib import Path
from typing import Annotated

import typer

from evorules._cli.console import say
from evorules._cli.options import ModelFile
from evorules._cli.reading import DataFile, Reading
from evorules._common.outputs import check_outputs


def refit(
    model_file: ModelFile,
    data: DataFile,
    *,
    new_file: Annotated[
        Path | None,
        typer.Option("--model", metavar="FILE", help="Save the refitted model here, as JSON."),
    ] = None,
    reading: Reading,
) -> None:
    """Keep a model's terms, and set their points and counts afresh on labelled data."""
    from evorules._model.model import load
    from evorules._model.reading import read_labelled

    check_outputs([model_file, *reading.files(data)], [new_file])
    model = load(model_file)
    model = model.refit(*read_labelled(model, data, reading.options(), say))
    if new_file:
        model.save(new_file)
        say(f"Saved the model as {new_file}.")
    print(model)
