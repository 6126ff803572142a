"""`evorules tune`."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evorules._cli.batch import AUTO, Group, read_data
from evorules._cli.console import say
from evorules._cli.options import Json, Report, Seed, Workers
from evorules._cli.reading import Reading
from evorules._cli.report import check_report, deliver
from evorules._cli.settings import (
    Assignments,
    find_method,
    parse_assignments,
    parse_value,
    split_assignment,
)
from evorules._common.errors import InputError
from evorules._common.outputs import check_outputs

if TYPE_CHECKING:
    from evorules._methods import Method


def tune(
    data: Annotated[Path | None, typer.Argument(metavar="DATA", help="A table in a file.")] = None,
    *,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="Any method of fit or of stream.")
    ] = AUTO,
    factor: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B,C",
            help="A setting and its levels. Repeatable. Default: those that matter most.",
        ),
    ] = None,
    assignments: Assignments = None,
    runs: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="Trials of each row of the array.")
    ] = 10,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="accuracy (default on streams), balanced-accuracy (default on tables) or auc.",
        ),
    ] = None,
    group: Group = None,
    responses: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Only analyse a table of trials: the factors' levels, then the result.",
        ),
    ] = None,
    smaller_is_better: Annotated[
        bool, typer.Option("--smaller-is-better", help="For --responses that are errors or times.")
    ] = False,
    seed: Seed = 0,
    workers: Workers,
    as_json: Json = False,
    report: Report = None,
    reading: Reading,
) -> None:
    """Find good settings in few trials, by an orthogonal array, and see which ones matter."""
    from evorules._data.dataset import read_features
    from evorules._evaluation import study, tuning
    from evorules._evaluation.data import refuse_hidden_groups
    from evorules._evaluation.taguchi import Factor
    from evorules._methods import METHODS, STREAM_METHODS, choose_method

    if source := data or responses:
        check_outputs(reading.files(source), [report])
    check_report(report)
    if responses and not (data or factor or assignments):
        trials = read_features(responses, reading.options(), note=say)
        analysis = study.analyse_trials(trials, reading.target, smaller_is_better)
        deliver(analysis, responses, as_json, report)
        return
    if not data or responses or smaller_is_better:
        raise InputError("give either DATA to tune a method on, or --responses FILE to analyse")

    find_method(method, {AUTO: None, **METHODS})
    held = parse_assignments(assignments)
    factors = [Factor(*_parse_factor(text)) for text in factor or []]
    names = [*held, *(each.name for each in factors)]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{name} is given twice; list all its levels in one --factor")
    rows = read_data(data, reading, group)
    method = choose_method(rows.table, names, say) if method == AUTO else method
    if method not in STREAM_METHODS:
        refuse_hidden_groups(rows, reading.categorical or ())
    command = ["evorules", "stream" if method in STREAM_METHODS else "fit", str(data)]
    command += [*_as_options(reading), *(["--ignore", group] if group else []), "--method", method]

    def command_for(setting: Mapping[str, Any]) -> str:
        changes = [
            word for each in _as_assignments({**held, **setting}) for word in ("--set", each)
        ]
        return shlex.join([*command, *changes, "--model", "model.json"])

    with workers.runner() as runner:
        result = tuning.tune(
            rows,
            lambda setting: _configure(method, held | setting, seed),
            factors or tuning.default_factors(method, rows.table, held),
            runner,
            metric=metric,
            runs=runs,
            seed=seed,
            command_for=command_for,
        )
        deliver(result, data, as_json, report)


def _parse_factor(assignment: str) -> tuple[str, tuple[Any, ...]]:
    name, text = split_assignment(assignment, "--factor")
    return name, tuple(parse_value(level) for level in text.split(",") if level.strip())


def _configure(method: str, setting: Mapping[str, Any], seed: int) -> "Method":
    from evorules._cli.streaming.method import choose_settings
    from evorules._cli.streaming.options import Learning
    from evorules._methods import BATCH_METHODS, Method, vary

    if method in BATCH_METHODS:
        return Method(method, vary(method, BATCH_METHODS[method], setting))
    learning = Learning(method=method, assignments=_as_assignments(setting))
    return Method(method, choose_settings(learning, seed))


def _as_assignments(setting: Mapping[str, Any]) -> list[str]:
    return [f"{name}={value}" for name, value in setting.items()]


def _as_options(reading: Reading) -> Iterator[str]:
    for name, value in asdict(reading).items():
        option = f"--{name.replace('_', '-')}"
        if value is True:
            yield option
        elif name == "header" and value is False:
            yield "--no-header"
        elif value:
            for each in value if isinstance(value, list) else [value]:
                yield from (option, str(each))
