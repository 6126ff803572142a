"""A file or pipe as lines of text."""

import bz2
import codecs
import gzip
import io
import lzma
import math
import os
import re
import select
import stat
import sys
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from evorules._common.arrays import Ints
from evorules._common.errors import InputError
from evorules._common.phrases import listed
from evorules._data.cells import is_decoded
from evorules._data.formats.source import MalformedError, Source
from evorules._data.limits import MAX_LINE

_CHUNK_BYTES = 2**21
_IDLE_SECONDS = 0.2
# A piped file comes without such a pause, and is taken for a feed past these limits.
_PAUSE_SECONDS, _MOST_HEAD_SECONDS, _MOST_HEAD_BYTES = 0.05, 1.0, 32 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_BLANK_START, _BLANK_LINE = re.compile(r"[^\S\n]*\n"), re.compile(r"\n[^\S\n]*\n")
_DAMAGE = EOFError, OSError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error


class _Passage(Sequence[str]):
    """Lines that become separate strings only if they are asked for, which Arrow does not."""

    def __init__(self, text: str) -> None:
        self.text, self._count = text, text.count("\n")
        self._lines = cache(lambda: text.split("\n")[:-1])

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        return self.text[: self.text.index("\n")] if place == 0 else self._lines()[place]

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines())


@dataclass(frozen=True)
class Lines:
    """Lines without their ends, and their numbers in the file. None at all: the pipe is idle.

    The last of them `is_open` if the input ends in it without a line end.
    """

    numbers: Ints
    texts: Sequence[str]
    is_open: bool = False

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, span: slice) -> "Lines":
        start, stop, _ = span.indices(len(self))
        has_last = stop == len(self)
        if start == 0 and has_last:
            return self
        return Lines(self.numbers[span], self.texts[span], self.is_open and has_last)

    def __add__(self, later: "Lines") -> "Lines":
        if not self or not later:
            return self or later
        numbers = np.concatenate([self.numbers, later.numbers])
        return Lines(numbers, [*self.texts, *later.texts], later.is_open)

    def joined(self) -> str:
        return self.texts.text if isinstance(self.texts, _Passage) else "\n".join([*self.texts, ""])

    def keep(self, rows: list[int]) -> "Lines":
        is_open = self.is_open and rows[-1:] == [len(self) - 1]
        return Lines(self.numbers[rows], [self.texts[row] for row in rows], is_open)

    def without_blanks(self) -> "Lines":
        text = self.joined()
        if not (_BLANK_LINE.search(text) or _BLANK_START.match(text)):
            return self
        return self.keep([row for row, text in enumerate(self.texts) if text.strip()])

    def without_comments(self, mark: str) -> "Lines":
        """The lines that are not blank and do not start with `mark`."""
        starts = (text.lstrip()[:1] for text in self.texts)
        return self.keep([row for row, start in enumerate(starts) if start not in ("", mark)])


NO_LINES = Lines(np.empty(0, np.int64), [])


def split_lines(source: Source, texts: Iterable[str]) -> Iterator[Lines]:
    """Whole lines, as many at a time as have come."""
    count, unfinished = 0, io.StringIO()
    for text in texts:
        first_end, rest = text.find("\n"), text.rfind("\n") + 1
        if unfinished.tell() + (first_end if rest else len(text)) > MAX_LINE:
            raise source.error(f"it is over the limit of {MAX_LINE >> 20} MiB", count + 1)
        lines = _Passage(unfinished.getvalue() + text[:rest] if rest else "")
        unfinished = io.StringIO() if rest else unfinished
        unfinished.write(text[rest:])
        yield Lines(np.arange(count + 1, count + 1 + len(lines)), lines)
        count += len(lines)
    if unfinished.tell() and source.hold_back:
        source.hold_back()
    elif unfinished.tell():
        yield Lines(np.array([count + 1]), [unfinished.getvalue()], is_open=True)


def check_decoded(text: str) -> None:
    if not is_decoded(text):
        raise MalformedError("some bytes are not text; name the encoding with --encoding")


