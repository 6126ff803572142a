"""The options with which every command reads its data."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from evorules._data.options import FORMATS, ReadOptions

DataFile = Annotated[
    Path, typer.Argument(metavar="DATA", help="A table in a file, or - for standard input.")
]


def _option(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names, help=help, metavar=metavar, show_default=False, rich_help_panel="Reading the data"
    )


@dataclass(frozen=True)
class Reading:
    """An option group. Pass `options()` and `note=say` to a reader in `_data/reading`."""

    target: Annotated[
        str | None, _option(metavar="COLUMN", help="The column of labels. Default: the last.")
    ] = None
    ignore: Annotated[
        list[str] | None, _option(metavar="COLUMN", help="Leave a column out. Repeatable.")
    ] = None
    categorical: Annotated[
        list[str] | None, _option(metavar="COLUMN", help="Read a column as categories. Repeatable.")
    ] = None
    numeric: Annotated[
        list[str] | None, _option(metavar="COLUMN", help="Read a column as numbers. Repeatable.")
    ] = None
    na_values: Annotated[
        list[str] | None,
        _option(
            metavar="TEXT", help="What stands for a gap, in place of NA and its kin. Repeatable."
        ),
    ] = None
    header: Annotated[
        bool | None,
        _option("--header/--no-header", help="Whether the first row holds the columns' names."),
    ] = None
    transpose: Annotated[
        bool, _option("--transpose", help="Features are in rows and samples in columns.")
    ] = False
    labels: Annotated[
        Path | None, _option(metavar="FILE", help="A second file that holds the labels.")
    ] = None
    format: Annotated[
        str | None,
        _option(metavar="NAME", help=f"One of {', '.join(FORMATS)}."),
    ] = None
    separator: Annotated[
        str | None, _option(metavar="CHARACTER", help="What stands between cells, or 'tab'.")
    ] = None
    decimal: Annotated[
        str | None, _option(metavar="MARK", help="The decimal mark: '.' or ','.")
    ] = None
    encoding: Annotated[
        str | None, _option(metavar="NAME", help="The text encoding, such as cp1250.")
    ] = None
    sheet: Annotated[str | None, _option(metavar="NAME", help="The sheet of a workbook.")] = None

    def options(self) -> ReadOptions:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return ReadOptions(**given)

    def files(self, data: Path) -> list[Path]:
        """Every file that is read, which no output may overwrite."""
        return [data] if self.labels is None else [data, self.labels]
