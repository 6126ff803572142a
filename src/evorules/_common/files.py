"""Writing files so that a reader sees the old content or the new, never a part."""

import glob
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TextIO

PathLike = str | os.PathLike[str]

# An `opener` for `open`, under which a new file is for its owner alone.
open_privately = partial(os.open, mode=0o600)


@contextmanager
def write_atomically(path: PathLike, *, private: bool = False) -> Iterator[TextIO]:
    """Open a UTF-8 draft that replaces `path` only if the block ends without an error.

    A replaced file keeps its permissions. A new one that is `private` is for its owner alone.
    """
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe must be written to, not replaced.
        with Path(path).open("w", encoding="utf-8", newline="") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = beside(target, f"{secrets.token_hex(4)}.tmp")
    old = target.stat() if target.exists() else None
    opener = open_privately if private or old else None
    try:
        with open(draft, "x", encoding="utf-8", newline="", opener=opener) as stream:
            if old:
                _copy_permissions(old, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if draft.stat().st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except PermissionError:  # what one group was allowed must not pass to another
            mode &= ~stat.S_IRWXG
    with suppress(PermissionError):  # some file systems have no modes
        draft.chmod(mode)


def beside(path: PathLike, ending: str) -> Path:
    """A hidden file that belongs to `path`, under whatever name that is reached."""
    target = Path(path).resolve()
    return target.with_name(f".{target.name}.{ending}")


def remove_drafts(path: PathLike) -> None:
    """Delete the drafts that killed writers left. No other process may be writing `path`."""
    target = Path(path).resolve()
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.tmp"):
        draft.unlink(missing_ok=True)
