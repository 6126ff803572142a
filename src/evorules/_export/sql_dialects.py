"""Where the four kinds of SQL differ."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Literal

from evorules._common.errors import InputError
from evorules._data.cells import FIRST_SERIAL_DATE
from evorules._export.sql_program import Program
from evorules._model.spec import Column

_TRUTHS = "WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0"
_POSTGRESQL_NAME_BYTES = 63


class Arrays(ABC):
    """What it takes to run a `Program`."""

    # Formulas with up to so many operations are quicker written out.
    most_written_out: int
    of_values: str
    element: str
    # The array of values, followed by the results of a batch of instructions. `result` reads an
    # instruction's `fields` and the array `known`, and `bounded` reads the name result.
    run: str
    fields: Sequence[str]
    known: str

    @abstractmethod
    def of_numbers(self, numbers: Sequence[float]) -> str: ...

    @abstractmethod
    def batches(self, program: Program) -> Iterator[str]: ...


class _PostgreSQLArrays(Arrays):
    most_written_out = 1000
    of_values = "ARRAY[{0}]::float8[]"
    element = "{0}[{1}]"
    run = """{values} || ARRAY(SELECT {bounded} FROM (
      SELECT {result} AS result
      FROM UNNEST({batch}) AS instruction (op, a, b, c) OFFSET 0) AS results)"""
    fields = ("op", "a", "b", "c")
    known = "{0}"

    def of_numbers(self, numbers: Sequence[float]) -> str:
        return f"'{{{','.join(map(repr, numbers))}}}'::float8[]"

    def batches(self, program: Program) -> Iterator[str]:
        for level in program.levels:
            by_field = zip(*level, strict=True)
            yield ", ".join(f"'{{{','.join(map(str, field))}}}'::int[]" for field in by_field)


class _SparkArrays(Arrays):
    most_written_out = 30
    of_values = "ARRAY({0})"
    element = "ELEMENT_AT({0}, {1})"
    run = """AGGREGATE({batch},
      {values}, (known, level) -> known || TRANSFORM(
        TRANSFORM(level, i -> {result}),
        result -> {bounded}))"""
    fields = ("i[0]", "i[1]", "i[2]", "i[3]")
    known = "known"

    def of_numbers(self, numbers: Sequence[float]) -> str:
        return f"FROM_JSON('{json.dumps(numbers)}', 'ARRAY<DOUBLE>')"

    def batches(self, program: Program) -> Iterator[str]:
        text = json.dumps(program.levels, separators=(",", ":"))
        yield f"FROM_JSON('{text}', 'ARRAY<ARRAY<ARRAY<INT>>>')"


class Dialect:
    """The templates take one expression."""

    name: str
    greatest, least = "GREATEST", "LEAST"
    # A cell as a float64, and a date as its days since 1970. NaN becomes NULL. What they cannot
    # read is an error, but in SQLite NULL.
    as_number: str
    as_days: str
    # A cell as trimmed text, and that text in lower case without spaces or last full stops.
    as_text: str
    as_key: str
    is_among = "COALESCE({0}, '') IN ({1})"
    without_first_zeros = "LTRIM({0}, '0')"
    without_last_zeros = "RTRIM({0}, '0')"
    # How the stages are joined to the table, and for "by stage" the row of this name as one value.
    shape: Literal["by stage", "lateral", "scalar"] = "by stage"
    whole_row = "{0}"
    # The longest query, apart from a program's data. A longer one takes too long to prepare.
    most_kilobytes: int
    # What keeps the planner from writing a stage's values out wherever they are used, which
    # would multiply the size of the query at each stage.
    barrier = ""
    # The sum of a list from left to right, where a few wide stages are quicker than many.
    long_sum: str | None = None
    # A NULL that a long query passes through its stages, if that changes how they are compiled.
    ballast: str | None = None
    # None where even large formulas are quickest written out.
    arrays: Arrays | None = None

    def reader(self, column: Column) -> str:
        if column.is_categorical:
            return self.as_text
        return self.as_days if column.time == "date" else self.as_number

    def fitted(self, name: str, ending: str = "") -> str:
        """A name with this ending that the database keeps as it is."""
        return name + ending

    def as_understood(self, name: str) -> str:
        """The same for names that the database takes for one another."""
        return name.encode().lower().decode()  # it knows the cases of ASCII only

    def identifier(self, name: str) -> str:
        return _between('"', name)

    def text(self, text: str) -> str:
        return _between("'", text)

    def key(self, key: str) -> str:
        """What `as_key` makes of a text that is already in ASCII's lower case."""
        return self.text(key) if key.isascii() else f"LOWER({self.text(key)})"

    def number(self, number: float) -> str:
        """A float64 literal. Without an exponent it would be a decimal."""
        text = repr(number)
        return text if "e" in text else f"{text.removesuffix('.0')}e0"

    def boolean(self, value: bool) -> str:
        return "TRUE" if value else "FALSE"


