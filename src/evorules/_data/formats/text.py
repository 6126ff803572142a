"""A file or pipe as lines of text."""

import bz2
import codecs
import gzip
import io
import math
import os
import re
import select
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from evorules._data.formats.lines import NO_LINES, Lines, split_lines
from evorules._data.formats.source import MalformedError, Source
from evorules._data.limits import MAX_LINE

_CHUNK_BYTES = 2**20
_IDLE_SECONDS = 0.2
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_PACKED: dict[bytes, Callable[[Any], Any]] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY&SY": bz2.open}
_UNDECODED = re.compile("[\ud800-\udfff]")


def read_lines(source: Source) -> Iterator[Lines]:
    """Whole lines, as many at a time as have come."""
    count, unfinished = 0, io.StringIO()
    for text in _decode(source):
        first_end, last_end = text.find("\n"), text.rfind("\n")
        if unfinished.tell() + (len(text) if first_end < 0 else first_end) > MAX_LINE:
            raise source.error(f"it is over the limit of {MAX_LINE >> 20} MiB", f"line {count + 1}")
        if first_end < 0:
            unfinished.write(text)
            yield NO_LINES
            continue
        texts, unfinished = split_lines(unfinished.getvalue() + text[: last_end + 1]), io.StringIO()
        unfinished.write(text[last_end + 1 :])
        yield Lines(np.arange(count + 1, count + 1 + len(texts)), texts)
        count += len(texts)
    if unfinished.tell() and source.hold_back:
        source.hold_back()
    elif unfinished.tell():
        source.open_lines.add(count + 1)
        yield Lines(np.array([count + 1]), [unfinished.getvalue()])


def is_decoded(text: str) -> bool:
    return text.isascii() or not _UNDECODED.search(text)


def check_decoded(text: str) -> None:
    if not is_decoded(text):
        raise MalformedError("some bytes are not text; name the encoding with --encoding")


def _decode(source: Source) -> Iterator[str]:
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
    if len(start) == _CHUNK_BYTES:
        # Stop between characters: at a line end or comma, and on an even byte for UTF-16.
        end = max(start.rfind(b"\n"), start.rfind(b","), 0)
        start = start[: end + end % 2]
    from charset_normalizer import from_bytes

    matches = from_bytes(start, cp_isolation=_ENCODINGS, threshold=math.inf)
    possible = {name for match in matches for name in match.could_be_from_charset}
    # The list's order decides: the library may rank Windows text above sound UTF-8, as "KÃ¶ln".
    encoding = min(possible, key=_ENCODINGS.index, default="utf_8")
    if encoding == "cp1252":
        source.note(f"Reading {source.name} as Western Windows text; --encoding names another.")
    return encoding


def _file_chunks(source: Source) -> Iterator[bytes]:
    with Path(source.path).open("rb") as file:
        start = file.peek(10)
        unpack = next((found for mark, found in _PACKED.items() if re.match(mark, start)), None)
        if unpack is None:
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")
            return
        try:
            yield from iter(partial(unpack(file).read, _CHUNK_BYTES), b"")
        except (EOFError, OSError, zlib.error):
            raise source.error("the compressed file is cut off or damaged") from None


def _pipe_chunks(source: Source) -> Iterator[bytes]:
    # Opening a named pipe would otherwise wait, deaf to signals, until it has a writer.
    flags = os.O_RDONLY | (os.O_NONBLOCK if sys.platform == "linux" else 0)
    pipe = os.dup(sys.stdin.fileno()) if source.is_standard_input else os.open(source.path, flags)
    try:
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
