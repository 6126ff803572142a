"""Giving a result: as text or `--json`, and as the page of `--report`."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from evorules._cli.console import print_json, say
from evorules._common.errors import InputError

if TYPE_CHECKING:
    from evorules._report.result import Result


def check_report(path: Path | None) -> None:
    """Refuse, before the long work, a report that could not be made."""
    if path is None:
        return
    if str(path) == "-":
        raise InputError("--report needs a file, not standard output")
    from evorules._report.page import require_report_extra

    require_report_extra()


def deliver(
    result: "Result",
    source: Path,
    as_json: bool,
    report: Path | None,
    save: Callable[[], object] = lambda: None,
) -> None:
    """`save` writes the command's other files. A full disk must not cost the printed result."""
    from evorules._model.notation import printable

    try:
        save()
        if report:
            name = "standard input" if str(source) == "-" else printable(source.name)
            result.report(report, source=name, command=shlex.join(["evorules", *sys.argv[1:]]))
            say(f"Saved the report as {report}.")
    finally:
        if as_json:
            print_json(dict(result))
        else:
            print(result)
