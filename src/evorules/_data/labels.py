"""Labels: Python's as they are, and a file's as its classes come."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Floats, Ints, in_order_of_arrival
from evorules._common.errors import InputError
from evorules._common.phrases import shown
from evorules._data.batch import Batch, Header, as_cells
from evorules._data.cells import (
    category_identity,
    category_key,
    category_text,
    cell_text,
    is_missing,
    is_number,
    parse_number,
)
from evorules._data.limits import check_classes, too_many_classes
from evorules._data.table import MAX_CLASSES, NO_LABEL, Label, Labels

# Values of these types can be told apart first, so that each is checked only once.
_PLAIN = {str, int, float, bool, type(None)}

_REGION = re.compile("[A-Z]{2}|EMEA|APAC|LATAM")
_ANSWERS = {"yes", "no", "y", "n", "0", "1"}
_SHARE_OF_A_CLASS, _FEWEST_OF_A_CLASS = 0.1, 10


def as_labels(y: Any) -> Labels:
    """`y` as `Labels`, with the classes ascending and in their own Python type."""
    if isinstance(y, Labels):
        return y
    if hasattr(y, "factorize") and y.dtype != object:  # pandas finds them without making objects
        which, distinct = y.factorize()
        few = as_labels(distinct.tolist())
        return Labels(np.append(few.codes, NO_LABEL)[which], few.classes)
    column = _label_column(y)
    if column.dtype.kind in "biuU":
        distinct, codes = np.unique(column, return_inverse=True)
        check_classes(len(distinct), "y")
        return Labels(codes.astype(np.int64), tuple(distinct.tolist()))
    values = column.tolist()
    if not _PLAIN.issuperset(map(type, values)):
        values = list(map(_label, values))
    cells = as_cells(values)
    labels = list(map(_label, cells.distinct))
    found = {label for label in labels if label is not None}
    check_classes(len(found), "y")
    if len({isinstance(label, str) for label in found}) > 1:
        raise InputError("y mixes text and numbers; give all labels one type")
    classes = tuple(sorted(found))
    index: dict[Label | None, int] = {label: code for code, label in enumerate(classes)}
    codes = np.array([index.get(label, NO_LABEL) for label in labels], np.int64)
    return Labels(codes[cells.which], classes)


def as_row_weights(sample_weight: Any, n_rows: int) -> Floats:
    try:
        weights = np.asarray(sample_weight, np.float64)
    except ValueError as error:
        raise InputError(f"sample_weight must hold numbers: {error}") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"X has {n_rows:,} rows, but sample_weight has the shape {weights.shape}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must hold finite numbers of at least 0")
    return weights


def _label_column(y: Any) -> NDArray[Any]:
    if hasattr(y, "to_pylist"):
        y = y.to_pylist()
    elif hasattr(y, "to_list"):
        y = y.to_list()
    column = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise InputError(f"y should be a 1d array of labels, but its shape is {column.shape}")
    return column


def _label(value: Any) -> Label | None:
    if is_missing(value):
        return None
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, Label) or value in (math.inf, -math.inf):
        raise InputError(f"a label must be text, a finite number or a boolean, not {value!r}")
    return value


class ClassBook:
    """A file's classes in order of arrival, each spelled as it first was.

    Spellings are one class as they would be one category, unless they are `exact`; 1 and 1.0 always
    are. Classes that are `trusted` are a model's, whose short codes may come in either case too.
    """

    def __init__(
        self, note: Callable[[str], None], classes: Iterable[Label] = (), *, trusted: bool = False
    ) -> None:
        self.classes: list[Label] = []
        self.exact, self._note = False, note
        self._codes: dict[str, int] = {}
        self._alike: dict[str, int] = {}
        for label in classes:
            self._add(label)
        self._n_trusted = len(self.classes) if trusted else 0
        self._n_na = self._n_rows = 0

    def encode(self, batch: Batch, place: int, is_read: Bools) -> tuple[Ints, dict[int, str]]:
        """The class of each row that `is_read`, and the cause for each whose label is refused."""
        header, cells = batch.header, batch.cells(place)
        if place < 0:
            return np.full(len(batch), NO_LABEL), {}
        target, which = header.names[place], np.where(is_read, cells.which, -1)
        texts, gaps = [*map(cell_text, cells.distinct), ""], header.gaps(target, self.exact)
        codes, causes = np.full(len(texts), NO_LABEL), {}
        for at in in_order_of_arrival(which):
            text = texts[at]
            if text in gaps and (text not in self._codes or header.na_values is not None):
                self._n_na += int((which == at).sum()) * (text == "NA")
            elif (code := self._find(text)) is not None:
                codes[at] = code
            elif at not in which[:-1] and self._is_cut_off(batch, text):
                continue
            elif cause := self._refusal(text, header, target):
                causes[at] = cause
            else:
                codes[at] = self._add(text)
        self._n_rows += int(is_read.sum())
        refused = np.flatnonzero(np.isin(which, list(causes))).tolist() if causes else []
        return codes[which], {row: causes[which[row]] for row in refused}

    def check_na(self, header: Header, target: str) -> None:
        """Stop where the label NA could as well be a class, such as North America, as a gap."""
        if not self._n_na or self._n_trusted or header.na_values is not None:
            return
        texts = list(map(str, self.classes))
        if all(category_key(text) in _ANSWERS or is_number(text) for text in texts):
            return
        is_common = self._n_na >= max(_FEWEST_OF_A_CLASS, _SHARE_OF_A_CLASS * self._n_rows)
        if is_common or all(map(_REGION.fullmatch, texts)):
            raise header.error(
                f"the label NA in column {shown(target)} could be a class or a gap; "
                "give --na-values '' if it is a class, and --na-values NA if not"
            )

    def _find(self, text: str) -> int | None:
        if (code := self._codes.get(text, self._codes.get(_value(text)))) is not None:
            return code
        code = None if self.exact else self._alike.get(category_key(text))
        if code is None or code < self._n_trusted:
            return code
        return (
            code if category_identity(text) == category_identity(str(self.classes[code])) else None
        )

    def _is_cut_off(self, batch: Batch, text: str) -> bool:
        """Whether this new label ends the input, without a line end, as the start of a class."""
        whole = next((known for known in map(str, self.classes) if known.startswith(text)), None)
        if whole is None or not (batch.is_open and batch.records[-1].endswith(text)):
            return False
        self._note(
            f"The label {shown(text)} on the last line of {batch.header.file} is left out: "
            f"the line has no end, so it looks like a cut-off {shown(whole)}."
        )
        return True

    def _refusal(self, text: str, header: Header, target: str) -> str | None:
        twin = self._alike.get(category_key(text))
        if twin is not None and not self.exact and not is_number(text):
            return (
                f"the labels {shown(self.classes[twin])} and {shown(text)} differ only in case; "
                f"spell them alike, or keep both with --categorical {shown(target)}"
            )
        if len(self.classes) < MAX_CLASSES:
            return None
        hint = " If features are in rows, use --transpose." if header.index else ""
        problem = too_many_classes(f"the target {shown(target)}")
        return f"{problem} --target names another column.{hint}"

    def _add(self, label: Label) -> int:
        code, text = len(self.classes), str(label)
        self.classes.append(label)
        self._codes[text] = code
        self._codes.setdefault(_value(text), code)
        self._alike.setdefault(category_key(_value(text)), code)
        return code


def _value(text: str) -> str:
    """The same for all spellings of a small number or a truth value. Codes like 01 stay."""
    number = parse_number(text, ".")
    is_code = text[:1] == "0" and text[1:2].isdigit()
    return category_text(text if number is None or is_code or not abs(number) < 1e15 else number)