class _SQLite(Dialect):
    name, most_kilobytes = "SQLite", 4000
    greatest, least = "MAX", "MIN"
    # Any column may hold text, and a cast alone makes 0 of 'NA' and 2024 of '2024-01-31'.
    as_number = (
        "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) "
        f"ELSE CASE LOWER(TRIM({{0}})) {_TRUTHS} END END"
    )
    # JULIANDAY counts whole milliseconds. It would also take 'now', a time of day or any number.
    as_days = (
        f"CASE WHEN {{0}} = CAST({{0}} AS NUMERIC) AND {{0}} + 0 < {FIRST_SERIAL_DATE} "
        "THEN CAST({0} AS REAL) ELSE ROUND((JULIANDAY("
        "CASE WHEN TRIM({0}) LIKE '____-__-__%' THEN TRIM({0}) WHEN {0} = CAST({0} AS INTEGER) "
        "THEN PRINTF('%d-%02d-%02d', {0} / 10000, {0} / 100 % 100, {0} % 100) END"
        ") - 2440587.5) * 864e5) / 864e5 END"
    )
    as_text = "TRIM({0}, CHAR(32, 9, 10, 13, 160))"
    as_key = (
        "RTRIM(LOWER(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE({0}, ' ', ''), "
        "CHAR(9), ''), CHAR(10), ''), CHAR(13), ''), CHAR(160), '')), '.')"
    )
    shape = "scalar"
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


class _DuckDB(Dialect):
    name, most_kilobytes = "DuckDB", 2000
    as_number = (
        "NULLIF(COALESCE(TRY_CAST({0} AS DOUBLE), CASE LOWER(TRIM({0}::TEXT)) "
        f"{_TRUTHS} WHEN '' THEN NULL ELSE {{0}}::DOUBLE END), 'NaN'::DOUBLE)"
    )
    as_days = "(EPOCH({0}) / 86400)"
    as_text = r"REGEXP_REPLACE({0}::TEXT, '^[\s\pZ]+|[\s\pZ]+$', '', 'g')"
    as_key = r"RTRIM(LOWER(REGEXP_REPLACE({0}, '[\s\pZ]', '', 'g')), '.')"
    # Each long IN would become a join.
    is_among = "LIST_CONTAINS([{1}], COALESCE({0}, ''))"


class _PostgreSQL(Dialect):
    name, most_kilobytes = "PostgreSQL", 1000
    # A boolean can be cast to a number only by way of text.
    as_number = (
        f"CASE LOWER(TRIM({{0}}::text)) {_TRUTHS} WHEN '' THEN NULL "
        "ELSE NULLIF({0}::text::float8, 'NaN') END"
    )
    as_days = "(EXTRACT(EPOCH FROM {0})::float8 / 86400)"
    # Under the collation C, LOWER does not depend on the database's language.
    as_text = r"""BTRIM({0}::text COLLATE "C", E' \t\n\r\u00a0')"""
    as_key = r"RTRIM(LOWER(TRANSLATE({0}, E' \t\n\r\u00a0', '')), '.')"
    shape = "lateral"
    barrier = " OFFSET 0"
    arrays = _PostgreSQLArrays()

    def fitted(self, name: str, ending: str = "") -> str:
        return (
            name.encode()[: _POSTGRESQL_NAME_BYTES - len(ending)].decode(errors="ignore") + ending
        )

    def as_understood(self, name: str) -> str:
        return self.fitted(name)

    def text(self, text: str) -> str:
        """With E, a backslash means the same whatever `standard_conforming_strings` is."""
        literal = super().text(text)
        return "E" + literal.replace("\\", "\\\\") if "\\" in text else literal

    def key(self, key: str) -> str:
        return self.text(key)

    def number(self, number: float) -> str:
        return f"{repr(number).removesuffix('.0')}::float8"


class _Spark(Dialect):
    """Spark replaces `${name}` anywhere in a query before it parses it."""

    name, most_kilobytes = "Spark", 320
    # Outside its ANSI mode a cast that fails gives NULL, and in any mode a number is cast to a
    # timestamp as seconds. A cast also takes Java's spellings, so it would read 5d or 98F.
    as_number = (
        f"CASE COALESCE(LOWER(TRIM(STRING({{0}}))), '') {_TRUTHS} WHEN '' THEN NULL ELSE NANVL("
        "COALESCE(IF(STRING({0}) RLIKE '[0-9.][dDfF]', NULL, TRY_CAST({0} AS DOUBLE)), "
        "RAISE_ERROR('not a number: ' || STRING({0}))), NULL) END"
    )
    as_days = (
        "CASE WHEN {0} IS NOT NULL THEN COALESCE(IF(STRING({0}) LIKE '____-__-__%', "
        "DOUBLE(TRY_CAST({0} AS TIMESTAMP)) / 86400, NULL), "
        "RAISE_ERROR('not a date: ' || STRING({0}))) END"
    )
    as_text = r"REGEXP_REPLACE(STRING({0}), '^[\\s\\pZ]+|[\\s\\pZ]+$', '')"
    as_key = r"TRIM(TRAILING '.' FROM LOWER(REGEXP_REPLACE({0}, '[\\s\\pZ]', '')))"
    without_first_zeros = "TRIM(LEADING '0' FROM {0})"
    without_last_zeros = "TRIM(TRAILING '0' FROM {0})"
    whole_row = "STRUCT(*)"
    long_sum = "AGGREGATE(ARRAY({0}), 0e0, (total, points) -> total + points)"
    # Spark compiles stages of up to 100 fields into one method, and its memory for that grows with
    # the square of their length. Without RAND it would see that these fields are never used.
    ballast = f"IF(RAND() + 1 = 0, STRUCT({', '.join(['0'] * 101)}), NULL)"
    arrays = _SparkArrays()

    def fitted(self, name: str, ending: str = "") -> str:
        return name.replace("${", "_{") + ending

    def as_understood(self, name: str) -> str:
        return name.upper().lower()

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
