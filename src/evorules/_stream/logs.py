"""Files that grow as a stream runs. Runs may share one, and each can take back only its own lines.

Writers take turns under `.FILE.lock`. Once a run with a checkpoint has written to a file,
`.FILE.writers` notes each change of writer, as a JSON line: where it begins, and its checkpoint.
"""

import os
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import msgspec
from filelock import FileLock, Timeout

from evorules._common.errors import InputError
from evorules._common.files import beside, open_privately

STANDARD_OUTPUT = Path("-")

_TAIL_BYTES = 4096
_BYTES_AT_ONCE = 1 << 20
_NO_CHECKPOINT = ""


class Mark(msgspec.Struct, frozen=True):
    """A length of a file, with its name and a checksum of its last bytes to know it again."""

    name: str
    size: int
    tail: int


class _Span(NamedTuple):
    """Bytes of a file. The `writer` is a checkpoint's path from the file's folder, if known."""

    start: int
    end: int
    writer: str | None


class Log:
    """Collects lines and writes them to a stream on `flush`."""

    def __init__(self, stream: IO[bytes] | None, path: Path) -> None:
        self.path, self._stream = path, stream
        self._pending: list[bytes] = []

    @property
    def is_empty(self) -> bool:
        assert self._stream is not None
        return not os.fstat(self._stream.fileno()).st_size

    def add(self, lines: bytes) -> None:
        self._pending.append(lines)

    def flush(self) -> None:
        data = b"".join(self._pending)
        self._pending.clear()
        if data:
            with _naming(self.path):
                self._write(data)

    def _write(self, data: bytes) -> None:
        assert self._stream is not None
        _write_all(self._stream, data)


