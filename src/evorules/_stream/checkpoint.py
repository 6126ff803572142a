"""A whole run in a file: versioned JSON, with arrays packed and the whole checksummed."""

import dataclasses
import errno
import hashlib
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from evorules._common.errors import InputError
from evorules._common.files import PathLike, write_atomically
from evorules._learning.schema import SchemaState
from evorules._learning.stream import LearnerState, StreamSettings
from evorules._methods import STREAM_METHODS
from evorules._rules.retraining import detector_class
from evorules._stream.matching import ById, SavedEvents
from evorules._stream.migration import from_format_1
from evorules._stream.packing import PackedArray, Packer, Unpacker
from evorules._stream.state import RunState

FORMAT = "evorules-checkpoint"
VERSION = 2

# For the file, and for its arrays unpacked. The window of the widest stream allowed fits.
MAX_BYTES = 2 << 30

_START = re.compile(rb'\s*\{\s*"format"\s*:\s*"%b"' % FORMAT.encode())


class Checkpoint(msgspec.Struct, frozen=True):
    """`settings` are as `describe_settings` gives them. `detector` is its class and parameters."""

    settings: dict[str, Any]
    seed: int
    schema: SchemaState
    learner: LearnerState
    run: RunState
    detector: tuple[str, dict[str, Any]] | None = None

    def stream_settings(self) -> StreamSettings:
        """The settings themselves, unless their detector is not one of river's."""
        values: dict[str, Any] = {
            name: dict(v) if isinstance(v, list) and v and isinstance(v[0], list) else v
            for name, v in self.settings.items()
        }
        if self.detector:
            values["detector"] = detector_class(self.detector[0])(**self.detector[1])
        kinds = {type(settings).__name__: type(settings) for settings in STREAM_METHODS.values()}
        return kinds[values.pop("learner")](**values)


class OtherSettingsError(InputError):
    """The first of the `saved` settings that differs from those `given` is `name`."""

    def __init__(self, path: PathLike, name: str, saved: dict[str, Any], given: dict[str, Any]):
        super().__init__(f"{path}: the checkpoint has {name} = {saved[name]}, not {given[name]}")
        self.name, self.saved, self.given = name, saved, given

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args


def check_settings(path: PathLike, saved: dict[str, Any], given: dict[str, Any]) -> None:
    for name, value in saved.items():
        if given.get(name, value) != value:
            raise OtherSettingsError(path, name, saved, given)


def describe_settings(settings: Any) -> dict[str, Any]:
    """The settings as JSON gives them back, with their class's name under "learner"."""

    def plain(value: Any) -> object:
        if isinstance(value, Mapping):  # as pairs, since JSON would turn the keys into text
            return [[plain(key), plain(item)] for key, item in value.items()] or None
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        if isinstance(value, np.generic):
            return value.item()
        is_plain = value is None or isinstance(value, str | int | float)
        return value if is_plain else " ".join(repr(value).split())

    named = (setting.name for setting in dataclasses.fields(settings))
    return {"learner": type(settings).__name__} | {n: plain(getattr(settings, n)) for n in named}


def describe_detector(settings: StreamSettings) -> tuple[str, dict[str, Any]] | None:
    if (detector := getattr(settings, "detector", None)) is None:
        return None
    parameters = detector._get_params().items() if hasattr(detector, "_get_params") else ()
    plain = {name: v for name, v in parameters if isinstance(v, str | int | float | np.generic)}
    return type(detector).__name__, plain


class _Envelope(msgspec.Struct):
    format: str
    version: int
    sha256: str = ""
    content: msgspec.Raw = msgspec.Raw(b"null")


def write_checkpoint(path: PathLike, checkpoint: Checkpoint) -> None:
    text = encode_checkpoint(checkpoint, path)
    with write_atomically(path, private=True) as file:
        file.buffer.writelines([text, b"\n"])


def read_checkpoint(path: PathLike) -> Checkpoint:
    with Path(path).open("rb") as file, blaming(path):
        if not _START.match(file.peek(100)):
            raise InputError("this is not an evorules checkpoint")
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise InputError(_limit())
        return decode_checkpoint(file.read())


def encode_checkpoint(checkpoint: Checkpoint, path: PathLike) -> bytes:
    """One that could not be read back is refused as a file too large, like one for a full disk."""
    too_large = OSError(errno.EFBIG, f"{_limit()}; let fewer rows wait", os.fspath(path))
    sizes, packer = [], Packer()

    def pack(value: Any) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, ById):
            return value.saved()
        sizes.append(value.nbytes)
        if sum(sizes) > MAX_BYTES:
            raise too_large
        return packer.pack(value)

    content = msgspec.json.encode(checkpoint, enc_hook=pack)
    envelope = _Envelope(FORMAT, VERSION, hashlib.sha256(content).hexdigest(), msgspec.Raw(content))
    if len(text := msgspec.json.encode(envelope)) >= MAX_BYTES:
        raise too_large
    return text


def decode_checkpoint(text: bytes) -> Checkpoint:
    """Its errors are for `blaming` to put into words."""
    envelope = msgspec.json.decode(text, type=_Envelope)
    if envelope.version > VERSION:
        raise InputError(
            f"the checkpoint is in format {envelope.version}, and this evorules reads up to "
            f"format {VERSION}; upgrade evorules"
        )
    # The kernels trust their arrays, so nothing that was changed may reach them.
    if hashlib.sha256(envelope.content).hexdigest() != envelope.sha256:
        raise ValueError("its checksum does not match")
    content = msgspec.json.decode(envelope.content)
    arrays, unpacker = list(_packed_arrays(content)), Unpacker()
    if sum(packed.n_bytes for _, _, packed in arrays) > MAX_BYTES:
        raise InputError(_limit())
    for parent, key, packed in arrays:
        parent[key] = unpacker.unpack(packed)
    if envelope.version == 1:
        content = from_format_1(content)
    return msgspec.convert(content, Checkpoint, str_keys=True, dec_hook=_restored)


def _restored(kind: type, value: Any) -> object:
    """The arrays have been unpacked already."""
    if kind is ById:
        return ById.restored(msgspec.convert(value, SavedEvents, dec_hook=_restored))
    return value


def _packed_arrays(parent: Any) -> Iterator[tuple[Any, Any, PackedArray]]:
    """Each array in JSON, with the dict or list that holds it, and its place there."""
    for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
        if isinstance(value, dict) and isinstance(value.get("shape"), list):
            yield parent, key, msgspec.convert(value, PackedArray)
        elif isinstance(value, dict | list):
            yield from _packed_arrays(value)


def _limit() -> str:
    return f"the checkpoint is over the limit of {MAX_BYTES / 2**30:g} GiB, packed or unpacked"


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Put any error in the block down to the checkpoint."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except MemoryError:
        raise InputError(f"{path}: there is not enough memory to open the checkpoint") from None
    except (
        msgspec.DecodeError,
        zlib.error,
        ValueError,
        LookupError,
        TypeError,
        RecursionError,
    ) as error:
        cause = ascii(str(error))[1:-1][:200]
        raise InputError(f"{path}: the checkpoint is cut off or damaged: {cause}") from error
