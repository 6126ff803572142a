"""Where the four kinds of SQL differ."""

import math
from fractions import Fraction

from evorules._common.errors import InputError
from evorules._export.categories import spellings

# What the stages of a query call the input row, which they pass along as one value.
ROW = "evorules_row"


class Dialect:
    """The templates take one expression."""

    greatest = "GREATEST"
    # A cell as a float64, and NULL if it is NaN.
    as_number: str
    # A date as its days since 1970.
    as_days: str
    as_category = "TRIM(CAST({0} AS TEXT))"
    # The input row as one value. None where stages can see the outer query's row instead.
    whole_row: str | None
    row_reference = ROW
    # What keeps the planner from writing a stage's values out wherever they are used, which
    # would multiply the size of the query at each stage.
    barrier = ""

    def identifier(self, name: str) -> str:
        return _between('"', name)

    def text(self, text: str) -> str:
        return _between("'", text)

    def number(self, number: float) -> str:
        """A float64 literal. Without an exponent it would be a decimal."""
        text = repr(number)
        return text if "e" in text else f"{text.removesuffix('.0')}e0"

    def boolean(self, value: bool) -> str:
        return "TRUE" if value else "FALSE"

    def spellings(self, category: str) -> list[str]:
        return spellings(category)


class _SQLite(Dialect):
    greatest = "MAX"
    # Any column may hold text, and a cast alone makes 0 of 'NA' and 2024 of '2024-01-31'.
    # JULIANDAY counts whole milliseconds, and is NULL for a word.
    as_number = as_days = (
        "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) "
        "ELSE ROUND((JULIANDAY({0}) - 2440587.5) * 864e5) / 864e5 END"
    )
    whole_row = None
    barrier = " LIMIT 1 OFFSET 0"

    def number(self, number: float) -> str:
        """SQLite's reading of decimals can be one float off, so give it those that cannot."""
        if 0 < abs(number) < 1e-280:
            return f"({self.number(number * 2.0**200)} / {self.number(2.0**200)})"
        gap = abs(number) - math.nextafter(abs(number), -1.0)
        is_near_a_tie = abs(Fraction(repr(number)) - Fraction(number)) / Fraction(gap) > 0.48
        return f"{number:.18e}" if is_near_a_tie else super().number(number)

    def boolean(self, value: bool) -> str:
        return str(int(value))

    def spellings(self, category: str) -> list[str]:
        as_stored = {"true": ["1"], "false": ["0"]}
        return [*spellings(category), *as_stored.get(category, [])]


class _DuckDB(Dialect):
    as_number = "NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))"
    as_days = "(EPOCH({0}) / 86400)"
    whole_row = ROW


class _PostgreSQL(Dialect):
    as_number = "NULLIF({0}::float8, 'NaN')"
    as_days = "(EXTRACT(EPOCH FROM {0})::float8 / 86400)"
    whole_row = ROW
    row_reference = f"({ROW})"
    barrier = " OFFSET 0"

    def text(self, text: str) -> str:
        """With E, a backslash means the same whatever `standard_conforming_strings` is."""
        literal = super().text(text)
        return "E" + literal.replace("\\", "\\\\") if "\\" in text else literal

    def number(self, number: float) -> str:
        return f"{repr(number).removesuffix('.0')}::float8"


class _Spark(Dialect):
    """Spark replaces `${name}` anywhere in a query before it parses it."""

    as_number = "NANVL(CAST({0} AS DOUBLE), NULL)"
    as_days = "(CAST(CAST({0} AS TIMESTAMP) AS DOUBLE) / 86400)"
    as_category = "TRIM(CAST({0} AS STRING))"
    whole_row = "STRUCT(*)"

    def identifier(self, name: str) -> str:
        if "${" in name:
            raise InputError(f"Spark would take the ${{ in the name {name!r} for a variable")
        return _between("`", name)

    def text(self, text: str) -> str:
        escaped = text.replace("\\", "\\\\").replace("'", "\\'").replace("${", "$\\{")
        return f"'{escaped}'"


def _between(mark: str, text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, 2 * mark) + mark


DIALECTS = {
    "sqlite": _SQLite(),
    "duckdb": _DuckDB(),
    "postgresql": _PostgreSQL(),
    "spark": _Spark(),
}
