"""`--report`. Import a page from `_report` only after `check_report`, since it needs the extra."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from evorules import __version__
from evorules._cli.console import say
from evorules._common.errors import InputError, import_extra
from evorules._common.files import write_atomically

if TYPE_CHECKING:
    from evorules._report.page import Page


def check_report(path: Path | None) -> None:
    """Refuse, before the long work, a report that could not be made."""
    if path is None:
        return
    if str(path) == "-":
        raise InputError("--report needs a file, not standard output")
    for module in ("matplotlib", "jinja2"):
        import_extra(module, extra="report")


def source_name(data: Path) -> str:
    from evorules._model.notation import printable

    return "standard input" if str(data) == "-" else printable(data.name)


def write_report(path: Path, page: "Page") -> None:
    from evorules._report.html import render

    html = render(page, shlex.join(["evorules", *sys.argv[1:]]), __version__)
    with write_atomically(path) as stream:
        stream.write(html)
    say(f"Saved the report as {path}.")
