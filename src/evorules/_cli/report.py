"""`--report`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from evorules._cli.console import say
from evorules._common.errors import InputError

if TYPE_CHECKING:
    from evorules._report.page import Page


def check_report(path: Path | None) -> None:
    """Refuse, before the long work, a report that could not be made."""
    if path is None:
        return
    if str(path) == "-":
        raise InputError("--report needs a file, not standard output")
    from evorules._report.page import require_report_extra

    require_report_extra()


def source_name(data: Path) -> str:
    from evorules._model.notation import printable

    return "standard input" if str(data) == "-" else printable(data.name)


def write_report(path: Path, page: "Page") -> None:
    page.write(path, shlex.join(["evorules", *sys.argv[1:]]))
    say(f"Saved the report as {path}.")
