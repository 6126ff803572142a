"""Which column is which: the user's names for them, matched with the file's."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from evorules._common.phrases import listed, shown
from evorules._data.cells import Kind, loosely
from evorules._data.formats.source import Header, Source

_MOST_NAMES_TO_SEARCH = 50_000


@dataclass(frozen=True)
class Roles:
    """Columns by the file's names. `kinds` are the user's; `--ignore` makes a column "unused"."""

    target: str
    side: str | None
    kinds: Mapping[str, Kind]

    def features(self, header: Header) -> list[str]:
        apart = (self.target, self.side)
        return [n for n in header.names if n not in apart and self.kinds.get(n) != "unused"]


class Names:
    """Finds a header's columns, forgiving letter case, spaces, hyphens and underscores."""

    def __init__(self, source: Source, header: Header) -> None:
        self._source, self._header = source, header
        self._by_key: dict[str, list[str]] = {}

    def find(self, wanted: str) -> str | None:
        if wanted in self._header.positions:
            return wanted
        if not self._by_key:
            for name in self._header.names:
                self._by_key.setdefault(_key(name), []).append(name)
        found = self._by_key.get(_key(wanted), [])
        return found[0] if len(found) == 1 else None

    def require(self, wanted: str, purpose: str) -> str:
        """The column's name in the file. Where columns may yet come, it need not be there."""
        found = self.find(wanted)
        if found is None and self._header.absent is None:
            raise self._source.error(self.not_found(wanted, purpose))
        return wanted if found is None else found

    def not_found(self, wanted: str, purpose: str) -> str:
        names = self._header.names
        near = next((n for n in names[:_MOST_NAMES_TO_SEARCH] if _is_slip(wanted, n)), None)
        hint = f"did you mean {shown(near)}?" if near else f"it has {listed(names, 8)}"
        return f"there is no column {shown(wanted)} {purpose}; {hint}"

    def kinds(self) -> dict[str, Kind]:
        """The kinds that the user has named."""
        options = self._source.options
        kinds: dict[str, Kind] = {}
        named: list[tuple[str, Iterable[str], Kind]] = [
            ("--categorical", options.categorical, "category"),
            ("--numeric", options.numeric, "number"),
            ("--ignore", options.ignore, "unused"),
        ]
        for option, entries, kind in named:
            for entry in entries:
                for wanted in [entry] if self.find(entry) else entry.split(","):
                    name = self.require(wanted, f"for {option}")
                    if kind == "number" and kinds.get(name) == "category":
                        raise self._source.error(f"{shown(name)} cannot be both kinds of column")
                    kinds[name] = kind
        return kinds

    def default_target(self, apart: Iterable[str | None]) -> str | None:
        """The column that the format marks as the labels, or else the last that is free."""
        header = self._header
        if header.target is not None:
            return header.target if header.target in header.positions else None
        taken = {*apart, header.index}
        return next((name for name in reversed(header.names) if name not in taken), None)


def find_roles(source: Source, header: Header, target: str | None = None) -> Roles:
    """Match the options with `header`. A `target` from an earlier batch stays the default."""
    names = Names(source, header)
    kinds = names.kinds()
    side = None if source.side is None else names.require(source.side, "to tell the rows apart")
    if source.options.target is not None and source.options.labels is None:
        target = names.require(source.options.target, "for --target")
    elif target is None:
        target = names.default_target([side, *(n for n in kinds if kinds[n] == "unused")])
    if target is None:
        raise source.error("it has no labels; name them with --target, or give --labels FILE")
    if target == side or kinds.get(target) == "unused":
        raise source.error(f"{shown(target)} holds the labels, so it can have no other use")
    return Roles(target, side, kinds)


def describe_target(source: Source, header: Header, target: str) -> str:
    is_default = source.options.target is None and header.target is None
    return f"Target: {shown(target)}" + (" (the last column)" if is_default else "")


def _is_slip(typed: str, name: str) -> bool:
    """Whether one letter was dropped or added, or two were swapped.

    Another letter or any other digit makes another name, as in HOXA9, HOXB9 and HOXB19.
    """
    short, long = sorted((_key(typed), _key(name)), key=len)
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    if len(short) < 3 or re.findall("[0-9]+", short) != re.findall("[0-9]+", long):
        return False
    swapped = long[at : at + 2][::-1] + long[at + 2 :]
    return short[at:] in (long[at + 1 :], swapped)


def _key(name: str) -> str:
    return re.sub("[-_]", "", loosely(name))
