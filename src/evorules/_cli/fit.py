"""`evorules fit`."""

from pathlib import Path
from typing import Annotated

import typer

from evorules._cli.batch import AUTO, METHODS_HELP, Learning, check_methods, read_data
from evorules._cli.console import announce_compiling, progress, say
from evorules._cli.options import Jobs, Json, Report, Seed
from evorules._cli.reading import DataFile, Reading
from evorules._cli.report import check_report, deliver
from evorules._common.errors import InputError
from evorules._common.outputs import check_outputs


def fit(
    data: DataFile,
    *,
    model_file: Annotated[
        Path | None, typer.Option("--model", metavar="FILE", help="Save the model here, as JSON.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help=METHODS_HELP)] = AUTO,
    learning: Learning,
    trade_off: Annotated[
        bool,
        typer.Option("--trade-off", help="Show how a rule model's accuracy grows with its size."),
    ] = False,
    seed: Seed = 0,
    jobs: Jobs = 1,
    as_json: Json = False,
    report: Report = None,
    reading: Reading,
) -> None:
    """Learn a short rule or formula from a whole table."""
    from evorules._evaluation import fitting

    if trade_off and method not in (AUTO, "rule"):
        raise InputError(f"--trade-off is for --method rule, not for {method}")
    check_methods([method])
    check_outputs(reading.files(data), [model_file, report])
    check_report(report)
    rows = read_data(data, reading)
    if trade_off and method == AUTO:
        say("Method: rule, which --trade-off is for.")
    [chosen] = learning.methods(["rule" if trade_off else method], rows.table)
    announce_compiling()
    with progress("Evolving"):
        result = fitting.fit(rows, chosen, trade_off=trade_off, seed=seed, jobs=jobs, note=say)

    def save() -> None:
        if model_file:
            result.model.save(model_file)
            say(f"Saved the model as {model_file}.")

    deliver(result, data, as_json, report, save)
