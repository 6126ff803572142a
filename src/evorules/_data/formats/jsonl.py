"""JSON Lines, whose keys may come and go. Arrow parses them once their types are known."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from evorules._data.arrow import arrow_batch, parse_json, widen_json_schema
from evorules._data.batch import Batch, Header, Objects, rows_per_batch
from evorules._data.cells import Cell
from evorules._data.formats.delimited import FEWEST_IN_BULK
from evorules._data.formats.source import Batches, MalformedError, Source
from evorules._data.formats.text import Lines, check_decoded
from evorules._data.frames import runs_of_records
from evorules._data.limits import MAX_LATER_KEYS, MAX_LINE, check_columns
from evorules._data.names import name_key

_PLAIN = {str, int, float, type(None)}
_LINES_TO_LEARN_FROM = 500
# Arrow gives every record a cell for every key.
_MOST_KEYS_IN_BULK = 500
_ARRAY_START = re.compile(r"\s*(\[\s*(\{|$)|$)")
_BETWEEN_ITEMS = re.compile(r"[\s,\[\]]*")


def unwrap_array(source: Source, texts: Iterator[str]) -> Iterator[str]:
    """A JSON array of objects with one on each line. Any other text stays as it is."""
    held = ""
    for text in texts:
        found = _ARRAY_START.match(held := held + text)
        if found is None or found[2] == "{" or len(held) > MAX_LINE:
            break
        yield ""
    else:
        found = None
    if found is None:
        yield from chain([held], texts)
        return
    decoder, last = json.JSONDecoder(), ""
    for text in chain([""], texts):
        held, items, start = held + text, [], 0
        last = held.rstrip()[-1:] or last
        try:
            while (start := _BETWEEN_ITEMS.match(held, start).end()) < len(held):  # type: ignore[union-attr]
                end = decoder.raw_decode(held, start)[1]
                items.append(held[start:end].replace("\n", " ") + "\n")
                start = end
        except (ValueError, RecursionError):  # the rest of the object may be in the next text
            pass
        yield "".join(items)
        if len(held := held[start:]) > MAX_LINE:
            break
    if held or last != "]":
        raise source.error(f"the JSON array is cut off or damaged at {held[:40]!r}")


def read_jsonl(source: Source, chunks: Iterator[Lines]) -> Batches:
    reader = _Reader(source)
    for lines in map(Lines.without_blanks, chunks):
        if not lines:
            yield None
        start = 0
        while start < len(lines):
            count = rows_per_batch(min(len(reader.keys), _MOST_KEYS_IN_BULK))
            if reader.schema is None:
                # The first record stands alone, since its last key is the default target.
                count = min(count, _LINES_TO_LEARN_FROM) if reader.keys else 1
            yield from reader.batches(lines[start : start + count])
            start += count


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.keys: dict[str, int] = {}  # in order of arrival
        self.most_keys = math.inf
        self.has_numbers = False
        self.schema: Any = None

    def batches(self, lines: Lines) -> Iterator[Batch]:
        is_many = len(lines) >= FEWEST_IN_BULK
        if is_many and self.schema is not None:
            if batch := self._in_bulk(lines):
                yield batch
                return
            if len(lines) > _LINES_TO_LEARN_FROM:  # one odd record should not slow all the others
                yield from self.batches(lines[: len(lines) // 2])
                yield from self.batches(lines[len(lines) // 2 :])
                return
        records, faults = [], {}
        for row, text in enumerate(lines.texts):
            try:
                records.append(self._admit(_parse(text), int(lines.numbers[row])))
            except MalformedError as error:
                records.append({})
                faults[row] = str(error)
        for span, keys in runs_of_records(records):
            header, part = self._header(keys), lines[span]
            rows = [list(map(record.get, header.names)) for record in records[span]]
            found = {
                row: faults[span.start + row]
                for row in range(len(part))
                if span.start + row in faults
            }
            grid = Objects(rows, len(keys))
            yield Batch(header, part.numbers, grid, {}, found, part.texts)
        if is_many and not faults:
            self._learn_types(lines)

    def _in_bulk(self, lines: Lines) -> Batch | None:
        if (table := parse_json(lines.joined(), len(lines), self.schema)) is None:
            return None
        names = table.column_names
        if len(set(names)) < len(names) or not self.keys.keys() >= set(names):
            return None
        header = self._header(names)
        batch = arrow_batch(header, lines.numbers, list(map(table.column, header.names)))
        return replace(batch, records=lines.texts)

    def _learn_types(self, lines: Lines) -> None:
        keys = self.keys
        is_regular = len(keys) <= _MOST_KEYS_IN_BULK and len(set(map(name_key, keys))) == len(keys)
        self.schema = widen_json_schema(self.schema, lines.joined()) if is_regular else None

    def _admit(self, record: dict[str, Cell], line: int) -> dict[str, Cell]:
        if not record.keys() <= self.keys.keys():
            self.has_numbers |= not {int, float}.isdisjoint(map(type, record.values()))
            for key in record:
                self.keys.setdefault(key, len(self.keys))
            check_columns(len(self.keys), self.source.name)
            self.most_keys = min(self.most_keys, len(self.keys) + MAX_LATER_KEYS)
            if len(self.keys) > self.most_keys:
                limit = f"later records may add at most {MAX_LATER_KEYS:,} new keys, the limit"
                raise self.source.error(limit, line)
        return record

    def _header(self, keys: list[str]) -> Header:
        return Header(
            tuple(sorted(keys, key=self.keys.__getitem__)),
            self.source.name,
            unit="line",
            absent=math.nan,
            is_typed=True,
            quotes_codes=self.has_numbers or None,
            decimal=self.source.options.decimal or ".",
            na_values=self.source.options.na_values,
        )


def _parse(text: str) -> dict[str, Cell]:
    check_decoded(text)
    try:
        record = json.loads(text)
        if not isinstance(record, dict):
            raise MalformedError("it is not a JSON object; JSON Lines has one object a line")
        if not _PLAIN.issuperset(map(type, record.values())):
            record = dict(_flatten(record))
    except json.JSONDecodeError as error:
        raise MalformedError(f"it is not JSON at character {error.pos + 1}: {error.msg}") from None
    except ValueError:
        raise MalformedError("it has a number with thousands of digits") from None
    except RecursionError:
        raise MalformedError("it is nested too deeply") from None
    if "\\u" in text:  # an escape can spell half a character
        check_decoded("".join(map(str, [*record, *record.values()])))
    return record


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Cell]]:
    """Nested values under names such as user.age and tags.0."""
    for key, value in record.items():
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value).lower() if isinstance(value, bool) else value
