"""A look at a whole table's columns, for those that would mislead a learner."""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._common.phrases import listed
from evorules._data.cells import (
    MISSING_NUMBER,
    NEAR_TWINS,
    has_near_twins,
    is_date,
    is_decorated_number,
    is_number,
    parse_number,
)
from evorules._data.formats.source import Header, Source
from evorules._data.reading.columns import describe_stray
from evorules._data.reading.roles import Roles
from evorules._data.table import Table, category_code

# Words in up to this share of a column's cells are slips. More, as in 2, 3, "more", are meant.
_STRAY_SHARE = 0.1
_NAMES = "names, all different"
_SAMPLES = "the names of a transposed table's samples"
_FEWEST_NAMES = 5
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|no|nr)\.?|index|row|#|unnamed: 0"
    r"|(sample|patient|subject|row)[ _.-]?(id|no)?)"
    r"|.*[a-z]I[dD]"
)
_SHORT_CODE = re.compile("[A-Z]{2}|EMEA|APAC|LATAM")
_STRAY_ADVICE = "correct it, read words as missing with --numeric {}, or use --categorical {}"


def review_columns(
    source: Source, header: Header, roles: Roles, table: Table, lines: Ints
) -> Table:
    """`table` without its dates and names. A few words among numbers are an error."""
    unused, doubts, useful = defaultdict(list), defaultdict(list), []
    for name in roles.features(header):
        if header.kinds.get(name) == "unused" and name not in roles.kinds:
            unused[header.unused_as].append(name)
    for column, name in enumerate(table.names):
        reason, doubt = (
            (None, None) if name in roles.kinds else _judge(source, header, table, column, lines)
        )
        # Without labels the table is for a model, which may use a column of few, distinct values.
        if reason == _SAMPLES:
            continue
        if reason and (roles.target or reason != _NAMES):
            unused[reason].append(name)
        else:
            useful.append(column)
        if doubt:
            doubts[doubt].append(name)

    for reason, names in unused.items():
        source.note(f"Not used, as {reason}: {listed(names)}.")
    for doubt, names in doubts.items():
        source.note(f"Read as categories, though {doubt}: {listed(names)}.")
    if not useful:
        raise source.error(
            "it has no column to learn from; if its cells run together, try --separator"
        )
    return table if len(useful) == len(table.names) else table.select(useful)


def _judge(
    source: Source, header: Header, table: Table, column: int, lines: Ints
) -> tuple[str | None, str | None]:
    """Why a column is left out, if it is; or else what is doubtful about it, if anything."""
    name, values = table.names[column], table.values[:, column]
    if name == header.index and header.unit == "sample":
        return _SAMPLES, None
    if name == header.index or (_ID_NAME.fullmatch(name) and _are_serial_numbers(values)):
        return "names or numbers of rows", None
    if not table.is_categorical[column]:
        return None, None
    counts = _count_texts(table, values)
    if name in header.kinds:
        return _reason_to_leave_out(counts), None
    _refuse_strays(source, header, name, counts, values, lines)
    reason = _reason_to_leave_out(counts)
    return reason, None if reason else _doubt(counts, has_gaps=bool(np.isnan(values).any()))


def _count_texts(table: Table, values: Floats) -> dict[str, int]:
    codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return dict(
        zip(map(table.categories.__getitem__, codes.tolist()), counts.tolist(), strict=True)
    )


def _are_serial_numbers(values: Floats) -> bool:
    is_whole = (values == np.floor(values)).all()
    return len(values) >= _FEWEST_NAMES and is_whole and len(np.unique(values)) == len(values)


def _refuse_strays(
    source: Source, header: Header, name: str, counts: dict[str, int], values: Floats, lines: Ints
) -> None:
    filled = {text: count for text, count in counts.items() if text not in MISSING_NUMBER}
    n_numbers = sum(count for text, count in filled.items() if is_number(text, header.decimal))
    n_words = sum(filled.values()) - n_numbers
    if n_words >= n_numbers or n_words > max(1, _STRAY_SHARE * (n_words + n_numbers)):
        return
    strays = {
        category_code(text): text for text in filled if parse_number(text, header.decimal) is None
    }
    row = np.isin(values, list(strays)).argmax()
    cause = describe_stray(name, strays[values[row]], header.decimal, _STRAY_ADVICE)
    raise source.error(cause, f"{header.unit} {lines[row]}")


def _reason_to_leave_out(counts: dict[str, int]) -> str | None:
    total = sum(counts.values())
    if 2 * _count_matching(counts, is_date) > total:
        return "dates"
    if total >= _FEWEST_NAMES and len(counts) > 0.95 * total:
        has_units = 2 * _count_matching(counts, is_decorated_number) > total
        return "numbers with units or signs around them" if has_units else _NAMES
    return None


def _doubt(counts: dict[str, int], has_gaps: bool) -> str | None:
    total = sum(counts.values())
    if 2 * _count_matching(counts, is_number) >= total > 0:
        return "most cells are numbers (see --numeric)"
    if 2 * _count_matching(counts, is_decorated_number) > total:
        return "most cells are numbers with units or signs around them"
    if has_near_twins(counts):
        return NEAR_TWINS
    if has_gaps and 2 * _count_matching(counts, _SHORT_CODE.fullmatch) > total:
        return "NA counts as missing and not as one of their codes"
    return None


def _count_matching(counts: dict[str, int], test: Callable[[str], object]) -> int:
    return sum(count for text, count in counts.items() if test(text))
