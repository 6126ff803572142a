"""Finding columns by name, whatever their letter case, spaces, hyphens and underscores."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from evorules._common.arrays import Ints
from evorules._common.phrases import listed, shown

_MOST_NAMES_TO_SEARCH = 50_000
_NOT_COUNTED = re.compile(r"[-_\s]|^x(?=[0-9]+$)")


@lru_cache(maxsize=4)
def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(count))


@lru_cache(maxsize=2**15)
def name_key(name: str) -> str:
    """The same for all spellings of a name. A frame's column 3 is an array's x3."""
    return _NOT_COUNTED.sub("", unicodedata.normalize("NFKC", name).casefold()).replace(
        "\u2019", "'"
    )


def places_of(wanted: Sequence[str], positions: Mapping[str, int]) -> Ints:
    """Where each wanted name is, or the only other name that is spelled like it; or else -1."""
    places = [positions.get(name, -1) for name in wanted]
    if -1 in places and len(places) - places.count(-1) < len(positions):
        lacking = {at: name_key(wanted[at]) for at, place in enumerate(places) if place < 0}
        spare = {name: name_key(name) for name in positions.keys() - set(wanted)}
        n_wanted, n_spare = Counter(lacking.values()), Counter(spare.values())
        place_of = {key: positions[name] for name, key in spare.items()}
        for at, key in lacking.items():
            if n_wanted[key] == n_spare[key] == 1:
                places[at] = place_of[key]
    return np.array(places, np.int64)


def new_names(known: Sequence[str], positions: Mapping[str, int]) -> list[str]:
    """The names that are no spelling of a `known` one."""
    taken = set(places_of(known, positions).tolist())
    return [name for name, position in positions.items() if position not in taken]


def distinct_names(written: Iterable[str]) -> tuple[str, ...]:
    """A blank name is called after its place, and repeats are numbered."""
    names = [name or f"x{position}" for position, name in enumerate(written)]
    taken, repeats = set(names), dict[str, int]()
    for position, name in enumerate(names if len(taken) < len(names) else ()):
        if name not in repeats:
            repeats[name] = 1
            continue
        while names[position] in taken:
            repeats[name] += 1
            names[position] = f"{name}_{repeats[name]}"
        taken.add(names[position])
    return tuple(names)


def repeated_names(written: Collection[str]) -> list[str]:
    return [name for name, count in Counter(written).items() if name and count > 1]


def mistyped(wanted: str, names: Sequence[str]) -> str | None:
    """The name that was probably meant."""
    return next((name for name in names[:_MOST_NAMES_TO_SEARCH] if _is_slip(wanted, name)), None)


def not_found(wanted: str, purpose: str, names: Sequence[str]) -> str:
    near = mistyped(wanted, names)
    hint = f"did you mean {shown(near)}?" if near else f"it has {listed(names, 8)}"
    return f"there is no column {shown(wanted)} {purpose}; {hint}"


def _is_slip(typed: str, name: str) -> bool:
    """Whether one letter was dropped or added, or two were swapped.

    Another letter or any other digit makes another name, as in HOXA9, HOXB9 and HOXB19.
    """
    short, long = sorted((name_key(typed), name_key(name)), key=len)
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    if len(short) < 3 or re.findall("[0-9]+", short) != re.findall("[0-9]+", long):
        return False
    swapped = long[at : at + 2][::-1] + long[at + 2 :]
    return short[at:] in (long[at + 1 :], swapped)
