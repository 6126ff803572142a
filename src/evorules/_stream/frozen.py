"""Models that stand still while the learner moves: a copy of its own, and a signed-off champion."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from evorules._common.arrays import Floats, Ints
from evorules._common.errors import InputError
from evorules._common.phrases import listed, shown
from evorules._data.cells import category_identity, category_text
from evorules._data.frames import as_batches
from evorules._data.names import default_names, places_of
from evorules._data.table import Label, category_code
from evorules._learning.columns import StreamColumn
from evorules._learning.schema import Schema
from evorules._model import prediction
from evorules._model.inputs import Matcher
from evorules._model.model import Model, load
from evorules._model.spec import named_categories
from evorules._rules.kernels import programs
from evorules._stream.waiting import COPY, COPY_RISK, LABEL, MODEL, MODEL_RISK

_LOG = logging.getLogger("evorules")

ROWS_A_COPY_LASTS = 2000

# In standard errors, and in rows of which only one model gets right, or their equal in risks.
_CLEAR_LEAD = 4.0
_PARTS_OF_A_LOSS = 10**6


@dataclass
class Frozen:
    """One of the learner's own models. It is compiled, since it is asked a few rows at a time."""

    model: Model

    def __post_init__(self) -> None:
        self._program: programs.Program | None = None

    def answers(self, values: Floats, rows: Ints, schema: Schema) -> tuple[Ints, Floats]:
        """The class codes of these rows, and the probabilities of all the stream's classes."""
        if self._program is None:
            self._program = programs.Program.of(self.model, schema.codes_of(self.model.classes))
        said = np.empty(len(values), np.int64)
        probabilities = np.empty((len(values), len(schema.classes)))
        programs.predict(self._program, values, rows, said, probabilities)
        return said[rows], probabilities.take(rows, 0)


@dataclass
class Copy(Frozen):
    """What `--model` would have saved after `row`. It is scored on the rows that follow."""

    row: int

    def is_old(self, row: int) -> bool:
        """A young stream's model improves quickly, so it is copied each time the rows double."""
        return row - self.row >= min(self.row, ROWS_A_COPY_LASTS)


@dataclass
class Champion:
    """The model that answers, and its contest with the copies on the rows after `first_row`.

    `lead` and `squares` sum the copies' gains on `n_rows`, since the champion was last ahead. A
    verdict waits for `next_verdict` such rows. `unseen` columns have had no value yet.
    """

    model: Model
    version: int
    first_row: int
    unseen: list[str] = field(default_factory=list)
    is_on_record: bool = False
    lead: int = 0
    squares: int = 0
    n_rows: int = 0
    next_verdict: int = 0

    def points(self, values: Floats, schema: Schema) -> Floats:
        """It was trained elsewhere, so its columns and their spellings are matched."""
        [batch] = as_batches(schema.table(values))
        table = Matcher(self.model).read(batch, forgiven=schema.names)
        columns = dict(zip(table.names, table.values.T, strict=True))
        self.unseen = [name for name in self.unseen if np.isnan(columns[name]).all()]
        return self.model.points(table)

    def count(self, notes: Ints, risks: Floats, positive: int | None, sign: int = 1) -> None:
        """The loss is an error or, with a positive class, the squared error of its risk."""
        if positive is None:
            gains = (notes[:, COPY] == notes[:, LABEL]) * 1.0 - (notes[:, MODEL] == notes[:, LABEL])
        else:
            losses = (risks - (notes[:, [LABEL]] == positive)) ** 2
            gains = np.nan_to_num(losses[:, MODEL_RISK] - losses[:, COPY_RISK])
        parts = np.rint(gains * _PARTS_OF_A_LOSS).astype(np.int64)
        self.lead += sign * int(parts.sum())
        self.squares = max(0, self.squares + sign * int(parts @ parts))
        self.n_rows += sign * len(notes)

    def verdict(self) -> tuple[int, float] | None:
        """If the challenger is clearly ahead: on how many rows, and by how many standard errors.

        It is then told again only after twice as many rows.
        """
        found = self.n_rows, self.lead / math.sqrt(max(1, self.squares))
        is_clear = found[1] >= _CLEAR_LEAD and self.n_rows >= self.next_verdict
        if is_clear:
            self.next_verdict = max(2 * self.n_rows, ROWS_A_COPY_LASTS)
        if is_clear or self.lead <= 0:
            self.lead = self.squares = self.n_rows = 0
        return found if is_clear else None


class ChampionFile:
    """A file that may be replaced at any time, and so be missing or half written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp: object = None

    def offer(self, promote: Callable[[Model], None], *, has_champion: bool) -> None:
        """Promote its model if the file has changed. Once there is a champion, nothing fails."""
        before, self._stamp = self._stamp, "missing"
        try:
            found = self.path.stat()
            self._stamp = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
            if self._stamp != before or not has_champion:
                promote(load(self.path))
        except (OSError, InputError) as error:
            if not has_champion:
                raise
            if self._stamp != before:
                _LOG.warning(f"The champion stays, as its file is of no use: {error}")

    def forget(self) -> None:
        self._stamp = None


def answers_of(model: Model, points: Floats, schema: Schema) -> tuple[Ints, Floats]:
    """The class codes, and the probabilities of all the stream's classes."""
    codes = schema.codes_of(model.classes)
    probabilities = np.zeros((len(points), len(schema.classes)))
    probabilities[:, codes] = prediction.probabilities(points, model.log_odds_per_point)
    return codes[prediction.winners(model, points)], probabilities


def expect(model: Model, schema: Schema) -> None:
    """Have a stream that has not begun read the model's columns and classes as its training did."""
    columns, named = schema.columns, named_categories(model.terms)
    each = {column.name: column for column in columns.each}
    if model.columns and Matcher(model).was_unnamed:  # then all columns go by position
        each = {name: StreamColumn(name) for name in default_names(model.n_inputs)} | each
    for column in model.columns:
        kind = column.time or "number"
        each[column.name] = StreamColumn(column.name, kind, is_fixed=True)
        if column.is_categorical:
            texts = [*column.categories, *named.get(column.name, ())]
            each[column.name] = StreamColumn(column.name, "category", True, "NA" in texts)
            columns.spellings[column.name] = {category_identity(t): t for t in reversed(texts)}
            schema.categories |= {category_code(text): text for text in texts}
    schema.columns = replace(columns, each=tuple(each.values()))
    schema.codes_of(model.classes)


def check_fits(model: Model, schema: Schema) -> None:
    """Refuse a model that was made for another stream."""
    [batch] = as_batches(schema.table(np.zeros((0, len(schema.names)))))
    try:
        places = Matcher(model).places(batch.header)
    except InputError:
        positions = batch.header.positions
        places = places_of(model.features, positions)
        lacking = [name for name, at in zip(model.features, places, strict=True) if at < 0]
        raise InputError(f"the stream has no column {listed(lacking)}") from None
    for column, place in zip(model.columns, places.tolist(), strict=True):
        if schema.is_categorical[place] and not column.is_categorical:
            raise InputError(f"the model has numbers in {shown(column.name)}, and the stream text")
    if len(schema.classes) > 1 and not _spelled(*model.classes) & _spelled(*schema.classes):
        known = listed(list(map(str, schema.classes)))
        raise InputError(f"the model has none of the stream's classes, which are {known}")


def _spelled(*classes: Label) -> set[str]:
    return {category_text(str(label)) for label in classes}
