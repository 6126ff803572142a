"""A model as a Python module that needs only the standard library."""

from evorules._common.bounds import LARGEST, SMALLEST
from evorules._data.cells import MISSING, MISSING_NUMBER
from evorules._export.source import SourceWriter
from evorules._model.model import Model

_MODULE = '''\
"""A classifier exported by evorules. Call `predict` with a dict from column name to value."""

import math
import re
import unicodedata
from datetime import datetime, timedelta, timezone

CLASSES = {classes!a}
NUMERIC = {numeric!a}
CATEGORICAL = {categorical!a}
NO_CATEGORY = {no_category!a}
NO_NUMBER = [*NO_CATEGORY, *{no_number!a}]


def predict(row):
    """The row's label: the class with the most points, the first of them in a tie."""
    total = points(row)
    return CLASSES[total.index(max(total))]


def points(row):
    """Each class's points. None, NaN and an absent key are missing values."""
    x = {{name: number(row.get(name)) for name in NUMERIC}}
    c = {{name: category(row.get(name)) for name in CATEGORICAL}}
    total = {start!r}
{statements}    return total


def number(value):
    """A date, or its ISO text, is its days since 1970, and a duration is its days."""
    text = str(value).strip()
    if text in NO_NUMBER or text == "NaT":
        return math.nan
    if isinstance(value, timedelta):
        return value / timedelta(days=1)
    if text.lower() in ("false", "true"):
        return float(text.lower() == "true")
    if re.match("[0-9]{{4}}-[0-9][0-9]-", text):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() / 86400
    return float(value)


def category(value):
    """Spaces around it do not count, 2.0 is "2", and TRUE is "true"."""
    text = unicodedata.normalize("NFC", str(value)).replace("\\xa0", " ").strip()
    if value is None or text in NO_CATEGORY:
        return None
    if text.lower() in ("false", "true"):
        return text.lower()
    return re.sub("^(-?[1-9][0-9]*|0)[.]0+$", r"\\1", text)


def clip(value, limit):
    return limit if value > limit else -limit if value < -limit else value


def bound(value):
    return 0.0 if abs(value) < {smallest!r} else clip(value, {largest!r})


def scaled(value, centre, scale):
    return 0.0 if math.isnan(value) else bound((bound(value) - centre) / scale)


def divide(left, right):
    return bound(left / right) if right else 1.0
'''

_TEMPLATES = {
    "key": "{1}",
    "true": "True",
    "false": "False",
    "and": "and",
    "or": "or",
    "not": "(not {0})",
    "choice": "({1} if {0} else {2})",
    "product": "{0} * {1}",
    "no number": "math.isnan({0})",
    "no category": "({0} is None)",
}


class _PythonWriter(SourceWriter):
    templates = _TEMPLATES

    def is_category(self, cell: str, category: str) -> str:
        return f"({cell} == {category!a})"


def to_python(model: Model) -> str:
    writer = _PythonWriter(model)
    return _MODULE.format(
        classes=list(model.classes),
        numeric=writer.numeric,
        categorical=writer.categorical,
        no_category=sorted(MISSING),
        no_number=sorted(MISSING_NUMBER - MISSING),
        start=list(model.start),
        statements="".join(f"    {statement}\n" for statement in writer.statements()),
        smallest=SMALLEST,
        largest=LARGEST,
    )
