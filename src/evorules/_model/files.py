"""Models as versioned JSON, checked on the way in. A file may also hold the printed text."""

import codecs
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from evorules._common.errors import InputError
from evorules._common.files import PathLike, write_atomically
from evorules._model.parsing import parse_model
from evorules._model.spec import ModelSpec
from evorules._model.validation import check, require, too_deep

FORMAT = "evorules-model"
# Format 2 only adds nodes, and fields whose defaults are what format 1 means: no migration.
VERSION = 2
MAX_MEBIBYTES = 64

M = TypeVar("M", bound=ModelSpec)


def to_dict(model: ModelSpec) -> dict[str, Any]:
    """The content of the model's file, for checkpoints and logs to embed."""
    return {"format": FORMAT, "version": VERSION, **msgspec.to_builtins(model)}


def from_dict(content: Any, model_type: type[M]) -> M:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError("this is not an evorules model")
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"the model is in format {version}, and this evorules reads up to format {VERSION}; "
            "upgrade evorules"
        )
    require(version in range(1, VERSION + 1), "it has no known format version")
    fields = {key: value for key, value in content.items() if key not in ("format", "version")}
    try:
        model = msgspec.convert(fields, model_type)
    except msgspec.ValidationError as error:
        raise InputError(f"the model is damaged: {_first_line(error)}") from error
    except RecursionError as error:
        raise too_deep() from error
    check(model)
    return model


def save(model: ModelSpec, path: PathLike) -> None:
    check(model)
    text = _lay_out(to_dict(model))
    _check_size(len(text.encode()))
    with write_atomically(path) as file:
        file.write(text)


def load(path: PathLike, model_type: type[M]) -> M:
    with Path(path).open("rb") as file:
        data = file.read((MAX_MEBIBYTES << 20) + 1)
    try:
        _check_size(len(data))
        text = _decode(data)
        if text.lstrip().startswith("{"):
            return from_dict(_parse_json(text), model_type)
        return parse_model(text, model_type)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _lay_out(content: dict[str, Any]) -> str:
    """A line for each field, term and column: indenting every node would bury a large model."""

    def line(value: object) -> str:
        return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()

    def field(name: str, value: Any) -> str:
        if name in ("terms", "columns") and value:
            items = ",\n".join(f"    {line(item)}" for item in value)
            return f'  "{name}": [\n{items}\n  ]'
        return f'  "{name}": {line(value)}'

    return "{\n" + ",\n".join(field(*item) for item in content.items()) + "\n}\n"


def _decode(data: bytes) -> str:
    is_utf16 = data.startswith(codecs.BOM_UTF16_LE)  # what `>` writes in Windows PowerShell
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("this is not an evorules model, which is JSON or text in UTF-8") from error
    if not text.strip():
        raise InputError("the model file is empty")
    return text


def _parse_json(text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except RecursionError as error:
        raise too_deep() from error
    except msgspec.DecodeError as error:
        raise InputError(f"the model is cut off or damaged: {_first_line(error)}") from error


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_MEBIBYTES << 20:
        raise InputError(f"a model file may have at most {MAX_MEBIBYTES} MiB")


def _first_line(error: Exception) -> str:
    """The decoder quotes unknown keys, which may hold anything."""
    return ascii(str(error))[1:-1][:200]
