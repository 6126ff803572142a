"""The options with which `fit` and `evaluate` set up a learner of whole tables."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evorules._cli.console import say
from evorules._cli.reading import Reading
from evorules._cli.settings import Assignments, find_method, parse_assignments
from evorules._common.errors import InputError

if TYPE_CHECKING:
    from evorules._evaluation.data import Data
    from evorules._methods import Method

AUTO = "auto"
METHODS_HELP = "rule, formula, gp-acc, gp-ave, gp-corr-min, gp-new, or auto for rule or formula."

Group = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Keep rows with the same value on one side of a split."),
]


@dataclass(frozen=True)
class Learning:
    """An option group."""

    max_comparisons: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most comparisons in a rule model.")
    ] = None
    max_features: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The most features in a formula model.")
    ] = None
    keep_feature: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Have a formula use this column too. Repeatable."),
    ] = None
    within_sample: Annotated[
        bool,
        typer.Option("--within-sample", help="Learn comparisons A > B, which suit any platform."),
    ] = False
    balanced: Annotated[
        bool, typer.Option("--balanced", help="Count each class equally, however rare it is.")
    ] = False
    positive: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="The class whose risk is scored. Default: the rarer."),
    ] = None
    threshold: Annotated[
        float | None,
        typer.Option(metavar="RISK", help="Say the positive class beyond this risk of it."),
    ] = None
    increasing: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="The risk may never fall as this column rises."),
    ] = None
    decreasing: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="The risk may never rise as this column rises."),
    ] = None
    special: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=V,V", help="Numbers that are codes, for lines of their own."),
    ] = None
    keep_rule: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="A rule that the card must have, written as it prints."),
    ] = None
    max_time: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="End a fit with what it has by then.")
    ] = None
    assignments: Assignments = None

    def __post_init__(self) -> None:
        if self.max_time is not None and not self.max_time > 0:
            raise InputError(f"--max-time must be above 0, not {self.max_time}")
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise InputError(f"--threshold is a risk between 0 and 1, not {self.threshold}")
        for name in set(self.increasing or ()) & set(self.decreasing or ()):
            raise InputError(f"column {name!r} cannot be both --increasing and --decreasing")
        _special_codes(self.special)

    def methods(self, names: Sequence[str], data: "Data") -> list["Method"]:
        """Each method with those of the options that it has. Every option must have a taker."""
        from evorules._methods import BATCH_METHODS, Method, choose_method, setting_names, vary

        def takers(setting: str, methods: Iterable[str]) -> list[str]:
            return [name for name in methods if setting in setting_names(BATCH_METHODS[name])]

        options = {
            "--max-comparisons": ("max_comparisons", self.max_comparisons),
            "--max-features": ("max_features_used", self.max_features),
            "--keep-feature": ("keep_features", self.keep_feature or None),
            "--within-sample": ("within_sample", self.within_sample or None),
            "--balanced": ("class_weight", "balanced" if self.balanced else None),
            "--positive": ("positive", self.positive),
            "--threshold": ("threshold", self.threshold),
            "--increasing" if self.increasing else "--decreasing": (
                "monotonic_cst",
                self._directions(data),
            ),
            "--special": ("special", _special_codes(self.special)),
            "--keep-rule": ("keep_rules", self.keep_rule or None),
        }
        given = {option: change for option, change in options.items() if change[1] is not None}
        changes = dict(given.values()) | parse_assignments(self.assignments)
        names = [
            choose_method(data.table, changes, say) if name == AUTO else name for name in names
        ]
        names = list(dict.fromkeys(names))
        for option, (setting, _) in given.items():
            if not takers(setting, names):
                others = " or ".join(takers(setting, BATCH_METHODS))
                raise InputError(f"{option} is for --method {others}, not for {names[0]}")
        for setting in changes:
            if 0 < len(having := takers(setting, names)) < len(names):
                say(f"The setting {setting} is for {', '.join(having)}; the rest run without it.")

        methods = []
        for name in names:
            # A setting that no method has is left in, for `vary` to refuse.
            its = {key: to for key, to in changes.items() if name in (takers(key, names) or names)}
            seconds = self.max_time or math.inf
            methods.append(Method(name, vary(name, BATCH_METHODS[name], its), seconds))
        return methods

    def _directions(self, data: "Data") -> dict[str, int] | None:
        """The options speak of the positive class's risk, and `monotonic_cst` of the second's."""
        from evorules._learning.decisions import check_two_classes, positive_code

        if not (self.increasing or self.decreasing):
            return None
        check_two_classes(data.labels, "--increasing" if self.increasing else "--decreasing")
        up = 1 if positive_code(data.labels, self.positive) else -1
        return dict.fromkeys(self.increasing or (), up) | dict.fromkeys(self.decreasing or (), -up)


def _special_codes(assignments: Iterable[str] | None) -> dict[str, list[float]] | None:
    """`COLUMN=` says that a column has none."""
    codes: dict[str, list[float]] = {}
    for assignment in assignments or ():
        name, sign, values = assignment.rpartition("=")
        try:
            numbers = [float(value) for value in values.split(",")] if values else []
        except ValueError:
            sign = ""
        if not (name and sign):
            raise InputError(f"--special takes COLUMN=NUMBER,NUMBER, not {assignment!r}")
        codes.setdefault(name, []).extend(numbers)
    return codes or None


def check_methods(names: Sequence[str]) -> None:
    """Refuse a wrong name before the data is read."""
    from evorules._methods import BATCH_METHODS, STREAM_METHODS

    for name in names:
        if name in STREAM_METHODS:
            raise InputError(f"--method {name} learns from a stream; use it with: evorules stream")
        find_method(name, {AUTO: None, **BATCH_METHODS})


def read_data(
    path: Path, reading: Reading, group: str | None = None, kept: list[str] | None = None
) -> "Data":
    from evorules._data.dataset import read_dataset
    from evorules._evaluation.data import Data

    dataset = read_dataset(path, reading.options(), group=group, wanted=kept or (), note=say)
    return Data.of(dataset, group)
