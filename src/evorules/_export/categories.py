"""The texts that other programs make of one category."""

import re
import unicodedata

_WHOLE_NUMBER = re.compile(r"-?[1-9][0-9]*|0")


def spellings(category: str) -> list[str]:
    """A model's category "2" may be held as the float 2.0, and "true" as a boolean.

    An accent may also be a character of its own.
    """
    if category in ("true", "false"):
        return [category, category.title(), category.upper()]
    if _WHOLE_NUMBER.fullmatch(category):
        return [category, f"{category}.0"]
    return list(dict.fromkeys([category, unicodedata.normalize("NFD", category)]))
