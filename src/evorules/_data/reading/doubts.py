"""Signs that a stream is not being read as the user meant. A pipe cannot wait for its end."""

import re

import numpy as np

from evorules._common.arrays import Ints
from evorules._common.phrases import listed
from evorules._data.cells import NEAR_TWINS, has_near_twins
from evorules._data.formats.source import Batch, Header, Source
from evorules._data.reading.roles import Names, Roles
from evorules._data.table import NO_LABEL, Table

_RECORDS_TO_JUDGE_BY = 200
_LABELS_TO_JUDGE_BY = 50
_JSON_OBJECT = re.compile(r'\s*\{\s*"')


def check_format(source: Source, first: Batch) -> None:
    """Refuse JSON Lines that a log line above them has passed off as CSV."""
    is_guessed = source.options.format is None and source.suffix not in (".csv", ".tsv")
    starts = [*first.header.names[:1], *first.records[:_RECORDS_TO_JUDGE_BY]]
    if is_guessed and first.header.absent is None and any(map(_JSON_OBJECT.match, starts)):
        raise source.error(
            "it has lines of JSON, but does not start with one; "
            "use --format jsonl, and --on-error skip to pass over the others"
        )


class Doubts:
    """Watches the first records of a stream, and costs nothing after them."""

    def __init__(self, source: Source, is_resumed: bool) -> None:
        self._source, self._is_resumed = source, is_resumed
        self._n_records = self._n_labels = 0
        self._categories: dict[str, set[str]] = {}
        self._with_label: set[str] = set()
        self._without_label: dict[str, None] = {}

    def watch(self, header: Header, roles: Roles, table: Table, labels: Ints) -> None:
        if self._n_records < _RECORDS_TO_JUDGE_BY:
            self._warn_of_near_twins(roles, table[: _RECORDS_TO_JUDGE_BY - self._n_records])
            self._n_records += len(table)
            if self._n_records >= _RECORDS_TO_JUDGE_BY:
                self._warn_of_absent_keys(header, roles)
        if roles.side is None and self._n_labels < _LABELS_TO_JUDGE_BY:
            has_value, has_label = ~np.isnan(table.values), labels != NO_LABEL
            names = np.array(table.names, object)
            self._with_label.update(names[has_value[has_label].any(axis=0)])
            self._without_label |= dict.fromkeys(names[has_value[~has_label].any(axis=0)])
            self._n_labels += int(has_label.sum())
            if self._n_labels >= _LABELS_TO_JUDGE_BY:
                self._warn_of_labels_apart()

    def finish(self, header: Header, roles: Roles, has_labels: bool) -> None:
        needed = {"--target": None if has_labels else roles.target}
        # The ids of a resumed run may all have been in its earlier input.
        needed["--id"] = None if self._is_resumed else roles.side
        for option, name in needed.items():
            if cause := self._absence(header, name, option):
                raise self._source.error(cause)
        if 0 < self._n_labels < _LABELS_TO_JUDGE_BY:
            self._warn_of_labels_apart()

    def _warn_of_near_twins(self, roles: Roles, table: Table) -> None:
        for column in np.flatnonzero(table.is_categorical):
            name, codes = table.names[column], table.values[:, column].tolist()
            seen = self._categories.setdefault(name, set())
            seen.update(filter(None, map(table.categories.get, codes)))
            if name not in roles.kinds and has_near_twins(seen):
                self._source.note(f"Read as categories, though {NEAR_TWINS}: {listed([name])}.")

    def _warn_of_absent_keys(self, header: Header, roles: Roles) -> None:
        options = {"number": "--numeric", "category": "--categorical", "unused": "--ignore"}
        named = {roles.target: "--target", roles.side: "--id"}
        named |= {name: options[kind] for name, kind in roles.kinds.items() if name not in named}
        for name, option in named.items():
            if cause := self._absence(header, name, option):
                self._source.note(f"After {self._n_records:,} records, {cause}")

    def _absence(self, header: Header, name: str | None, option: str) -> str | None:
        """What to say if the key that an option names has not turned up."""
        if name is None or name in header.positions:
            return None
        return Names(self._source, header).not_found(name, f"for {option}")

    def _warn_of_labels_apart(self) -> None:
        lacking = [name for name in self._without_label if name not in self._with_label]
        if lacking and 2 * len(lacking) >= len(self._without_label):
            self._source.note(
                f"No record with a label has {listed(lacking)}. If labels come after their "
                "events, name the column that joins them with --id."
            )
