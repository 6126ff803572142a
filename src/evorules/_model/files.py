"""Models as versioned JSON, checked on the way in."""

import codecs
import math
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from evorules._common.errors import InputError
from evorules._common.files import PathLike, write_atomically
from evorules._data.table import MAX_CLASSES
from evorules._model.evaluation import bound
from evorules._model.expressions import (
    And,
    Clip,
    Comparison,
    Constant,
    Expression,
    Feature,
    InSet,
    Or,
    PairComparison,
    Ramp,
    children,
    columns_of,
    walk,
)
from evorules._model.spec import Column, ModelSpec

FORMAT = "evorules-model"
# Format 2 only adds nodes, and fields whose defaults are what format 1 means: no migration.
VERSION = 2
MAX_MEBIBYTES = 64
MAX_DEPTH = 100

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
    _require(version in range(1, VERSION + 1), "it has no known format version")
    fields = {key: value for key, value in content.items() if key not in ("format", "version")}
    try:
        model = msgspec.convert(fields, model_type)
    except msgspec.ValidationError as error:
        raise InputError(f"the model is damaged: {_first_line(error)}") from error
    except RecursionError as error:
        raise _too_deep() from error
    _check(model)
    return model


def save(model: ModelSpec, path: PathLike) -> None:
    _check(model)
    text = _lay_out(to_dict(model))
    _check_size(len(text.encode()))
    with write_atomically(path) as file:
        file.write(text)


def load(path: PathLike, model_type: type[M]) -> M:
    with Path(path).open("rb") as file:
        data = file.read((MAX_MEBIBYTES << 20) + 1)
    try:
        _check_size(len(data))
        return from_dict(_parse(data), model_type)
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


def _parse(data: bytes) -> object:
    is_utf16 = data.startswith(codecs.BOM_UTF16_LE)  # what `>` writes in Windows PowerShell
    try:
        return msgspec.json.decode(data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except RecursionError as error:
        raise _too_deep() from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if not data.strip():
            raise InputError("the model file is empty") from error
        if not data.lstrip().startswith(b"{"):
            raise InputError("this is not an evorules model, which is a JSON file") from error
        raise InputError(f"the model is cut off or damaged: {_first_line(error)}") from error


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_MEBIBYTES << 20:
        raise InputError(f"a model file may have at most {MAX_MEBIBYTES} MiB")


def _check(model: ModelSpec) -> None:
    classes, columns = model.classes, model.columns
    _require(1 <= len(classes) <= MAX_CLASSES, f"it must have from 1 to {MAX_CLASSES} classes")
    _require(len(set(classes)) == len(classes), "a class is listed twice")
    _require(_is_positive(model.log_odds_per_point), "log_odds_per_point must be above 0")
    _require(model.positive in (None, *classes), "the positive class is not one of the classes")
    for points in (
        model.start,
        model.decision_points or model.start,
        *(term.points for term in model.terms),
    ):
        _require(len(points) == len(classes), "the points do not match the classes")
        _require(all(map(_is_bounded, points)), "some points are out of range")

    is_categorical = {column.name: column.is_categorical for column in columns}
    _require(len(is_categorical) == len(columns), "a column is listed twice")
    for column in columns:
        _check_column(column)
    positions = {column.position for column in columns if 0 <= column.position < model.n_inputs}
    _require(len(positions) == len(columns), "a column's position is impossible")
    used = {name for term in model.terms for name in columns_of(term.expression)}
    odd = sorted(used ^ set(is_categorical))
    _require(not odd, f"its columns and its terms do not both have {odd[:3]!a}")

    for number, term in enumerate(model.terms, start=1):
        _check_depth(term.expression)
        sound = all(_is_sound(node, is_categorical) for node in walk(term.expression))
        _require(sound, f"term {number} has a number out of range or a column of the wrong kind")
        _require(_is_bounded(term.typical or 0), f"term {number} has an impossible typical value")
        if term.support is not None:
            _require(
                0 <= term.support.right <= term.support.covered,
                f"term {number} has impossible row counts",
            )


def _check_column(column: Column) -> None:
    categories = column.categories
    _require(not (column.time and column.is_categorical), "a category cannot be a time")
    _require(column.is_categorical or not categories, "a column of numbers has categories")
    _require(len(set(categories)) == len(categories), "a category is listed twice")
    _require(0 <= column.other_share <= 1, "other_share must be from 0 to 1")
    _require(0 <= column.missing_share <= 1, "missing_share must be from 0 to 1")
    has_numbers = bool(column.special or column.summary)
    _require(not (column.is_categorical and has_numbers), "a column of categories has numbers")
    _require(all(map(math.isfinite, column.special)), "a special code is not a finite number")
    if summary := column.summary:
        is_in_order = summary.low <= summary.centre <= summary.high and summary.spread >= 0
        is_bounded = all(map(_is_bounded, msgspec.structs.astuple(summary)))
        _require(is_in_order and is_bounded, "a column's summary is impossible")


def _check_depth(expression: Expression) -> None:
    level = [expression]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in children(node)]):
            return
    raise _too_deep()


def _is_sound(node: Expression, is_categorical: dict[str, bool]) -> bool:
    match node:
        case Comparison(column, operator, str()):
            return is_categorical[column] and operator in ("=", "!=")
        case Comparison(column, _, float(value)):
            return not is_categorical[column] and math.isfinite(value)
        case PairComparison(column, factor, other, _, value):
            numeric = not is_categorical[column] and not is_categorical[other]
            return numeric and _is_bounded(factor) and math.isfinite(value)
        case InSet(column, values):
            return is_categorical[column] and len(set(values)) == len(values) > 0
        case Ramp(column, low, high):
            is_in_range = _is_bounded(low) and _is_bounded(high) and low < high
            return not is_categorical[column] and is_in_range
        case Feature(column, centre, scale):
            return not is_categorical[column] and _is_bounded(centre) and _is_positive(abs(scale))
        case Constant(value):
            return _is_bounded(value)
        case Clip(_, limit):
            return _is_positive(limit)
        case And(operands) | Or(operands):
            return len(operands) > 0
    return True


def _is_bounded(number: float) -> bool:
    return bound(number) == number


def _is_positive(number: float) -> bool:
    return _is_bounded(number) and number > 0


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise InputError(f"the model is damaged: {otherwise}")


def _too_deep() -> InputError:
    return InputError(f"a model's expressions may be nested at most {MAX_DEPTH} deep")


def _first_line(error: Exception) -> str:
    """The decoder quotes unknown keys, which may hold anything."""
    return ascii(str(error))[1:-1][:200]
