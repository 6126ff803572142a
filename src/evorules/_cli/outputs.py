"""Refusing an output file before the long work, not after it."""

import os
from collections.abc import Iterable
from pathlib import Path

from evorules._common.errors import InputError


def check_outputs(inputs: Iterable[Path], outputs: Iterable[Path | None]) -> None:
    """Each output must be writable, and neither an input nor another output. None is skipped."""
    taken = dict.fromkeys(inputs, "an input, which would be lost")
    for output in filter(None, outputs):
        if output.is_dir():
            raise InputError(f"{output}: this is a folder; give a file's name")
        if output.exists() and not output.is_file():
            continue  # a device or a pipe
        for other, role in taken.items():
            if _is_same_file(output, other):
                raise InputError(f"{output}: this is also {role}; give another name")
        folder = output.resolve().parent
        if not folder.is_dir():
            raise InputError(f"{output}: there is no folder {output.parent}")
        if not all(os.access(path, os.W_OK) for path in (folder, output) if path.exists()):
            raise InputError(f"{output}: no permission to write it")
        taken[output] = "another output"


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