def read_text(source: Source) -> Iterator[str]:
    """Bytes that do not decode become surrogates, so that they spoil only their own record."""
    chunks = _pipe_chunks(source) if source.is_pipe else _file_chunks(source)
    first = b"" if source.is_pipe else next(chunks, b"")
    encoding = source.options.encoding or _find_encoding(source, first)
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    characters = codecs.getincrementaldecoder(encoding)("surrogateescape")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    try:
        yield from map(decoder.decode, chain([first], chunks))
        yield decoder.decode(b"", final=True)
    except UnicodeError:
        raise source.error(f"it is not {encoding} text throughout; try --encoding") from None


def _find_encoding(source: Source, start: bytes) -> str:
    from charset_normalizer import from_bytes

    if len(start) == _CHUNK_BYTES:
        # Stop between characters: at a line end or comma, and on an even byte for UTF-16.
        end = max(start.rfind(b"\n"), start.rfind(b","), 0)
        start = start[: end + end % 2]
    # A table is no prose. The library is shown none, so it goes by whether the bytes decode.
    found = from_bytes(
        start, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS
    ).best()
    if found is None:
        raise source.error("it is not text in a usual encoding; try --encoding or --format")
    if found.encoding == "cp1252":
        source.note(f"Reading {source.name} as Western Windows text; --encoding names another.")
    return found.encoding


def _unzip(file: Any) -> Any:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(__MACOSX|\.)", name)]
    if len(names) != 1:
        raise InputError(f"{file.name}: it holds {listed(names) or 'no file'}; unpack the table")
    return archive.open(names[0])


def _unzstd(file: Any) -> Any:
    from pyarrow import CompressedInputStream

    return CompressedInputStream(file, "zstd")


_PACKED: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"\x28\xb5\x2f\xfd": _unzstd,
    rb"PK(\x03\x04|\x05\x06)": _unzip,
}


def _file_chunks(source: Source) -> Iterator[bytes]:
    with Path(source.path).open("rb") as file:
        start = file.peek(10)
        unpack = next((found for mark, found in _PACKED.items() if re.match(mark, start)), None)
        if unpack is None:
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")
            return
        try:
            yield from iter(partial(unpack(file).read, _CHUNK_BYTES), b"")
        except _DAMAGE:
            cause = "the compressed file is cut off or damaged, or has a password"
            raise source.error(cause) from None


def live_if_feed(source: Source) -> Source:
    """Standard input is `live` unless it is a file, or a pipe that comes to its end at once."""
    if not source.is_standard_input or stat.S_ISREG(os.fstat(pipe := sys.stdin.fileno()).st_mode):
        return source
    head = bytearray(chunk := os.read(pipe, _CHUNK_BYTES))
    deadline = time.monotonic() + _MOST_HEAD_SECONDS
    while chunk and len(head) < _MOST_HEAD_BYTES and time.monotonic() < deadline:
        if sys.platform == "win32" or not select.select([pipe], [], [], _PAUSE_SECONDS)[0]:
            break
        head += (chunk := os.read(pipe, _CHUNK_BYTES))
    return replace(source, head=bytes(head), live=bool(chunk))


def _pipe_chunks(source: Source) -> Iterator[bytes]:
    # Opening a named pipe would otherwise wait, deaf to signals, until it has a writer.
    flags = os.O_RDONLY | (os.O_NONBLOCK if sys.platform == "linux" else 0)
    pipe = os.dup(sys.stdin.fileno()) if source.is_standard_input else os.open(source.path, flags)
    try:
        yield from iter(partial(io.BytesIO(source.head).read, _CHUNK_BYTES), b"")
        backlog = bytearray()
        while True:
            if len(backlog) >= _CHUNK_BYTES or not _is_ready(pipe, wait=not backlog):
                yield bytes(backlog)
                backlog.clear()
            elif chunk := os.read(pipe, _CHUNK_BYTES):
                backlog += chunk
            else:
                yield bytes(backlog)
                return
    finally:
        os.close(pipe)


def _is_ready(pipe: int, wait: bool) -> bool:
    if sys.platform == "win32":  # where only sockets can be asked
        return wait
    return bool(select.select([pipe], [], [], _IDLE_SECONDS if wait else 0)[0])
