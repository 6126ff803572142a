"""The one kind of model, as users and learners meet it."""

import html
from collections.abc import Iterable, Sequence
from itertools import compress, count
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Floats
from evorules._common.files import PathLike
from evorules._data.table import Label, Table
from evorules._model import explanation, files, prediction, text
from evorules._model.expressions import columns_of
from evorules._model.inputs import Stream, described, used_columns
from evorules._model.simplify import simplify_terms
from evorules._model.spec import Column, ModelSpec, Term, named_categories


class Model(ModelSpec, frozen=True):
    """A classifier as plain data.

    Each class starts with its `start` points, and the terms add theirs in order, in float64. The
    class with the most points wins, the first of them in a tie. Probabilities are the softmax of
    the points times `log_odds_per_point`.
    """

    def points(self, X: Any) -> Floats:
        """Each class's points, as (rows, classes)."""
        return prediction.points(self, used_columns(self, X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's label. Columns are matched by name if `X` has names, else by position."""
        return prediction.label_array(self.classes)[prediction.winners(self.points(X))]

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, as (rows, classes)."""
        return prediction.probabilities(self.points(X), self.log_odds_per_point)

    def explain(self, X: Any) -> list[str]:
        """For each row, the comparisons or terms that decided it."""
        return explanation.explain(self, used_columns(self, X))

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `evorules.load`."""
        files.save(self, path)

    def __str__(self) -> str:
        return text.describe(self)

    def __repr__(self) -> str:
        return f"<Model {text.one_line(self)}>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


def load(path: PathLike) -> Model:
    """Read a model that `Model.save` wrote. A file that is not one raises `InputError`."""
    return files.load(path, Model)


def from_dict(content: Any) -> Model:
    """The model whose `files.to_dict` is `content`."""
    return files.from_dict(content, Model)


def simplified_model(
    *,
    method: str,
    names: Sequence[str],
    is_categorical: Sequence[bool] | Bools,
    classes: Sequence[Label],
    start: Iterable[float],
    terms: Iterable[Term],
    log_odds_per_point: float = 1.0,
) -> Model:
    """The simplified model of `terms` over the training table's columns."""
    start, terms = simplify_terms(start, terms)
    used = {name for term in terms for name in columns_of(term.expression)}
    positions = compress(count(), map(used.__contains__, names))  # quick on thousands of names
    return Model(
        method=method,
        classes=tuple(c.item() if isinstance(c, np.generic) else c for c in classes),
        start=start,
        terms=terms,
        log_odds_per_point=float(log_odds_per_point),
        columns=tuple(Column(str(names[at]), at, bool(is_categorical[at])) for at in positions),
        n_inputs=len(names),
    )


def with_training(model: Model, training: Table | Stream) -> Model:
    """`model`, knowing its columns' dates and categories. Learners see only numbers."""
    named = named_categories(model.terms)
    columns = (described(column, training, named.get(column.name, ())) for column in model.columns)
    return replace(model, columns=tuple(columns))
