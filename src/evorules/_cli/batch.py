"""The options with which `fit` and `evaluate` set up a learner of whole tables."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evorules._cli.console import say
from evorules._cli.settings import Assignments, find_method, parse_assignments
from evorules._common.errors import InputError

if TYPE_CHECKING:
    from evorules._data.reading import Dataset
    from evorules._data.table import Table
    from evorules._learning.batch import BatchLearner

AUTO = "auto"
METHODS_HELP = "rule, formula, gp-acc, gp-ave, gp-corr-min, gp-new, or auto for rule or formula."

Group = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Keep rows with the same value on one side of a split."),
]

_FEW_ROWS = 10
_LOPSIDED = 4
_GROUPS_PER_CLASS = 5


@dataclass(frozen=True)
class Learning:
    """An option group."""

    max_comparisons: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most comparisons in a rule model.")
    ] = None
    max_features: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most features in a formula model.")
    ] = None
    balanced: Annotated[
        bool, typer.Option("--balanced", help="Count each class equally, however rare it is.")
    ] = False
    max_time: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="End a fit with what it has by then.")
    ] = None
    assignments: Assignments = None

    def __post_init__(self) -> None:
        if not self.seconds > 0:
            raise InputError(f"--max-time must be above 0, not {self.max_time}")

    @property
    def seconds(self) -> float:
        return math.inf if self.max_time is None else self.max_time

    def learners(self, names: Sequence[str], dataset: "Dataset") -> dict[str, "BatchLearner"]:
        """Each method with those of the options that it has. Every option must have a taker."""
        from evorules._methods import BATCH_METHODS, vary

        options = {
            "--max-comparisons": ("max_comparisons", self.max_comparisons),
            "--max-features": ("max_features_used", self.max_features),
            "--balanced": ("class_weight", "balanced" if self.balanced else None),
        }
        given = {option: change for option, change in options.items() if change[1] is not None}
        changes = dict(given.values()) | parse_assignments(self.assignments)
        require_two_classes(dataset)
        methods = [resolve(name, dataset.table, changes) for name in names]
        for option, (setting, _) in given.items():
            if not _takers(setting, methods):
                takers = " or ".join(_takers(setting, BATCH_METHODS))
                raise InputError(f"{option} is for --method {takers}, not for {methods[0]}")

        for setting in changes:
            if 0 < len(having := _takers(setting, methods)) < len(set(methods)):
                say(f"The setting {setting} is for {', '.join(having)}; the rest run without it.")

        learners = {}
        for method in methods:
            # A setting that no method has is left in, for `vary` to refuse.
            its = {
                setting: value
                for setting, value in changes.items()
                if method in (_takers(setting, methods) or methods)
            }
            learners[method] = vary(method, BATCH_METHODS[method], its)
        _warn_of_rare_class(dataset, learners)
        return learners


def describe_data(dataset: "Dataset") -> dict[str, Any]:
    """What was read, as the first keys of a JSON result."""
    labels = dataset.labels
    return {
        "rows": len(dataset.table),
        "columns": len(dataset.table.names),
        "target": dataset.target,
        "classes": dict(zip(map(str, labels.classes), labels.counts().tolist(), strict=True)),
    }


def require_two_classes(dataset: "Dataset") -> None:
    if len(dataset.labels.classes) < 2:
        raise InputError(
            f"every row is of class {dataset.labels.classes[0]!r} in column {dataset.target!r}, "
            "so there is nothing to tell apart; --target names the column of labels"
        )


def suggest_group(dataset: "Dataset") -> None:
    """A patient's ID has many values, each of one class, and lets a split leak the labels."""
    import numpy as np

    table, codes, n_classes = dataset.table, dataset.labels.codes, len(dataset.labels.classes)
    for column in np.flatnonzero(table.is_categorical):
        values, places = np.unique(table.values[:, column], return_inverse=True)
        n_pairs = len(np.unique(places * n_classes + codes))
        if n_pairs == len(values) >= _GROUPS_PER_CLASS * n_classes:
            say(
                f"Rows with the same {table.names[column]!r} always have the same class. If it "
                "names a patient or the like, the scores will be too high without --group."
            )
            return


def check_methods(names: Sequence[str]) -> None:
    """Refuse a wrong name before the data is read."""
    from evorules._methods import BATCH_METHODS, STREAM_METHODS

    for name in names:
        if name in STREAM_METHODS:
            raise InputError(f"--method {name} learns from a stream; use it with: evorules stream")
        find_method(name, {AUTO: None, **BATCH_METHODS})


def resolve(name: str, table: "Table", settings: Collection[str]) -> str:
    """The method that `name` stands for. A setting that only one of them has decides `auto`."""
    from evorules._methods import choose_method

    if name != AUTO:
        return name
    able = [m for m in ("rule", "formula") if all(_takers(each, [m]) for each in settings)]
    if len(able) == 1:
        say(f"Method: {able[0]}, the only one that takes these options.")
        return able[0]
    method = choose_method(table)
    say(f"Method: {method}, chosen for a table of this shape; --method picks another.")
    return method


def _takers(setting: str, methods: Iterable[str]) -> list[str]:
    from evorules._methods import BATCH_METHODS, setting_names

    return [method for method in methods if setting in setting_names(BATCH_METHODS[method])]


def _warn_of_rare_class(dataset: "Dataset", learners: Mapping[str, "BatchLearner"]) -> None:
    counts = dataset.labels.counts()
    rarest = f"Class {dataset.labels.classes[counts.argmin()]!r} has only"
    if counts.min() < _FEW_ROWS:
        say(
            f"{rarest} {counts.min()} of the rows. With fewer than about {_FEW_ROWS}, "
            "a model and its scores are largely luck."
        )
    elif counts.max() >= _LOPSIDED * counts.min() and any(
        getattr(settings, "class_weight", "fixed") is None for settings in learners.values()
    ):
        say(f"{rarest} {counts.min() / counts.sum():.1%} of the rows; --balanced finds more.")
