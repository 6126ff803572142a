"""What a user can say about a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from evorules._common.files import PathLike


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`docs/formats.md` describes each option. None leaves the matter to the reader."""

    target: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    header: bool | None = None
    transpose: bool = False
    labels: PathLike | None = None
    format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
