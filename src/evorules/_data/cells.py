"""What one cell means: a number, a date, a category or nothing."""

import math
import re
import unicodedata
from collections.abc import Collection
from datetime import UTC, date, datetime, time
from typing import Literal

Kind = Literal["number", "category", "unused"]

# A file's cell. Formats with types of their own give numbers as numbers, and None for no value.
Cell = str | float | int | None

MISSING = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NULL", "Null", "null", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
)
# Gaps among numbers, but real categories elsewhere, as in a strand of "+" or "-".
MISSING_NUMBER = MISSING | {"-", "--", "–", "—", ".", "None", "none", "NONE"}

# In place of a decimal mark that is unknown, where points group thousands as often as commas do.
EITHER_MARK = "either"
NEEDS_DECIMAL = "can be read in two ways; give --decimal"
NEAR_TWINS = "some differ only in case, spacing or a full stop"

_POINT_OR_GROUP = re.compile(r"\s*[+\-−]?[1-9][0-9]{0,2}\.[0-9]{3}\s*")
_TRUTH = {"true": 1.0, "false": 0.0}
_WHOLE_WITH_POINT = re.compile(r"(-?[1-9][0-9]*|0)\.0+")
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?([0-9]*|[1-9][0-9]{{0,2}}([{group} '\u2019][0-9]{{3}})+)"
        rf"({fraction})?([eE][+-]?[0-9]+)?"
    )
    # "5." is left to float(): as an ordinal, it is no sign of a decimal point.
    for mark, group, fraction in [(".", ",", r"\.[0-9]+"), (",", ".", ",[0-9]*")]
}
_WITHOUT_GROUPS = {
    mark: str.maketrans(mark, ".", f"{group} '\u2019") for mark, group in (".,", ",.")
}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})(,?[ t]{_CLOCK})?|{_CLOCK}",
    re.IGNORECASE,
)
_DECORATED_NUMBER = re.compile(r"[-($€£¥ ]*[0-9][0-9.,]* ?(%|[$€£¥)-]|[^\W\d]{1,4})?")
_SECONDS_PER_DAY = 86_400


def number_text(number: float) -> str:
    """The one spelling of a number that is used as a name: 2.0 is "2"."""
    whole = isinstance(number, int) or (number.is_integer() and abs(number) < 1e16)
    return str(int(number)) if whole else repr(float(number))


def cell_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else "" if cell is None else number_text(cell)


def category_text(text: str) -> str:
    """The one spelling of a category: "2.0" is "2", and "TRUE" is "true"."""
    if (lower := text.lower()) in _TRUTH:
        return lower
    if text.endswith("0") and (whole := _WHOLE_WITH_POINT.fullmatch(text)):
        return whole[1]
    return text


def category_of(cell: Cell) -> str | None:
    """The category that a cell is, or None if it is missing: one rule for files and frames."""
    text = tidy(cell_text(cell))
    return None if text in MISSING else category_text(text)


def tidy(text: str) -> str:
    """Text without the differences that nobody can see."""
    text = text.strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def has_near_twins(categories: Collection[str]) -> bool:
    return len({loosely(text).rstrip(".") for text in categories}) < len(categories)


def loosely(text: str) -> str:
    """What is left of a name or label when letter case and spacing do not count."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split())


def parse_number(text: str, decimal: str | None = None) -> float | None:
    """The number that `text` spells, or None.

    While the `decimal` mark is unknown, either will do, so "1,234" has no one reading. Under
    `EITHER_MARK`, nor has "1.234".
    """
    if decimal == EITHER_MARK:
        return None if _POINT_OR_GROUP.fullmatch(text) else parse_number(text)
    if decimal != "," and "_" not in text:
        try:
            return float(text)
        except ValueError:
            pass
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return -math.inf if text.startswith("-") else math.inf
    readings = {spelled_with(mark, text) for mark in decimal or ".,"} - {None}
    return readings.pop() if len(readings) == 1 else None


def spelled_with(decimal: str, text: str) -> float | None:
    """The number that `text` spells with this decimal mark and any thousands marks, or None."""
    if not _SPELLINGS[decimal].fullmatch(text):
        return None
    try:
        return float(text.translate(_WITHOUT_GROUPS[decimal]))
    except ValueError:  # a sign or an exponent alone
        return None


def is_number(text: str, decimal: str | None = None) -> bool:
    """Whether `text` spells a number, if only an ambiguous one."""
    decimal = None if decimal == EITHER_MARK else decimal
    if decimal is None and "," in text:
        return is_number(text, ",") or is_number(text, ".")
    return parse_number(text, decimal) is not None


def is_decorated_number(text: str) -> bool:
    """Whether `text` is a number with a unit or a sign around it, as in $5, 12% or (3)."""
    return _DECORATED_NUMBER.fullmatch(text) is not None


def is_date(text: str) -> bool:
    """Whether `text` is a date or a time of day, in any usual spelling."""
    return _DATE.fullmatch(text) is not None


def days_since_1970(moment: date) -> float:
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _SECONDS_PER_DAY


def as_number(text: str, decimal: str | None = None) -> float | None:
    """The value of `text` in a column that is known to be numeric, or None if it has none."""
    if (text := text.strip()) in MISSING_NUMBER:
        return math.nan
    if (number := parse_number(text, decimal)) is not None:
        return number
    return _TRUTH.get(text.lower()) if (days := iso_days(text)) is None else days


def iso_days(text: str) -> float | None:
    """The days since 1970 of an ISO date, or None."""
    try:
        return days_since_1970(datetime.fromisoformat(text.strip()))
    except ValueError:
        return None
