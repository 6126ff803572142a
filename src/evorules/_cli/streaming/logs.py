"""Files that grow as a stream runs, and that a resumed run can wind back to its checkpoint."""

import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from msgspec import Struct

from evorules._cli.streaming.options import STANDARD_OUTPUT

_TAIL_BYTES = 4096


class Mark(Struct, frozen=True):
    """A length of a file, with its name and a checksum of its last bytes to know it again."""

    name: str
    size: int
    tail: int


class Log:
    """Collects bytes and appends them on `flush`. A pipe or a device cannot be wound back."""

    def __init__(self, stream: IO[bytes], path: Path) -> None:
        self._stream = stream
        self._path = path
        self._pending: list[bytes] = []
        mode = os.fstat(stream.fileno()).st_mode
        self._is_file = stream.readable() and stat.S_ISREG(mode)

    @property
    def size(self) -> int:
        return os.fstat(self._stream.fileno()).st_size

    def add(self, data: bytes) -> None:
        self._pending.append(data)

    def flush(self) -> None:
        data = memoryview(b"".join(self._pending))
        self._pending.clear()
        try:
            while data:
                data = data[self._stream.write(data) :]
        except OSError as error:
            error.filename = str(self._path)
            raise

    def mark(self) -> Mark | None:
        """The present end, once everything up to it is safely on the disk."""
        if not self._is_file:
            return None
        try:
            os.fsync(self._stream.fileno())
        except OSError as error:
            error.filename = str(self._path)
            raise
        return self._mark_at(self.size)

    def has(self, mark: Mark) -> bool:
        return self._is_file and mark.size <= self.size and self._mark_at(mark.size) == mark

    def lines_after(self, mark: Mark | None) -> Iterator[bytes]:
        """All lines, if the file does not have the mark."""
        if self._is_file:
            with self._path.open("rb") as file:
                file.seek(mark.size if mark and self.has(mark) else 0)
                yield from file

    def cut_to(self, size: int) -> None:
        if self._is_file:
            self._stream.truncate(size)

    def drop_unfinished_line(self, mark: Mark) -> None:
        """Remove what a kill in the middle of a write left after `mark`."""
        for line in self.lines_after(mark):
            if not line.endswith(b"\n"):
                self.cut_to(self.size - len(line))

    def _mark_at(self, size: int) -> Mark:
        self._stream.seek(max(0, size - _TAIL_BYTES))
        return Mark(self._path.name, size, zlib.crc32(self._stream.read(min(size, _TAIL_BYTES))))


@contextmanager
def open_log(path: Path, *, undo_on_error: bool) -> Iterator[Log]:
    """Open for appending, so that the file may be rotated by copying and truncating it."""
    if path == STANDARD_OUTPUT:
        with open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as stream:
            yield Log(stream, path)
        return
    is_new = not path.exists()
    with path.open("a+b" if is_new or path.is_file() else "ab", buffering=0) as stream:
        log = Log(stream, path)
        size = log.size
        try:
            yield log
        except BaseException:
            if undo_on_error:
                log.cut_to(size)
            raise
        finally:
            if is_new and not log.size:
                path.unlink(missing_ok=True)
