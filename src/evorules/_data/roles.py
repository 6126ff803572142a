"""Which column of a file is which: the user's names for them, matched with the file's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from evorules._common.phrases import counted, listed, shown
from evorules._data.batch import Batch, Header, Kind
from evorules._data.cells import name_text
from evorules._data.formats.source import Source
from evorules._data.names import not_found, places_of, repeated_names
from evorules._data.table import Table


@dataclass(frozen=True)
class Roles:
    """Columns by the file's names. `kinds` are the user's; `--ignore` makes a column "unused"."""

    target: str
    side: str | None
    kinds: Mapping[str, Kind]
    time: str | None = None

    def features(self, header: Header) -> list[str]:
        apart = (self.target, self.side, self.time)
        return [n for n in header.names if n not in apart and self.kinds.get(n) != "unused"]


def find_name(header: Header, wanted: str) -> str | None:
    place = places_of([wanted], header.positions)[0]
    return None if place < 0 else header.names[place]


def require(header: Header, wanted: str, option: str) -> str:
    """The column's name in the file. Where columns come and go, it need not be there."""
    found = find_name(header, wanted)
    if found is None and header.absent is None:
        raise header.error(not_found(wanted, f"for {option}", header.names))
    return wanted if found is None else found


def asked_kinds(source: Source, header: Header) -> dict[str, Kind]:
    options, kinds = source.options, dict[str, Kind]()
    named: list[tuple[str, Iterable[str], Kind]] = [
        ("--categorical", options.categorical, "category"),
        ("--numeric", options.numeric, "number"),
        ("--ignore", options.ignore, "unused"),
    ]
    for option, entries, kind in named:
        for entry in entries:
            for wanted in [entry] if find_name(header, entry) else entry.split(","):
                name = require(header, wanted, option)
                if kind == "number" and kinds.get(name) == "category":
                    raise source.error(f"{shown(name)} cannot be both kinds of column")
                kinds[name] = kind
    return kinds


def default_target(header: Header, apart: Iterable[str | None]) -> str | None:
    """The column that the format marks as the labels, or else the last that is free."""
    if header.target is not None:
        return header.target if header.target in header.positions else None
    taken = {*apart, *header.index}
    return next((name for name in reversed(header.names) if name not in taken), None)


def find_roles(source: Source, header: Header, target: str | None = None) -> Roles:
    """Match the options with `header`. A `target` from an earlier batch stays the default."""
    kinds = asked_kinds(source, header)
    side = None if source.side is None else require(header, source.side, "--group or --id")
    time = None if source.time is None else require(header, source.time, "--time")
    if source.key is not None:
        kinds.setdefault(require(header, source.key, "--by"), "category")
    if source.options.target is not None and source.options.labels is None:
        target = require(header, source.options.target, "--target")
    elif target is None:
        target = default_target(header, [side, time, *(n for n in kinds if kinds[n] == "unused")])
    else:
        target = find_name(header, target) or target
    if target is None:
        described = [name for name, kind in header.kinds.items() if kind == "unused"]
        hint = f"; it has {listed(described, 10)}" if described else ""
        raise source.error(
            f"it has no labels; name them with --target, or give --labels FILE{hint}"
        )
    if target in (side, time) or kinds.get(target) == "unused":
        raise source.error(f"{shown(target)} holds the labels, so it can have no other use")
    key = source.key and require(header, source.key, "--by")
    if key and (key in (target, side, time) or kinds[key] == "unused"):
        raise source.error(f"{shown(key)} is for --by, so it must be one of the features")
    return Roles(target, side, kinds, time)


def row_names(batch: Batch, name: str) -> np.ndarray:
    """A column of ids or groups, in which 7 and 7.0 are the same. A gap is empty."""
    cells, gaps = batch.cells(places_of([name], batch.header.positions)[0]), batch.header.gaps(name)
    texts = ["" if text in gaps else text for text in map(name_text, cells.distinct)]
    return np.fromiter(texts, object, len(texts))[cells.which]


def describe_target(source: Source, header: Header, target: str) -> str:
    is_default = source.options.target is None and header.target is None
    return f"Target: {shown(target)}" + (" (the last column)" if is_default else "")


def describe_columns(table: Table) -> str:
    categorical = [n for n, found in zip(table.names, table.is_categorical, strict=True) if found]
    kinds = f"{len(table.names) - len(categorical):,} numeric, {len(categorical):,} categorical"
    examples = f": {listed(categorical, 3)}" if categorical else ""
    return f"{counted(len(table.names), 'column')} ({kinds}{examples})"


def note_repeated_names(source: Source, header: Header) -> None:
    if repeated := repeated_names(header.written):
        source.note(
            f"Repeated names were numbered: {listed(repeated)}. A model that uses one of these "
            "columns cannot be applied until each has a name of its own."
        )
