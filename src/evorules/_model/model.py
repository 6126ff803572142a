"""The one kind of model, as users and learners meet it."""

import html
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress, count
from numbers import Real
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from evorules._common.arrays import Bools, Floats
from evorules._common.errors import InputError
from evorules._common.files import PathLike
from evorules._data.table import NO_LABEL, Label, Labels, Table
from evorules._model import explanation, files, prediction, recentring
from evorules._model.cohort import checked_columns, sample_of
from evorules._model.expressions import Expression, columns_of
from evorules._model.inputs import own_rows, used_columns
from evorules._model.parsing import parse_model
from evorules._model.refitting import refitted
from evorules._model.simplify import simplify_terms
from evorules._model.spec import (
    Column,
    ModelSpec,
    Term,
    cut_off_at,
    find_class,
    has_whole_points,
    named_categories,
    only_for,
    rarer_class,
)
from evorules._model.text import describe, one_line
from evorules._model.training import Stream, described, with_classes, with_typical_values

# Where a point is at most this in log odds, rounding to a whole one changes odds by at most 5%.
_FINE_POINT = 0.1


class Model(ModelSpec, frozen=True):
    """A classifier as plain data.

    Each class starts with its `start` points, and the terms add theirs in order, in float64.
    Probabilities are the softmax of the points times `log_odds_per_point`. The label is the class
    with the most points once any `decision_points` are added, the first of them in a tie.
    """

    def points(self, X: Any) -> Floats:
        """Each class's points, as (rows, classes)."""
        return prediction.points(self, checked_columns(self, X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's label. Columns are matched by name if `X` has names, else by position."""
        return prediction.label_array(self.classes)[prediction.winners(self, self.points(X))]

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, as (rows, classes)."""
        return prediction.probabilities(self.points(X), self.log_odds_per_point)

    def explain(self, X: Any) -> list[str]:
        """Each row's reasons: the columns in which it gained or lost most against a typical row."""
        return explanation.explain(self, checked_columns(self, X))

    def recentred(self, X: Any) -> Self:
        """The model for the scales of the cohort `X`, such as another laboratory's samples.

        Columns that have not moved stay as they are. If each has moved in its own way, `X` should
        have every class, with a fifth of the rows or more.
        """
        return recentring.recentred(self, sample_of(used_columns(self, X).values))[0]

    def refit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """The same terms, directions and threshold, with points and counts set on these rows."""
        return refitted(self, X, y, sample_weight)

    def with_threshold(self, risk: float) -> Self:
        """The model that says the positive class beyond this risk of it. No probability changes."""
        if len(self.classes) != 2:
            raise InputError(f"a threshold needs two classes, and there are {len(self.classes)}")
        if not (isinstance(risk, Real) and 0 < risk < 1):
            raise InputError(f"a threshold is a risk between 0 and 1, such as 0.2, not {risk!r}")
        cut_off = cut_off_at(risk, self.log_odds_per_point)
        return replace(
            self, decision_points=only_for(self.positive_index, -cut_off) if cut_off else ()
        )

    def with_positive(self, label: Label) -> Self:
        """The model whose score and threshold are of this class. No prediction changes."""
        return replace(self, positive=self.classes[find_class(label, self.classes)])

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `evorules.load`."""
        files.save(self, path)

    def __str__(self) -> str:
        return describe(self)

    def __repr__(self) -> str:
        return f"<Model {one_line(self)}>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


def load(path: PathLike) -> Model:
    """Read a model from its JSON or its printed text. Any other file raises `InputError`."""
    return files.load(path, Model)


def parse(text: str) -> Model:
    """The model that prints as `text`. A mistake raises `InputError` with its line and cause."""
    if not isinstance(text, str):
        raise InputError(f"parse takes a model's text, not this {type(text).__name__}")
    return parse_model(text, Model)


def as_model(given: Any, function: str) -> Model:
    """A model, or a fitted estimator's, that was given to the function of this name."""
    if not getattr(given, "__sklearn_is_fitted__", lambda: True)():
        raise InputError(f"this {type(given).__name__} is not fitted yet; call fit first")
    model = getattr(given, "model_", given)
    if not isinstance(model, Model):
        raise InputError(
            f"{function} takes a model or a fitted estimator, not this {type(model).__name__}"
        )
    return model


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
    special: Mapping[str, Iterable[float]] | None = None,
    keep: Collection[Expression] = (),
) -> Model:
    """The simplified model of `terms` over the training table's columns and `special` codes."""
    codes = {name: tuple(sorted(set(map(float, given)))) for name, given in (special or {}).items()}
    pairs = frozenset((name, code) for name in codes for code in codes[name])
    start, terms = simplify_terms(start, terms, pairs, keep)
    used = {name for term in terms for name in columns_of(term.expression)}
    positions = compress(count(), map(used.__contains__, names))  # quick on thousands of names
    return Model(
        method=method,
        classes=tuple(c.item() if isinstance(c, np.generic) else c for c in classes),
        start=start,
        terms=terms,
        log_odds_per_point=float(log_odds_per_point),
        columns=tuple(
            Column(str(names[at]), at, bool(is_categorical[at]), special=codes.get(names[at], ()))
            for at in positions
        ),
        n_inputs=len(names),
    )


def with_true_risks(model: Model, class_weights: Iterable[float]) -> Model:
    """A model that was fitted under class weights, with its decisions but the real classes' risks.

    A weight multiplies its class's odds, so its logarithm moves from `start` to `decision_points`.
    It is rounded to stay readable, and on a scorecard of whole points to a whole one.
    """
    weights = np.array(list(class_weights), np.float64)
    least = weights[weights > 0].min()
    shifts = np.log(np.maximum(weights, least) / least) / model.log_odds_per_point
    is_fine = model.log_odds_per_point <= _FINE_POINT
    shifts = shifts.round(0 if is_fine and has_whole_points(model.start, model.terms) else 3)
    if not shifts.any():
        return model
    start = [float(f"{points:.15g}") for points in model.start - shifts]
    return replace(model, start=tuple(start), decision_points=tuple(shifts.tolist()))


def with_training(
    model: Model,
    training: Table | Stream,
    labels: Labels | None = None,
    weights: Floats | None = None,
) -> Model:
    """`model`, knowing what its columns and terms were like in training.

    If it has no positive class yet, that is the rarer of two in `labels`, and the second of equals.
    """
    training = own_rows(model, training) if isinstance(training, Table) else training
    named = named_categories(model.terms)
    columns = (described(column, training, named.get(column.name, ())) for column in model.columns)
    model = replace(model, columns=tuple(columns))
    if isinstance(training, Table):
        model = replace(model, terms=with_typical_values(model, training, weights))
    if labels is None:
        return model
    codes = labels.codes_in(model.classes)
    if isinstance(training, Table):
        model = replace(model, columns=with_classes(model, training, codes))
    counts = tuple(np.bincount(codes[codes != NO_LABEL], minlength=len(model.classes)).tolist())
    if model.positive is None and len(counts) == 2:
        model = replace(model, positive=model.classes[rarer_class(counts)])
    return replace(model, class_counts=counts)
