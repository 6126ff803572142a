"""From the options of `tune` to a search, and from its result to JSON and a command line."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from evorules._cli.batch import AUTO, require_two_classes, resolve
from evorules._cli.console import say
from evorules._cli.reading import Reading
from evorules._cli.settings import (
    find_method,
    parse_assignments,
    parse_value,
    split_assignment,
)
from evorules._cli.streaming.method import choose_settings
from evorules._cli.streaming.options import Learning
from evorules._common.checks import check_choice
from evorules._common.errors import InputError
from evorules._data.reading import read_dataset
from evorules._evaluation.results import Effects, Factor, Study, Tuning
from evorules._evaluation.runner import Runner
from evorules._evaluation.taguchi import Setting, setting_at
from evorules._evaluation.trials import Data
from evorules._evaluation.tuning import Bench, default_factors, tune
from evorules._methods import BATCH_METHODS, STREAM_METHODS, vary
from evorules._model.notation import printable


@dataclass(frozen=True)
class Request:
    data: Path
    reading: Reading
    method: str
    factors: Sequence[str]
    assignments: Sequence[str]
    metric: str | None
    group: str | None
    runs: int
    seed: int

    def run(self, runner: Runner) -> Tuning:
        find_method(self.method, {AUTO: None, **BATCH_METHODS, **STREAM_METHODS})
        if self.group and self.method in STREAM_METHODS:
            raise InputError(f"--group is for hold-out splits, and {self.method} learns a stream")
        held = parse_assignments(self.assignments)
        factors = [_parse_factor(text) for text in self.factors]
        names = [*held, *(factor.name for factor in factors)]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"{name} is given twice; list all its levels in one --factor")
        metric = self._metric(is_weighted=held.get("class_weight") is not None)

        dataset = read_dataset(self.data, self.reading.options(), group=self.group, note=say)
        require_two_classes(dataset)
        method = resolve(self.method, dataset.table, names)
        defaults = [f for f in default_factors(method, dataset.table) if f.name not in held]
        data = Data(dataset.table, dataset.labels, dataset.groups)

        def configure(setting: Setting) -> Any:
            if method in BATCH_METHODS:
                return vary(method, BATCH_METHODS[method], held | setting)
            assignments = list(_as_assignments(held | setting))
            return choose_settings(Learning(method=method, assignments=assignments), self.seed)

        bench = Bench(data, runner, configure, metric, self.runs, self.seed)
        return tune(method, factors or defaults, bench)

    def as_command(self, tuning: Tuning) -> str:
        is_stream = tuning.method in STREAM_METHODS
        words = ["evorules", "stream" if is_stream else "fit", str(self.data)]
        words += _as_options(self.reading)
        words += ["--ignore", self.group] if self.group else []
        words += ["--method", tuning.method]
        for assignment in _as_assignments({**parse_assignments(self.assignments), **tuning.best}):
            words += ["--set", assignment]
        return shlex.join([*words, "--model", "model.json"])

    def _metric(self, is_weighted: bool) -> str:
        choices = ["balanced-accuracy", "accuracy"]
        if self.method not in STREAM_METHODS:
            choices.append("auc")
        elif not is_weighted:
            choices.reverse()
        metric = (self.metric or choices[0]).lower().replace("_", "-")
        check_choice(f"--metric for {self.method}", metric, choices)
        return metric.replace("-", "_")


def _parse_factor(assignment: str) -> Factor:
    name, text = split_assignment(assignment, "--factor")
    levels = tuple(parse_value(level) for level in text.split(",") if level.strip())
    if len(set(levels)) < len(levels):
        raise InputError(f"--factor {name} has the same level twice")
    return Factor(name, levels)


def _as_assignments(setting: Setting) -> Iterator[str]:
    return (f"{name}={value}" for name, value in setting.items())


def _as_options(reading: Reading) -> Iterator[str]:
    for name, value in asdict(reading).items():
        if value is True:
            yield f"--{name}"
        elif name == "header" and value is False:
            yield "--no-header"
        elif value:
            for each in value if isinstance(value, list) else [value]:
                yield from (f"--{name}", str(each))


def best_levels(study: Study) -> str:
    best = setting_at(study.factors, study.best)
    return printable(f"Best level of each factor: {', '.join(_as_assignments(best))}")


def tuning_json(tuning: Tuning) -> dict[str, Any]:
    return {
        "method": tuning.method,
        "metric": tuning.metric,
        "array": tuning.array,
        **study_json(tuning.study),
        "best": tuning.best,
        "confirmation": {
            "on": tuning.confirmed_on,
            "best": tuning.best_scores.tolist(),
            "untuned": tuning.starting_scores.tolist(),
        },
    }


def study_json(study: Study) -> dict[str, Any]:
    """Rows are counted from 0 in `anova.pairs`."""
    names = [factor.name for factor in study.factors]
    p_values = None if study.factor_p is None else study.factor_p.tolist()
    return {
        "factors": {factor.name: factor.levels for factor in study.factors},
        "trials": [
            {"setting": setting_at(study.factors, levels), "responses": responses.tolist()}
            for levels, responses in zip(study.design, study.responses, strict=True)
        ],
        "means": _effects_json(study.means),
        "signal_to_noise": study.signal_to_noise and _effects_json(study.signal_to_noise),
        "seconds": study.times and _effects_json(study.times),
        "anova": study.anova,
        "factor_p": p_values and dict(zip(names, p_values, strict=True)),
        "best": setting_at(study.factors, study.best),
    }


def _effects_json(effects: Effects) -> dict[str, Any]:
    columns = effects.factors, effects.means, effects.deltas.tolist(), effects.ranks.tolist()
    return {
        factor.name: {"levels": means.tolist(), "delta": delta, "rank": rank}
        for factor, means, delta, rank in zip(*columns, strict=True)
    }
