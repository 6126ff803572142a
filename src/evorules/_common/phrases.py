"""Names, lists and counts as messages spell them."""

from collections.abc import Sequence


def shown(text: object) -> str:
    """A name or cell, quoted and short enough for a message."""
    return repr(text[:57] + "..." if isinstance(text, str) and len(text) > 60 else text)


def listed(texts: Sequence[object], most: int = 5) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(shown, texts[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
