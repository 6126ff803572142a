"""`evorules trace`: the model behind a stream's prediction."""

from pathlib import Path
from typing import Annotated

import typer

from evorules._common.errors import InputError
from evorules._common.outputs import check_outputs


def trace(
    events: Annotated[Path, typer.Argument(metavar="EVENTS", help="A file from stream --events.")],
    version: Annotated[
        int, typer.Argument(metavar="VERSION", help="A prediction's model_version.")
    ],
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save the model, as JSON.")
    ] = None,
) -> None:
    """Print the rule that made a stream's prediction."""
    from evorules._cli.streaming.versions import find_version

    check_outputs([events], [model])
    with events.open("rb") as lines:
        try:
            found = find_version(lines, version)
        except InputError as error:
            raise InputError(f"{events}: {error}") from error
    try:
        if model:
            found.save(model)
    finally:
        print(found)