class FileLog(Log):
    """A regular file, made at the first write. It may be rotated at any time.

    `lock` guards each change. Lines of unknown origin are taken for this run's if it `is_sole`.
    """

    def __init__(
        self, path: Path, checkpoint: Path | None, *, private: bool = False, is_sole: bool = False
    ) -> None:
        super().__init__(None, path)
        self.lock = lock_for(path)
        self._folder, self._writers = path.resolve().parent, beside(path, "writers")
        self._writer = _NO_CHECKPOINT
        if checkpoint:
            self._writer = os.path.relpath(checkpoint.resolve(), self._folder)
        self._opener = open_privately if private else None
        self._own = {self._writer, None} if is_sole else {self._writer}
        self._end: int | None = None
        self._written_before = Counter[bytes]()

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    @property
    def is_empty(self) -> bool:
        return not self.size

    def other_checkpoint(self) -> Path | None:
        """The checkpoint of another run that has written here, and can still be resumed."""
        writers = {span.writer for span in self._spans(0)} - {self._writer}
        paths = (self._folder / writer for writer in filter(None, writers))
        return next(filter(Path.exists, paths), None)

    def append(self, parts: Iterable[bytes]) -> None:
        with self.lock, open(self.path, "a+b", buffering=0, opener=self._opener) as file:
            if (size := file.seek(0, os.SEEK_END)) != self._end:
                file.seek(max(0, size - 1))
                if file.read(1) not in (b"", b"\n"):  # a writer was killed in mid-line
                    size += file.write(b"\n")
                self._note_writer(size, self._writer)
            for part in parts:
                _write_all(file, part)
            self._end = file.tell()

    def close(self) -> None:
        """Whatever another program adds from here on is not this run's."""
        if self._end is not None:
            with self.lock:
                if self.size == self._end:
                    self._note_writer(self._end, None)

    def forget_writers(self) -> None:
        self._writers.unlink(missing_ok=True)

    def mark(self) -> Mark:
        """The present end, once everything up to it is safely on the disk."""
        if self.path.exists():
            with _naming(self.path), self.path.open("r+b") as file:
                os.fsync(file.fileno())
        return self._mark_at(self.size)

    def has(self, mark: Mark) -> bool:
        return mark.size <= self.size and self._mark_at(mark.size) == mark

    def lines_after(self, mark: Mark | None) -> Iterator[bytes]:
        """All lines, if the file does not have the mark."""
        return self._lines(mark.size if mark and self.has(mark) else 0, self.size)

    def wind_back(self, mark: Mark) -> None:
        """Prepare to write again what this run wrote after `mark`.

        Its lines at the end of the file go. Those among other runs' stay, and are not repeated.
        """
        with self.lock:
            spans = self._spans(mark.size)
            while spans and spans[-1].writer in self._own:
                os.truncate(self.path, spans.pop().start)
            for start, end, writer in spans:
                if writer in (self._writer, None):
                    self._written_before.update(self._lines(start, end))
            self._note_writer(self.size, None)

    def drop_unfinished_line(self, mark: Mark) -> None:
        """Remove what a kill in the middle of this run's write left after `mark`."""
        with self.lock:
            for start, end, writer in self._spans(mark.size if self.has(mark) else 0)[-1:]:
                for line in self._lines(start, end) if writer in self._own else ():
                    if not line.endswith(b"\n"):
                        os.truncate(self.path, end - len(line))

    def _write(self, data: bytes) -> None:
        if self._written_before:
            data = b"".join(line for line in data.splitlines(keepends=True) if self._is_new(line))
        self.append([data])

    def _is_new(self, line: bytes) -> bool:
        if (count := self._written_before.pop(line, 0)) > 1:
            self._written_before[line] = count - 1
        return not count

    def _note_writer(self, start: int, writer: str | None) -> None:
        if writer or self._writers.exists():
            with self._writers.open("ab" if start else "wb") as file:
                file.write(msgspec.json.encode((start, writer)) + b"\n")

    def _spans(self, first: int) -> list[_Span]:
        """Who wrote what from `first` on. A later note overrules earlier ones from its start on."""
        notes = self._writers.read_bytes().splitlines() if self._writers.exists() else []
        spans, end = [], self.size
        for note in [*reversed(notes), b"[0,null]"]:
            try:
                start, writer = msgspec.json.decode(note, type=tuple[int, str | None])
            except msgspec.DecodeError:  # cut off by a full disk
                start, writer = 0, None
            if (start := max(start, first)) < end:
                spans.append(_Span(start, end, writer))
                end = start
        return spans[::-1]

    def _lines(self, start: int, end: int) -> Iterator[bytes]:
        if start < end:
            with self.path.open("rb") as file:
                file.seek(start)
                while line := file.readline(end - file.tell()):
                    yield line

    def _mark_at(self, size: int) -> Mark:
        tail = b"".join(self._lines(max(0, size - _TAIL_BYTES), size))
        return Mark(self.path.name, size, zlib.crc32(tail))


def lock_for(path: Path) -> FileLock:
    """On a file of its own, since `filelock` may empty the file that it locks, and leaves it."""
    return FileLock(beside(path, "lock"))


def hold(lock: FileLock, refusal: str) -> AbstractContextManager[object]:
    """Keep other processes off a file. The system lets go if this one is killed."""
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{refusal} is in use by another process") from None


def open_stream(path: Path, stack: ExitStack) -> Log:
    """Standard output, a pipe or a device."""
    is_standard = path == STANDARD_OUTPUT
    file, mode = (sys.stdout.fileno(), "wb") if is_standard else (path, "ab")
    return Log(stack.enter_context(open(file, mode, buffering=0, closefd=not is_standard)), path)


@contextmanager
def all_or_nothing(log: FileLog) -> Iterator[Log]:
    """A draft that is appended to `log` if the block ends without an error."""
    with TemporaryFile(dir=log.path.resolve().parent) as draft:
        yield Log(draft, log.path)
        if draft.tell():
            draft.seek(0)
            with _naming(log.path):
                log.append(iter(partial(draft.read, _BYTES_AT_ONCE), b""))


def _write_all(stream: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) :]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise
