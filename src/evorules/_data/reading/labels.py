"""The classes of a file, as their labels come."""

from collections.abc import Iterable

import numpy as np

from evorules._common.arrays import Bools, Ints, in_order_of_arrival
from evorules._common.phrases import shown
from evorules._data.cells import category_text, loosely, number_text, parse_number
from evorules._data.formats.source import Batch, Header, MalformedError, Source
from evorules._data.grids import Texts
from evorules._data.limits import too_many_classes
from evorules._data.table import MAX_CLASSES, NO_LABEL, Label


class ClassBook:
    """Classes in order of arrival, each spelled as it first was.

    1 and 1.0 are one class, as are true and TRUE. A label that differs from a known one only in
    case or spacing is refused, unless labels are `exact`, or the known one is `trusted`: then it is
    taken for that one.
    """

    def __init__(self, classes: Iterable[Label] = (), *, trusted: bool = False) -> None:
        self.classes: list[Label] = []
        self._codes: dict[str, int] = {}
        self._alike: dict[str, int] = {}
        for label in classes:
            self._add(label, str(label))
        self._n_trusted = len(self.classes) if trusted else 0

    def encode(
        self, source: Source, batch: Batch, column: Texts, is_read: Bools, target: str, exact: bool
    ) -> tuple[Ints, dict[int, str]]:
        """The class of each row that `is_read`, and the cause for each whose label is refused."""
        header, which = batch.header, np.where(is_read, column.which, -1)
        open_record = source.open_record(batch)
        cells, causes = [*column.distinct, None], {}
        codes = np.full(len(cells), NO_LABEL)
        for place in in_order_of_arrival(which):
            try:
                if not (text := header.text_of(cells[place])):
                    continue
                may_be_cut = open_record.endswith(text) and place not in which[:-1]
                if may_be_cut and (whole := self._cut_from(text)):
                    source.note(
                        f"The label {shown(text)} on the last line of {source.name} is left out: "
                        f"the line has no end, so it looks like a cut-off {shown(whole)}."
                    )
                else:
                    codes[place] = self._code(text, header, target, exact)
            except MalformedError as error:
                causes[place] = str(error)
        refused = np.flatnonzero(np.isin(which, list(causes))).tolist() if causes else []
        return codes[which], {row: causes[which[row]] for row in refused}

    def _cut_from(self, text: str) -> str | None:
        """The known class that begins with `text`, unless that is a class itself."""
        if text in self._codes or _identity(text) in self._codes:
            return None
        return next((known for known in map(str, self.classes) if known.startswith(text)), None)

    def _code(self, text: str, header: Header, target: str, exact: bool) -> int:
        if (code := self._codes.get(text)) is not None:
            return code
        if (code := self._codes.get(_identity(text))) is not None:
            return code
        if not exact and (code := self._alike.get(_likeness(text))) is not None:
            if code < self._n_trusted:
                return code
            raise MalformedError(
                f"the labels {shown(self.classes[code])} and {shown(text)} differ only in case, "
                f"spacing or a full stop; spell them alike, or keep both with --categorical "
                f"{shown(target)}"
            )
        if len(self.classes) == MAX_CLASSES:
            hint = " If features are in rows, use --transpose." if header.index else ""
            problem = too_many_classes(f"the target {shown(target)}")
            raise MalformedError(f"{problem} --target names another column.{hint}")
        return self._add(text, text)

    def _add(self, label: Label, text: str) -> int:
        code = len(self.classes)
        self.classes.append(label)
        self._codes[text] = code
        self._codes.setdefault(_identity(text), code)
        self._alike.setdefault(_likeness(text), code)
        return code


def _identity(text: str) -> str:
    """The same for all spellings of a small whole number or a truth value. Codes like 01 stay."""
    number = parse_number(text, ".")
    is_code = text[:1] == "0" and text[1:2].isdigit()
    if number is not None and abs(number) < 1e15 and number.is_integer() and not is_code:
        return number_text(number)
    return category_text(text)


def _likeness(text: str) -> str:
    return loosely(text).rstrip(".")
