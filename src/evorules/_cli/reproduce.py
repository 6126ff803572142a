"""`evorules reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from evorules._cli.options import Json, Report, Seed, Workers
from evorules._cli.report import check_report, deliver
from evorules._common.outputs import check_outputs


def reproduce(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="Holds streams/sea.csv.gz, wide/lung.csv.gz and so on."),
    ],
    *,
    quick: Annotated[
        bool, typer.Option("--quick", help="Make only a few runs of each experiment.")
    ] = False,
    l9: Annotated[
        bool, typer.Option("--l9", help="Add the 2018 paper's L9 study of every stream.")
    ] = False,
    seed: Seed = 0,
    workers: Workers,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Rebuild both papers' tables, published beside measured, and judge their claims."""
    from evorules._evaluation.papers import reproduction

    check_outputs(folder.glob("*/*.csv*"), [report])
    check_report(report)
    with workers.runner() as runner:
        result = reproduction.reproduce(folder, runner, quick=quick, l9=l9, seed=seed)
        deliver(result, folder, as_json, report)
