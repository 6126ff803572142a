"""Nested phrases, and their breaking into indented lines."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

_INDENT = 2


class Phrase:
    """Parts separated by spaces, between which a line may be broken."""

    def __init__(self, parts: Iterable["Text"]) -> None:
        self.parts = tuple(parts)
        self._flat = " ".join(map(str, self.parts))

    def __str__(self) -> str:
        return self._flat


Text = str | Phrase


def enclose(before: str, text: Text, after: str = "") -> Text:
    """The text with more of it attached to its first and last words."""
    if isinstance(text, str):
        return before + text + after
    parts = list(text.parts)
    if before:
        parts[0] = enclose(before, parts[0])
    if after:
        parts[-1] = enclose("", parts[-1], after)
    return Phrase(parts)


def joined(separator: str, parts: Sequence[Text]) -> Phrase:
    """The parts with a word between them, which goes to the next line with the part after it."""
    return Phrase([parts[0], *(enclose(f"{separator} ", part) for part in parts[1:])])


def listed(parts: Sequence[Text]) -> Phrase:
    return Phrase([*(enclose("", part, ",") for part in parts[:-1]), parts[-1]])


def wrap(text: Text, width: int, indent: int = 0) -> list[str]:
    """Lines of at most `width` where the words allow. A part is only broken if no line holds it."""
    line = " " * indent + str(text)
    if isinstance(text, str) or cell_len(line) <= width:
        return [line]
    deeper = min(indent + _INDENT, width // 2)
    first, *others = text.parts
    lines = wrap(first, width, indent)
    has_room = len(lines) == 1
    for part in others:
        if has_room and cell_len(longer := f"{lines[-1]} {part}") <= width:
            lines[-1] = longer
        else:
            added = wrap(part, width, deeper)
            lines += added
            has_room = len(added) == 1
    return lines


def pad(text: str, width: int, *, right: bool = False) -> str:
    spaces = " " * (width - cell_len(text))
    return spaces + text if right else text + spaces
