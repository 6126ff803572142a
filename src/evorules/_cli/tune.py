"""`evorules tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evorules._cli.batch import AUTO, Group
from evorules._cli.console import print_grids, print_json
from evorules._cli.options import Json, Report, Seed
from evorules._cli.reading import Reading
from evorules._cli.report import check_report, source_name, write_report
from evorules._cli.settings import Assignments
from evorules._cli.trials import Workers
from evorules._common.errors import InputError
from evorules._common.outputs import check_outputs

if TYPE_CHECKING:
    from evorules._report.grid import Grid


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
    from evorules._cli import tuning
    from evorules._cli.responses import analyse_file
    from evorules._evaluation.summaries import study_grids, tuning_grids

    if source := data or responses:
        check_outputs(reading.files(source), [report])
    check_report(report)
    if responses and not (data or factor or assignments):
        study = analyse_file(responses, reading.options(), smaller_is_better)
        try:
            if report:
                from evorules._evaluation.study_pages import responses_page

                write_report(report, responses_page(source_name(responses), study))
        finally:  # a full disk must not cost the result
            _print(tuning.study_json(study), study_grids(study), tuning.best_levels(study), as_json)
    elif data and not (responses or smaller_is_better):
        request = tuning.Request(
            data, reading, method, factor or [], assignments or [], metric, group, runs, seed
        )
        with workers.runner() as runner:
            result = request.run(runner)
            command = request.as_command(result)
            summary = tuning.tuning_json(result) | {"command": command}
            advice = f"To use the best setting:\n  {command}"
            if result.best_scores.mean() < result.starting_scores.mean():
                advice = f"The untuned did better in the confirmation, so prefer it. {advice}"
            try:
                if report:
                    from evorules._evaluation.study_pages import tuning_page

                    write_report(report, tuning_page(source_name(data), result, command))
            finally:
                _print(summary, tuning_grids(result), advice, as_json)
    else:
        raise InputError("give either DATA to tune a method on, or --responses FILE to analyse")


def _print(summary: object, grids: "list[Grid]", advice: str, as_json: bool) -> None:
    if as_json:
        print_json(summary)
    else:
        print_grids(grids)
        print(f"\n{advice}")
