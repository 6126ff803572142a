"""What scikit-learn's users pass, as what the learners take."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state, column_or_1d

from evorules._common.arrays import Floats
from evorules._common.checks import check_integer
from evorules._common.errors import InputError
from evorules._common.phrases import listed
from evorules._data.batch import Batch
from evorules._data.cells import category_identity
from evorules._data.frames import as_batches
from evorules._data.labels import as_labels, as_row_weights
from evorules._data.table import Labels
from evorules._data.tabulate import names_in

RandomState = int | np.random.RandomState | np.random.Generator | None

_SEEDS = 2**31 - 1


def seed_from(random_state: RandomState, name: str = "random_state") -> int:
    """A whole number is the seed itself, so that it gives the model that `--seed` gives."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEEDS))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(_SEEDS))
    check_integer(name, random_state, 0)
    return int(random_state)


class Labelled(NamedTuple):
    """`has_names` if the columns' names are the user's, and not made up for an array."""

    batches: list[Batch]
    labels: Labels
    n_columns: int
    has_names: bool

    def check_not_empty(self) -> None:
        shape = len(self.labels), self.n_columns
        for count, unit in zip(shape, ("sample(s)", "feature(s)"), strict=True):
            if not count:
                raise InputError(
                    f"X has 0 {unit} (shape={shape}) while a minimum of 1 is required."
                )


def labelled(X: Any, y: Any) -> Labelled:
    """The messages are worded as scikit-learn's checks demand."""
    if y is None:
        raise InputError("this requires y to be passed, but the target y is None")
    if len(getattr(y, "shape", ())) == 2:
        y = column_or_1d(np.asarray(y), warn=True)
    batches, labels = as_batches(X), _discrete_labels(y)
    if (n_rows := sum(map(len, batches))) != len(labels):
        raise InputError(f"X has {n_rows:,} rows, but y has {len(labels):,} labels")
    names = names_in(batch.header for batch in batches)
    return Labelled(batches, labels, len(names), not batches[0].header.is_unnamed)


def _discrete_labels(y: Any) -> Labels:
    if getattr(getattr(y, "dtype", None), "kind", "") == "f":
        _check_whole(np.unique(y).tolist())  # before a quantity is refused for having many classes
    labels = as_labels(y)
    _check_whole(labels.classes)
    texts = [label for label in labels.classes if isinstance(label, str)]
    if len(set(map(category_identity, texts))) < len(texts):
        warnings.warn(
            f"Some of the labels {listed(texts, 10)} differ only in case or spacing, and are "
            "different classes. Spell them alike if they are not.",
            stacklevel=2,
        )
    return labels


def _check_whole(labels: Any) -> None:
    for label in labels:
        if isinstance(label, float) and label % 1 > 0:
            raise InputError(
                f"Unknown label type: continuous. y holds {label}, and a classifier needs classes: "
                "text, whole numbers or booleans"
            )


def row_weights_from(sample_weight: Any, n_rows: int) -> Floats:
    weights = as_row_weights(sample_weight, n_rows)
    if not weights.any():
        raise InputError("every sample_weight is zero, which leaves no row to learn from")
    return weights
