"""What one cell means, wherever it comes from: a number, a date, a category or nothing."""

import math
import re
import sys
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from evorules._common.errors import InputError

# Sources with types of their own give values as they are, and None where there is none.
Cell = str | float | int | date | timedelta | None

MISSING = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NULL", "Null", "null", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
)
# Gaps among numbers, but real categories elsewhere, as in a strand of "+" or "-".
MISSING_NUMBER = MISSING | {"-", "--", "–", "—", ".", "None", "none", "NONE"}
# In place of a decimal mark that is unknown, where points group thousands as often as commas do.
EITHER_MARK = "either"
# A spreadsheet's number for 1970-01-01. From here on, a count of days could start in either year.
FIRST_SERIAL_DATE = 25_569

_UNDECODED = re.compile("[\ud800-\udfff]")
_TRUTH = {"true": "1", "false": "0"}
_WHOLE_WITH_POINT = re.compile(r"(-?[1-9][0-9]*|0)\.0+")
_CODE = re.compile(r"(?!no$|ok$|on$|up$|[01]$)(.{1,2}|[0-9]+|(([a-z])/?\3)+)", re.IGNORECASE)

_POINT_OR_GROUP = re.compile(r"\s*[+\-−]?[1-9][0-9]{0,2}\.[0-9]{3}\s*")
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
_NUMBER_CHARACTERS = re.compile(r"[\W\deE]+|\W?(inf(inity)?|nan)", re.IGNORECASE)
CURRENCY = re.compile(r"(US|R)?\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF")
_WITH_UNIT = re.compile(r"[-+]?[0-9][0-9.,]* ?[^\W\d]{1,8}")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})(,?[ t]{_CLOCK})?|{_CLOCK}",
    re.IGNORECASE,
)
# Beside ISO's, the spellings in which day and month cannot be mistaken for each other.
_DATE_FORMATS = [
    day + clock
    for day in ["%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
    for clock in ["", " %H:%M", " %H:%M:%S"]
]
_SECONDS_PER_DAY = 86_400


class _ValueTypeError(InputError, TypeError):
    """scikit-learn expects a TypeError for a value that no column can hold."""


def is_decoded(text: str) -> bool:
    """Bytes that are not text in their encoding are kept as surrogates."""
    return text.isascii() or not _UNDECODED.search(text)


def is_missing(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    if value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT)):
        return True
    return isinstance(value, float | np.floating | Decimal) and math.isnan(value)


def as_cell(value: Any, name: str) -> Cell:
    """Any library's scalar, from the column `name`."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if is_missing(value):
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | Real | Decimal):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, complex | Collection):
        raise _ValueTypeError(
            f"each value of the X argument must be a string, a number, a boolean or a date, "
            f"but column {name!r} holds a {type(value).__name__}"
        )
    return value if isinstance(value, date | timedelta) else str(value)


def cell_text(cell: Cell) -> str:
    """A cell without the differences that nobody can see. The number 2.0 is "2"."""
    if isinstance(cell, str):
        text = cell.strip()
        return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(cell)
    return "" if cell is None else cell.isoformat() if isinstance(cell, date) else str(cell)


def name_text(cell: Cell) -> str:
    """A cell as the name of a row or a category: "2.0" is "2", and "TRUE" is "true"."""
    text = cell_text(cell)
    if (lower := text.lower()) in _TRUTH:
        return lower
    whole = "." in text and _WHOLE_WITH_POINT.fullmatch(text)
    return whole[1] if whole else text


# Categories come again and again. Ids do not, and would only push them out.
category_text = lru_cache(maxsize=2**14, typed=True)(name_text)


def category_key(text: str) -> str:
    """What is left when case, spaces, a last full stop and leading zeros do not count."""
    key = "".join(unicodedata.normalize("NFC", text).casefold().split())
    key = key.rstrip(".") or key
    return (key.lstrip("0") or "0") if key.isascii() and key.isdigit() else _TRUTH.get(key, key)


def is_code(text: str) -> bool:
    """Whether case or zeros may carry meaning, as in the genotype Aa or the postcode 01234."""
    return _CODE.fullmatch(text) is not None


@lru_cache(maxsize=2**14)
def category_identity(text: str) -> str:
    """The same for all the spellings that are one category in training."""
    return text if is_code(text) else category_key(text)


def parse_number(text: str, decimal: str | None = None) -> float | None:
    """The number that `text` spells, with nothing around it, or None.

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


def undecorated(text: str) -> str:
    """An amount without its currency or per cent sign, and with an accountant's (3) as -3."""
    text = CURRENCY.sub("", text, count=1).strip().removesuffix("%").rstrip()
    return f"-{text[1:-1].strip()}" if text.startswith("(") and text.endswith(")") else text


def parse_amount(text: str, decimal: str | None = None) -> float | None:
    """Like `parse_number`, but $5 is 5, (3.5) is -3.5 and 12% is 0.12."""
    if decimal is None and ("£" in text or text.lstrip("-( ").startswith("$")):
        decimal = "."
    number = parse_number(undecorated(text), decimal)
    # Moving the point gives exactly the number that the spreadsheet held; dividing may not.
    return float(Decimal(repr(number)).scaleb(-2)) if number and text.endswith("%") else number


def is_number(text: str, decimal: str | None = None) -> bool:
    """Whether `text` spells a number or an amount, if only an ambiguous one."""
    bare, decimal = undecorated(text), None if decimal == EITHER_MARK else decimal
    if not _NUMBER_CHARACTERS.fullmatch(bare):
        return False
    return any(parse_number(bare, mark) is not None for mark in decimal or ".,")


def has_unit(text: str) -> bool:
    """Whether `text` is a number with letters after it, such as 5 kg."""
    return _WITH_UNIT.fullmatch(text) is not None


def is_date(cell: Cell) -> bool:
    """Whether the cell is a date or a time of day, in any usual spelling."""
    return isinstance(cell, date) or (isinstance(cell, str) and bool(_DATE.fullmatch(cell.strip())))


def as_number(cell: Cell, decimal: str | None = None) -> float | None:
    """The cell's value in a column of numbers: NaN for a gap, and None if it cannot be there."""
    if isinstance(cell, str):
        text = cell.strip()
        if text in MISSING_NUMBER:
            return math.nan
        return parse_amount(_TRUTH.get(text.lower(), text), decimal)
    if isinstance(cell, float | int):
        return float(Decimal(cell))  # float() alone refuses a whole number past its range
    if isinstance(cell, timedelta):
        return cell / timedelta(days=1)
    return math.nan if cell is None else None


def as_days(cell: Cell, decimal: str | None = None) -> float | None:
    """The cell's value in a column of dates, as days since 1970; otherwise like `as_number`."""
    number = as_number(cell, decimal)
    if number is not None and not number >= FIRST_SERIAL_DATE:
        return number
    moment = cell if isinstance(cell, date) else _parse_date(category_text(cell))
    if moment is None:
        return None
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _SECONDS_PER_DAY


def _parse_date(text: str) -> datetime | None:
    if len(text) != len("20240131") and is_number(text):  # in which ISO would find a time as well
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    for spelling in _DATE_FORMATS if is_date(text) else ():
        with suppress(ValueError):
            return datetime.strptime(text.replace(",", ""), spelling)
    return None
