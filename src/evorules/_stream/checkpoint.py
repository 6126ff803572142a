"""A stream learner in a file: versioned JSON, with arrays packed and the whole checksummed.

Beside the learner, a checkpoint has room for the state of the `run` around it.
"""

import dataclasses
import hashlib
import math
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from evorules._common.errors import InputError
from evorules._common.files import PathLike, write_atomically
from evorules._learning.stream import LearnerState, StreamLearner, StreamSettings

FORMAT = "evorules-checkpoint"
VERSION = 1

Run = TypeVar("Run")

_NOTHING = msgspec.Raw(b"null")


class _Envelope(msgspec.Struct):
    format: str = ""
    version: int = 0
    sha256: str = ""
    content: msgspec.Raw = _NOTHING


class _PackedArray(msgspec.Struct):
    """Little-endian, in row order, compressed with zlib. JSON holds the bytes as base64."""

    dtype: Literal["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]
    shape: tuple[int, ...]
    data: bytes


class Checkpoint(msgspec.Struct, frozen=True):
    """`settings` are as `describe_settings` gives them."""

    settings: dict[str, Any]
    seed: int
    learner: LearnerState
    run: msgspec.Raw = _NOTHING

    def resume(self, settings: StreamSettings, jobs: int = 1) -> StreamLearner:
        """The learner as it was saved. Other settings than it had then are refused."""
        given = describe_settings(settings)
        for name, saved in self.settings.items():
            if given.get(name, saved) != saved:
                raise InputError(f"the checkpoint has {name} = {saved}, not {given[name]}")
        learner = settings.start(self.seed, jobs)
        with _checking():
            learner.restore(self.learner)
        return learner

    def run_state(self, kind: type[Run]) -> Run:
        with _checking():
            return msgspec.json.decode(self.run, type=kind, dec_hook=_unpack)


def describe_settings(settings: Any) -> dict[str, Any]:
    """The settings as JSON gives them back, with their class's name under "learner"."""

    def plain(value: object) -> object:
        if isinstance(value, Mapping):  # as pairs, since JSON would turn the keys into text
            return [[plain(key), plain(item)] for key, item in value.items()]
        if isinstance(value, np.generic):
            return value.item()
        is_plain = value is None or isinstance(value, str | int | float)
        return value if is_plain else " ".join(repr(value).split())

    fields = dataclasses.fields(settings)
    return {"learner": type(settings).__name__} | {
        field.name: plain(getattr(settings, field.name)) for field in fields
    }


def write_checkpoint(
    path: PathLike, settings: StreamSettings, seed: int, learner: StreamLearner, run: object = None
) -> None:
    """`run` is anything that msgspec encodes, and may hold arrays."""
    encode = msgspec.json.Encoder(enc_hook=_pack).encode
    content = encode(
        Checkpoint(describe_settings(settings), seed, learner.state(), msgspec.Raw(encode(run)))
    )
    envelope = _Envelope(FORMAT, VERSION, hashlib.sha256(content).hexdigest(), msgspec.Raw(content))
    with write_atomically(path, private=True) as file:
        print(encode(envelope).decode(), file=file)


def read_checkpoint(path: PathLike) -> Checkpoint:
    """The messages of this module's `InputError`s leave it to the caller to name the file."""
    with Path(path).open("rb") as file:
        if not file.peek(1).startswith(b"{"):
            raise InputError("this is not an evorules checkpoint")
        with _checking():
            envelope = msgspec.json.decode(file.read(), type=_Envelope)
    if envelope.format != FORMAT:
        raise InputError("this is not an evorules checkpoint")
    if envelope.version > VERSION:
        raise InputError(
            f"the checkpoint is in format {envelope.version}, and this evorules reads up to "
            f"format {VERSION}; upgrade evorules"
        )
    with _checking():
        # The kernels trust their arrays, so nothing that was changed may reach them.
        if hashlib.sha256(envelope.content).hexdigest() != envelope.sha256:
            raise ValueError("its checksum does not match")
        return msgspec.json.decode(envelope.content, type=Checkpoint, dec_hook=_unpack)


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (msgspec.DecodeError, zlib.error, ValueError, LookupError, RecursionError) as error:
        cause = ascii(str(error))[1:-1][:200]
        raise InputError(f"the checkpoint is cut off or damaged: {cause}") from error


def _pack(value: Any) -> object:
    if isinstance(value, np.generic):
        return value.item()
    little = value.astype(value.dtype.newbyteorder("<"), copy=False)
    return _PackedArray(little.dtype.str[1:], value.shape, zlib.compress(little.tobytes(), 1))


def _unpack(kind: object, content: object) -> object:
    packed = msgspec.convert(content, _PackedArray)
    dtype = np.dtype(f"<{packed.dtype}")
    # One byte more than is due is enough to tell that there are too many.
    data = zlib.decompressobj().decompress(
        packed.data, dtype.itemsize * math.prod(packed.shape) + 1
    )
    return np.frombuffer(data, dtype).reshape(packed.shape).astype(packed.dtype)
