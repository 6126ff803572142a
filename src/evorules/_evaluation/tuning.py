"""`tune`: a method's best setting by orthogonal design, confirmed in fresh trials."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evorules._common.arrays import Floats
from evorules._common.checks import check_choice, check_integer
from evorules._common.errors import InputError
from evorules._data.table import Table
from evorules._evaluation import study
from evorules._evaluation.data import Data, require_two_classes
from evorules._evaluation.runner import TrialRunner
from evorules._evaluation.significance import LEAST_PAIRS, wilcoxon_mark
from evorules._evaluation.splits import Scheme
from evorules._evaluation.taguchi import Factor, Replicates, Search, Setting, search
from evorules._evaluation.trials import MOST_RUNS, HoldOutTrial, StreamTrial, Trial, column
from evorules._methods import STREAM_METHODS, Method
from evorules._report.charts.scores import scores_by_split
from evorules._report.grid import Grid, p_value, paragraphs, percent, spread
from evorules._report.page import Listing, Page, Picture, Section
from evorules._report.result import Result

# A method under a setting of the factors. Under an empty one, it is the untuned method.
Configure = Callable[[Setting], Method]


@dataclass(frozen=True)
class Experiment:
    """Where a method's settings are measured. Replicate n has the same split and seed for all."""

    data: Data
    runner: TrialRunner
    configure: Configure
    metric: str
    runs: int
    seed: int

    def measure(
        self, settings: list[Setting], what: str = "Tuning", skip: int = 0
    ) -> list[Replicates]:
        numbers = range(skip, skip + self.runs)
        tasks = [[(self.data, self._trial(setting, n)) for n in numbers] for setting in settings]
        rows = [
            Replicates(column(measured, self.metric), float(column(measured, "seconds").mean()))
            for measured in self.runner.run(what, tasks)
        ]
        for setting, row in zip(settings, rows, strict=True):
            if np.isnan(row.responses).any():
                shown = study.setting_text(setting) or "the starting settings"
                raise InputError(
                    f"no row was scored with {shown}: "
                    f"{len(self.data.table):,} rows are too few to make a model first"
                )
        return rows

    def _trial(self, setting: Setting, number: int) -> Trial:
        method = self.configure(setting)
        if method.name in STREAM_METHODS:
            return StreamTrial(method.settings, self.seed, number)
        return HoldOutTrial(method.settings, Scheme(), self.seed, number, max_time=method.max_time)


def tune(
    data: Data,
    configure: Configure,
    factors: Sequence[Factor],
    runner: TrialRunner,
    *,
    metric: str | None,
    runs: int,
    seed: int,
    command_for: Callable[[Setting], str],
) -> "Tuning":
    """Search the factors, then set the best against the untuned method in fresh replicates.

    `command_for` says how the user would run the method with a setting.
    """
    check_integer("runs", runs, 1, MOST_RUNS)
    for factor in factors:
        if any(factor.levels.count(level) > 1 for level in factor.levels):
            raise InputError(f"factor {factor.name} has the same level twice")
    require_two_classes(data)
    method, untuned = configure({}), {}
    is_stream = method.name in STREAM_METHODS
    if is_stream and data.groups is not None:
        raise InputError(f"groups are for hold-out splits, and {method.name} learns a stream")
    if is_stream and len(data.table) <= method.settings.rhythm().first_model_after:
        untuned = {f.name: max(f.levels) for f in factors if f.name == "chunk_size" and f.levels}
    experiment = Experiment(data, runner, configure, _choose_metric(method, metric), runs, seed)
    found = search(factors, experiment.measure)
    best, starting = experiment.measure([found.best, untuned], "Confirming", skip=runs)
    return Tuning(
        method.name,
        experiment.metric,
        found,
        untuned,
        f"{runs} fresh {'seeds' if is_stream else 'splits and seeds'}",
        {"best found": best.responses, "untuned": starting.responses},
        command_for(found.best),
    )


def _choose_metric(method: Method, wanted: str | None) -> str:
    choices = ["balanced-accuracy", "accuracy"]
    if method.name not in STREAM_METHODS:
        choices.append("auc")
    elif method.settings.class_weight is None:
        choices.reverse()
    metric = str(wanted or choices[0]).lower().replace("_", "-")
    check_choice(f"the metric for {method.name}", metric, choices)
    return metric.replace("-", "_")


def default_factors(method: str, table: Table, held: Collection[str]) -> list[Factor]:
    """The settings that matter most to a method and are not held, at levels that suit the table."""
    n_rows, n_columns = table.values.shape
    chunks = {"chunk_size": [max(2, n_rows // parts) for parts in (100, 30, 10)]}
    genes = {"base_rules": [10, 20, 30]}
    reduced = {
        "attributes": [math.ceil(n_columns * thirds / 3) for thirds in (1, 2, 3)],
        "base_rows": [20, 50, 80],
    }
    trees = {"max_depth": [4, 7, 10], "tournament_size": [3, 6, 9], "generations": [10, 25, 50]}
    levels: dict[str, dict[str, list[Any]]] = {
        "adaptive": {"update_every": [1, 4, 16], "max_comparisons": [5, 15, 60]},
        "inc-gep1": chunks | genes,
        "inc-gep2": chunks | reduced | genes,
        "inc-gep3": chunks | reduced | genes,
        "rule": {"max_comparisons": [4, 8, 15, 30], "class_weight": [None, "balanced"]},
        "formula": {"max_features_used": [5, 10, 20, 40]},
    }
    chosen = levels.get(method, trees | {"population_size": [128, 256, 1024]})
    return varying(Factor(name, tuple(its)) for name, its in chosen.items() if name not in held)


def varying(factors: Iterable[Factor]) -> list[Factor]:
    """Without repeated levels, and without the factors that are then left with one."""
    distinct = (replace(factor, levels=tuple(dict.fromkeys(factor.levels))) for factor in factors)
    return [factor for factor in distinct if len(factor.levels) > 1]


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """`_untuned` is what the untuned method had to change to work at all: mostly nothing."""

    _method: str
    _metric: str
    _found: Search
    _untuned: Setting
    _confirmed_on: str
    _confirmation: dict[str, Floats]
    _command: str

    def _summary(self) -> dict[str, Any]:
        best, untuned = (scores.tolist() for scores in self._confirmation.values())
        return {
            "method": self._method,
            "metric": self._metric,
            "array": self._found.array,
            **study.study_summary(self._found.study),
            "best": self._found.best,
            "confirmation": {"on": self._confirmed_on, "best": best, "untuned": untuned},
            "command": self._command,
        }

    def __str__(self) -> str:
        advice = f"To use the best setting:\n  {self._command}"
        best, untuned = self._confirmation.values()
        if best.mean() < untuned.mean():
            advice = f"The untuned did better in the confirmation, so prefer it. {advice}"
        return paragraphs([*self._grids(), advice])

    def _metric_name(self) -> str:
        return "AUC" if self._metric == "auc" else self._metric.replace("_", " ")

    def _show(self, score: float) -> str:
        return f"{score:.3f}" if self._metric == "auc" else percent(score, 2)

    def _grids(self) -> list[Grid]:
        response = self._metric_name() + ("" if self._metric == "auc" else " %")
        confirmation = Grid(
            f"Confirmation on {self._confirmed_on}",
            ["setting", response],
            [[name, spread(scores, self._show)] for name, scores in self._confirmation.items()],
            [
                self._verdict(),
                "The runs are new but the file is not, so only new data can rule out a fit to it.",
                *(
                    f"The untuned has {name}={value}, since the default is too large for this data."
                    for name, value in self._untuned.items()
                ),
            ],
        )
        title = f"Trials of {self._method} ({self._found.array})"
        return [*study.study_grids(self._found.study, title, response, self._show), confirmation]

    def _verdict(self) -> str:
        best, untuned = self._confirmation.values()
        if len(best) < LEAST_PAIRS:
            return f"Testing the best found against the untuned takes at least {LEAST_PAIRS} runs."
        mark, p = wilcoxon_mark(best, untuned)
        verdict = {"+": "better than", "=": "not clearly different from", "−": "worse than"}[mark]
        return f"The best found is {verdict} the untuned (Wilcoxon p {p_value(p)})."

    def _page(self, source: str) -> Page:
        metric, trials, confirmed = self._metric_name(), self._found.study, self._confirmation
        *tables, confirmation = self._grids()
        dots = Picture(
            "The best setting against the untuned one",
            "Each dot is one trial, and the bar is their mean.",
            scores_by_split(confirmed, metric),
        )
        means = [
            (f"{scores.mean():.1%}", f"{metric}, {name}") for name, scores in confirmed.items()
        ]
        best = study.setting_grid(self._found.best)
        return Page(
            f"Tuning the {self._method} method on {source}",
            f"{study.what_was_tried(trials)} The best was then checked on {self._confirmed_on}. "
            f"{self._verdict()}",
            [*means, *study.strongest_factor(trials)],
            [
                Section("The best setting", [best, Listing(self._command, "To use it")]),
                Section("Which settings matter", study.effects_pictures(trials, metric, True)),
                Section("Confirmation", [dots, confirmation]),
                Section("The trials in figures", tables),
            ],
        )
